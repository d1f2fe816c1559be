//! What `install` and `plan` find before kinds change hands. No webhook here has a server, and none is called.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use evenkeel_testkit::Cluster;
use serde_json::{Value, json};
use xtask::crds::stand_in;

use crate::{EVENKEEL, EXAMPLE, evenkeel_on};

fn cluster() -> Result<Cluster> {
    Cluster::shared_as("takeover")
}

async fn kubectl(line: &str) -> Result<String> {
    cluster()?.kubectl(&line.split(' ').collect::<Vec<_>>(), "").await
}

fn at(service: &str) -> Value {
    json!({"service": {"namespace": "default", "name": service}})
}

fn webhook(name: &str, service: &str, [group, resource]: [&str; 2], policy: &str) -> Value {
    json!({
        "name": name,
        "clientConfig": at(service),
        "rules": [{"apiGroups": [group], "apiVersions": ["*"], "resources": [resource], "operations": ["UPDATE"]}],
        "failurePolicy": policy,
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
    })
}

#[tokio::test]
async fn a_takeover_names_the_webhooks_that_would_block_writes_and_its_commands_remove_them() -> Result<()> {
    let cluster = cluster()?;
    let sets = ["mongodbcommunity.mongodb.com", "mongodbcommunity"];
    let mut crd = stand_in(sets[0], ("MongoDBCommunity", sets[1]));
    let conversion = json!({"clientConfig": at("upstream"), "conversionReviewVersions": ["v1"]});
    crd["spec"]["conversion"] = json!({"strategy": "Webhook", "webhook": conversion});
    crd["spec"]["versions"] = json!([crd["spec"]["versions"][0]]);
    cluster.install(&[crd]).await?;
    let mut objects = vec![json!({
        "apiVersion": "admissionregistration.k8s.io/v1",
        "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "theirs"},
        "webhooks": [
            webhook("sets.example.com", "upstream", sets, "Fail"),
            webhook("sibling.example.com", "upstream", ["policy", "*"], "Fail"),
            webhook("subscription.ocs.openshift.io", "client", ["operators.coreos.com", "subscriptions"], "Fail"),
            webhook("stopped.example.com", "stopped", ["apps", "statefulsets"], "Fail"),
            webhook("open.example.com", "upstream", sets, "Ignore"),
            webhook("unrelated.example.com", "stopped", ["example.com", "*"], "Fail"),
            webhook("policy.example.com", "policy", ["apps", "statefulsets"], "Fail"),
        ],
    })];
    // These count as served, and lead to this machine.
    objects.extend(["upstream", "client", "policy"].map(|name| {
        let spec = json!({"type": "ExternalName", "externalName": "localhost"});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name}, "spec": spec})
    }));
    let stopped = json!({"ports": [{"port": 443}], "selector": {"app": "none"}});
    objects.push(json!({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "stopped"}, "spec": stopped}));
    cluster.kubectl(&["create", "-f-"], &objects.iter().map(Value::to_string).collect::<String>()).await?;

    let flags = "--operators=mongodb,upgrade --serve-storage-clients";
    let install = |more: &str| evenkeel_on(&cluster, &format!("install --crds-only --take-over {flags} {more}"), "");
    let expected = ["sets.example.com", "sibling.example.com", "subscription.ocs.openshift.io", "stopped.example.com"];
    let refused = install("")?;
    for outcome in [&refused, &evenkeel_on(&cluster, &format!("plan -f- {flags}"), EXAMPLE)?] {
        let named =
            outcome.stderr.lines().filter_map(|line| line.strip_prefix("warning: the webhook ")?.split(' ').next());
        assert_eq!(named.collect::<Vec<_>>(), expected, "{}", outcome.stderr);
    }
    assert_eq!((refused.code, &*refused.stdout), (Some(2), ""));

    for (_, command) in refused.stderr.lines().filter_map(|line| line.split_once("run: kubectl ")).take(3) {
        kubectl(&command.replace('\'', "")).await?;
    }
    let left = kubectl("get validatingwebhookconfiguration/theirs -ojsonpath={.webhooks[*].name}").await?;
    assert_eq!(left, "stopped.example.com open.example.com unrelated.example.com policy.example.com");
    let installed = install("--keep-webhooks=stopped.example.com")?;
    assert!(installed.success, "{}", installed.stderr);
    let conversion = kubectl(&format!("get crd/{}.{} -ojsonpath={{.spec.conversion}}", sets[1], sets[0])).await?;
    assert_eq!(conversion, r#"{"strategy":"None"}"#);
    Ok(())
}

#[tokio::test]
async fn a_crd_with_resources_of_another_version_is_not_taken_over() -> Result<()> {
    let cluster = cluster()?;
    cluster.install(&[stand_in("memcached.openstack.org", ("Memcached", "memcacheds"))]).await?;
    let refused = evenkeel_on(&cluster, "install --crds-only --take-over --operators=openstack", "")?;
    refused.assert_refused("stored as v1, and nothing was changed");
    assert_eq!(refused.stdout, "");
    Ok(())
}

#[tokio::test]
async fn install_waits_for_a_crd_that_is_being_deleted_and_makes_it_again() -> Result<()> {
    let (cluster, crd) = (cluster()?, "crd/managedkafkas.managedkafka.bf2.org");
    let line = "install --crds-only --operators=kafka";
    assert!(evenkeel_on(&cluster, line, "")?.success);
    kubectl(&format!(r#"patch {crd} --type=merge -p {{"metadata":{{"finalizers":["example.com/hold"]}}}}"#)).await?;
    kubectl(&format!("delete {crd} --wait=false")).await?;

    let mut install = Command::new(EVENKEEL);
    install.args(line.split(' ')).env("KUBECONFIG", cluster.kubeconfig()).stdout(Stdio::null()).stderr(Stdio::piped());
    let mut install = install.spawn()?;
    let mut notes = BufReader::new(install.stderr.take().context("it is piped")?).lines().map_while(Result::ok);
    assert!(notes.any(|note| note.contains("is being deleted")), "it did not wait");
    kubectl(&format!(r#"patch {crd} --type=merge -p {{"metadata":{{"finalizers":null}}}}"#)).await?;
    assert!(install.wait()?.success());
    assert_eq!(kubectl(&format!("get {crd} -ojsonpath={{.metadata.deletionTimestamp}}")).await?, "");
    Ok(())
}
