//! What is remembered of a resource between passes. Losing it costs a few requests, and never correctness.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::settled::Settled;
use crate::decide::contest::Contest;
use crate::kind::Reference;
use crate::live::Live;
use crate::observed::Input;
use crate::pki::Files;
use crate::status::State;
use crate::{Generate, Kind};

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
    /// Each generated value's Secret, key and base64, to restore one that is deleted while its users run.
    generated: Vec<[Box<str>; 3]>,
    /// The files of each authority, certificate and key ring, for the same purpose.
    pub issued: BTreeMap<String, Files>,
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
    /// The live value, or else the one last seen, or else a new one.
    pub fn generated(&mut self, secret: &str, key: &str, how: Generate, live: Option<&Live>) -> io::Result<String> {
        let seen: Option<usize> = self.generated.iter().position(|[s, k, _]| **s == *secret && **k == *key);
        let seen: Option<Box<str>> = seen.map(|index| self.generated.swap_remove(index)).map(|[_, _, value]| value);
        let value: String = match live.and_then(|live| live.json()["data"][key].as_str()).or(seen.as_deref()) {
            Some(value) => value.to_owned(),
            None => BASE64_STANDARD.encode(generate(how)?),
        };
        self.generated.reserve_exact(1);
        self.generated.push([secret, key, &value].map(Box::from));
        Ok(value)
    }

    pub fn forget_child(&mut self, child: &Reference) {
        self.admitted.remove(child);
        self.contests.remove(child);
        if child.kind == Kind::SECRET {
            self.generated.retain(|[secret, ..]| **secret != child.name);
            self.issued.remove(&child.name);
        }
    }
}

pub fn generate(how: Generate) -> io::Result<String> {
    let (Generate::Base64(count) | Generate::Hex(count)) = how;
    let mut bytes: Vec<u8> = vec![0; count];
    getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
    Ok(match how {
        Generate::Base64(_) => BASE64_STANDARD.encode(bytes),
        Generate::Hex(_) => hex::encode(bytes),
    })
}
