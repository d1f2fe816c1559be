use std::process::Command;

use anyhow::{Context, Result, ensure};
use evenkeel_testkit::process::Daemon;
use evenkeel_testkit::{Cluster, eventually_within};
use k8s_openapi::api::core::v1::{Event, Pod};
use kube::api::Patch;
use serde_json::{Value, json};
use xtask::mongodb::{NAME, ReplicaSet, TIMEOUT, Writer, manifest};
use xtask::{edge, host, node, operator};

/// Full of what URIs and shells treat specially.
pub const PASSWORD: &str = "p@ss w:rd/?#%+&=$(id)'\"é";
/// Keeps a set from the operator in the cluster, for tests that run their own.
pub const OWN_OPERATOR: &str = "own-operator";

/// The cluster, with the operator in a pod under its own RBAC.
pub async fn cluster() -> Result<Cluster> {
    static INSTALLED: tokio::sync::OnceCell<String> = tokio::sync::OnceCell::const_new();
    let cluster = node::cluster()?;
    INSTALLED
        .get_or_try_init(async || {
            let flags = [&edge::GATEWAY_FLAGS[..], &["--allow-secret-namespaces=consumers"]].concat();
            operator::install(&cluster, &flags, &[&format!("--selector=!{OWN_OPERATOR}")]).await
        })
        .await?;
    Ok(cluster)
}

/// Traefik, in front of that cluster.
pub async fn traefik() -> Result<&'static edge::Edge> {
    static STARTED: tokio::sync::OnceCell<edge::Edge> = tokio::sync::OnceCell::const_new();
    STARTED.get_or_try_init(async || edge::Edge::start(&cluster().await?).await).await
}

/// A namespace with the password, and no set yet.
pub async fn prepared(namespace: &str) -> Result<ReplicaSet> {
    let set = ReplicaSet::new(cluster().await?.namespace(namespace).await?).await?;
    set.set_password(PASSWORD).await?;
    Ok(set)
}

pub async fn running(namespace: &str, manifest: &Value) -> Result<ReplicaSet> {
    let set = prepared(namespace).await?;
    set.namespace.apply(manifest).await?;
    set.settled().await?;
    Ok(set)
}

/// A set that waits for [`local_operator`].
pub async fn unattended(namespace: &str, members: u32) -> Result<ReplicaSet> {
    let (set, mut manifest) = (prepared(namespace).await?, manifest(members));
    manifest["metadata"]["labels"] = json!({OWN_OPERATOR: "yes"});
    set.namespace.apply(&manifest).await?;
    Ok(set)
}

/// Starts `command`, which ends in the path of `evenkeel`, for this set alone.
pub fn local_operator(set: &ReplicaSet, mut command: Command, flags: &[&str]) -> Result<Daemon> {
    command.args(["run", "--namespace", set.namespace.name()]).args(flags);
    let log = tempfile::Builder::new().prefix(set.namespace.name()).tempfile_in(node::cluster()?.dir())?.keep()?.1;
    Daemon::spawn(command, log)
}

pub async fn until<T>(what: &str, check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    eventually_within(TIMEOUT, what, check).await
}

/// Waits until the status has this phase and a message that contains `text`, and returns the message.
pub async fn wait_for_message(set: &ReplicaSet, phase: &str, text: &str) -> Result<String> {
    until(text, async || {
        let status = set.status().await?;
        let message = status["message"].as_str().unwrap_or_default();
        ensure!(status["phase"] == phase && message.contains(text), "{}: {message}", status["phase"]);
        Ok(message.to_owned())
    })
    .await
}

/// Waits for the set, and checks the status against mongod and the pods.
pub async fn settled_at(set: &ReplicaSet, members: u32) -> Result<()> {
    let status = set.settled().await?;
    assert_eq!([&status["currentStatefulSetReplicas"], &status["currentMongoDBMembers"]], [members, members]);
    let votes: Vec<i32> = (0..members).map(|ordinal| (ordinal < 7).into()).collect();
    // A secondary can be a moment behind the majority that committed the change.
    until("member 0 to have the configuration", async || {
        let found = set.mongod(0).await?.votes().await?;
        ensure!(found == votes, "the votes are {found:?}");
        Ok(())
    })
    .await
}

pub async fn assert_nothing_lost(writer: Writer) -> Result<()> {
    let tally = writer.finish().await?;
    assert!(tally.acknowledged.len() > 20, "the writer hardly ran");
    assert_eq!((tally.lost, tally.misordered), (0, 0));
    Ok(())
}

/// Kills a member outright. Its pod is left with an image that does not exist, so it stays dead until [`revive`].
pub async fn kill(set: &ReplicaSet, ordinal: u32) -> Result<()> {
    let container = set.containers().await?.swap_remove(ordinal as usize);
    let (pods, name) = (set.namespace.api::<Pod>(), format!("{NAME}-{ordinal}"));
    let patch = json!({"spec": {"containers": [{"name": "mongod", "image": "localhost/none:0"}]}});
    pods.patch(&name, &Default::default(), &Patch::Strategic(patch)).await?;
    let id = container.strip_prefix("containerd://").context("the pod has no container")?;
    // The kubelet may have stopped it first.
    let _ = host::output(Command::new("ctr").args(["--namespace=k8s.io", "task", "kill", "--signal=KILL", id]));
    until("the member to be dead", async || {
        let pod = serde_json::to_value(pods.get(&name).await?)?;
        let mut containers = pod["status"]["containerStatuses"].as_array().into_iter().flatten();
        ensure!(!containers.any(|c| c["name"] == "mongod" && c["state"]["running"].is_object()), "it runs");
        Ok(())
    })
    .await
}

pub async fn revive(set: &ReplicaSet, ordinal: u32) -> Result<()> {
    Ok(set.namespace.api::<Pod>().delete(&format!("{NAME}-{ordinal}"), &Default::default()).await.map(drop)?)
}

/// The messages of the operator's Events with this reason, oldest first.
pub async fn events(set: &ReplicaSet, reason: &str) -> Result<Vec<String>> {
    let mut events = set.namespace.api::<Event>().list(&Default::default()).await?.items;
    events.retain(|event| event.reason.as_deref() == Some(reason));
    events
        .sort_by_key(|event| event.metadata.resource_version.as_ref().and_then(|version| version.parse::<u64>().ok()));
    Ok(events.into_iter().filter_map(|event| event.message).collect())
}

/// A set whose pods stop without mongod's 15 seconds of draining.
pub fn brisk(members: u32) -> Value {
    let mut manifest = manifest(members);
    manifest["spec"]["additionalMongodConfig"] = json!({"setParameter.shutdownTimeoutMillisForSignaledShutdown": 100});
    manifest
}

pub async fn logs_in(uri: &str) -> Result<()> {
    let client = mongodb::Client::with_uri_str(uri).await?;
    Ok(client.database("shop").run_command(mongodb::bson::doc! {"listCollections": 1}).await.map(drop)?)
}

/// One field of each member in the configuration, as member 0 has it.
async fn configured(set: &ReplicaSet, field: &str) -> Result<Value> {
    let config = serde_json::to_value(set.mongod(0).await?.config().await?)?;
    Ok(config["members"].as_array().context("no members")?.iter().map(|member| member[field].clone()).collect())
}

/// Waits for [`configured`], since a secondary can be a moment behind the majority.
pub async fn has_configured(set: &ReplicaSet, field: &str, wanted: Value) -> Result<()> {
    until(field, async || {
        let found = configured(set, field).await?;
        ensure!(found == wanted, "it is {found}");
        Ok(())
    })
    .await
}

/// The pods that the operator has replaced, in order.
pub async fn replaced(set: &ReplicaSet) -> Result<Vec<String>> {
    let pod = |event: &String| Some(event.strip_prefix("deleted Pod/")?.split(' ').next()?.to_owned());
    Ok(events(set, "Restart").await?.iter().filter_map(pod).collect())
}

/// The steps that `evenkeel plan` foresees if `spec` is merged into the set's.
pub async fn foreseen(set: &ReplicaSet, mut manifest: Value, spec: Value) -> Result<Vec<String>> {
    manifest["spec"].as_object_mut().context("no spec")?.extend(spec.as_object().cloned().unwrap_or_default());
    let file = cluster().await?.dir().join(format!("{}.json", set.namespace.name()));
    std::fs::write(&file, manifest.to_string())?;
    let mut plan = tokio::process::Command::new(host::evenkeel()?);
    let output = plan.args(["plan", "-ojson", "-n", set.namespace.name(), "-f"]).arg(file).output().await?;
    ensure!(output.status.code() == Some(1), "{}", String::from_utf8_lossy(&output.stderr));
    Ok(serde_json::from_value(serde_json::from_slice::<Value>(&output.stdout)?["steps"][0]["steps"].take())?)
}
