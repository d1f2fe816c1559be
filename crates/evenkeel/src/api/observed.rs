//! What a plan may know about the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::blocked::Blocked;
use super::input::{Input, Unfetched};
use super::operator::Resource;
use super::pod::Pod;
use super::read::read;
use crate::object::{Kind, Live, Reference, items, readiness, text};

/// A snapshot of one resource's children, pods and inputs.
///
/// Reading an input subscribes to it: the resource is planned again when that input appears, changes or goes.
///
/// Nothing is ever done on the strength of an input that has yet to be fetched. A plan that read one is thrown away and
/// made again. A driver is unwound at that read, as by a panic, and asked again.
#[derive(Debug, Default)]
pub struct Observed {
    pub(crate) children: BTreeMap<Reference, Live>,
    pub(crate) pods: Vec<Live>,
    /// The objects that answer each input. One that is not in the map has not been looked up.
    pub(crate) inputs: BTreeMap<Input, Vec<Live>>,
    /// The kinds of children that the cluster does not have.
    pub(crate) missing_kinds: Vec<Kind>,
    /// What the plan asked for. If that is more than `inputs` has, the engine looks it up and plans again.
    pub(crate) asked: Mutex<BTreeSet<Input>>,
    pub(crate) mode: Mode,
    /// Whether it is a driver that reads.
    pub(crate) is_driving: bool,
}

/// Where a snapshot comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Mode {
    /// The cluster as it is.
    #[default]
    Live,
    /// The cluster as it would be.
    Preview,
    /// Manifests alone. Missing inputs are answered with their names.
    Render,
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

    /// As [`child`](Self::child), [read] as a type.
    pub fn child_as<T: DeserializeOwned>(&self, kind: Kind, name: &str) -> Result<Option<T>, Blocked> {
        self.child(kind, name).map(read).transpose()
    }

    /// The resource's live children of one kind, with their names.
    pub fn children(&self, kind: Kind) -> impl Iterator<Item = (&str, &Value)> {
        let of_kind = self.children.iter().filter(move |(reference, _)| reference.kind == kind);
        of_kind.map(|(reference, live)| (reference.name.as_str(), live.json()))
    }

    /// Whether a child is live and ready, by rollout progress or a current `Ready` condition.
    pub fn is_ready(&self, kind: Kind, name: &str) -> bool {
        let live = self.children.get(&Reference::new(kind, name));
        live.is_some_and(|live| !live.is_terminating() && readiness::is_ready(kind, live))
    }

    /// Whether a child is live and older than `resource`, and so was left by an earlier resource of its name.
    pub fn is_inherited<Spec>(&self, resource: &Resource<Spec>, kind: Kind, name: &str) -> bool {
        let made = |child: &Value| text(&child["metadata"]["creationTimestamp"]).parse::<Timestamp>().ok();
        let made: Option<SystemTime> = self.child(kind, name).and_then(made).map(Into::into);
        made.zip(resource.created).is_some_and(|(child, resource)| child < resource)
    }

    /// One value of a Secret that is the resource's child, such as a generated one.
    pub fn child_secret(&self, name: &str, key: &str) -> Option<Vec<u8>> {
        self.children.get(&Reference::new(Kind::SECRET, name))?.secret_value(key)
    }

    /// One of the pods of the resource's workloads. See [`Definition::pods`](crate::Definition::pods).
    ///
    /// The application is the first container of its StatefulSet's template. Sidecars do not count, wherever they are
    /// injected.
    pub fn pod(&self, name: &str) -> Option<Pod> {
        let pod = self.pods.iter().find(|pod| pod.name() == name)?;
        let set = self.stateful_set_of(pod);
        let template = set.map_or(pod.json(), |set| &set.json()["spec"]["template"]);
        Some(Pod::new(pod, text(&template["spec"]["containers"][0]["name"]), set))
    }

    /// All those pods.
    pub fn pods(&self) -> impl Iterator<Item = Pod> {
        self.pods.iter().filter_map(|pod| self.pod(pod.name()))
    }

    /// As [`pod`](Self::pod), where the application is the `container` of this name.
    pub fn pod_running(&self, name: &str, container: &str) -> Option<Pod> {
        let pod = self.pods.iter().find(|pod| pod.name() == name)?;
        Some(Pod::new(pod, container, self.stateful_set_of(pod)))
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
        !self.ask(Input::Existence(Reference::new(kind, name))).is_empty()
    }

    /// The whole of someone else's object, of one of the input kinds.
    pub fn input(&self, kind: Kind, name: &str) -> Option<&Value> {
        self.ask(Input::Content(Reference::new(kind, name))).first().map(Live::json)
    }

    /// One object in the resource's namespace, or of a cluster-scoped kind. See
    /// [`Definition::neighbours`](crate::Definition::neighbours).
    pub fn neighbour(&self, kind: Kind, name: &str) -> Option<&Value> {
        self.ask(Input::Neighbour(Reference::new(kind, name))).first().map(Live::json)
    }

    /// As [`neighbour`](Self::neighbour), [read] as a type.
    pub fn neighbour_as<T: DeserializeOwned>(&self, kind: Kind, name: &str) -> Result<Option<T>, Blocked> {
        self.neighbour(kind, name).map(read).transpose()
    }

    /// All such objects, by name. A change to any of them plans the resource again.
    pub fn neighbours(&self, kind: Kind) -> impl Iterator<Item = &Value> {
        self.ask(Input::Neighbours(kind)).iter().map(Live::json)
    }

    /// As [`neighbours`](Self::neighbours), [read] as a type.
    pub fn neighbours_as<T: DeserializeOwned>(&self, kind: Kind) -> Result<Vec<T>, Blocked> {
        self.neighbours(kind).map(read).collect()
    }

    /// One object in a namespace that the operator was set up with. See
    /// [`Definition::reads_in`](crate::Definition::reads_in).
    pub fn get_in(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Value> {
        self.ask(Input::In(namespace.to_owned(), Reference::new(kind, name))).first().map(Live::json)
    }

    /// The objects with this key, in any served namespace. See [`Definition::index`](crate::Definition::index).
    ///
    /// They may be another tenant's, so show nothing of them.
    pub fn by_index<'a>(&'a self, kind: Kind, key: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.ask(Input::Indexed(kind, key.to_owned())).iter().map(Live::json)
    }

    /// Whether the cluster has one of the kinds of children. The resource is planned again when that changes.
    pub fn has_kind(&self, kind: Kind) -> bool {
        !self.missing_kinds.contains(&kind)
    }

    /// Whether another operator has installed a kind, and so serves it. This costs no request.
    pub fn is_foreign(&self, kind: Kind) -> bool {
        !self.ask(Input::ForeignCrd(kind)).is_empty()
    }

    /// Marks `answer` as another controller's. None runs in `plan` or `render`, so there a wait for it is over.
    pub fn assume(&self, answer: Result<(), Blocked>) -> Result<(), Blocked> {
        answer.or_else(|blocked| if self.is_simulated() && !blocked.is_stall() { Ok(()) } else { Err(blocked) })
    }

    /// What stands in for something that only a cluster can supply. It is `None` wherever there is a cluster.
    pub fn placeholder<T>(&self, placeholder: impl FnOnce() -> T) -> Option<T> {
        (self.mode == Mode::Render).then(placeholder)
    }

    /// Whether a value only stands in for one that does not exist yet, so that there is no sense in checking it.
    pub fn is_placeholder(&self, value: impl AsRef<[u8]>) -> bool {
        self.is_simulated() && value.as_ref().starts_with(b"<")
    }

    /// Whether this is `plan` or `render`, where no step is taken. It is for a plan that gets to its end only through
    /// steps, and must then want that end at once.
    pub fn is_simulated(&self) -> bool {
        self.mode != Mode::Live
    }

    fn value<T: From<String>>(
        &self,
        kind: Kind,
        name: &str,
        key: &str,
        get: impl Fn(&Live) -> Option<T>,
    ) -> Result<T, MissingInput> {
        match self.ask(Input::Content(Reference::new(kind, name))).first() {
            Some(object) => get(object).ok_or_else(|| MissingInput(format!("{kind} {name:?} has no key {key:?}"))),
            None => (self.placeholder(|| format!("<{key} from {kind}/{name}>").into()))
                .ok_or_else(|| MissingInput(format!("{kind} {name:?} does not exist"))),
        }
    }

    fn ask(&self, input: Input) -> &[Live] {
        let found = self.inputs.get(&input);
        self.asked.lock().insert(input);
        if found.is_none() && self.is_driving {
            std::panic::resume_unwind(Box::new(Unfetched));
        }
        found.map_or(&[], Vec::as_slice)
    }

    /// The Secrets among its inputs and children.
    pub(crate) fn secrets(&self) -> impl Iterator<Item = &Live> {
        let inputs = self.inputs.iter().filter(|(input, _)| input.kind() == Kind::SECRET).flat_map(|(_, found)| found);
        inputs.chain(self.children.iter().filter(|(child, _)| child.kind == Kind::SECRET).map(|(_, live)| live))
    }

    /// Each value of the Secrets and ConfigMaps among its inputs, with the object that has it.
    pub(crate) fn input_values(&self) -> impl Iterator<Item = (&Live, Vec<u8>)> {
        let objects = self.inputs.iter().flat_map(|(input, found)| found.iter().map(|live| (input.kind(), live)));
        objects.flat_map(|(kind, live)| {
            live.json()["data"].as_object().into_iter().flatten().filter_map(move |(key, plain)| match kind {
                Kind::SECRET => Some((live, live.secret_value(key)?)),
                _ => Some((live, text(plain).into())),
            })
        })
    }

    /// The inputs that were asked for and have not been looked up.
    pub(crate) fn unanswered(&self) -> Vec<Input> {
        self.asked.lock().iter().filter(|input| !self.inputs.contains_key(input)).cloned().collect()
    }

    fn stateful_set_of(&self, pod: &Live) -> Option<&Live> {
        let owner = items(&pod.metadata()["ownerReferences"]).first()?;
        self.children.get(&Reference::new(Kind::STATEFUL_SET, text(&owner["name"])))
    }
}
