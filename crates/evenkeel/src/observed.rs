//! What a plan may know about the cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::time::SystemTime;

use k8s_openapi::jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::Value;

use crate::decide::readiness;
use crate::kind::Reference;
use crate::live::{Live, items, text};
use crate::pod::Pod;
use crate::{Definition, Kind, Resource};

/// A snapshot of one resource's children, pods and inputs.
///
/// Reading an input subscribes to it: the resource is planned again when that input appears, changes or goes.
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
    pub(crate) sight: Sight,
}

/// Where a snapshot comes from.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Sight {
    /// The cluster as it is.
    #[default]
    Live,
    /// The cluster as it would be.
    Preview,
    /// Manifests alone. Missing inputs are answered with their names.
    Render,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Input {
    /// Whether an object exists is known from the watch.
    Existence(Reference),
    /// What it holds costs a request.
    Content(Reference),
    Neighbours(Kind),
    Landmark {
        kind: Kind,
        namespace: String,
        name: String,
    },
    Claimants(Kind, String),
}

impl Input {
    /// Whether the operator said that it would read this.
    pub fn is_declared(&self, definition: &Definition) -> bool {
        let mut neighbours = definition.neighbours.iter().filter(|neighbours| neighbours.kind == self.kind());
        match self {
            Self::Existence(_) | Self::Content(_) => definition.inputs.contains(&self.kind()),
            Self::Neighbours(_) => neighbours.any(|declared| declared.namespace.is_none()),
            Self::Landmark { namespace, .. } => {
                neighbours.any(|declared| declared.namespace.as_ref() == Some(namespace))
            }
            Self::Claimants(..) => neighbours.any(|declared| declared.claims.is_some()),
        }
    }

    pub fn kind(&self) -> Kind {
        match self {
            Self::Existence(reference) | Self::Content(reference) => reference.kind,
            Self::Neighbours(kind) | Self::Landmark { kind, .. } | Self::Claimants(kind, _) => *kind,
        }
    }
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

    /// Whether a child is live and ready, by rollout progress or a current `Ready` condition. In `render`, all are.
    pub fn is_ready(&self, kind: Kind, name: &str) -> bool {
        let live: Option<&Live> = self.children.get(&Reference::new(kind, name));
        self.is_render() || live.is_some_and(|live| !live.is_terminating() && readiness::is_ready(kind, live))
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
        let pod: &Live = self.pods.iter().find(|pod| pod.name() == name)?;
        let set: Option<&Live> = self.stateful_set_of(pod);
        let template: &Value = set.map_or(pod.json(), |set| &set.json()["spec"]["template"]);
        Some(Pod::new(pod, text(&template["spec"]["containers"][0]["name"]), set))
    }

    /// As [`pod`](Self::pod), where the application is the `container` of this name.
    pub fn pod_running(&self, name: &str, container: &str) -> Option<Pod> {
        let pod: &Live = self.pods.iter().find(|pod| pod.name() == name)?;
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

    /// All objects of a kind in the resource's namespace, or of a cluster-scoped kind, by name.
    /// See [`Definition::neighbours`].
    pub fn neighbours(&self, kind: Kind) -> impl Iterator<Item = &Value> {
        self.ask(Input::Neighbours(kind)).iter().map(Live::json)
    }

    /// One object in a namespace that the operator was set up with. See [`Definition::landmarks`].
    pub fn landmark(&self, kind: Kind, namespace: &str, name: &str) -> Option<&Value> {
        let (namespace, name) = (namespace.to_owned(), name.to_owned());
        self.ask(Input::Landmark { kind, namespace, name }).first().map(Live::json)
    }

    /// The objects that lay this claim, in any served namespace. See [`Definition::claimants`].
    ///
    /// They may be another tenant's, so show nothing of them.
    pub fn claimants<'a>(&'a self, kind: Kind, claim: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
        self.ask(Input::Claimants(kind, claim.to_owned())).iter().map(Live::json)
    }

    /// Whether the cluster has one of the kinds of children. The resource is planned again when that changes.
    pub fn has_kind(&self, kind: Kind) -> bool {
        !self.missing_kinds.contains(&kind)
    }

    /// Whether all that has been read so far was looked up. The first read of an input finds nothing, and then the
    /// reader is asked again, so a driver checks this before it tells the application what it read.
    pub fn is_complete(&self) -> bool {
        self.unanswered().is_empty()
    }

    /// Whether this is `render` or a preview, where no other controller runs. A plan then takes what it would wait for
    /// as given, and a driver tells the application nothing.
    pub fn is_forecast(&self) -> bool {
        self.sight != Sight::Live
    }

    /// Whether this is `render`, which has no cluster. A plan then uses placeholders for what it would read there.
    pub fn is_render(&self) -> bool {
        self.sight == Sight::Render
    }

    fn value<T: From<String>>(
        &self,
        kind: Kind,
        name: &str,
        key: &str,
        read: impl Fn(&Live) -> Option<T>,
    ) -> Result<T, MissingInput> {
        match self.ask(Input::Content(Reference::new(kind, name))).first() {
            Some(object) => read(object).ok_or_else(|| MissingInput(format!("{kind} {name:?} has no key {key:?}"))),
            None if self.is_render() => Ok(format!("<{key} from {kind}/{name}>").into()),
            None => Err(MissingInput(format!("{kind} {name:?} does not exist"))),
        }
    }

    fn ask(&self, input: Input) -> &[Live] {
        let found: &[Live] = self.inputs.get(&input).map_or(&[], Vec::as_slice);
        self.asked.lock().insert(input);
        found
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
        let owner: &Value = items(&pod.metadata()["ownerReferences"]).first()?;
        self.children.get(&Reference::new(Kind::STATEFUL_SET, text(&owner["name"])))
    }
}
