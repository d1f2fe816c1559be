//! What is remembered of a resource between passes. Losing it costs a few requests, and never correctness.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::time::{Duration, Instant};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::Generate;
use crate::decide::contest::Contest;
use crate::kind::Reference;
use crate::live::Live;
use crate::observed::Input;

#[derive(Default)]
pub struct Memory {
    /// Of the resource that all this is about.
    pub uid: String,
    /// The inputs that it is subscribed to.
    pub inputs: BTreeSet<Input>,
    /// The fingerprint of what admission made of each child that it changed.
    pub admitted: BTreeMap<Reference, String>,
    pub contests: BTreeMap<Reference, Contest>,
    /// Children that went at once when we deleted them, so there is no need to ask.
    pub deleted: BTreeSet<Reference>,
    /// Generated values in base64, by Secret and key, to restore one that is deleted while its users run.
    generated: BTreeMap<(String, String), String>,
    /// Passes in a row that had a request fail.
    pub failures: u32,
    /// The steps that are still wanted and failed when last tried, by their text.
    pub failed_steps: BTreeMap<String, FailedStep>,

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
        let slot: (String, String) = (secret.to_owned(), key.to_owned());
        let existing: Option<&str> = live.and_then(|live| live.json["data"][key].as_str());
        let value: String = match existing.or(self.generated.get(&slot).map(String::as_str)) {
            Some(value) => value.to_owned(),
            None => BASE64_STANDARD.encode(generate(how)?),
        };
        self.generated.insert(slot, value.clone());
        Ok(value)
    }

    pub fn forget_child(&mut self, child: &Reference) {
        self.admitted.remove(child);
        self.contests.remove(child);
        self.generated.retain(|(secret, _), _| child.kind != crate::Kind::SECRET || *secret != child.name);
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
