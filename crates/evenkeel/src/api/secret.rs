//! A Secret whose values the engine makes.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Value, json};

use super::read::to_json;
use crate::pki::{self, Generate, ManagedSecret};

/// What [`Plan::secret`](crate::Plan::secret) wants. Its values are made once, and never written over.
///
/// If one goes missing, it is restored from memory. Failing that the resource stalls, until the value is put back or a
/// person asks for a new one.
pub struct GeneratedSecret {
    pub(crate) body: Value,
    pub(crate) random: BTreeMap<String, Generate>,
    pub(crate) managed: Option<Box<dyn ManagedSecret>>,
    pub(crate) if_lost: Option<String>,
    pub(crate) existed: bool,
    /// It is held, and is written only to renew its certificate.
    pub(crate) is_renewal: bool,
}

impl GeneratedSecret {
    /// It has a random value under `key`.
    pub fn new(key: &str, how: Generate) -> Self {
        Self::empty().with(key, how)
    }

    /// It has the entries that `managed` says, such as those of a [`pki::Authority`] or a [`pki::Certificate`].
    pub fn managed(managed: impl ManagedSecret) -> Self {
        let is_tls = managed.entries().iter().any(|entry| entry == pki::CERTIFICATE);
        let body = if is_tls { json!({"type": "kubernetes.io/tls"}) } else { json!({}) };
        Self { body, managed: Some(Box::new(managed)), ..Self::empty() }
    }

    /// It also has a random value under `key`.
    pub fn with(mut self, key: &str, how: Generate) -> Self {
        self.random.insert(key.to_owned(), how);
        self
    }

    /// The rest of its manifest, such as annotations.
    pub fn manifest(mut self, body: impl Serialize + 'static) -> Self {
        json_patch::merge(&mut self.body, &to_json(body));
        self
    }

    /// Says where a person may still find its values, or what new ones would cost. It is one sentence, for the stall
    /// that follows their loss.
    pub fn if_lost(self, advice: impl Into<String>) -> Self {
        Self { if_lost: Some(advice.into()), ..self }
    }

    /// Says that an earlier resource of this name had the Secret and left something that needs its values. If the
    /// Secret is not there, they are then lost, and are not made afresh.
    pub fn existed(self, existed: bool) -> Self {
        Self { existed, ..self }
    }

    /// The names of the entries that it has from the start.
    pub(crate) fn entries(&self) -> impl Iterator<Item = String> {
        self.random.keys().cloned().chain(self.managed.iter().flat_map(|managed| managed.entries()))
    }

    /// Whether something may depend on this very value.
    pub(crate) fn is_irreplaceable(&self, key: &str) -> bool {
        self.random.contains_key(key) || self.managed.as_ref().is_some_and(|managed| managed.is_irreplaceable(key))
    }

    fn empty() -> Self {
        Self {
            body: json!({}),
            random: BTreeMap::new(),
            managed: None,
            if_lost: None,
            existed: false,
            is_renewal: false,
        }
    }
}
