//! What a pass tells the world: status, readiness gates, Events and the log.

use std::collections::BTreeSet;
use std::time::Instant;

use k8s_openapi::jiff::Timestamp;
use serde_json::{Map, Value, json};
use tracing::{info, warn};

use super::api::Target;
use super::pass::Pass;
use crate::cache::View;
use crate::digest::quick_hash;
use crate::kind::Reference;
use crate::live::Live;
use crate::plan::Gate;
use crate::status::{CONTESTED, Condition, State, TAKING_STEP, UNSUPPORTED_FIELDS, compose, listed};
use crate::{Kind, Verdict, guest, names};

#[derive(Clone, Copy, Debug)]
pub enum Severity {
    Normal,
    Warning,
}

fn now() -> String {
    Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

impl Pass<'_> {
    /// Writes status if it has changed.
    pub(super) async fn publish(&mut self, own_fields: Value, verdict: &Verdict, mut conditions: Vec<Condition>) {
        conditions.extend(self.contested());
        let status: Value =
            compose(&self.parent, own_fields, &conditions, &self.definition.conditions, self.inventory(), &now());
        if status == self.parent.json()["status"] {
            return;
        }
        let kind: Kind = self.definition.kind;
        let ticket = self.shared.cache.ticket(kind, View::Served);
        let reply = match self
            .shared
            .api
            .set_status(Target::new(kind, self.id.namespace(), self.id.name()), &self.parent, status)
            .await
        {
            Ok(reply) => reply,
            Err(error) => return self.progress.failed("write status", error),
        };
        let before: Live =
            std::mem::replace(&mut self.parent, self.shared.cache.wrote(kind, View::Served, ticket, &reply));
        let said_so: bool = before.condition("Ready").is_some_and(|ready| ready["message"] == verdict.message());
        self.announce(verdict, &before, said_so).await;
    }

    /// As [`publish`](Self::publish), for a resource of someone else's kind.
    pub(super) async fn annotate(&mut self, own_fields: Value, verdict: &Verdict, unsupported: &[String]) {
        self.contested();
        let wanted: Map<String, Value> =
            guest::annotations(&self.parent, own_fields, verdict, unsupported, &self.inventory());
        if wanted == self.parent.metadata()["annotations"].as_object().cloned().unwrap_or_default() {
            return;
        }
        // Having to write the same again means that the resource's own controller takes our annotations off.
        let (kind, hash): (Kind, u64) = (self.definition.kind, quick_hash(&wanted));
        let itself = Reference::new(kind, self.id.name());
        let undone: bool = self.memory.annotated == hash;
        if undone && !self.may_repair(&itself, BTreeSet::new()) {
            return;
        }
        let ticket = self.shared.cache.ticket(kind, View::Served);
        let target = Target::of(&itself, self.id.namespace());
        let reply = match self.shared.api.set_metadata(target, &self.parent, "annotations", wanted.into()).await {
            Ok(reply) => reply,
            Err(error) => return self.progress.failed("write annotations", error),
        };
        self.memory.annotated = hash;
        let before: Live =
            std::mem::replace(&mut self.parent, self.shared.cache.wrote(kind, View::Served, ticket, &reply));
        let said_so: bool = before.annotation(names::STATUS) == self.parent.annotation(names::STATUS);
        if undone {
            self.repaired(&itself, &format!("restored our annotations on {itself}")).await;
        } else if !said_so {
            // With no conditions to look at, each new cause of a stall gets an Event.
            match (verdict.state, unsupported) {
                (State::Stalled, _) => self.record(Severity::Warning, verdict.reason(), verdict.message()).await,
                (State::Ready, [_, ..]) => {
                    let message: String = format!("these have no effect: {}", listed(unsupported, 30));
                    self.record(Severity::Warning, UNSUPPORTED_FIELDS, &message).await;
                }
                _ => self.announce(verdict, &before, false).await,
            }
        }
    }

    /// Logs a transition, and makes an Event of one that ends a wait. `said_so` is whether the message is the same.
    async fn announce(&self, verdict: &Verdict, before: &Live, said_so: bool) {
        match verdict.state {
            _ if verdict.is_shown_on(before) && said_so => {}
            // A stall whose details keep changing must not flood the Events.
            State::Stalled if verdict.is_shown_on(before) => info!(reason = verdict.reason(), "{}", verdict.message()),
            State::Resting => self.record(Severity::Normal, verdict.reason(), verdict.message()).await,
            State::Ready => self.record(Severity::Normal, "Ready", "all is as the spec asks").await,
            State::Stalled => self.record(Severity::Warning, verdict.reason(), verdict.message()).await,
            // A step is logged once it is taken.
            State::Reconciling if verdict.reason() == TAKING_STEP => {}
            State::Reconciling => info!(reason = verdict.reason(), "{}", verdict.message()),
        }
    }

    /// The live children. One that is not known to be gone stays listed, so that it is looked for again.
    fn inventory(&self) -> Vec<String> {
        let unsure = self.recorded.iter().filter(|child| {
            let restoring: bool = self.memory.contests.contains_key(child);
            // The list is the only proof that a Secret has existed, and so that its keys must not be made afresh.
            let is_missed: bool = child.kind == Kind::SECRET && !self.memory.deleted.contains(child);
            restoring || is_missed || !self.progress.is_clean() || !self.shared.cache.knows(child.kind)
        });
        let children: BTreeSet<&Reference> = self.observed.children.keys().chain(unsure).collect();
        children.into_iter().map(ToString::to_string).collect()
    }

    fn contested(&mut self) -> Option<Condition> {
        let now = Instant::now();
        self.memory.contests.retain(|_, contest| now < contest.ends());
        let mut contests: Vec<String> = Vec::new();
        for (child, contest) in self.memory.contests.iter().filter(|(_, contest)| contest.is_heated()) {
            self.progress.recheck(contest.ends() - now);
            let rivals: Vec<String> = contest.rivals.iter().cloned().collect();
            contests.push(format!(
                "{child} by {}",
                if rivals.is_empty() { "another client".to_owned() } else { listed(&rivals, 3) }
            ));
        }
        let message = || {
            format!("repairs keep being undone, so they are slowed: {}; stop the other writer", listed(&contests, 5))
        };
        (!contests.is_empty()).then(|| Condition::raised(CONTESTED, message()))
    }

    pub(super) async fn set_gates(&mut self, gates: &[Gate]) {
        for Gate { pod, condition, open } in gates {
            let condition: Value =
                json!({"type": condition, "status": if *open { "True" } else { "False" }, "lastTransitionTime": now()});
            let ticket = self.shared.cache.ticket(Kind::POD, View::Stamped);
            match self
                .shared
                .api
                .set_pod_condition(Target::new(Kind::POD, self.id.namespace(), &pod.name), &pod.uid, condition)
                .await
            {
                Ok(reply) => {
                    self.shared.cache.wrote(Kind::POD, View::Stamped, ticket, &reply);
                    // The reply may hold changes by others, which will not wake us now.
                    self.progress.replan = true;
                }
                Err(error) => self.progress.failed(&format!("set the readiness gate of Pod/{}", pod.name), error),
            }
        }
    }

    /// Logs something that happened, and makes an Event of it. A lost Event fails nothing.
    pub(super) async fn record(&self, severity: Severity, reason: &str, message: &str) {
        info!(reason, "{message}");
        let (kind, time) = (self.definition.kind, now());
        let event: Value = json!({
            "metadata": {"generateName": format!("{}-", self.id.name())},
            "involvedObject": {
                "apiVersion": kind.api_version,
                "kind": kind.name,
                "namespace": self.id.namespace(),
                "name": self.id.name(),
                "uid": self.memory.uid,
            },
            "type": format!("{severity:?}"),
            "reason": reason,
            "message": message,
            "source": {"component": names::MANAGER},
            "firstTimestamp": time,
            "lastTimestamp": time,
            "count": 1,
        });
        if let Err(error) = self.shared.api.create_event(self.id.namespace(), &event).await {
            warn!(%error, "cannot record an Event");
        }
    }
}
