//! Brings wanted children to their intent, in order, with as few writes as that takes.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use serde_json::Value;
use tracing::debug;

use super::api::{ApiError, Target};
use super::issuing::Filled;
use super::pass::Pass;
use super::publish::Severity;
use crate::cache::View;
use crate::child::Child;
use crate::decide::compare::{Difference, differences, fingerprint, rivals};
use crate::decide::contest::Contest;
use crate::decide::intent::{DIGEST_KEY, Intent, Stamp, digest_key_name, input_digests, live_waves, mark};
use crate::decide::pending::{self, Causes};
use crate::decide::readiness::is_ready;
use crate::decide::template;
use crate::decide::{Need, is_news, need, ownership, recreate, refusal};
use crate::digest::quick_hash;
use crate::kind::Reference;
use crate::live::Live;
use crate::plan::Effects;
use crate::status::listed;
use crate::{Kind, Stall, names};

const NAMESPACE_POLL: Duration = Duration::from_secs(10);

impl Pass<'_> {
    /// Says whether all wanted children are now as intended.
    pub(super) async fn settle_children(&mut self, effects: &mut Effects) -> bool {
        let waves: Vec<Option<u32>> = live_waves(effects, &self.observed.children);
        let children: &mut [Child] = &mut effects.children;
        let ordered: bool = waves.iter().zip(&*children).any(|(wave, child)| wave.is_some() && !child.outlives);
        if ordered && !self.add_finalizer().await {
            return false;
        }
        let mut all_settled: bool = true;
        let mut ready: Vec<bool> = vec![false; children.len()];
        let mut order: Vec<(usize, Option<u32>)> = waves.into_iter().enumerate().collect();
        order.sort_by_key(|(index, _)| !children[*index].goes_first);
        for (index, wave) in order {
            let unready: Option<&Child> =
                children[index].after.iter().find(|id| !ready[id.0]).map(|id| &children[id.0]);
            let blocked: Option<String> = unready.map(|dependency| format!("{} to be ready", dependency.reference));
            let child: &mut Child = &mut children[index];
            let blocked: Option<String> = blocked.or(child.blocked.take());

            let body: Option<Value> = child.body.take();
            let wanted: bool = body.is_some();
            let settled: bool = match body {
                Some(body) => self.settle(child, body, wave, blocked).await,
                None => true,
            };
            all_settled &= settled;
            if wanted && settled {
                self.spend_leave(&child.reference).await;
            }
            let live: Option<&Live> =
                self.observed.children.get(&child.reference).filter(|live| !live.is_terminating());
            ready[index] =
                settled && live.is_some_and(|live| child.ready.unwrap_or_else(|| is_ready(child.reference.kind, live)));
            if wanted && !ready[index] {
                self.progress.wait("ChildNotReady", format!("waiting for {} to be ready", child.reference));
            }
        }
        self.memory.settled.keep_only(self.observed.children.keys());
        for (set, live) in self.observed.children.iter().filter(|(child, _)| child.kind == Kind::STATEFUL_SET) {
            self.memory.stateful_sets.insert(set.clone(), live.folded());
        }
        all_settled
    }

    /// Says whether the child is now as intended.
    async fn settle(&mut self, child: &Child, mut body: Value, wave: Option<u32>, blocked: Option<String>) -> bool {
        let reference: &Reference = &child.reference;
        if self.is_out_of_reach(reference) {
            return false;
        }
        // It is not lost if it merely lacks our label.
        if child.existed && !self.observed.children.contains_key(reference) && self.ask_for(reference).await {
            self.progress.replan = true;
            return false;
        }
        if child.existed && !self.progress.is_clean() {
            return false;
        }
        let Some(Filled { is_fresh, .. }) = self.fill(child, &mut body) else { return false };
        let mut inputs: Option<String> = None;
        if !child.restarts_on.is_empty() {
            let key: String = digest_key_name(self.definition.kind, self.id.name());
            let Some(key) = self.observed.child_secret(&key, DIGEST_KEY) else { return false };
            inputs = Some(input_digests(child, &key));
        }
        let makings: u64 = quick_hash((
            &body,
            wave,
            &inputs,
            child.template,
            (child.outlives, child.holds_data),
            &self.parent.metadata()["labels"],
        ));
        let live: Option<&Live> = self.observed.children.get(reference);
        if live.and_then(|live| self.memory.settled.makings(reference, live)) == Some(makings) {
            return true;
        }
        if live.is_none() && self.is_blocked(blocked.clone()) {
            return false;
        }

        if let Err(error) = self.hand_back(reference).await {
            self.progress.failed(&format!("update {reference}"), error);
            return false;
        }
        let mut intent = Intent::new(child, body, &self.stamp(), wave, inputs);
        let settled: bool = match self.observed.children.remove(reference) {
            None => self.create(child, intent, is_fresh).await,
            Some(live) => {
                pending::follow(&mut intent, &live, &self.causes(child));
                let (settled, written) = self.update(child, intent, &live, blocked, is_fresh).await;
                self.observed.children.insert(reference.clone(), written.unwrap_or(live));
                settled
            }
        };
        if let Some(live) = self.observed.children.get_mut(reference) {
            if settled && child.is_filled() {
                self.memory.remember_secret(&reference.name, live);
            }
            if settled {
                self.memory.settled.note(reference, live, makings);
                live.fold();
            }
        }
        settled
    }

    fn is_out_of_reach(&mut self, child: &Reference) -> bool {
        if !self.shared.cache.knows(child.kind) {
            self.progress.stall.get_or_insert(refusal::kind_missing(child));
        } else if let Some((_, why)) = self.taken.iter().find(|(taken, _)| taken == child) {
            match why.clone() {
                Ok(note) => self.progress.wait(note.reason, note.message),
                Err(stall) => self.progress.obstacle(stall),
            }
        } else if self.observed.children.get(child).is_some_and(Live::is_terminating) {
            self.progress.wait("ChildTerminating", format!("waiting for the old {child} to go"));
        } else {
            return false;
        }
        true
    }

    fn is_blocked(&mut self, blocked: Option<String>) -> bool {
        blocked.map(|what| self.progress.wait("DependencyNotReady", format!("waiting for {what}"))).is_some()
    }

    pub(super) fn stamp(&self) -> Stamp<'_> {
        let shard_labels: &[String] = &self.shared.shard_labels;
        Stamp { definition: self.definition, owner: self.id, parent: &self.parent, shard_labels }
    }

    fn causes<'a>(&'a self, child: &'a Child) -> Causes<'a> {
        Causes { resource: &self.parent, child, observed: &self.observed }
    }

    /// `is_fresh` says whether it is a Secret with values that it did not have before.
    async fn create(&mut self, planned: &Child, mut intent: Intent, is_fresh: bool) -> bool {
        let child: &Reference = &planned.reference;
        let restoring: bool = self.recorded.contains(child) && !self.memory.deleted.contains(child);
        if restoring && !self.may_repair(child, BTreeSet::new()) {
            return false;
        }
        let body: Value = match self.predecessor(child).await {
            Ok(None) => intent.body.clone(),
            Ok(Some(predecessor)) => {
                pending::follow(&mut intent, &predecessor, &self.causes(planned));
                recreate::successor(&intent, &predecessor)
            }
            Err(error) => {
                self.progress.failed(&format!("look for the predecessor of {child}"), error);
                return false;
            }
        };
        let is_as_intended: bool = body == intent.body;
        match self.write(child, &intent, body, None).await {
            Ok(live) => {
                self.observed.children.insert(child.clone(), live);
                self.memory.deleted.remove(child);
                if restoring && is_fresh {
                    self.repaired(child, &format!("made {child} again with new values, since it was deleted")).await;
                } else if restoring {
                    self.repaired(child, &format!("restored {child}, which was deleted")).await;
                }
                if !is_as_intended {
                    self.memory.admitted.remove(child);
                }
                return is_as_intended;
            }
            // It is there after all, so the plan was made without knowing something.
            Err(ApiError::Conflict) if self.ask_for(child).await => self.progress.replan = true,
            // Someone else's namespace must not hold up steps, and no watch will report that it has come.
            Err(ApiError::Gone) if child.name.contains('/') => {
                let message: String = format!("cannot create {child}: its namespace does not exist; create it");
                self.progress.stall.get_or_insert(Stall::new("NamespaceMissing", message));
                self.progress.recheck(NAMESPACE_POLL);
            }
            Err(error) => self.progress.failed(&format!("create {child}"), error),
        }
        false
    }

    /// Says whether the child is now as intended, and returns it if it was written.
    async fn update(
        &mut self,
        planned: &Child,
        intent: Intent,
        live: &Live,
        blocked: Option<String>,
        is_fresh: bool,
    ) -> (bool, Option<Live>) {
        let child: &Reference = &planned.reference;
        let found: Vec<Difference<'_>> = differences(&intent.body, live);
        let adopting: bool = ownership::is_being_adopted(live);
        let mut need: Need =
            if adopting { Need::Update } else { need(&intent, live, &found, self.memory.admitted.get(child)) };
        if need == Need::Verify {
            need = match self.dry_run(child, &intent, live).await {
                Some(reply) if fingerprint(&differences(&intent.body, &reply)) == fingerprint(&found) => {
                    self.memory.admitted.insert(child.clone(), fingerprint(&found));
                    Need::Nothing
                }
                _ => Need::Repair,
            };
        }
        match need {
            Need::Nothing => {
                return (true, None);
            }
            _ if (adopting || found.iter().any(|difference| is_news(&intent, live, difference)))
                && self.is_blocked(blocked) =>
            {
                return (false, None);
            }
            Need::Repair if !self.may_repair(child, rivals(&found, live)) => return (false, None),
            _ => {}
        }
        // The garbage collector takes the reference off for an orphan delete that the resource's watch has yet to bring.
        if !adopting && found.iter().any(|difference| difference.path.starts_with("metadata.ownerReferences")) {
            self.confirm_parent().await;
            if !self.progress.is_clean() {
                return (false, None);
            }
        }

        let restart: Option<String> = self.restart_reason(child, &intent, live, &found, &need).await;
        let mut body: Value = intent.body.clone();
        if let Some(reason) = restart.as_deref().or(live.annotation(names::RESTART_REASON)) {
            body["metadata"]["annotations"][names::RESTART_REASON] = reason.into();
        }
        let written: Result<Live, ApiError> = if adopting {
            self.adopt(child, &intent, body, live).await
        } else {
            self.write(child, &intent, body, Some(live)).await
        };
        let written: Live = match written {
            Ok(written) => written,
            Err(ApiError::Refused(why)) => {
                match refusal::remake(child.kind, planned.recreatable, &why) {
                    Some(propagation) => {
                        if let Err(error) = self.make_way(child, live, &intent.body, propagation).await {
                            self.progress.failed(&format!("replace {child}"), error);
                        }
                    }
                    None => self.progress.obstacle(refusal::explain(child, &found, &why)),
                }
                return (false, None);
            }
            Err(error) => {
                self.progress.failed(&format!("update {child}"), error);
                return (false, None);
            }
        };

        if need == Need::Repair {
            let fields: Vec<String> = found.iter().map(|difference| difference.path.clone()).collect();
            let did: &str = if is_fresh { "made new values for" } else { "repaired" };
            self.repaired(child, &format!("{did} {} in {child}", listed(&fields, 5))).await;
        }
        if let Some(change) =
            pending::change(&intent.body).filter(|now| pending::change(live.json()).as_ref() != Some(now))
        {
            let message: String = format!("{child} keeps its pods until their next restart; this release has {change}");
            self.record(Severity::Normal, "RestartPending", &message).await;
        }
        if let Some(reason) = restart.filter(|_| written.json()["spec"]["template"] != live.json()["spec"]["template"])
        {
            self.record(Severity::Normal, "Restart", &format!("{child} gets new pods: {reason}")).await;
        }
        (true, Some(written))
    }

    /// What admission will change again is no cause. Where it may be at work, a dry run tells.
    async fn restart_reason(
        &self,
        child: &Reference,
        intent: &Intent,
        live: &Live,
        found: &[Difference<'_>],
        need: &Need,
    ) -> Option<String> {
        let reason: String = template::restart_reason(intent, live, found)?;
        let is_doubtful: bool =
            self.memory.admitted.contains_key(child) || (*need == Need::Update && !template::is_new(intent, live));
        if is_doubtful && let Some(admitted) = self.dry_run(child, intent, live).await {
            let after: Vec<Difference<'_>> = differences(&intent.body, &admitted);
            let real: Vec<Difference<'_>> =
                found.iter().filter(|difference| !difference.survives(&after)).cloned().collect();
            let is_same: bool = admitted.json()["spec"]["template"] == live.json()["spec"]["template"];
            return template::restart_reason(intent, live, &real).filter(|_| !is_same);
        }
        Some(reason)
    }

    /// What the server would store.
    async fn dry_run(&self, child: &Reference, intent: &Intent, live: &Live) -> Option<Live> {
        let reply = self.shared.api.dry_run(Target::of(child, self.id.namespace()), intent.body.clone(), live).await;
        Some(reply.ok()?.live())
    }

    async fn adopt(&mut self, child: &Reference, intent: &Intent, body: Value, live: &Live) -> Result<Live, ApiError> {
        if self.definition.pods && child.kind == Kind::STATEFUL_SET {
            self.mark_pods(child, live).await?;
        }
        let (target, fields) = (Target::of(child, self.id.namespace()), ownership::transferred(child.kind, live));
        let transferred: Live = self.shared.api.set_metadata(target, live, "managedFields", fields).await?.live();
        let written: Live = self.write(child, intent, body, Some(&transferred)).await?;
        self.record(Severity::Normal, "Adopted", &format!("took over {child}")).await;
        Ok(written)
    }

    /// Pods that someone else's template made lack our marks, so they could be neither seen nor replaced.
    async fn mark_pods(&self, set: &Reference, live: &Live) -> Result<(), ApiError> {
        let mut marks: Value = Value::Null;
        mark(&mut marks["metadata"], self.id);
        for ordinal in 0..live.json()["spec"]["replicas"].as_u64().unwrap_or(1) {
            let name: String = format!("{}-{ordinal}", set.name);
            let target = Target::new(Kind::POD, self.id.namespace(), &name);
            if let Some(pod) = self.shared.api.get(target).await?.filter(|pod| !pod.managed) {
                self.shared.api.amend(target, pod.live().version(), &marks).await?;
            }
        }
        Ok(())
    }

    async fn write(
        &mut self,
        child: &Reference,
        intent: &Intent,
        body: Value,
        over: Option<&Live>,
    ) -> Result<Live, ApiError> {
        let ticket = self.shared.cache.ticket(child.kind, View::Children);
        let reply = self.shared.api.apply(Target::of(child, self.id.namespace()), body, over).await?;
        debug!(%child, "applied");
        let live: Live = self.shared.cache.wrote(child.kind, View::Children, ticket, &reply);
        // Admission seldom touches these, and they seldom change afterwards. If both happen, it costs one dry run.
        let is_inert: bool = over.is_none()
            && live.outline.essence != 0
            && [Kind::CONFIG_MAP, Kind::SECRET, Kind::SERVICE].contains(&child.kind);
        match (if is_inert { Vec::new() } else { differences(&intent.body, &live) }).as_slice() {
            [] => self.memory.admitted.remove(child),
            made_by_admission => self.memory.admitted.insert(child.clone(), fingerprint(made_by_admission)),
        };
        self.strays.remove(child);
        self.progress.replan = true;
        Ok(live)
    }

    pub(super) fn may_repair(&mut self, child: &Reference, rivals: BTreeSet<String>) -> bool {
        let now = Instant::now();
        let contest: &mut Contest = self.memory.contests.entry(child.clone()).or_insert_with(|| Contest::new(now));
        if contest.ends() <= now {
            *contest = Contest::new(now);
        }
        contest.rivals.extend(rivals);
        let pause = contest.next_repair().saturating_duration_since(now);
        if !pause.is_zero() {
            self.progress.recheck(pause);
            self.progress.wait("Contested", format!("waiting to repair {child}, which keeps being changed"));
        }
        pause.is_zero()
    }

    pub(super) async fn repaired(&mut self, child: &Reference, message: &str) {
        self.memory.contests.entry(child.clone()).and_modify(|contest| contest.repaired(Instant::now()));
        self.record(Severity::Warning, "Repaired", message).await;
    }
}
