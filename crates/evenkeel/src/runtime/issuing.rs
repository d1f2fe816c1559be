//! Fills the Secrets that hold generated values, authorities, certificates and key rings.

use std::collections::BTreeMap;
use std::error::Error;
use std::io;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;

use super::pass::Pass;
use crate::child::{Child, Issue};
use crate::decide::keys::{self, Data, Salvage};
use crate::kind::{Reference, ResourceId};
use crate::live::{Live, text};
use crate::pki::{self, Files, Issued};
use crate::plan::Effects;
use crate::{Generate, KeyRing, Kind, Lifetime, Stall, names};

/// Timers stand still while a machine sleeps, and the wall clock can be set. A look costs no request.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);
/// A Secret that is put back without our label is seen by no watch.
const LOST_POLL: Duration = Duration::from_secs(10);

/// A resource with its children, among which are its Secrets as they are live.
pub struct Vault<'a> {
    pub id: &'a ResourceId,
    pub resource: &'a Live,
    pub children: &'a BTreeMap<Reference, Live>,
}

#[derive(Default)]
pub struct Filled {
    /// Whether any value is new, and so not one that is kept or restored.
    pub is_fresh: bool,
    /// The time until it should next change.
    pub due: Option<Duration>,
}

pub enum Unfilled {
    NoAuthority,
    Lost(Stall),
    Failed(Box<dyn Error>),
}

impl<E: Error + 'static> From<E> for Unfilled {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

impl Pass<'_> {
    /// Puts what the child should hold now into `body`, if it is a Secret that we fill.
    pub(super) fn fill(&mut self, child: &Child, body: &mut Value) -> Option<Filled> {
        let secret: &Reference = &child.reference;
        if !child.is_filled() {
            return Some(Filled::default());
        }
        let remembered: Data =
            self.memory.secret(&secret.name).map(|(key, value)| (key.into(), value.into())).collect();
        let existed: bool = self.recorded.contains(secret) && !self.memory.deleted.contains(secret);
        match self.vault().fill(child, existed, &remembered, body) {
            Ok(filled) => {
                filled.due.into_iter().for_each(|due| self.progress.recheck(due.min(LONGEST_SLEEP)));
                return Some(filled);
            }
            Err(Unfilled::NoAuthority) => {
                self.progress.wait("DependencyNotReady", format!("waiting for the authority of {secret}"));
            }
            Err(Unfilled::Lost(stall)) => {
                self.progress.lost.get_or_insert(stall);
                self.progress.recheck(LOST_POLL);
            }
            Err(Unfilled::Failed(error)) => {
                self.progress.obstacle(Stall::new("RequestRefused", format!("cannot fill {secret}: {error}")));
            }
        }
        None
    }

    /// Leave to replace a Secret's keys is for one loss, so it is taken off once that Secret is whole.
    pub(super) async fn spend_leave(&mut self, whole: &Reference) {
        if whole.kind == Kind::SECRET && self.parent.annotation(names::REGENERATE) == Some(&whole.name) {
            let mut annotations: Value = self.parent.metadata()["annotations"].clone();
            annotations.as_object_mut().map(|annotations| annotations.remove(names::REGENERATE));
            self.set_own_metadata("annotations", annotations, "remove the annotation").await;
        }
    }

    pub(super) fn vault(&self) -> Vault<'_> {
        Vault { id: self.id, resource: &self.parent, children: &self.observed.children }
    }
}

impl Vault<'_> {
    /// `existed` says whether the resource's status lists the Secret.
    pub fn fill(&self, child: &Child, existed: bool, remembered: &Data, body: &mut Value) -> Result<Filled, Unfilled> {
        let live: Option<&Live> = self.children.get(&child.reference);
        let Salvage { data: known, lost } = keys::salvage(child, live, existed, remembered);
        if !lost.is_empty() && self.resource.annotation(names::REGENERATE) != Some(&child.reference.name) {
            return Err(Unfilled::Lost(keys::stall(child, live, &lost, self.id)));
        }

        let (mut data, mut due): (Data, Option<Duration>) = Default::default();
        if let Some(issue) = &child.issue {
            let now: i64 = OffsetDateTime::now_utc().unix_timestamp();
            let issued: Issued = self.issue(&child.reference, issue, &keys::files(&known), now, body)?;
            data.extend(issued.files.into_iter().map(|(key, text)| (key, BASE64_STANDARD.encode(text))));
            due = Some(Duration::from_secs((issued.due - now).max(1).unsigned_abs()));
        }
        for (key, how) in &child.generated {
            let new = || generate(*how).map(|value| BASE64_STANDARD.encode(value));
            data.insert(key.clone(), known.get(key).cloned().map_or_else(new, Ok)?);
        }

        let irreplaceable: Vec<&str> =
            data.keys().map(String::as_str).filter(|key| keys::is_irreplaceable(child, key)).collect();
        if !irreplaceable.is_empty() {
            body["metadata"]["annotations"][names::KEYS] = irreplaceable.join(",").into();
        }
        let is_fresh: bool = data.iter().any(|(key, value)| key != pki::BUNDLE && known.get(key) != Some(value));
        data.into_iter().for_each(|(key, value)| body["data"][key] = value.into());
        Ok(Filled { is_fresh, due })
    }

    fn issue(
        &self,
        secret: &Reference,
        issue: &Issue,
        known: &Files,
        now: i64,
        body: &mut Value,
    ) -> Result<Issued, Unfilled> {
        match issue {
            Issue::Authority { lifetime, published } => {
                let title: String = format!("{}/{}", self.id.namespace(), secret.name);
                Ok(pki::authority(&title, known, *lifetime, published, now)?)
            }
            Issue::Certificate { authority, names, lifetime } => {
                let signer: Option<Files> = self.files(authority).filter(|files| pki::is_pair(files, pki::SIGNERS[0]));
                let note: String =
                    format!("{authority}/{}/{}", lifetime.duration().as_secs(), lifetime.margin().as_secs());
                body["metadata"]["annotations"][names::ISSUED_BY] = note.into();
                Ok(pki::certificate(&signer.ok_or(Unfilled::NoAuthority)?, known, names, *lifetime, now)?)
            }
            Issue::Keys(ring) => self.turn(secret, ring, known, now, body),
        }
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
                let child: &mut Child = effects.renew(secret, issue);
                child.outlives = live.outlives_owner();
                child.holds_data = live.annotation(names::HOLDS_DATA).is_some();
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
    ) -> Result<Issued, Unfilled> {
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
        let data = live.json()["data"].as_object().into_iter().flatten();
        Some(keys::files(&data.map(|(key, value)| (key.clone(), text(value).to_owned())).collect()))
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
