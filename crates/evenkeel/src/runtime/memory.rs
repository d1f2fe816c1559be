//! What is remembered of a resource between passes. Losing it costs a few requests, or a stall where a
//! key could have been restored, and never correctness.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use super::settled::Settled;
use crate::Kind;
use crate::decide::contest::Contest;
use crate::kind::Reference;
use crate::live::{Live, text};
use crate::observed::Input;
use crate::status::State;

#[derive(Default)]
pub struct Memory {
    /// Of the resource that all this is about.
    pub uid: String,
    /// The inputs that it is subscribed to.
    pub inputs: BTreeSet<Input>,
    /// The fingerprint of what admission made of each child that it changed.
    pub admitted: BTreeMap<Reference, String>,
    pub settled: Settled,
    pub contests: BTreeMap<Reference, Contest>,
    /// Children that went at once when we deleted them, so there is no need to ask.
    pub deleted: BTreeSet<Reference>,
    /// The name, key and base64 of each value in the Secrets that we fill, to restore one that goes missing.
    secrets: Vec<[Box<str>; 3]>,
    /// Each StatefulSet as it was last seen, in case someone deletes it and leaves its pods.
    pub stateful_sets: BTreeMap<Reference, Live>,
    /// Whether the resource was deleted with `--cascade=orphan`, once that has been looked into.
    pub is_orphaning: Option<bool>,
    /// A hash of the annotations that we last gave a resource of someone else's kind.
    pub annotated: u64,
    /// Passes in a row that had a request fail.
    pub failures: u32,
    /// The steps that are still wanted and failed when last tried, by their text.
    pub failed_steps: BTreeMap<String, FailedStep>,

    /// The versions of other people's objects that we have amended, until the cache has the newer ones.
    pub superseded: Vec<(Kind, String)>,
    /// The description of an amendment that failed, and why.
    pub refused_amendment: Option<(String, crate::Stall)>,
    /// The state that it is counted under.
    pub state: Option<State>,
    /// Its series among the operator's own metrics.
    pub series: Vec<super::metrics::Series>,
    /// The reason of the trouble that may become a stall.
    pub worry: Spell,
    /// The verdict's message.
    pub standstill: Spell,
}

pub struct FailedStep {
    pub error: String,
    pub failures: u32,
    pub retry: Instant,
}

/// How long something has been the same.
#[derive(Default)]
pub struct Spell(Option<(String, Instant)>);

impl Spell {
    pub fn extend(&mut self, what: &str, now: Instant) -> Duration {
        self.0.take_if(|(before, _)| before != what);
        now - self.0.get_or_insert_with(|| (what.to_owned(), now)).1
    }

    pub fn end(&mut self) {
        self.0 = None;
    }
}

impl Memory {
    /// The values that a Secret was last found with, as base64.
    pub fn secret<'a>(&'a self, name: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.secrets.iter().filter(move |[secret, ..]| **secret == *name).map(|[_, key, value]| (&**key, &**value))
    }

    pub fn remember_secret(&mut self, name: &str, live: &Live) {
        self.secrets.retain(|[secret, ..]| **secret != *name);
        let data = live.json()["data"].as_object().into_iter().flatten();
        self.secrets.extend(data.map(|(key, value)| [name, key, text(value)].map(Box::from)));
        self.secrets.shrink_to_fit();
    }

    pub fn forget_child(&mut self, child: &Reference) {
        self.admitted.remove(child);
        self.contests.remove(child);
        self.stateful_sets.remove(child);
        if child.kind == Kind::SECRET {
            self.secrets.retain(|[secret, ..]| **secret != child.name);
        }
    }
}
