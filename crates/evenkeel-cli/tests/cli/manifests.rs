//! Manifests as people save them.

use anyhow::Result;
use serde_json::{Value, json};

use crate::render::rendered;
use crate::{EXAMPLE, evenkeel};

#[test]
fn every_ordinary_variant_renders_as_the_clean_file_does() -> Result<()> {
    let documents: Vec<Value> = serde_saphyr::from_multiple(EXAMPLE)?;
    let mut dump = documents.clone();
    for object in &mut dump {
        object["metadata"] = json!({
            "name": object["metadata"]["name"],
            "namespace": "default",
            "uid": "1",
            "resourceVersion": "7",
            "creationTimestamp": "2026-01-01T00:00:00Z",
            "managedFields": [{"manager": "kubectl"}],
        });
    }
    dump[1]["status"] = json!({"version": "6.0.1", "featureCompatibilityVersion": "6.0"});
    let (secret, set) = EXAMPLE.split_once("---\n").expect("two documents");
    let variants: [Vec<u8>; 12] = [
        format!("\u{feff}{}", EXAMPLE.replace('\n', "\r\n")).into(),
        format!("\u{feff}{EXAMPLE}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
        format!("\u{feff}{EXAMPLE}").encode_utf16().flat_map(u16::to_be_bytes).collect(),
        format!("---\n# nothing\n---\n{EXAMPLE}\n...\n---\n").into(),
        format!("{EXAMPLE}---\n{EXAMPLE}").into(),
        format!("apiVersion: kustomize.config.k8s.io/v1beta1\nkind: Kustomization\n---\n{EXAMPLE}").into(),
        EXAMPLE.replace("\"8.0.23\"", "8.0.23 # a comment").into(),
        EXAMPLE.replace("- name: readWrite", "- <<: {name: readWrite}").replace("members: 3", "members: &n 3").into(),
        json!({"apiVersion": "v1", "kind": "List", "items": documents}).to_string().into(),
        json!(documents).to_string().into(),
        format!("{:#}\n{:#}", documents[0], documents[1]).into(),
        serde_saphyr::to_string(&json!({"apiVersion": "v1", "kind": "List", "items": dump}))?.into(),
    ];
    let clean = rendered(EXAMPLE)?;
    for (index, variant) in variants.into_iter().enumerate() {
        assert_eq!(rendered(variant)?, clean, "variant {index}");
    }

    let folder = tempfile::tempdir()?;
    std::fs::create_dir(folder.path().join("inner"))?;
    for (file, text) in [("inner/secret.YML", secret), ("set.yaml", set), ("._set.yaml", "\0"), ("README.md", "# x: [")]
    {
        std::fs::write(folder.path().join(file), text)?;
    }
    assert_eq!(
        evenkeel(&["render", "-ojson", "-Rf", &folder.path().display().to_string()], "")?.json()?["items"],
        clean
    );
    Ok(())
}

#[test]
fn a_mistake_is_named_by_file_line_and_field() -> Result<()> {
    for (from, to, message) in [
        (
            "members:",
            "membres:",
            ":15: MongoDBCommunity/orders: spec.membres: there is no such field; did you mean members?",
        ),
        (
            "passwordSecretRef",
            "password_secret_ref",
            ":23: MongoDBCommunity/orders: spec.users[0].password_secret_ref: there",
        ),
        (
            "kind: MongoDBCommunity",
            "kind: MongoDbCommunity",
            ":10: MongoDbCommunity/orders: kind: there is no such kind; did",
        ),
        ("mongodb.com/v1", "mongodb.com/v2", ":9: MongoDBCommunity/orders: apiVersion: it is not served; did you mean"),
        (
            "\"8.0.23\"",
            "4.10",
            ":16: MongoDBCommunity/orders: spec.version: YAML reads this as a number; put it in quotes",
        ),
        ("name: app", "name: no", ":21: MongoDBCommunity/orders: spec.users[0].name: YAML reads this as true or false"),
        ("change-me", "0123", ":7: Secret/orders-app-password: stringData.password: YAML reads this as a number"),
        ("change-me", "change-me: [", ":7: this is not valid YAML"),
        ("  type:", "\ttype:", "indent with spaces, not tabs"),
        ("members: 3", "members: '3'", ":15: MongoDBCommunity/orders: spec.members: write the number without quotes"),
        ("name: orders-app-password\nstr", "name: Orders\nstr", ":5: Secret/Orders: metadata.name: write lower-case"),
        ("kind: Secret", "kind:\u{a0}Secret", "replace its no-break spaces"),
        ("kind: Secret", "", ":2: this is not a Kubernetes object"),
        ("kind: Secret", "Kind: Secret", ":3: Kind: there is no such field; did you mean kind?"),
    ] {
        let outcome = evenkeel(&["render", "-f-"], EXAMPLE.replace(from, to))?;
        outcome.assert_refused(message);
        assert!(!outcome.stderr.contains("change-me") && outcome.stdout.is_empty(), "{to}");
    }

    assert!(evenkeel(&["render", "-f-"], EXAMPLE.replace("orders-app-password", &"long".repeat(60)))?.success);

    let policy = "apiVersion: evenkeel.dev/v1alpha1\nkind: UpgradePolicy\nmetadata: {name: p}\nspec:\n  desired: {version: 4.10}";
    evenkeel(&["render", "-f-"], policy)?
        .assert_refused(":5: UpgradePolicy/p: spec.desired.version: YAML reads this as a");
    let documents: Vec<Value> = serde_saphyr::from_multiple(&EXAMPLE.replace("members:", "member:"))?;
    let stream = format!("{:#}\n{:#}", documents[0], json!({"kind": "List", "items": [documents[1]]}));
    let line = stream.lines().position(|line| line.contains("\"member\"")).expect("it is there") + 1;
    evenkeel(&["render", "-f-"], stream)?.assert_refused(&format!(":{line}: MongoDBCommunity/orders: spec.member:"));
    Ok(())
}

#[tokio::test]
async fn a_key_that_is_given_twice_means_what_it_does_to_kubectl_and_is_warned_of() -> Result<()> {
    let cluster = crate::stage::cluster().await?;
    let (secret, set) = EXAMPLE.split_once("---\n").expect("two documents");
    let json =
        serde_saphyr::from_str::<Value>(set)?.to_string().replace(r#""members":3"#, r#""members":3,"members":5"#);
    for (manifest, warning) in [
        (set.replace("members: 3", "members: 3\n  members: 5"), ":8: spec.members: it is given more than once"),
        (set.replace("\nspec:\n", "\nspec: {arbiters: 1}\nspec:\n"), ": spec: it is"),
        (set.replace("- name: app", "- name: other\n      name: app"), ": spec.users[0].name: it is"),
        (json, ":1: spec.members: it is"),
    ] {
        let outcome = evenkeel(&["render", "-f-", "-ojson"], &manifest)?;
        assert!(outcome.success && outcome.stderr.contains(warning), "{}", outcome.stderr);
        let by_kubectl = cluster.kubectl(&["apply", "--dry-run=client", "-ojson", "-f-"], &manifest).await?;
        let mut by_kubectl: Value = serde_json::from_str(&by_kubectl)?;
        by_kubectl["metadata"] = json!({"name": "orders"});
        assert_eq!(outcome.json()?["items"], rendered(by_kubectl.to_string())?);
    }
    let outcome = evenkeel(&["render", "-f-"], format!("{secret}  password: change-me\n---\n{set}"))?;
    assert!(outcome.stderr.contains("stringData.password: it is") && !outcome.stderr.contains("change-me"));
    Ok(())
}

#[test]
fn input_past_a_limit_is_refused() -> Result<()> {
    let level = |n: usize| format!("a{n}: &a{n} [{}]\n", vec![format!("*a{}", n - 1); 9].join(","));
    let bomb = format!("a0: &a0 x\n{}", (1..12).map(level).collect::<String>());
    for input in [bomb, "[".repeat(100_000), "- ".repeat(5000) + "x"] {
        evenkeel(&["render", "-f-"], input)?.assert_refused("past a limit");
    }
    let domain = format!("--cluster-domain={}.local", "a".repeat(64));
    evenkeel(&["render", "-f/dev/null", &domain], "")
        .map(|outcome| assert!(outcome.stderr.contains("at most 63"), "{}", outcome.stderr))?;
    evenkeel(&["render", "-f/dev/zero"], "")?.assert_refused("larger than 64 MiB");
    Ok(())
}

#[test]
fn a_file_that_cannot_be_decoded_is_refused_with_the_cause() -> Result<()> {
    let (secret, set) = EXAMPLE.split_once("---\n").expect("two documents");
    let cases: [(Vec<u8>, &str); 6] = [
        (b"kind: caf\xe9".into(), "neither UTF-8 nor UTF-16"),
        (b"\xef\xbb\xbfkind: caf\xe9".into(), "neither UTF-8 nor UTF-16"),
        (EXAMPLE.encode_utf16().flat_map(u16::to_le_bytes).collect(), "UTF-16 with no byte order mark"),
        (EXAMPLE.encode_utf16().flat_map(u16::to_be_bytes).collect(), "UTF-16 with no byte order mark"),
        (format!("{secret}\0---\n{set}").into(), "this is not valid YAML"),
        (format!("{secret}---\n\u{feff}{set}").into(), "remove the byte order mark"),
    ];
    for (input, cause) in cases {
        evenkeel(&["render", "-f-"], input)?.assert_refused(cause);
    }
    Ok(())
}
