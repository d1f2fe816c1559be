//! Installing and uninstalling, by the command and by the chart.

use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use evenkeel_testkit::eventually;
use evenkeel_testkit::packages::KUBERNETES_CLIENT;
use serde_json::{Value, json};
use xtask::process::Process;
use xtask::{HELM, chart, host};

use crate::stage::{cluster, items};
use crate::{EVENKEEL, evenkeel, evenkeel_on};

#[tokio::test]
async fn a_confined_operator_works_with_no_right_elsewhere_and_uninstalling_leaves_its_work() -> Result<()> {
    let cluster = cluster().await?;
    let kubectl = async |line: &str| cluster.kubectl(&line.split(' ').collect::<Vec<_>>(), "").await;
    let can = async |what: &str| {
        kubectl(&format!("auth can-i {what} --as=system:serviceaccount:home:evenkeel")).await.is_ok()
    };
    let setup = "--operators=kafka,expose --gateway=edge/any --domain=apps.example.com";
    let install =
        |flags: &str| evenkeel_on(&cluster, &format!("install --image=evenkeel:test -nhome {setup} {flags}"), "");
    install("--watch-namespace=confined")?.assert_refused("there is no namespace confined, and nothing was changed");
    cluster.namespace("confined").await?;
    cluster.namespace("home").await?;
    kubectl("label namespace home pod-security.kubernetes.io/enforce=restricted").await?;
    assert!(install("")?.success);
    eventually("its rights", async || can("get secrets -A").await.then_some(()).context("it has none")).await?;

    assert!(install("--watch-namespace=confined")?.success);
    let versions =
        async || kubectl("get roles,rolebindings,clusterroles -A -levenkeel.dev/installed-in=home -ojson").await;
    let first = versions().await?;
    assert!(install("--watch-namespace=confined")?.success);
    assert_eq!(versions().await?, first);
    eventually("fewer rights", async || (!can("get secrets -A").await).then_some(()).context("it has them")).await?;
    for forbidden in
        ["get secrets -nhome", "get secrets -nedge", "list mongodbcommunity -nconfined", "delete pods -nconfined"]
    {
        assert!(!can(forbidden).await, "it may {forbidden}");
    }
    let admitted =
        async || (kubectl("get pods -nhome -oname").await?.lines().count() == 2).then_some(()).context("no pod");
    eventually("a restricted namespace to admit its pod", admitted).await?;

    let mut kubeconfig: Value = serde_json::from_slice(&std::fs::read(cluster.kubeconfig())?)?;
    kubeconfig["users"][0]["user"] = json!({"token": kubectl("create token evenkeel -nhome").await?.trim()});
    let own = cluster.dir().join("home.kubeconfig");
    std::fs::write(&own, kubeconfig.to_string())?;
    let flags: Vec<&str> = ["run", "-nconfined"].into_iter().chain(setup.split(' ')).collect();
    let operator = Process::start(&cluster, &own, Path::new(EVENKEEL), &flags)?;
    // `plan` has no flags here, and finds those of the installation.
    let example = include_str!("../../../../examples/kafka.yaml");
    let plan = evenkeel_on(&cluster, "plan -f- -nconfined --diff", example)?;
    assert!(
        plan.stdout.contains("type: tlsroute") || plan.stdout.contains("name: any"),
        "{}{}",
        plan.stdout,
        plan.stderr
    );
    cluster.kubectl(&["apply", "-nconfined", "-f-"], example).await?;
    eventually("a child", async || {
        kubectl("get kafka/events -nconfined").await.with_context(|| operator.daemon.output())
    })
    .await?;
    assert!(!operator.daemon.output().contains("forbidden"), "{}", operator.daemon.output());
    drop(operator);

    let uninstalled = evenkeel_on(&cluster, "uninstall -nhome", "")?;
    assert!(uninstalled.success, "{}", uninstalled.stderr);
    let all = "get deployments,serviceaccounts,roles,rolebindings,clusterroles,clusterrolebindings -A -oname";
    assert_eq!(kubectl(&format!("{all} -levenkeel.dev/installed-in=home")).await?, "");
    kubectl("delete managedkafka/events -nconfined --wait=false").await?;
    let release = uninstalled.stdout.lines().find(|line| line.contains("-n confined")).context("no command")?;
    kubectl(release.replace('\'', "").trim_start_matches("kubectl ")).await?;
    assert!(kubectl("get managedkafka/events -nconfined").await.is_err());
    kubectl("get kafka/events -nconfined").await.map(drop)
}

#[test]
fn the_chart_makes_what_install_does() -> Result<()> {
    let by_name = |objects: &[Value]| -> BTreeMap<String, Value> {
        let entry = |object: &Value| {
            let mut object = object.clone();
            if object["metadata"]["annotations"] == json!({"helm.sh/resource-policy": "keep"}) {
                object["metadata"].as_object_mut().map(|metadata| metadata.remove("annotations"));
            }
            (format!("{} {}", object["kind"], object["metadata"]), object)
        };
        objects.iter().filter(|object| object.is_object() && object["kind"] != "Namespace").map(entry).collect()
    };
    for (flags, mut values) in [
        ("", json!({})),
        ("--shards=3", json!({"shards": 3})),
        (
            "--operators=mongodb --allow-secret-namespaces=a,b",
            json!({"operators": ["mongodb"], "allowSecretNamespaces": ["a", "b"]}),
        ),
        ("--openshift --serve-storage-clients", json!({"openshift": true, "serveStorageClients": true})),
        (
            "--openshift --route-keys=inline --without=Galera",
            json!({"openshift": true, "routeKeys": "inline", "without": ["Galera"]}),
        ),
        (
            "--watch-namespace=shop --gateway=edge/main --domain=x.com --serve-storage-clients",
            json!({"watchNamespace": "shop", "gateway": "edge/main", "domain": "x.com", "serveStorageClients": true}),
        ),
        (
            "--operators=kafka,expose --ingress-class=x --image-pull-secret=s --kafka-canary-image=c --kafka-admin-image=a \
             --cluster-domain=local --allow-ingress-annotations=a.io/",
            json!({
                "operators": ["kafka", "expose"],
                "ingressClass": "x",
                "imagePullSecret": "s",
                "kafkaCanaryImage": "c",
                "kafkaAdminImage": "a",
                "clusterDomain": "local",
                "allowIngressAnnotations": ["a.io/"],
            }),
        ),
    ] {
        (values["image"], values["relatedImages"]) = (json!("evenkeel:1"), json!({"RELATED_IMAGE_X": "x:1"}));
        let mut helm = Command::new(HELM.program("helm")?);
        helm.args(["template", "any", "-nops", "--set-json", &values.to_string()]).arg(chart::folder());
        let charted = by_name(&serde_saphyr::from_multiple(&host::output(helm.env("KUBECONFIG", "/dev/null"))?)?);
        let mut install = Command::new(EVENKEEL);
        install.args(["install", "--dry-run", "-ojson", "--image=evenkeel:1", "-nops"]).args(flags.split_whitespace());
        let installed: Value = serde_json::from_str(&host::output(install.env_clear().env("RELATED_IMAGE_X", "x:1"))?)?;
        let installed = by_name(items(&installed["items"]));
        assert_eq!(Vec::from_iter(charted.keys()), Vec::from_iter(installed.keys()), "with {flags}");
        for (name, object) in installed {
            assert!(charted[&name] == object, "with {flags}, {name} differs; `cargo xtask chart` may mend that");
        }
    }
    let own: Value = serde_saphyr::from_str(&std::fs::read_to_string(chart::folder().join("Chart.yaml"))?)?;
    assert_eq!(own["appVersion"], env!("CARGO_PKG_VERSION"));
    Ok(())
}

#[test]
fn it_is_a_kubectl_plugin_and_completes_in_a_shell() -> Result<()> {
    let folder = Path::new(env!("CARGO_BIN_EXE_kubectl-evenkeel")).parent().context("it is in no folder")?;
    let mut kubectl = Command::new(KUBERNETES_CLIENT.program("kubectl")?);
    let help =
        host::output(kubectl.args(["evenkeel", "why", "--help"]).env("PATH", folder).env("KUBECONFIG", "/dev/null"))?;
    assert!(help.contains("Usage: kubectl evenkeel why"), "{help}");

    let script = evenkeel(&["completions", "bash"], "")?.stdout;
    let attempt = format!(
        "{script}\nCOMP_WORDS=(evenkeel audit --fo) COMP_CWORD=2; _evenkeel evenkeel --fo audit; echo $COMPREPLY"
    );
    assert_eq!(host::output(Command::new("bash").args(["-c", &attempt]))?, "--for\n");
    Ok(())
}
