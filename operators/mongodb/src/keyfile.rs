//! The key that members, and the operator, log in with, and its rotation.
//!
//! Members need one key in common, and read their keys only as they start. So a key changes by two rollouts: to a list of
//! the old and the new, and then to the new alone. A person can write those lists too.

use std::error::Error;

use evenkeel::pki::{Issued, Issuing, ManagedSecret};
use evenkeel::{Generate, GeneratedSecret, Kind, Observed, Plan, Resource, Stall, keyed_digest, read};
use evenkeel_blocks::build::{default, strings};
use evenkeel_blocks::json::annotation;
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

use crate::layout::{KEYFILE_DIR, KEYFILE_KEY, Layout};
use crate::series::Series;
use crate::spec::Spec;
use crate::{MongoDb, versions};

/// On the resource. Each new value asks for a new key.
const REQUEST: &str = "evenkeel.dev/rotate-keyfile";
/// On the Secret: the last request that was begun.
const BEGUN: &str = "evenkeel.dev/rotation";
/// On the Secret, while its list is ours to shorten.
const UNFINISHED: &str = "evenkeel.dev/rotating";

/// One key, or two of which the last is taken for the newer. It has no `Debug`, so it cannot slip into a message.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct Keys(Vec<String>);

impl Keys {
    /// As mongod reads a keyfile: YAML, with any white space in a key ignored.
    pub fn parse(file: &[u8]) -> Option<Self> {
        let listed = serde_saphyr::from_slice::<Vec<String>>(file);
        let keys = listed.or_else(|_| serde_saphyr::from_slice::<String>(file).map(|key| vec![key])).ok()?;
        let keys: Vec<String> = keys.iter().map(|key| key.split_ascii_whitespace().collect()).collect();
        let is_base64 = |c: char| c.is_ascii_alphanumeric() || "+/=".contains(c);
        let fits = |key: &String| (6..=1024).contains(&key.len()) && key.chars().all(is_base64);
        ((1..=2).contains(&keys.len()) && keys.iter().all(fits)).then_some(Self(keys))
    }

    /// None, unless the Secret is there and whole.
    pub fn live(layout: &Layout<'_>, observed: &Observed) -> Self {
        let file = observed.child_secret(&layout.keyfile_secret(), KEYFILE_KEY);
        file.and_then(|file| Self::parse(&file)).unwrap_or_default()
    }

    pub fn newest_first(&self) -> impl Iterator<Item = &str> {
        self.0.iter().rev().map(String::as_str)
    }

    pub fn newest(&self) -> Option<&str> {
        self.newest_first().next()
    }

    /// What the pods restart on. They do so only while there are two keys, which makes one rollout as the second key
    /// comes, and another as the first goes.
    pub fn pair(&self) -> Option<String> {
        (self.0.len() == 2).then(|| self.0.join(" "))
    }
}

/// Tells a key from another, and does not show it.
pub fn fingerprint(key: &str) -> String {
    keyed_digest(key.as_bytes(), b"fingerprint")
}

/// How far the members are.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Progress {
    Changing,
    Settled,
    /// Each has also been restarted for a pair of keys, and has accepted the newer.
    HaveNewKey,
}

/// Wants the Secret, and refuses a keyfile that mongod would. `on_volumes` is the series that the data is in.
pub fn want(
    plan: &mut Plan<MongoDb>,
    resource: &Resource<Spec>,
    layout: &Layout<'_>,
    observed: &Observed,
    on_volumes: Option<Series>,
    progress: Progress,
) -> Result<(), Stall> {
    let name = layout.keyfile_secret();
    let file = observed.child_secret(&name, KEYFILE_KEY).unwrap_or_default();
    if !file.is_empty() && !observed.is_placeholder(&file) && Keys::parse(&file).is_none() {
        let message = format!(
            "{KEYFILE_KEY:?} in Secret {name:?} is not one key of 6 to 1024 characters of base64, or a YAML list of \
             two; put back the key that the members were started with"
        );
        return Err(Stall::new("InvalidInput", message));
    }
    let request = resource.annotations.get(REQUEST).filter(|request| !request.is_empty()).cloned();
    if let Some(live) = observed.child(Kind::SECRET, &name) {
        let is_asked = request.is_some() && request.as_deref() != annotation(live, BEGUN);
        let is_theirs = annotation(live, UNFINISHED).is_none() && Keys::live(layout, observed).pair().is_some();
        if is_asked && is_theirs {
            let message = format!("{REQUEST} waits until the list in Secret {name} is down to one key; remove the old");
            plan.wait("RotatingKeyfile", message);
        } else if progress > Progress::Changing && (is_asked || annotation(live, UNFINISHED).is_some()) {
            plan.wait("RotatingKeyfile", "the members get a new key, by two rollouts");
        }
    }

    // The Secret stays with the volumes, and tells a later resource of this name which binaries can open them.
    let annotations = on_volumes.map(|series| strings([(versions::ANNOTATION, series.to_string())]));
    let sets = observed.children(Kind::STATEFUL_SET).map(|(_, set)| read(set));
    let is_running = |set: StatefulSet| set.status.and_then(|status| status.ready_replicas) > Some(0);
    let keyfile = GeneratedSecret::managed(Keyfile { request, progress })
        .manifest(Secret { metadata: ObjectMeta { annotations, ..default() }, ..default() })
        .existed(sets.collect::<Result<Vec<_>, _>>()?.into_iter().any(is_running))
        .if_lost(format!(
            "A running member still has it in {KEYFILE_DIR}/keyfile. With a new key, all members must stop together, \
             by hibernating the set"
        ));
    plan.secret(&name, keyfile).holds_data();
    Ok(())
}

struct Keyfile {
    request: Option<String>,
    progress: Progress,
}

impl ManagedSecret for Keyfile {
    fn entries(&self) -> Vec<String> {
        vec![KEYFILE_KEY.to_owned()]
    }

    fn is_irreplaceable(&self, entry: &str) -> bool {
        entry == KEYFILE_KEY
    }

    fn issue(&self, issuing: &Issuing<'_>) -> Result<Option<Issued>, Box<dyn Error>> {
        let (request, begun) = (self.request.as_deref(), issuing.annotation(BEGUN));
        let (live, is_unfinished) = (issuing.files.get(KEYFILE_KEY), issuing.annotation(UNFINISHED).is_some());
        let Keys(keys) = live.and_then(|file| Keys::parse(file.as_bytes())).unwrap_or_default();
        let new_key = || Generate::Base64(500).value();
        let (file, begun, is_unfinished) = match (live, &keys[..]) {
            (None, _) => (new_key()?, request, false),
            (_, [old]) if request.is_some() && request != begun && self.progress > Progress::Changing => {
                (format!("- \"{old}\"\n- \"{}\"\n", new_key()?), request, true)
            }
            (_, [_, new]) if is_unfinished && self.progress == Progress::HaveNewKey => (new.clone(), begun, false),
            (Some(file), keys) => (file.clone(), begun, is_unfinished && keys.len() == 2),
        };
        let notes = begun.map(|begun| (BEGUN, begun)).into_iter().chain(is_unfinished.then_some((UNFINISHED, "true")));
        let issued = Issued::lasting([(KEYFILE_KEY.to_owned(), file)].into());
        Ok(Some(notes.fold(issued, |issued, (name, value)| issued.annotated(name, value.to_owned()))))
    }
}
