use std::io::{Read, Write};

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::process::Daemon;
use evenkeel_testkit::{Cluster, eventually};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::{EVENKEEL, EXAMPLE, Outcome, evenkeel, upstream_samples};

const CRD: &str = "mongodbcommunity.mongodbcommunity.mongodb.com";

fn install(cluster: &Cluster, flags: &[&str]) -> Result<Outcome> {
    evenkeel(&[&["install", &format!("--kubeconfig={}", cluster.kubeconfig().display())], flags].concat(), "")
}

fn run(cluster: &Cluster, namespace: &str) -> Result<Daemon> {
    let mut command = Daemon::command(EVENKEEL);
    command
        .args(["run", "--metrics-addr=127.0.0.1:0", "--namespace", namespace])
        .env("KUBECONFIG", cluster.kubeconfig());
    Daemon::spawn(command, cluster.dir().join(format!("{namespace}.log")))
}

async fn logged(operator: &Daemon, text: &str) -> Result<Value> {
    let line = async || {
        operator.output().lines().find(|line| line.contains(text)).map(str::to_owned).with_context(|| operator.output())
    };
    Ok(serde_json::from_str(&eventually(text, line).await?)?)
}

async fn http_get(operator: &Daemon, path: &str) -> Result<String> {
    let address = logged(operator, "serving health and metrics").await?["address"].take();
    let mut stream = std::net::TcpStream::connect(address.as_str().context("no address")?)?;
    write!(stream, "GET {path} HTTP/1.0\r\n\r\n")?;
    let mut reply = String::new();
    stream.read_to_string(&mut reply)?;
    ensure!(reply.starts_with("HTTP/1.0 200"), "{reply}");
    Ok(reply)
}

/// The cluster with evenkeel installed, in place of another operator's CRD. That can happen only once, so it is here.
async fn taken_over() -> Result<Cluster> {
    static DONE: tokio::sync::OnceCell<()> = tokio::sync::OnceCell::const_new();
    let cluster = Cluster::shared()?;
    DONE.get_or_try_init(async || take_over(&cluster).await).await?;
    Ok(cluster)
}

async fn take_over(cluster: &Cluster) -> Result<()> {
    let schema = json!({"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}});
    let (version, kind) = ("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    let stand_in = json!({"apiVersion": version, "kind": kind, "metadata": {"name": CRD}, "spec": {
        "group": "mongodbcommunity.mongodb.com",
        "scope": "Namespaced",
        "names": {"kind": "MongoDBCommunity", "plural": "mongodbcommunity"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    }});
    cluster.kubectl(&["create", "-f-"], &stand_in.to_string()).await?;
    cluster.namespace("earlier").await?;
    // Our CRD would not have let these in.
    let long_name = "o".repeat(53);
    let stored = [
        EXAMPLE.replace("members: 3", "members: 51"),
        EXAMPLE.replace("  name: orders\n", &format!("  name: {long_name}\n")),
    ];
    eventually("the kind to be served", async || {
        cluster.kubectl(&["apply", "-nearlier", "-f-"], &stored.join("---\n")).await
    })
    .await?;

    let operator = run(cluster, "earlier")?;
    logged(&operator, "not serving this kind: its CRD belongs to another operator").await?;
    let refusal = install(cluster, &["--image=evenkeel:test"])?;
    assert!(!refusal.success && refusal.stderr.contains("pass --take-over"), "{}", refusal.stderr);
    assert!(cluster.kubectl(&["get", "namespace", "evenkeel-system"], "").await.is_err());

    let installed = install(cluster, &["--image=evenkeel:test", "--take-over"])?;
    assert!(installed.success, "{}", installed.stderr);
    logged(&operator, "spec.members: write a number from 1 to 50").await?;
    logged(&operator, "metadata.name: pods cannot be made from it").await?;
    assert_eq!(cluster.kubectl(&["get", "-nearlier", "statefulsets,services", "-oname"], "").await?, "");
    cluster.kubectl(&["delete", "-nearlier", "mongodbcommunity", &long_name], "").await.map(drop)
}

#[test]
fn install_needs_an_image_and_a_dry_run_needs_no_cluster() -> Result<()> {
    let refusal = evenkeel(&["install"], "")?;
    assert!(!refusal.success && refusal.stderr.contains("--image is needed"), "{}", refusal.stderr);
    let kinds = |flag: &str| -> Result<usize> {
        Ok(serde_saphyr::from_multiple::<Value>(&evenkeel(&["install", "--dry-run", flag], "")?.stdout)?.len())
    };
    assert_eq!((kinds("--crds-only")?, kinds("--image=evenkeel:test")?), (17, 24));
    Ok(())
}

#[tokio::test]
async fn the_operators_account_can_do_no_more_than_its_job() -> Result<()> {
    let cluster = taken_over().await?;
    let can = async |what: &str| {
        let question =
            format!("auth can-i {what} --all-namespaces --as=system:serviceaccount:evenkeel-system:evenkeel");
        cluster.kubectl(&question.split(' ').collect::<Vec<_>>(), "").await.is_ok()
    };
    eventually("its role to take effect", async || can("delete pods").await.then_some(()).context("it has not"))
        .await?;
    for forbidden in [
        "create pods",
        "create pods --subresource=exec",
        "delete persistentvolumes",
        "patch nodes",
        "delete mongodbcommunity",
        "patch crd",
        "update leases",
    ] {
        assert!(!can(forbidden).await, "it may {forbidden}");
    }
    Ok(())
}

#[tokio::test]
async fn the_crd_refuses_bad_sizes_and_names_with_the_remedy_and_takes_upstreams_samples() -> Result<()> {
    let cluster = taken_over().await?;
    let apply = async |manifest: &str| {
        cluster.kubectl(&["apply", "--dry-run=server", "--validate=strict", "-f-"], manifest).await
    };
    let named = |length: usize| EXAMPLE.replace("  name: orders\n", &format!("  name: {}\n", "o".repeat(length)));
    for (manifest, field, remedy) in [
        (EXAMPLE.replace("members: 3", "members: 0"), "spec.members", "write a number from 1 to 50"),
        (EXAMPLE.replace("members: 3", "members: 51"), "spec.members", "write a number from 1 to 50"),
        (named(53), "metadata.name", "choose at most 52"),
    ] {
        let refusal = apply(&manifest).await.expect_err("it was accepted").to_string();
        assert!(refusal.contains(field) && refusal.contains(remedy), "{refusal}");
    }
    apply(&named(52)).await?;
    for sample in upstream_samples("mongodb", "MongoDBCommunity")? {
        let mut documents: Vec<Value> = serde_saphyr::from_multiple(&sample)?;
        documents.retain(|document| document["kind"] == "MongoDBCommunity");
        documents[0]["metadata"]["namespace"] = json!("default");
        apply(&documents[0].to_string()).await?;
    }
    Ok(())
}

#[tokio::test]
async fn run_reports_its_health_waits_for_a_password_and_stops_cleanly() -> Result<()> {
    let cluster = taken_over().await?;
    cluster.namespace("run").await?;
    let kubectl = async |args: &str, input: &str| {
        cluster.kubectl(&format!("-nrun {args}").split(' ').collect::<Vec<_>>(), input).await
    };
    let mut operator = run(&cluster, "run")?;
    eventually("readiness", async || http_get(&operator, "/readyz").await).await?;
    http_get(&operator, "/healthz").await?;

    let (password, resource) = EXAMPLE.split_once("---\n").expect("two documents");
    kubectl("apply -f-", resource).await?;
    logged(&operator, "spec.users[0].passwordSecretRef").await?;
    assert_eq!(kubectl("get statefulsets,services,secrets -oname", "").await?, "");
    kubectl("apply -f-", password).await?;
    let replicas = async |count: &str| {
        kubectl(
            &format!("wait mdbc/orders --for=jsonpath={{.status.currentStatefulSetReplicas}}={count} --timeout=1m"),
            "",
        )
        .await
    };
    replicas("3").await?;
    kubectl("scale mdbc/orders --replicas=4", "").await?;
    replicas("4").await?;
    let refusal = kubectl("scale mdbc/orders --replicas=0", "").await.expect_err("it was accepted").to_string();
    assert!(refusal.contains("write a number from 1 to 50"), "{refusal}");

    let metrics = http_get(&operator, "/metrics").await?;
    for series in [
        "evenkeel_leader 1",
        r#"evenkeel_passes_total{kind="MongoDBCommunity",result="stalled"}"#,
        r#"evenkeel_requests_total{kind="StatefulSet",method="PATCH"}"#,
    ] {
        assert!(metrics.contains(series), "{metrics}");
    }
    kill_process(Pid::from_raw(operator.id().try_into()?).context("no pid")?, Signal::TERM)?;
    assert!(eventually("it to exit", async || operator.exit_status()?.context("it runs")).await?.success());
    assert!(operator.output().lines().all(|line| serde_json::from_str::<Value>(line).is_ok()), "{}", operator.output());
    Ok(())
}

#[tokio::test]
async fn a_bad_selector_is_refused_at_the_start() -> Result<()> {
    let kubeconfig = format!("--kubeconfig={}", Cluster::shared()?.kubeconfig().display());
    let outcome = evenkeel(&["run", &kubeconfig, "--selector=a=b=c"], "")?;
    assert!(!outcome.success && outcome.stderr.starts_with("error: --selector: "), "{}", outcome.stderr);
    Ok(())
}
