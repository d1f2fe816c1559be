//! What `plan` predicts is what `run` then does.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, ensure};
use evenkeel_testkit::{Cluster, eventually};
use serde_json::{Value, json};
use xtask::upgrade::UpgradeCluster;

use crate::routers::DOMAIN;
use crate::stage::{Stage, items};
use crate::{EVENKEEL, EXAMPLE, Outcome, evenkeel_on};

/// One namespace's operator, and the kinds that it writes.
pub struct Wager<'a> {
    pub cluster: &'a Cluster,
    pub namespace: &'a str,
    pub setup: String,
    pub kinds: &'a str,
}

impl Wager<'_> {
    pub fn plan(&self, flags: &str, manifests: &str) -> Result<Outcome> {
        evenkeel_on(self.cluster, &format!("plan -f- -n{} {} {flags}", self.namespace, self.setup), manifests)
    }

    /// Predicts, applies, lets the operator `converge`, and compares. Returns the prediction.
    pub async fn check(&self, manifests: &str, converge: impl AsyncFn() -> Result<()>) -> Result<Value> {
        let (before, audit) = (self.snapshot().await?, self.cluster.audit()?);
        let outcome = self.plan("-ojson", manifests)?;
        assert_eq!(outcome.code, Some(1), "{}", outcome.stderr);
        assert!(audit.requests_by(" plan").await?.iter().all(|request| !request.is_write() || request.dry_run));
        assert_eq!(self.snapshot().await?, before);
        let plan = outcome.json()?;

        self.cluster.kubectl(&["apply", "-n", self.namespace, "-f-"], manifests).await?;
        let field =
            |list: &str, name: &str| items(&plan[list]).iter().map(|entry| text(&entry[name])).collect::<Vec<_>>();
        let predicted: BTreeSet<_> = field("changes", "object").into_iter().zip(field("changes", "action")).collect();
        let after = eventually("the operator to do as predicted", async || {
            converge().await?;
            let after = self.snapshot().await?;
            let mut done = changes(&before, &after);
            done.retain(|(object, _)| !field("applied", "object").contains(object));
            let (missed, unforeseen) =
                (Vec::from_iter(predicted.difference(&done)), Vec::from_iter(done.difference(&predicted)));
            ensure!(done == predicted, "it has not done {missed:?}, and has done {unforeseen:?}; {}", outcome.stderr);
            Ok(after)
        })
        .await?;

        let template = |object: &Value| object["spec"]["template"].clone();
        let rolls = |name: &&String| ["StatefulSet", "Deployment"].iter().any(|kind| name.starts_with(kind));
        let rolled = after
            .keys()
            .filter(rolls)
            .filter(|name| before.get(*name).is_some_and(|old| template(old) != template(&after[*name])));
        assert_eq!(field("restarts", "object").iter().filter(rolls).collect::<BTreeSet<_>>(), rolled.collect());
        for change in items(&plan["changes"]).iter().filter(|change| change["action"] == "change") {
            let (live, diff) = (serde_saphyr::to_string(&after[&text(&change["object"])])?, text(&change["diff"]));
            let is_foreseeable = |line: &&str| !line.contains("***") && !line.contains("evenkeel.dev/inputs");
            for line in diff.lines().filter_map(|line| line.strip_prefix('+')).filter(is_foreseeable) {
                assert!(live.contains(line.trim()), "{line} is not in {live}");
            }
        }
        let again = self.plan("", manifests)?;
        assert!(again.code == Some(0) || !items(&plan["steps"]).is_empty(), "{}{}", again.stdout, again.stderr);
        Ok(plan)
    }

    async fn snapshot(&self) -> Result<BTreeMap<String, Value>> {
        let all: Value = serde_json::from_str(
            &self.cluster.kubectl(&["get", self.kinds, "-n", self.namespace, "-ojson"], "").await?,
        )?;
        let substance = |object: &Value| {
            let (mut object, metadata) = (object.clone(), &object["metadata"]);
            object["metadata"] =
                json!({"uid": metadata["uid"], "labels": metadata["labels"], "annotations": metadata["annotations"]});
            object["status"].take();
            (format!("{}/{}/{}", text(&object["kind"]), self.namespace, text(&metadata["name"])), object)
        };
        let is_ours =
            |o: &&Value| o["metadata"]["annotations"]["evenkeel.dev/owner"].is_string() || o["kind"] == "Subscription";
        Ok(items(&all["items"]).iter().filter(is_ours).map(substance).collect())
    }
}

fn changes(before: &BTreeMap<String, Value>, after: &BTreeMap<String, Value>) -> BTreeSet<(String, String)> {
    let action = |name: &String| match (before.get(name), after.get(name)) {
        (None, _) => Some("create"),
        (_, None) => Some("prune"),
        (Some(old), Some(new)) if old["metadata"]["uid"] != new["metadata"]["uid"] => Some("remake"),
        (old, new) => (old != new).then_some("change"),
    };
    before.keys().chain(after.keys()).filter_map(|name| Some((name.clone(), action(name)?.to_owned()))).collect()
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

impl Stage {
    pub fn wager<'a>(&'a self, kinds: &'a str) -> Wager<'a> {
        Wager { cluster: &self.cluster, namespace: self.namespace.name(), setup: self.setup(), kinds }
    }
}

#[tokio::test]
async fn for_mongodb() -> Result<()> {
    let stage = Stage::new("plan-mongodb", &["--operators=mongodb", "--openshift"]).await?;
    let wager = stage.wager("secrets,configmaps,services,statefulsets,poddisruptionbudgets");
    let summary = wager.plan("", EXAMPLE)?.stdout;
    assert!(summary.starts_with("6 to create, 0 to change") && !summary.contains("\n+"), "{summary}");
    let fresh = wager.plan("--diff", EXAMPLE)?.stdout;
    for line in [
        "create StatefulSet/plan-mongodb/orders",
        "+  password: \"***\"",
        "  1. initiating the replica set on member 0",
    ] {
        assert!(fresh.lines().any(|shown| shown.replace('\'', "\"") == line), "no {line} in {fresh}");
    }
    assert!(!fresh.contains("change-me") && !fresh.contains("Y2hhbmdlLW1l") && !fresh.contains('\x1b'), "{fresh}");

    // No mongod runs here, so no user can be made. The node tier has the steps.
    let set = EXAMPLE.split_once("---\n").and_then(|(_, set)| set.split("  users:").next()).expect("it has users");
    let settle = async || stage.settle(1).await;
    wager.check(set, settle).await?;
    wager.check(&set.replace("members: 3", "members: 5"), settle).await?;
    let plan = wager.check(&set.replace("members: 3", "members: 5").replace("8.0.23", "8.0.24"), settle).await?;
    assert_eq!(items(&plan["restarts"][0]["pods"]).len(), 5);
    assert_eq!(plan["restarts"][0]["because"][0]["path"], "spec.containers[mongod].image");
    let why = evenkeel_on(&stage.cluster, "why sts/orders -nplan-mongodb", "")?.stdout;
    assert!(why.ends_with("recorded by evenkeel: changed spec.containers[mongod].image\n"), "{why}");

    wager.plan("", &set.replace("members: 3", "members: 0"))?.assert_refused("write a number from 1 to 50");
    let stalled = wager.plan("", &set.replace("8.0.23", "eight"))?;
    assert!(
        stalled.code == Some(2) && stalled.stderr.contains(":8: MongoDBCommunity/orders: spec.version"),
        "{}",
        stalled.stderr
    );
    Ok(())
}

#[tokio::test]
async fn for_kafka() -> Result<()> {
    let stage =
        Stage::new("plan-kafka", &["--operators=kafka", "--openshift", "--image=e:1", "--kafka-canary-image=canary:1"])
            .await?;
    let wager = stage.wager("secrets,configmaps,services,deployments,kafkas,kafkanodepools,kafkausers");
    let converge = async || {
        for kind in ["KafkaNodePool", "Kafka", "KafkaUser"] {
            for object in stage.all(kind).await? {
                let status = json!({
                    "listeners": (kind == "Kafka").then(xtask::fleet::strimzi::listeners),
                    "observedGeneration": object["metadata"]["generation"],
                    "conditions": [{"type": "Ready", "status": "True"}],
                });
                stage.set_status(kind, &text(&object["metadata"]["name"]), status).await?;
            }
        }
        stage.settle(1).await
    };
    let example = include_str!("../../../../examples/kafka.yaml");
    wager.check(example, converge).await?;
    wager
        .check(&example.replace("100Gi", "200Gi").replace("    userNameClaim: preferred_username\n", ""), converge)
        .await?;

    // A Secret alone: who reads it, and what does that restart?
    let secret = example.split("---\n").next().expect("it is first").replace("change-me", "hunter2");
    let shown = wager.plan("--diff", &secret)?.stdout;
    assert!(shown.contains("*** (after)") && !shown.contains("hunter2") && !shown.contains("aHVudGVyMg"), "{shown}");
    let plan = wager.check(&secret, converge).await?;
    assert!(text(&plan["restarts"][0]["because"][0]["path"]).starts_with("the input "), "{plan}");
    let plan = wager.check(&format!("{}  deleted: true\n", example.replace("change-me", "hunter2")), converge).await?;
    assert!(items(&plan["changes"]).iter().all(|change| change["action"] == "prune"), "{plan}");
    Ok(())
}

#[tokio::test]
async fn for_exposure() -> Result<()> {
    let stage = Stage::new("plan-expose", &["--operators=expose", DOMAIN, "--ingress-class=x"]).await?;
    let wager = stage.wager("secrets,configmaps,ingresses");
    for annotations in [
        json!({"evenkeel.dev/expose": "true"}),
        json!({"evenkeel.dev/expose": "true", "evenkeel.dev/expose-host": "shop.example.com"}),
        json!({"evenkeel.dev/expose": "true", "evenkeel.dev/expose-tls": "plain"}),
        json!({}),
    ] {
        let metadata = json!({"name": "web", "annotations": annotations});
        let service =
            json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 80}]}});
        let plan = wager.check(&service.to_string(), async || stage.settle(1).await).await?;
        assert!(!items(&plan["changes"]).is_empty());
    }
    Ok(())
}

#[tokio::test]
async fn for_upgrades() -> Result<()> {
    let world = UpgradeCluster::start(EVENKEEL.as_ref(), &["--operators=upgrade"], "4.14", "4.16").await?;
    let policy = |version: &str| {
        include_str!("../../../../examples/upgrade.yaml")
            .replace("storageClients: {}", &format!("version: '{version}'"))
    };
    world.cluster.kubectl(&["apply", "-f-"], &policy("4.14")).await?;
    let _operator = world.run()?;
    world.wait_for_message("upgradepolicy/ocs-client-operator", "Ready").await?;
    let setup = "--operators=upgrade".to_owned();
    let wager = Wager { cluster: &world.cluster, namespace: "default", setup, kinds: "subscriptions" };
    let plan = wager.check(&policy("4.17"), async || Ok(())).await?;
    assert_eq!(plan["steps"][0]["steps"], json!(["moved Subscription/ocs-client-operator to stable-4.15"]));
    Ok(())
}
