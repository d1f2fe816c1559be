//! Fills the Secrets that hold authorities, certificates and key rings.

use std::collections::BTreeMap;
use std::error::Error;
use std::time::Duration;

use serde_json::Value;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::api::ApiError;
use super::memory::generate;
use super::pass::Pass;
use crate::child::Issue;
use crate::kind::Reference;
use crate::live::Live;
use crate::pki::{self, Files, Issued};
use crate::plan::Effects;
use crate::{Generate, KeyRing, Kind, Lifetime, names};

/// Timers stand still while a machine sleeps, and the wall clock can be set. A look costs no request.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

/// A resource's children, among which are its Secrets as they are live.
pub struct Vault<'a> {
    pub namespace: &'a str,
    pub children: &'a BTreeMap<Reference, Live>,
}

impl Pass<'_> {
    /// Puts what the Secret should hold now into `body`, and says whether that could be done.
    pub(super) fn issue(&mut self, secret: &Reference, issue: &Issue, body: &mut Value) -> bool {
        match self.vault().fill(secret, issue, self.memory.issued.get(&secret.name), body) {
            Ok(Some((files, due))) => {
                self.memory.issued.insert(secret.name.clone(), files);
                self.progress.recheck(due.min(LONGEST_SLEEP));
                return true;
            }
            Ok(None) => self.progress.wait("DependencyNotReady", format!("waiting for the authority of {secret}")),
            Err(error) => self.progress.failed(&format!("issue {secret}"), ApiError::Refused(error.to_string())),
        }
        false
    }

    pub(super) fn vault(&self) -> Vault<'_> {
        Vault { namespace: self.id.namespace(), children: &self.observed.children }
    }
}

impl Vault<'_> {
    /// Returns the files that it put into `body` and the time until they are due, or `None` if there is no authority.
    pub fn fill(
        &self,
        secret: &Reference,
        issue: &Issue,
        remembered: Option<&Files>,
        body: &mut Value,
    ) -> Result<Option<(Files, Duration)>, Box<dyn Error>> {
        let now: i64 = OffsetDateTime::now_utc().unix_timestamp();
        // A new authority or ring would cut off every client, so one that is deleted is restored.
        let known: Files = self.files(&secret.name).or_else(|| remembered.cloned()).unwrap_or_default();
        let Issued { files, due } = match issue {
            Issue::Authority { lifetime, published } => {
                pki::authority(&format!("{}/{}", self.namespace, secret.name), &known, *lifetime, published, now)?
            }
            Issue::Certificate { authority, names, lifetime } => {
                let Some(signer) = self.files(authority) else { return Ok(None) };
                let note: String =
                    format!("{authority}/{}/{}", lifetime.duration().as_secs(), lifetime.margin().as_secs());
                body["metadata"]["annotations"][names::ISSUED_BY] = note.into();
                pki::certificate(&signer, &known, names, *lifetime, now)?
            }
            Issue::Keys(ring) => self.turn(secret, ring, &known, now, body)?,
        };
        body["stringData"] = files.clone().into_iter().collect();
        Ok(Some((files, Duration::from_secs((due - now).max(1).unsigned_abs()))))
    }

    /// A certificate that is held must still not expire, so it is wanted again as it was last issued.
    pub fn add_renewals(&self, effects: &mut Effects) {
        let is_held = |effects: &Effects, secret: &Reference| {
            effects
                .children
                .iter()
                .find(|child| child.reference == *secret)
                .map_or(effects.holds_rest, |child| child.body.is_none())
        };
        for (secret, live) in self.children.iter().filter(|(secret, _)| secret.kind == Kind::SECRET) {
            let note: Option<&str> = is_held(effects, secret).then(|| live.annotation(names::ISSUED_BY)).flatten();
            if let Some(issue) = note.and_then(|note| self.last_issue(secret, note)) {
                effects.renew(secret, issue).outlives = live.outlives_owner();
            }
        }
    }

    fn last_issue(&self, secret: &Reference, note: &str) -> Option<Issue> {
        let [authority, duration, margin] = note.split('/').collect::<Vec<&str>>().try_into().ok()?;
        let [duration, margin] = [duration, margin].map(|seconds| seconds.parse().ok().map(Duration::from_secs));
        let (names, lifetime) =
            (pki::names(&self.files(&secret.name)?)?, Lifetime::new(duration?).renew_before(margin?));
        self.files(authority).map(|_| Issue::Certificate { authority: authority.to_owned(), names, lifetime })
    }

    fn turn(
        &self,
        secret: &Reference,
        ring: &KeyRing,
        known: &Files,
        now: i64,
        body: &mut Value,
    ) -> Result<Issued, Box<dyn Error>> {
        let stamp: Option<&str> = self.children.get(secret).and_then(|live| live.annotation(ring.annotation));
        let last: i64 =
            stamp.and_then(|stamp| OffsetDateTime::parse(stamp, &Rfc3339).ok()).map_or(now, |at| at.unix_timestamp());
        let period: i64 = ring.period.as_secs().try_into()?;
        let rotate: bool = last.saturating_add(period) <= now;
        let rotated: i64 = if rotate { now } else { last };
        body["metadata"]["annotations"][ring.annotation] =
            OffsetDateTime::from_unix_timestamp(rotated)?.format(&Rfc3339)?.into();
        Ok(Issued {
            files: ring.keys(known, rotate, || generate(Generate::Base64(32)))?,
            due: rotated.saturating_add(period),
        })
    }

    fn files(&self, secret: &str) -> Option<Files> {
        let live = self.children.get(&Reference::new(Kind::SECRET, secret))?;
        let keys = live.json()["data"].as_object().into_iter().flat_map(serde_json::Map::keys);
        Some(keys.filter_map(|key| Some((key.clone(), String::from_utf8(live.secret_value(key)?).ok()?))).collect())
    }
}
