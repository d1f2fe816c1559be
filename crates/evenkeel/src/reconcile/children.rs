//! What one wanted child needs, with as few writes as that takes.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde_json::Value;

use super::action::{Action, InSync, Write};
use super::compare::{Difference, differences, fingerprint, rivals};
use super::decide::Now;
use super::executor::Failure;
use super::intent::{DIGEST_KEY, Intent, digest_key_name, input_digests};
use super::need::{Need, is_news, need};
use super::pending::{self, Causes};
use super::secrets::{SecretIssuer, Unfilled};
use super::snapshot::Snapshot;
use super::{ownership, recreate, refusal, template};
use crate::api::{Blocked, Child, GeneratedSecret, Mode};
use crate::object::{ApiError, Event, Kind, Live, Reference, listed, names, quick_hash};

/// For what no watch will report: someone else's namespace, or a Secret that is put back without our label.
const POLL: Duration = Duration::from_secs(10);
/// Timers stand still while a machine sleeps, and the wall clock can be set. A look costs no request.
const MAX_SLEEP: Duration = Duration::from_secs(3600);

/// Why a child cannot be brought to its intent now. The others go ahead.
pub enum Halt {
    Blocked(Blocked),
    Failed(Failure),
}

impl From<Blocked> for Halt {
    fn from(blocked: Blocked) -> Self {
        Self::Blocked(blocked)
    }
}

/// One child's turn in a decision.
pub struct Turn<'a> {
    child: &'a Child,
    wave: Option<u32>,
    /// What it must not be made or changed without.
    waits_for: Option<String>,
    snapshot: &'a Snapshot<'a>,
    issuer: SecretIssuer<'a>,
    now: Now,
    /// Whether it is a Secret with values that it did not have before.
    is_fresh: bool,
    pub recheck: Option<Duration>,
    /// Set if it was compared and needs nothing, with the fingerprint of what admission made of it.
    pub in_sync: Option<(InSync, Option<String>)>,
}

impl<'a> Turn<'a> {
    /// `new_secrets` are the generated Secrets that earlier actions write.
    pub fn new(
        child: &'a Child,
        wave: Option<u32>,
        waits_for: Option<String>,
        snapshot: &'a Snapshot<'a>,
        new_secrets: &'a BTreeMap<Reference, Live>,
        now: Now,
    ) -> Self {
        let issuer = SecretIssuer { snapshot, new_secrets, now: now.wall.as_second() };
        Self { child, wave, waits_for, snapshot, issuer, now, is_fresh: false, recheck: None, in_sync: None }
    }

    /// The actions that it needs, which are none if it is held or as intended.
    pub fn sync(&mut self) -> Result<Vec<Action>, Halt> {
        let actions = self.actions()?;
        match self.snapshot.failure_of(&self.child.reference) {
            Some(failure) if !matches!(actions[..], [] | [Action::Recreate { .. }]) => Err(Halt::Failed(failure)),
            _ => Ok(actions),
        }
    }

    fn actions(&mut self) -> Result<Vec<Action>, Halt> {
        let (child, snapshot) = (self.child, self.snapshot);
        let Some(mut body) = child.body().map(Cow::Borrowed) else { return Ok(Vec::new()) };
        let live = snapshot.observed.children.get(&child.reference);
        self.check_reach(live)?;
        let inputs = self.input_digests()?;
        let labels = &snapshot.resource.metadata()["labels"];
        let options = (child.template, child.needs_template, child.deletion, child.is_background);
        let mut desired_hash = quick_hash((&body, self.wave, &inputs, options, labels));
        let settled = live.and_then(|live| snapshot.state.settled.desired_hash(&child.reference, live));
        let mut due: Option<i64> = None;
        if let Some(secret) = child.generated() {
            // It is not lost if it merely lacks our label.
            if secret.existed && live.is_none() && !snapshot.is_known_absent(&child.reference) {
                return Ok(vec![Action::Get(child.reference.clone())]);
            }
            // Checking a certificate costs more than all the rest of a pass.
            let by_recipe = self.issuer.recipe(secret).map(|recipe| quick_hash((desired_hash, recipe)));
            due = snapshot.state.secret(&child.reference.name).and_then(|remembered| remembered.due);
            if settled.is_some() && settled == by_recipe && due.is_none_or(|due| self.issuer.now < due) {
                self.recheck_at(due);
                return Ok(Vec::new());
            }
            due = self.fill(secret, body.to_mut())?;
            self.recheck_at(due);
            desired_hash = by_recipe.unwrap_or_else(|| quick_hash((desired_hash, &body)));
            if by_recipe.is_none() && settled == Some(desired_hash) {
                return Ok(Vec::new());
            }
        } else if settled == Some(desired_hash) {
            return Ok(Vec::new());
        }

        let in_sync = InSync { desired_hash, is_generated: child.generated().is_some(), due };
        let wave = self.wave;
        let intent = || {
            let mut intent = Intent::new(child, body.into_owned(), &snapshot.stamp(), wave, inputs);
            intent.label_hash_slot(&snapshot.stamp(), live);
            intent
        };
        match live {
            None => {
                self.check_waits()?;
                let intent = intent();
                self.create(intent, in_sync).map(|write| vec![Action::Create(write)])
            }
            Some(live) => match recreate::hand_back(&child.reference, live) {
                Some(patch) => Ok(vec![Action::HandBack(child.reference.clone(), patch)]),
                None => {
                    let intent = intent();
                    self.update(intent, live, in_sync)
                }
            },
        }
    }

    fn check_reach(&mut self, live: Option<&Live>) -> Result<(), Halt> {
        let child = &self.child.reference;
        if !self.snapshot.observed.has_kind(child.kind) {
            return Err(refusal::kind_missing(child).into());
        }
        match (self.snapshot.taken.get(child), self.snapshot.failed.get(child)) {
            // Only trying again will tell that someone else's object has gone.
            (Some(taken), _) if taken.is_stall() => Err(Halt::Failed(Failure::Blocked(taken.clone()))),
            (Some(taken), _) => Err(taken.clone().into()),
            // Someone else's namespace must not hold up steps.
            (_, Some((_, ApiError::Gone))) => {
                self.recheck = Some(POLL);
                let message = format!("cannot create {child}: its namespace does not exist; create it");
                Err(Blocked::stall("NamespaceMissing", message).into())
            }
            _ if live.is_some_and(Live::is_terminating) => {
                Err(Blocked::wait("ChildTerminating", format!("waiting for the old {child} to go")).into())
            }
            _ => Ok(()),
        }
    }

    fn check_waits(&self) -> Result<(), Blocked> {
        self.waits_for.as_ref().map_or(Ok(()), |what| Err(waiting_for(what)))
    }

    /// Slows the repairs of a child that keeps being changed.
    fn check_contest(&mut self) -> Result<(), Blocked> {
        let child = &self.child.reference;
        let Some(pause) = self.snapshot.state.repair_pause(child, self.now.instant) else { return Ok(()) };
        self.recheck = Some(pause);
        Err(Blocked::wait("Contested", format!("waiting to repair {child}, which keeps being changed")))
    }

    fn recheck_at(&mut self, due: Option<i64>) {
        let pause = |due: i64| Duration::from_secs(due.saturating_sub(self.issuer.now).max(1).unsigned_abs());
        self.recheck = due.map(|due| pause(due).min(MAX_SLEEP));
    }

    /// Returns when it should next change.
    fn fill(&mut self, secret: &GeneratedSecret, body: &mut Value) -> Result<Option<i64>, Halt> {
        let child = &self.child.reference;
        match self.issuer.fill(child, secret, body) {
            Ok(filled) => {
                self.is_fresh = filled.is_fresh;
                Ok(filled.due)
            }
            Err(Unfilled::NoSource) => Err(waiting_for(&format!("the authority of {child}")).into()),
            Err(Unfilled::Lost(stall)) => {
                self.recheck = Some(POLL);
                Err(stall.into())
            }
            Err(Unfilled::Failed(error)) => {
                let stall = Blocked::stall("RequestRefused", format!("cannot fill {child}: {error}"));
                Err(Halt::Failed(Failure::Blocked(stall)))
            }
        }
    }

    fn input_digests(&self) -> Result<Option<String>, Blocked> {
        if self.child.restarts_on.is_empty() {
            return Ok(None);
        }
        let secret =
            Reference::new(Kind::SECRET, digest_key_name(self.snapshot.definition.kind, self.snapshot.id.name()));
        let key = self.issuer.secret(&secret).and_then(|secret| secret.secret_value(DIGEST_KEY));
        let key = key.ok_or_else(|| waiting_for(&secret.to_string()))?;
        let is_placeholder = self.snapshot.observed.mode == Mode::Render;
        Ok(Some(input_digests(self.child, (!is_placeholder).then_some(&key))))
    }

    fn create(&mut self, mut intent: Intent, in_sync: InSync) -> Result<Write, Halt> {
        let child = &self.child.reference;
        let mut write = self.write(Value::Null, in_sync);
        if self.snapshot.has_existed(child) {
            self.check_contest()?;
            let message = match self.is_fresh {
                true => format!("made {child} again with new values, since it was deleted"),
                false => format!("restored {child}, which was deleted"),
            };
            (write.rivals, write.events) = (Some(BTreeSet::new()), vec![Event::warning("Repaired", message)]);
        }
        Ok(match self.snapshot.predecessors.get(child) {
            Some(predecessor) => {
                pending::follow(&mut intent, predecessor, &self.causes());
                Write { body: recreate::successor(&intent, predecessor), in_sync: None, ..write }
            }
            None => Write { body: intent.body, ..write },
        })
    }

    fn update(&mut self, mut intent: Intent, live: &Live, in_sync: InSync) -> Result<Vec<Action>, Halt> {
        let child = &self.child.reference;
        pending::follow(&mut intent, live, &self.causes());
        let found = differences(&intent.body, live);
        let dry_run = self.snapshot.dry_runs.get(child);
        let ask = || Ok(vec![Action::DryRun(child.clone(), intent.body.clone())]);
        let is_adopting = ownership::is_being_adopted(live);
        let admitted = self.snapshot.state.admitted.get(child);
        let need = match (if is_adopting { Need::Update } else { need(&intent, live, &found, admitted) }, dry_run) {
            (Need::Verify, None) => return ask(),
            (Need::Verify, Some(Some(reply)))
                if fingerprint(&differences(&intent.body, reply)) == fingerprint(&found) =>
            {
                Need::Nothing
            }
            (Need::Verify, _) => Need::Repair,
            (need, _) => need,
        };
        if need == Need::Nothing {
            self.in_sync = Some((in_sync, (!found.is_empty()).then(|| fingerprint(&found))));
            return Ok(Vec::new());
        }
        if is_adopting || found.iter().any(|difference| is_news(&intent, live, difference)) {
            self.check_waits()?;
        }
        if let Some(("update", ApiError::Refused(why))) = self.snapshot.failed.get(child) {
            let propagation = refusal::remake(child.kind, self.child.recreatable, why)
                .ok_or_else(|| Halt::Failed(Failure::Blocked(refusal::explain(child, &found, why))))?;
            return Ok(vec![Action::Recreate { child: child.clone(), successor: intent.body.clone(), propagation }]);
        }

        let mut write = self.write(intent.body.clone(), in_sync);
        if need == Need::Repair {
            self.check_contest()?;
            let fields: Vec<String> = found.iter().map(|difference| difference.path.clone()).collect();
            let did = if self.is_fresh { "made new values for" } else { "repaired" };
            write.events.push(Event::warning("Repaired", format!("{did} {} in {child}", listed(&fields, 5))));
            write.rivals = Some(rivals(&found, live));
        }
        if let Some(change) =
            pending::change(&intent.body).filter(|new| pending::change(live.json()).as_ref() != Some(new))
        {
            let message = format!("{child} keeps its pods until their next restart; this release has {change}");
            write.events.push(Event::normal("RestartPending", message));
        }

        // What admission will change again is no cause of a restart. Where it may be at work, a dry run tells.
        write.restart = template::restart_reason(&intent, live, &found);
        if write.restart.is_some() && (admitted.is_some() || (need == Need::Update && !template::is_new(&intent, live)))
        {
            match dry_run {
                None => return ask(),
                Some(Some(reply)) => write.restart = restart_reason_after(reply, &intent, live, &found),
                Some(None) => {}
            }
        }
        if let Some(reason) = write.restart.as_deref().or(live.annotation(names::RESTART_REASON)) {
            write.body["metadata"]["annotations"][names::RESTART_REASON] = reason.into();
        }

        // The garbage collector takes the reference off for an orphan delete that the resource's watch has yet to bring.
        let lost_owner = found.iter().any(|difference| difference.path.starts_with("metadata.ownerReferences"));
        Ok(match (is_adopting, lost_owner) {
            (true, _) => vec![Action::Adopt(write)],
            (_, true) => vec![Action::ConfirmResource, Action::Apply(write)],
            _ => vec![Action::Apply(write)],
        })
    }

    fn write(&self, body: Value, in_sync: InSync) -> Write {
        let child = self.child.reference.clone();
        Write { child, body, in_sync: Some(in_sync), rivals: None, restart: None, events: Vec::new() }
    }

    fn causes(&self) -> Causes<'a> {
        Causes { resource: &self.snapshot.resource, child: self.child, observed: &self.snapshot.observed }
    }
}

fn waiting_for(what: &str) -> Blocked {
    Blocked::wait("DependencyNotReady", format!("waiting for {what}"))
}

fn restart_reason_after(dry_run: &Live, intent: &Intent, live: &Live, found: &[Difference<'_>]) -> Option<String> {
    let after = differences(&intent.body, dry_run);
    let real: Vec<Difference<'_>> = found.iter().filter(|difference| !difference.survives(&after)).cloned().collect();
    template::restart_reason(intent, live, &real).filter(|_| template::of(dry_run) != template::of(live))
}
