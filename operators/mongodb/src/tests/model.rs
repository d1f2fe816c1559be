//! A model of a replica set, for the API tier. `twin.rs` checks it against mongod.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

use anyhow::{Result, ensure};
use evenkeel::membership::FIRST_WITNESS;
use evenkeel::{Dialer, Driver, Observed, Resource};
use evenkeel_testkit::faults::{Model, Stage};
use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::keyfile::{Keys, fingerprint};
use crate::layout::{CONFIG_ANNOTATION, Layout, ordinals, without_port};
use crate::report::{Account, Answer, Compatibility, Config, ConfigMember, ProbeFailure, Report, State};
use crate::roles::RoleDefinition;
use crate::series::Series;
use crate::spec::Spec;
use crate::step::{Change, Step};
use crate::tls_mode::TlsMode;

#[derive(Default)]
pub struct Set {
    /// The running pods' uids and versions, by ordinal.
    pub running: BTreeMap<u32, (String, String)>,
    /// What the running pods listen on.
    pub ports: BTreeMap<u32, u16>,
    /// The keys that each pod was started with, by its uid.
    pub keys: Mutex<BTreeMap<String, Keys>>,
    /// The volumes that have a configuration.
    pub enrolled: BTreeSet<u32>,
    pub members: Vec<(u32, ConfigMember)>,
    pub settings: Value,
    pub version: i64,
    pub primary: Option<u32>,
    /// Each with its password.
    pub users: Vec<(Account, Option<String>)>,
    pub roles: Vec<RoleDefinition>,
    pub compatibility: Option<Series>,
}

/// A driver for it.
pub struct Modelled(pub Stage<Set>);

fn ordinal(pod: &Value) -> Option<u32> {
    let (set, ordinal) = pod["metadata"]["name"].as_str()?.rsplit_once('-')?;
    Some(ordinal.parse::<u32>().ok()? + if set.ends_with("-arb") { FIRST_WITNESS } else { 0 })
}

impl Model for Set {
    fn state(&self) -> Value {
        let members = self.members.iter().map(|(_, member)| format!("{member:?}"));
        let user = |(user, password): &(Account, _)| {
            (user.name.clone(), format!("{:?}", (&user.db, &user.roles, &user.mechanisms, password)))
        };
        json!({
            "members": Vec::from_iter(members),
            "settings": self.settings,
            "keys": BTreeSet::from_iter(self.running.values().filter_map(|(uid, _)| Some(self.keys.lock().get(uid)?.newest_first().count()))),
            "users": BTreeMap::from_iter(self.users.iter().map(user)),
            "roles": format!("{:?}", self.roles),
            "compatibility": format!("{:?}", self.compatibility),
            "configurations": self.version,
        })
    }

    fn notice(&mut self, before: Option<&Value>, after: Option<&Value>) -> Result<()> {
        let object = after.or(before).unwrap_or(&Value::Null);
        if let Some(ordinal) = ordinal(object).filter(|_| object["kind"] == "Pod") {
            self.running.remove(&ordinal);
            if let Some(pod) = after.filter(|pod| pod["status"]["phase"] == "Running") {
                let tag = pod["spec"]["containers"][0]["image"]
                    .as_str()
                    .and_then(|image| image.rsplit_once(':')?.1.split('-').next());
                let uid = pod["metadata"]["uid"].as_str().unwrap_or_default();
                self.running.insert(ordinal, (uid.to_owned(), tag.unwrap_or_default().to_owned()));
                let config = pod["metadata"]["annotations"][CONFIG_ANNOTATION].as_str().unwrap_or_default();
                let port = serde_json::from_str::<Value>(config)?["net"]["port"].to_string();
                self.ports.insert(ordinal, port.parse()?);
            }
            self.elect();
        }
        let [was, is] = [before, after]
            .map(|set| set.filter(|set| set["kind"] == "StatefulSet").and_then(|set| set["spec"]["replicas"].as_u64()));
        let first = if object["metadata"]["name"].as_str().is_some_and(|name| name.ends_with("-arb")) {
            FIRST_WITNESS
        } else {
            0
        };
        for gone in was.zip(is).into_iter().flat_map(|(was, is)| is..was) {
            ensure!(!self.lists(first + gone as u32), "the pod of member {gone} was removed before the member");
        }
        Ok(())
    }
}

impl Set {
    fn lists(&self, ordinal: u32) -> bool {
        self.members.iter().any(|(listed, _)| *listed == ordinal)
    }

    fn is_up(&self, ordinal: u32) -> bool {
        self.running.contains_key(&ordinal) && !self.has_moved(ordinal)
    }

    fn has_moved(&self, ordinal: u32) -> bool {
        let listed = self.members.iter().find(|(listed, _)| *listed == ordinal);
        listed
            .zip(self.ports.get(&ordinal))
            .is_some_and(|((_, member), port)| !member.host.ends_with(&format!(":{port}")))
    }

    fn elect(&mut self) {
        let voters = self.members.iter().filter(|(_, member)| member.votes);
        let up = voters.clone().filter(|(ordinal, _)| self.is_up(*ordinal));
        let electable = up.clone().find(|(_, member)| member.priority > 0.0).map(|(ordinal, _)| *ordinal);
        self.primary = self
            .primary
            .filter(|primary| self.is_up(*primary))
            .or(electable)
            .filter(|_| 2 * up.count() > voters.count());
    }

    pub fn report(&self, asked: impl Iterator<Item = (u32, String)>) -> Report {
        let config = Config {
            term: 1,
            version: self.version,
            members: self.members.iter().map(|(_, member)| member.clone()).collect(),
            settings: self.settings.clone(),
            committed: true,
        };
        let answer = |(ordinal, uid): (u32, String)| {
            let state = match ordinal {
                _ if !self.lists(ordinal) || self.has_moved(ordinal) => State::Other,
                _ if self.primary == Some(ordinal) => State::Primary,
                FIRST_WITNESS.. => State::Arbiter,
                _ => State::Secondary,
            };
            let down =
                self.members.iter().filter(|(other, _)| !self.is_up(*other)).map(|(_, member)| member.host.clone());
            let answer = self.running.get(&ordinal).filter(|(live, _)| *live == uid).map(|(_, version)| Answer {
                version: version.clone(),
                state,
                term: 1,
                tls_mode: TlsMode::default(),
                config: self.enrolled.contains(&ordinal).then(|| config.clone()),
                unreachable: down.collect(),
                ..Answer::default()
            });
            (ordinal, answer.ok_or(ProbeFailure::Unreachable))
        };
        let mut report = Report { nodes: asked.map(answer).collect(), ..Report::default() };
        if report.primary().is_some() {
            report.users = Some(self.users.iter().map(|(account, _)| account.clone()).collect());
            report.roles = Some(self.roles.clone());
            report.compatibility = self.compatibility.map(|series| Compatibility { series, changing: false });
        }
        report
    }

    /// What the real driver would find.
    pub fn answer(&self, resource: &Resource<Spec>, observed: &Observed) -> Report {
        let mut report = self.report(askable(resource, observed).into_iter());
        self.log_in(&mut report, &Keys::live(&Layout::new(resource, ""), observed));
        report
    }

    /// Refuses what mongod would.
    pub fn apply(&mut self, step: &Step) -> Result<(), String> {
        use Step::*;
        let require = |holds: bool, why: &str| holds.then_some(()).ok_or(why.to_owned());
        if let Reconfigure { primary, .. }
        | HandOver { primary, .. }
        | PutUser { primary, .. }
        | DropUser { primary, .. }
        | PutRole { primary, .. }
        | DropRole { primary, .. }
        | SetCompatibility { primary, .. } = step
        {
            require(self.primary == Some(*primary), "NotWritablePrimary")?;
        }
        match step {
            Initiate { ordinal, host, .. } => {
                require(self.enrolled.insert(*ordinal), "AlreadyInitialized")?;
                self.members = vec![(
                    *ordinal,
                    ConfigMember { host: host.clone(), votes: true, priority: 1.0, ..Default::default() },
                )];
                self.settings = json!({"electionTimeoutMillis": 10_000});
                (self.version, self.compatibility) =
                    (1, self.running.get(ordinal).and_then(|(_, version)| Series::of_release(version)));
            }
            Reconfigure { primary, version, ordinal, host, change } => {
                require(*version == self.version, "the configuration changed meanwhile")?;
                require(
                    ordinal != primary || !matches!(change, Change::Remove | Change::TakeVote),
                    "NodeNotElectable",
                )?;
                require(
                    !self.lists(*ordinal) || !matches!(change, Change::Add { .. } | Change::AddArbiter { .. }),
                    "duplicate host",
                )?;
                self.reconfigure(*ordinal, host, change);
            }
            HandOver { successor, .. } => {
                require(self.is_up(*successor), "no electable secondary")?;
                self.primary = Some(*successor);
            }
            PutUser { account, password, exists, .. } => {
                let old =
                    self.users.iter().position(|(user, _)| (&user.name, &user.db) == (&account.name, &account.db));
                require(old.is_some() == *exists, "the user exists, or does not")?;
                let kept = old.and_then(|index| self.users.remove(index).1);
                self.users.push((account.clone(), password.as_ref().map(|password| password.0.clone()).or(kept)));
            }
            DropUser { account, .. } => {
                require(self.users.iter().any(|(user, _)| user == account), "UserNotFound")?;
                self.users.retain(|(user, _)| user != account);
            }
            PutRole { role, .. } | DropRole { role, .. } => {
                self.roles.retain(|other| (&other.name, &other.db) != (&role.name, &role.db));
                self.roles.extend(matches!(step, PutRole { .. }).then(|| role.clone()));
            }
            SetCompatibility { series, .. } => self.compatibility = Some(*series),
            ForcePorts { version, hosts, .. } => {
                require(*version == self.version, "the configuration changed meanwhile")?;
                hosts.iter().for_each(|host| self.readdress(host));
                self.version += 1;
            }
            Force { .. } => return Err("the model never loses its majority".to_owned()),
            SetWriteConcern { .. } => return Err("the model reports no write concern to change".to_owned()),
            RaiseTlsMode { .. } | ReloadCertificates { .. } => return Err("the model has no TLS".to_owned()),
        }
        self.elect();
        Ok(())
    }

    fn readdress(&mut self, host: &str) {
        let same = self.members.iter_mut().filter(|(_, member)| without_port(&member.host) == without_port(host));
        same.for_each(|(_, member)| member.host = host.to_owned());
    }

    /// A pod is taken to have started with the keys that it is first asked with.
    fn log_in(&self, report: &mut Report, keys: &Keys) {
        for (ordinal, (uid, _)) in &self.running {
            let Some(node @ Ok(_)) = report.nodes.get_mut(ordinal) else { continue };
            let own = self.keys.lock().entry(uid.clone()).or_insert_with(|| keys.clone()).clone();
            match keys.newest_first().find(|key| own.newest_first().any(|own| own == *key)) {
                Some(key) => node.iter_mut().for_each(|answer| answer.accepted_key = Some(fingerprint(key))),
                None => *node = Err(ProbeFailure::KeyRefused),
            }
        }
    }

    fn reconfigure(&mut self, ordinal: u32, host: &str, change: &Change) {
        let mut set_vote = |votes: bool, priority: f64| {
            for (_, member) in self.members.iter_mut().filter(|(listed, _)| *listed == ordinal) {
                (member.votes, member.priority) = (votes, priority);
            }
        };
        match change {
            Change::GiveVote { priority } => set_vote(true, *priority),
            Change::TakeVote => set_vote(false, 0.0),
            Change::Readdress => self.readdress(host),
            Change::Remove => self.members.retain(|(listed, _)| *listed != ordinal),
            Change::Add { horizons, .. } | Change::AddArbiter { horizons, .. } => {
                let (host, horizons, votes) =
                    (host.to_owned(), horizons.clone(), matches!(change, Change::AddArbiter { .. }));
                self.members.push((ordinal, ConfigMember { host, votes, horizons, ..Default::default() }));
                self.enrolled.insert(ordinal);
            }
            Change::Tune { members, settings } => {
                self.members.iter_mut().zip(members).for_each(|((_, member), tuned)| *member = tuned.clone());
                evenkeel_blocks::json::merge(&mut self.settings, &settings.clone().into());
            }
        }
        self.version += 1;
    }
}

/// The pods that the real driver would ask, with their uids.
pub fn askable(resource: &Resource<Spec>, observed: &Observed) -> Vec<(u32, String)> {
    let layout = Layout::new(resource, "");
    let pods = ordinals().filter_map(|ordinal| Some((ordinal, layout.live_pod(observed, ordinal)?)));
    let can_log_in = Keys::live(&layout, observed).newest().is_some() && layout.live_port(observed).is_some();
    pods.filter(|(_, pod)| can_log_in && pod.running && !pod.terminating)
        .map(|(ordinal, pod)| (ordinal, pod.uid))
        .collect()
}

impl Driver<Spec> for Modelled {
    type Report = Report;
    type Step = Step;

    async fn observe(&mut self, resource: &Resource<Spec>, observed: &Observed, _: &Dialer) -> Report {
        self.0.ask(|set| set.answer(resource, observed))
    }

    async fn perform(&mut self, step: &Step) -> Result<(), impl Display> {
        self.0.step(&step.to_string(), |set| set.apply(step)).await
    }
}
