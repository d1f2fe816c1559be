//! What is remembered of a resource between passes. Losing it costs a few requests, or a stall where a
//! key could have been restored, and never correctness.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::contest::Contest;
use super::settled::Settled;
use crate::api::{Blocked, Input};
use crate::object::{Kind, Live, Reference};

#[derive(Default)]
pub struct ResourceState {
    /// The inputs that it is subscribed to.
    pub inputs: BTreeSet<Input>,
    /// The fingerprint of what admission made of each child that it changed.
    pub admitted: BTreeMap<Reference, String>,
    pub settled: Settled,
    pub contests: BTreeMap<Reference, Contest>,
    /// Children that went at once when we deleted them, so there is no need to ask.
    pub deleted: BTreeSet<Reference>,
    /// The Secrets that we fill, to restore a value that goes missing.
    secrets: Vec<Remembered>,
    /// Each StatefulSet as it was last seen, in case someone deletes it and leaves its pods.
    pub stateful_sets: BTreeMap<Reference, Live>,
    /// Whether the resource was deleted with `--cascade=orphan`, once that has been looked into.
    pub is_orphaning: Option<bool>,
    /// A hash of the annotations that we last gave a resource of someone else's kind.
    pub annotated: u64,
    /// Passes in a row that had a request fail.
    pub failures: u32,
    /// The steps that were taken and are still offered, by their text.
    pub steps: BTreeMap<String, Attempts>,
    /// The versions of other people's objects that we have amended, until the cache has the newer ones.
    pub superseded: Vec<(Kind, String)>,
    /// The description of an amendment that failed, and why.
    pub refused_amendment: Option<(String, Blocked)>,
    /// The reason of the trouble that may become a stall.
    pub delayed_stall: Since,
    /// The verdict's message.
    pub standstill: Since,
    /// That status has been held back.
    pub unreported: Since,
}

/// A generated Secret as it was last found in order.
pub struct Remembered {
    name: Box<str>,
    /// It shares its bytes with the cache.
    pub live: Live,
    /// When it should next change.
    pub due: Option<i64>,
}

#[derive(Default)]
pub struct Attempts {
    pub successes: u32,
    pub failures: u32,
    /// Why the last one failed, and when to try again.
    pub error: Option<(String, Instant)>,
}

/// How long something has been the same.
#[derive(Default)]
pub struct Since(Option<(String, Instant)>);

impl Since {
    pub fn extend(&mut self, what: &str, now: Instant) -> Duration {
        self.0.take_if(|(before, _)| before != what);
        now - self.0.get_or_insert_with(|| (what.to_owned(), now)).1
    }

    pub fn end(&mut self) {
        self.0 = None;
    }
}

impl ResourceState {
    pub fn secret(&self, name: &str) -> Option<&Remembered> {
        self.secrets.iter().find(|secret| *secret.name == *name)
    }

    pub fn remember_secret(&mut self, name: &str, live: &Live, due: Option<i64>) {
        self.secrets.retain(|secret| *secret.name != *name);
        self.secrets.push(Remembered { name: name.into(), live: live.folded(), due });
        self.secrets.shrink_to_fit();
    }

    /// How long the next repair of a child must wait.
    pub fn repair_pause(&self, child: &Reference, now: Instant) -> Option<Duration> {
        Some(self.contests.get(child)?.next_repair().saturating_duration_since(now)).filter(|pause| !pause.is_zero())
    }

    pub fn note_repair(&mut self, child: Reference, rivals: BTreeSet<String>, now: Instant) {
        self.contests.retain(|_, contest| now < contest.ends());
        let contest = self.contests.entry(child).or_insert_with(|| Contest::new(now));
        contest.rivals.extend(rivals);
        contest.repaired(now);
    }

    /// Keeps what the next pass needs of the children as this one leaves them.
    pub fn note_children(&mut self, children: &BTreeMap<Reference, Live>) {
        self.settled.keep_only(children.keys());
        for (set, live) in children.iter().filter(|(child, _)| child.kind == Kind::STATEFUL_SET) {
            // One that was pruned has been forgotten.
            if !live.is_terminating() || self.stateful_sets.contains_key(set) {
                self.stateful_sets.insert(set.clone(), live.folded());
            }
        }
    }

    pub fn forget_child(&mut self, child: &Reference) {
        self.admitted.remove(child);
        self.contests.remove(child);
        self.stateful_sets.remove(child);
        if child.kind == Kind::SECRET {
            self.secrets.retain(|secret| *secret.name != child.name);
        }
    }
}
