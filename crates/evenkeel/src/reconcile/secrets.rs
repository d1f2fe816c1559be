//! Fills the Secrets whose values the engine makes.

use std::collections::BTreeMap;
use std::error::Error;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use super::keys::{self, Data, Salvage};
use super::snapshot::Snapshot;
use crate::api::{Blocked, Content, Deletion, Effects, GeneratedSecret, Mode, Observed};
use crate::object::{Kind, Live, Reference, names, quick_hash, redact};
use crate::pki::{self, Certificate, Issuing, Recipe};

pub struct SecretIssuer<'a> {
    pub snapshot: &'a Snapshot<'a>,
    /// The Secrets that earlier actions write.
    pub new_secrets: &'a BTreeMap<Reference, Live>,
    pub now: i64,
}

#[derive(Default)]
pub struct Filled {
    /// Whether any value is new, and so not one that is kept or restored.
    pub is_fresh: bool,
    /// When it should next change.
    pub due: Option<i64>,
}

pub enum Unfilled {
    /// The Secret that it is made from is not there yet.
    NoSource,
    Lost(Blocked),
    Failed(Box<dyn Error>),
}

impl SecretIssuer<'_> {
    pub fn secret(&self, secret: &Reference) -> Option<&Live> {
        self.new_secrets.get(secret).or_else(|| self.snapshot.observed.children.get(secret))
    }

    /// A hash of all that [`fill`](Self::fill) goes by, besides the time and the Secret itself, if that can be told.
    pub fn recipe(&self, secret: &GeneratedSecret) -> Option<u64> {
        let recipe = secret.managed.as_ref().map_or(Some(Recipe::default()), |managed| managed.recipe())?;
        let version = |name: &String| Some(self.secret(&Reference::new(Kind::SECRET, name))?.meta.live_hash);
        let siblings = recipe.siblings.iter().map(|name| version(name).filter(|version| *version != 0));
        Some(quick_hash((&secret.random, recipe.settings, siblings.collect::<Option<Vec<u64>>>()?)))
    }

    /// Puts what the Secret should hold now into `body`.
    pub fn fill(&self, child: &Reference, secret: &GeneratedSecret, body: &mut Value) -> Result<Filled, Unfilled> {
        let Snapshot { id, resource, observed, state, .. } = self.snapshot;
        if observed.mode == Mode::Render {
            secret.entries().for_each(|key| body["data"][&key] = BASE64_STANDARD.encode(placeholder(&key)).into());
            return Ok(Filled::default());
        }
        let live = observed.children.get(child);
        let remembered: Data = state.secret(&child.name).map(|it| keys::data(&it.live.folded())).unwrap_or_default();
        let Salvage { data: known, lost } = keys::salvage(secret, live, self.snapshot.has_existed(child), &remembered);
        if !lost.is_empty() && resource.annotation(names::REGENERATE) != Some(&child.name) {
            return Err(Unfilled::Lost(keys::stall(child, secret.if_lost.as_deref(), live, &lost, id)));
        }

        let (mut data, mut due) = (Data::new(), None);
        if let Some(managed) = &secret.managed {
            let siblings =
                |name: &str| Some(keys::files(&keys::data(self.secret(&Reference::new(Kind::SECRET, name))?)));
            let title = format!("{}/{}", id.namespace(), child.name);
            let issuing = Issuing { title, files: keys::files(&known), now: self.now, live, siblings: &siblings };
            let issued = managed.issue(&issuing).map_err(Unfilled::Failed)?.ok_or(Unfilled::NoSource)?;
            issued
                .annotations
                .into_iter()
                .for_each(|(name, value)| body["metadata"]["annotations"][name] = value.into());
            data.extend(issued.files.into_iter().map(|(key, text)| (key, BASE64_STANDARD.encode(text))));
            due = issued.due;
        }
        for (key, how) in &secret.random {
            let new = || how.value().map(|value| BASE64_STANDARD.encode(value));
            data.insert(
                key.clone(),
                known.get(key).cloned().map_or_else(new, Ok).map_err(|error| Unfilled::Failed(error.into()))?,
            );
        }

        let irreplaceable: Vec<&str> =
            data.keys().map(String::as_str).filter(|key| secret.is_irreplaceable(key)).collect();
        if !irreplaceable.is_empty() {
            body["metadata"]["annotations"][names::KEYS] = irreplaceable.join(",").into();
        }
        let is_fresh = data.iter().any(|(key, value)| key != pki::BUNDLE && known.get(key) != Some(value));
        data.into_iter().for_each(|(key, value)| body["data"][key] = value.into());
        Ok(Filled { is_fresh, due })
    }
}

fn placeholder(key: &str) -> &'static str {
    match key {
        pki::CERTIFICATE => "<certificate>",
        pki::KEY => redact::PLACEHOLDER,
        pki::BUNDLE => "<CA bundle>",
        _ => "<generated>",
    }
}

/// A certificate that is held must still not expire, so it is wanted again as it was last issued.
pub fn add_renewals(effects: &mut Effects, observed: &Observed) {
    for (secret, live) in observed.children.iter().filter(|(secret, _)| secret.kind == Kind::SECRET) {
        let planned = effects.children.iter().find(|child| child.reference == *secret);
        if !planned.map_or(effects.holds_rest, |child| child.body().is_none()) {
            continue;
        }
        let note = live.annotation(names::ISSUED_BY);
        let certificate = note.and_then(|note| Certificate::last_issued(note, &keys::files(&keys::data(live))));
        if let Some(certificate) = certificate.filter(|last| observed.child(Kind::SECRET, &last.authority).is_some()) {
            let mut renewal = GeneratedSecret { is_renewal: true, ..GeneratedSecret::managed(certificate) };
            // Generated values beside it must not be applied away.
            if let Some(keys) = live.annotation(names::KEYS) {
                renewal.body["metadata"]["annotations"][names::KEYS] = keys.into();
                keys.split(',').for_each(|key| renewal.body["data"][key] = live.json()["data"][key].clone());
            }
            let child = effects.hold(secret.clone());
            child.content = Content::Generated(Box::new(renewal));
            child.deletion = match (live.annotation(names::HOLDS_DATA), live.outlives_owner()) {
                (Some(_), _) => Deletion::Never,
                (_, true) => Deletion::AfterResource,
                _ => Deletion::WithResource,
            };
        }
    }
}
