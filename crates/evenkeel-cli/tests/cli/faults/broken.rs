//! The kit catches what it is meant to. The engine would mend some of these flaws, so the operator is on plain kube-rs.

use std::collections::{BTreeSet, HashSet};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use evenkeel_testkit::faults::Coverage;
use kube::Api;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch, PatchParams, TypeMeta};

use super::*;

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    HashOrderedVolumes,
    RegeneratedPassword,
    PodBeforeMember,
    TimestampInStatus,
}

#[derive(Default)]
struct Group {
    members: BTreeSet<u64>,
    pods: BTreeSet<u64>,
}

impl Model for Group {
    fn state(&self) -> Value {
        json!(self.members)
    }

    fn notice(&mut self, before: Option<&Value>, after: Option<&Value>) -> Result<()> {
        let pod = after.or(before).filter(|object| object["kind"] == "Pod");
        let Some(ordinal) = pod.and_then(|pod| pod["metadata"]["name"].as_str()?.strip_prefix("toy-")?.parse().ok())
        else {
            return Ok(());
        };
        ensure!(after.is_some() || !self.members.contains(&ordinal), "pod {ordinal} was removed before its member");
        let _ = if after.is_some() { self.pods.insert(ordinal) } else { self.pods.remove(&ordinal) };
        Ok(())
    }
}

struct Toys {
    stage: Stage<Group>,
    client: kube::Client,
    flaw: Flaw,
    /// Both differ from one life to the next.
    volumes: Vec<String>,
    password: String,
}

impl Toys {
    /// It polls, which is the simplest way to miss nothing.
    async fn run(stage: Stage<Group>, flaw: Flaw) {
        let mut volumes = Vec::from_iter((0..12).map(|n| format!("volume-{n}")).collect::<HashSet<_>>());
        let password = volumes.concat();
        if flaw != Flaw::HashOrderedVolumes {
            volumes.sort();
        }
        let toys =
            Self { client: stage.config().try_into().expect("it is the proxy's"), stage, flaw, volumes, password };
        loop {
            toys.pass().await.ok();
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    fn api(&self, kind: &str) -> Result<Api<DynamicObject>> {
        let gvk = GroupVersionKind::try_from(TypeMeta {
            api_version: crate::stage::api_version(kind),
            kind: kind.to_owned(),
        })?;
        Ok(Api::namespaced_with(self.client.clone(), self.stage.namespace(), &ApiResource::from_gvk(&gvk)))
    }

    async fn get(&self, kind: &str) -> Result<Value> {
        Ok(json!(self.api(kind)?.get_opt("toy").await?))
    }

    async fn apply(&self, kind: &str, body: Value) -> Result<()> {
        Ok(self
            .api(kind)?
            .patch("toy", &PatchParams::apply("toys").force(), &Patch::Apply(object(kind, "toy", body)))
            .await
            .map(drop)?)
    }

    async fn pass(&self) -> Result<()> {
        let (toy, secret, set) = (self.get("Toy").await?, self.get("Secret").await?, self.get("StatefulSet").await?);
        let size = toy["spec"]["size"].as_u64().context("there is no toy")?;
        let password = json!(k8s_openapi::ByteString(self.password.clone().into()));
        if secret.is_null() || (self.flaw == Flaw::RegeneratedPassword && secret["data"]["password"] != password) {
            self.apply("Secret", json!({"data": {"password": password}})).await?;
        }

        let (members, pods) = self.stage.ask(|group| (group.members.clone(), group.pods.clone()));
        let leaver = members.last().filter(|last| **last >= size);
        let replicas = if self.flaw == Flaw::PodBeforeMember { size } else { leaver.map_or(size, |leaver| leaver + 1) };
        let volumes: Value = self.volumes.iter().map(|name| json!({"name": name, "emptyDir": {}})).collect();
        if set["spec"]["replicas"] != replicas || set["spec"]["template"]["spec"]["volumes"] != volumes {
            let (labels, pod) =
                (json!({"app": "toy"}), json!({"volumes": volumes, "containers": [{"name": "toy", "image": "toy"}]}));
            let template = json!({"metadata": {"labels": labels}, "spec": pod});
            let spec = json!({"replicas": replicas, "selector": {"matchLabels": labels}, "template": template, "updateStrategy": {"type": "OnDelete"}});
            return self.apply("StatefulSet", json!({"spec": spec})).await;
        }
        let leaver = leaver.filter(|leaver| self.flaw != Flaw::PodBeforeMember || !pods.contains(leaver));
        if let Some(ordinal) = leaver.or(pods.iter().find(|pod| **pod < size && !members.contains(pod))) {
            let toggle = |group: &mut Group| {
                group.members = &group.members ^ &BTreeSet::from([*ordinal]);
                Ok(())
            };
            return self.stage.step(&format!("toggle member {ordinal}"), toggle).await.map_err(|error| anyhow!(error));
        }

        let mut status = json!({"observedGeneration": toy["metadata"]["generation"]});
        if self.flaw == Flaw::TimestampInStatus {
            status["checked"] = format!("{:.0}", k8s_openapi::jiff::Timestamp::now()).into();
        }
        if toy["status"] != status && members.len() as u64 == size {
            self.api("Toy")?.patch_status("toy", &Default::default(), &Patch::Merge(json!({"status": status}))).await?;
        }
        Ok(())
    }
}

async fn verdict(flaw: Flaw) -> Result<String> {
    faults::cluster()?.install(&[crds::stand_in("test.evenkeel.dev", ("Toy", "toys"))]).await?;
    let mut scenario = Scenario::new("toys", move |stage| Toys::run(stage, flaw))
        .create(object("Toy", "toy", json!({"spec": {"size": 2}})))
        .patch(json!({"spec": {"size": 1}}));
    if flaw == Flaw::TimestampInStatus {
        scenario = scenario.patience(Duration::from_secs(20));
    }
    Ok(scenario.check(Coverage::Sample(4)).await.map_or_else(|error| format!("{error:#}"), |_| "sound".to_owned()))
}

#[tokio::test]
async fn each_flaw_is_caught_and_the_operator_without_them_passes() -> Result<()> {
    let cases = [
        (Flaw::None, "sound"),
        (Flaw::HashOrderedVolumes, "StatefulSet/toy got a new revision too often"),
        (Flaw::RegeneratedPassword, "Secret/toy got a new password too often"),
        (Flaw::PodBeforeMember, "pod 1 was removed before its member"),
        (Flaw::TimestampInStatus, "it does not go silent; its last write was patch toys/toy/status"),
    ];
    let verdicts = futures::future::try_join_all(cases.map(|(flaw, _)| verdict(flaw))).await?;
    for ((_, expected), verdict) in cases.iter().zip(verdicts) {
        assert!(verdict.contains(expected), "{verdict}");
    }
    Ok(())
}
