//! What a plan may know about the cluster.

use std::collections::{BTreeMap, BTreeSet};

use parking_lot::Mutex;
use serde_json::Value;

use crate::Kind;
use crate::kind::Reference;
use crate::live::{Live, items, text};
use crate::pod::Pod;

/// A snapshot of one resource's children, pods and inputs.
///
/// Reading an input subscribes to it: the resource is planned again when that input appears, changes or goes.
#[derive(Debug, Default)]
pub struct Observed {
    pub(crate) children: BTreeMap<Reference, Live>,
    pub(crate) pods: Vec<Live>,
    /// `None` is an input that is known not to exist. One that is not in the map has not been looked up.
    pub(crate) inputs: BTreeMap<Input, Option<Live>>,
    /// What the plan asked for. If that is more than `inputs` has, the engine looks it up and plans again.
    pub(crate) asked: Mutex<BTreeSet<Input>>,
    /// Answer for missing inputs with their names, as `render` does.
    pub(crate) placeholders: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Input {
    pub reference: Reference,
    /// Existence is known from the watch. Content costs a request.
    pub content: bool,
}

/// An input that is not there. Its text names the object and the key, and never a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct MissingInput(String);

impl Observed {
    /// One of the resource's children, as it is live.
    pub fn child(&self, kind: Kind, name: &str) -> Option<&Value> {
        self.children.get(&Reference::new(kind, name)).map(|live| live.json())
    }

    /// The resource's live children of one kind, with their names.
    pub fn children(&self, kind: Kind) -> impl Iterator<Item = (&str, &Value)> {
        let of_kind = self.children.iter().filter(move |(reference, _)| reference.kind == kind);
        of_kind.map(|(reference, live)| (reference.name.as_str(), live.json()))
    }

    /// One value of a Secret that is the resource's child, such as a generated one.
    pub fn child_secret(&self, name: &str, key: &str) -> Option<Vec<u8>> {
        self.children.get(&Reference::new(Kind::SECRET, name))?.secret_value(key)
    }

    /// One of the pods of the resource's workloads. See [`Definition::pods`](crate::Definition::pods).
    pub fn pod(&self, name: &str) -> Option<Pod> {
        self.pods.iter().find(|pod| pod.name() == name).map(|pod| self.describe(pod))
    }

    /// One value of someone else's Secret.
    pub fn secret(&self, name: &str, key: &str) -> Result<Vec<u8>, MissingInput> {
        self.value(Kind::SECRET, name, key, |secret| secret.secret_value(key))
    }

    /// One value of someone else's ConfigMap.
    pub fn config_map(&self, name: &str, key: &str) -> Result<String, MissingInput> {
        self.value(Kind::CONFIG_MAP, name, key, |map| map.json()["data"][key].as_str().map(str::to_owned))
    }

    /// Whether an object of one of the input kinds exists. This costs no request.
    pub fn exists(&self, kind: Kind, name: &str) -> bool {
        self.input(Input { reference: Reference::new(kind, name), content: false }).is_some()
    }

    fn value<T: From<String>>(
        &self,
        kind: Kind,
        name: &str,
        key: &str,
        read: impl Fn(&Live) -> Option<T>,
    ) -> Result<T, MissingInput> {
        match self.input(Input { reference: Reference::new(kind, name), content: true }) {
            Some(object) => read(object).ok_or_else(|| MissingInput(format!("{kind} {name:?} has no key {key:?}"))),
            None if self.placeholders => Ok(format!("<{key} from {kind}/{name}>").into()),
            None => Err(MissingInput(format!("{kind} {name:?} does not exist"))),
        }
    }

    fn input(&self, input: Input) -> Option<&Live> {
        let found: Option<&Live> = self.inputs.get(&input).and_then(Option::as_ref);
        self.asked.lock().insert(input);
        found
    }

    /// The inputs that were asked for and have not been looked up.
    pub(crate) fn unanswered(&self) -> Vec<Input> {
        self.asked.lock().iter().filter(|input| !self.inputs.contains_key(input)).cloned().collect()
    }

    fn describe(&self, pod: &Live) -> Pod {
        let owner: Option<&Value> = items(&pod.metadata()["ownerReferences"]).first();
        let set = owner.and_then(|owner| self.children.get(&Reference::new(Kind::STATEFUL_SET, text(&owner["name"]))));
        Pod::new(pod, set)
    }
}
