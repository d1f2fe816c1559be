//! A Galera under every fault, on a real API server and a model of what `member.sh` and Galera do.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use anyhow::{Result, ensure};
use evenkeel::{Dialer, Driver, Engine, Observed, Resource, Settings};
use evenkeel_blocks::json::{name, text};
use evenkeel_testkit::faults::{self, Coverage, Model, Scenario, Stage};
use serde_json::{Value, json};

use super::faults::{engine, passwords};
use crate::OpenStack;
use crate::mariadb::Galeras;
use crate::mariadb::galera::driver::pods_to_ask;
use crate::mariadb::galera::layout::Layout;
use crate::mariadb::galera::report::{Answer, Contents, Order, Report, Step, View};
use crate::mariadb::galera::spec::Spec;

const LAYOUT: Layout<'static> = Layout("db");

#[derive(Default)]
struct Cluster {
    running: BTreeSet<u32>,
    /// The primary component.
    members: BTreeSet<u32>,
    left: BTreeSet<u32>,
    /// The last write on each volume. Every change of members is one.
    volumes: BTreeMap<u32, i64>,
    size: u64,
    writer: Option<u32>,
    /// What the operator did that must never happen. A failed step would only be tried again.
    offence: Option<String>,
}

impl Cluster {
    fn last_write(&self) -> i64 {
        self.volumes.values().copied().max().unwrap_or(0)
    }

    /// Those that stand by join, if there is anyone to join.
    fn change(&mut self, members: BTreeSet<u32>) {
        let joining = self.running.difference(&self.left).filter(|_| !members.is_empty());
        let members: BTreeSet<u32> = members.iter().chain(joining).copied().collect();
        if members != self.members {
            let write = self.last_write() + 1;
            self.volumes.extend(members.iter().map(|ordinal| (*ordinal, write)));
            self.members = members;
        }
    }

    fn without(&self, ordinal: u32) -> BTreeSet<u32> {
        &self.members - &[ordinal].into()
    }

    fn obey(&mut self, Step { order, ordinal, .. }: &Step) {
        let is_newest = self.volumes.get(ordinal).copied().unwrap_or(0) == self.last_write();
        match order {
            Order::Found if self.members.is_empty() && is_newest => self.change([*ordinal].into()),
            Order::Leave if self.writer != Some(*ordinal) => {
                self.left.insert(*ordinal);
                self.change(self.without(*ordinal));
            }
            Order::Join => {
                self.left.remove(ordinal);
                self.change(self.members.clone());
            }
            _ => self.offence = Some(format!("{order:?} of member {ordinal} beside {:?}", self.members)),
        }
    }
}

impl Model for Cluster {
    fn state(&self) -> Value {
        json!({"members": self.members, "offence": self.offence})
    }

    fn notice(&mut self, before: Option<&Value>, after: Option<&Value>) -> Result<()> {
        ensure!(self.offence.is_none(), "{:?}", self.offence);
        let object = after.or(before).unwrap_or(&Value::Null);
        match (text(&object["kind"]), LAYOUT.ordinal(name(object))) {
            ("Service", _) if name(object) == LAYOUT.0 => {
                self.writer = LAYOUT.ordinal(text(&object["spec"]["selector"][crate::pod::POD_NAME_LABEL]));
            }
            ("StatefulSet", _) => {
                let is_wanted = |set: &&Value| set["metadata"]["deletionTimestamp"].is_null();
                let size = after.filter(is_wanted).and_then(|set| set["spec"]["replicas"].as_u64()).unwrap_or(0);
                ensure!(size == 0 || self.members.iter().all(|n| u64::from(*n) < size), "a pod went before its member");
                ensure!(
                    self.members.is_empty() || self.size == 0 || size <= self.size + 1,
                    "two pods were added at once"
                );
                self.size = size;
            }
            ("Pod", Some(ordinal)) if after.is_some_and(|pod| pod["status"]["phase"] == "Running") => {
                self.running.insert(ordinal);
                let is_only = self.size == 1 && self.volumes.get(&0) == Some(&self.last_write());
                self.change(if is_only { [0].into() } else { self.members.clone() });
            }
            ("Pod", Some(ordinal)) if self.running.remove(&ordinal) => {
                let is_guarded = self.size > 1 && self.members.contains(&ordinal) && after.is_none();
                ensure!(!is_guarded || self.members.len() as u64 == self.size, "two members were down at once");
                self.left.remove(&ordinal);
                self.change(self.without(ordinal));
            }
            _ => {}
        }
        Ok(())
    }
}

struct Modelled(Stage<Cluster>);

impl Driver<Spec> for Modelled {
    type Report = Report;
    type Step = Step;

    async fn observe(&mut self, resource: &Resource<Spec>, observed: &Observed, _: &Dialer) -> Report {
        self.0.ask(|cluster| {
            // The stand-in for the kubelet calls every pod ready, so one that stands by is asked here in any case.
            let waiting = observed.pod(&LAYOUT.pod(0)).filter(|pod| pod.running && cluster.members.is_empty());
            let asked = pods_to_ask(resource, observed).into_iter().chain(waiting.map(|pod| (0, pod)));
            let answer = |ordinal: u32| {
                let view = View { number: cluster.last_write().unsigned_abs(), members: cluster.members.clone() };
                let writes = |last: &i64| Contents::Writes { history: "one".into(), last: *last };
                let contents = cluster.volumes.get(&ordinal).map_or(Contents::Blank, writes);
                match (cluster.running.contains(&ordinal), cluster.members.contains(&ordinal)) {
                    (false, _) => Err("it is not running".to_owned()),
                    (true, true) => Ok(Answer::Member { view, is_synced: true, has_idle_clients: false }),
                    (true, false) => Ok(Answer::Standby { contents, has_left: cluster.left.contains(&ordinal) }),
                }
            };
            asked.map(|(ordinal, _)| (ordinal, answer(ordinal))).collect()
        })
    }

    async fn perform(&mut self, step: &Step) -> Result<(), impl Display> {
        let obey = |cluster: &mut Cluster| {
            cluster.obey(step);
            Ok(())
        };
        self.0.step(&step.to_string(), obey).await
    }
}

/// It grows, rolls, shrinks, stops and starts again from its five volumes.
async fn scenario() -> Result<Scenario<Cluster>> {
    faults::cluster()?.install(&engine().crds()).await?;
    let start = async |stage: Stage<Cluster>| {
        let (mut settings, config) = (Settings::default(), stage.config());
        settings.namespace = Some(stage.namespace().to_owned());
        let engine = Engine::default().with_driver(Galeras(OpenStack::default()), move || Modelled(stage.clone()));
        engine.run(config, settings, std::future::pending()).await.ok();
    };
    let spec = json!({"secret": "osp-secret", "storageRequest": "1Gi"});
    let galera = json!({"apiVersion": "mariadb.openstack.org/v1beta1", "kind": "Galera", "metadata": {"name": "db"}, "spec": spec});
    let (scale, roll) = (
        |size: u32| json!({"spec": {"replicas": size}}),
        json!({"spec": {"customServiceConfig": "max_connections = 99"}}),
    );
    // Who takes the writes depends on the order in which pods came back.
    let scenario =
        Scenario::new("galera", start).given(passwords("unused")).ignoring("status.writer").ignoring("pod-name");
    Ok(scenario
        .create(galera)
        .patch(scale(3))
        .patch(scale(5))
        .patch(scale(3))
        .patch(roll)
        .patch(scale(0))
        .patch(scale(3))
        .delete())
}

#[tokio::test]
async fn a_sample_of_faults_changes_nothing() -> Result<()> {
    scenario().await?.check(Coverage::Sample(6)).await?.ensure_at_least(1)
}

#[tokio::test]
#[ignore = "a long matrix"]
async fn no_fault_changes_anything() -> Result<()> {
    scenario().await?.check(Coverage::Thinned(10)).await?.ensure_at_least(100)
}
