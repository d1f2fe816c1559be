//! What an operator serves and touches.

use std::collections::BTreeMap;

use serde_json::{Value, json};

#[cfg(doc)]
use super::{Observed, Plan};
use crate::object::{Kind, digest, names, text};

/// What an operator serves and touches. Its watches, its CRD and its RBAC all follow from this.
#[derive(Clone, Debug)]
pub struct Definition {
    pub(crate) kind: Kind,
    pub(crate) children: Vec<Kind>,
    pub(crate) read_conditions: BTreeMap<Kind, &'static [&'static str]>,
    pub(crate) inputs: Vec<Kind>,
    pub(crate) neighbours: Vec<Neighbours>,
    pub(crate) is_external: bool,
    pub(crate) finalizes: bool,
    revision: u32,
    own_image: Option<String>,
    pub(crate) gauges: Vec<(&'static str, &'static str)>,
    pub(crate) other_namespaces: Vec<String>,
    pub(crate) permissions: Vec<(Kind, &'static str, &'static [&'static str])>,
    pub(crate) pods: bool,
    pub(crate) has_severities: bool,
    pub(crate) conditions: Vec<&'static str>,
    pub(crate) short_names: Vec<&'static str>,
    pub(crate) columns: Vec<Value>,
    pub(crate) scale: Option<Value>,
    pub(crate) rules: Vec<Value>,
    pub(crate) defaults: Value,
}

/// The keys under which an object is found, such as the host names of a route.
pub(crate) type IndexKeys = fn(&Value) -> Vec<String>;

/// A kind whose objects are all kept whole, whoever made them.
#[derive(Clone, Debug)]
pub(crate) struct Neighbours {
    pub kind: Kind,
    /// The one namespace to watch, in place of those that are served.
    pub namespace: Option<String>,
    pub index: Option<IndexKeys>,
}

impl Definition {
    /// Serves `kind`, and so far touches nothing.
    pub fn new(kind: Kind) -> Self {
        Self {
            kind,
            children: Vec::new(),
            read_conditions: BTreeMap::new(),
            inputs: Vec::new(),
            neighbours: Vec::new(),
            is_external: false,
            finalizes: false,
            revision: 0,
            own_image: None,
            gauges: Vec::new(),
            other_namespaces: Vec::new(),
            permissions: Vec::new(),
            pods: false,
            has_severities: false,
            conditions: Vec::new(),
            short_names: Vec::new(),
            columns: Vec::new(),
            scale: None,
            rules: Vec::new(),
            defaults: Value::Null,
        }
    }

    /// Serves a kind that is someone else's, such as Service, and installs no CRD.
    ///
    /// Annotations stand in for status: `evenkeel.dev/status`, `evenkeel.dev/children`, and `evenkeel.dev/FIELD` for
    /// each of the operator's own fields, which must be strings. For a resource that is none of its business, the
    /// plan calls [`tear_down`](Plan::tear_down), which leaves no annotation and otherwise costs nothing.
    pub fn external(kind: Kind) -> Self {
        Self { is_external: true, ..Self::new(kind) }
    }

    /// The kinds that its plans may want. ConfigMaps are always among them, since the engine may need one to tell how
    /// the resource was deleted.
    ///
    /// A PodDisruptionBudget is left out while someone else's selects any of its pods.
    pub fn children(mut self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        let kinds: Vec<Kind> = kinds.into_iter().collect();
        let anchor = (!self.kind.cluster_scoped).then_some(Kind::CONFIG_MAP);
        extend_unique(&mut self.children, kinds.iter().copied().chain(anchor));
        let budgets = kinds.into_iter().filter(|kind| *kind == Kind::POD_DISRUPTION_BUDGET);
        budgets.fold(self, |definition, kind| definition.index(kind, namespace_if_foreign))
    }

    /// Of its children of this kind, a change to any other condition brings no pass. Name `Ready` or `Complete` too if
    /// their [readiness](crate::Child::after) goes by that.
    pub fn reads_conditions(mut self, kind: Kind, types: &'static [&'static str]) -> Self {
        self.read_conditions.insert(kind, types);
        self
    }

    /// Raise this with each release that gives an unchanged resource another pod template, or another value to
    /// [restart on](crate::Child::restarts_on). It starts at 0.
    ///
    /// A running workload then keeps its template until something else restarts it, and a Job is not run again. All
    /// other children change at once, so what the pods mount must suit the old template too.
    pub fn revision(mut self, revision: u32) -> Self {
        self.revision = revision;
        self
    }

    /// Says that its workloads may run the operator's own image. Another image then counts as another
    /// [`revision`](Self::revision), so upgrading the operator restarts none of them.
    pub fn own_image(mut self, image: Option<String>) -> Self {
        self.own_image = image;
        self
    }

    /// What a workload records of the operator that last wrote it.
    pub(crate) fn revision_mark(&self) -> Option<String> {
        match &self.own_image {
            Some(image) => Some(format!("{}-{}", self.revision, digest(&json!(image)))),
            None => (self.revision > 0).then(|| self.revision.to_string()),
        }
    }

    /// The kinds of other people's objects that its plans may read.
    pub fn inputs(mut self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        extend_unique(&mut self.inputs, kinds);
        self
    }

    /// The kinds that its plans may read with [`Observed::neighbour`] and [`Observed::neighbours`]. All their objects are
    /// kept in memory.
    pub fn neighbours(mut self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        self.neighbours.extend(kinds.into_iter().map(|kind| Neighbours { kind, namespace: None, index: None }));
        self
    }

    /// A kind that its plans read with [`Observed::get_in`], in a namespace that need not be served.
    pub fn reads_in(mut self, kind: Kind, namespace: &str) -> Self {
        self.neighbours.push(Neighbours { kind, namespace: Some(namespace.to_owned()), index: None });
        self
    }

    /// A kind that its plans search across namespaces, with [`Observed::by_index`]. `keys` says under which keys an
    /// object is found, and must not panic.
    pub fn index(mut self, kind: Kind, keys: fn(&Value) -> Vec<String>) -> Self {
        self.neighbours.push(Neighbours { kind, namespace: None, index: Some(keys) });
        self
    }

    /// The kinds of other people's objects that its plans may [`amend`](Plan::amend).
    pub fn amends(self, kinds: impl IntoIterator<Item = Kind>) -> Self {
        kinds.into_iter().fold(self, |definition, kind| definition.permission(kind, "", &["patch"]))
    }

    /// A metric `evenkeel_NAME`, with a series for each resource whose plan has set it.
    pub fn gauge(mut self, name: &'static str, help: &'static str) -> Self {
        self.gauges.push((name, help));
        self
    }

    /// Any of its resources may have children in these, so only an administrator may choose them. It needs an engine
    /// that serves all namespaces.
    pub fn other_namespaces(mut self, namespaces: impl IntoIterator<Item = String>) -> Self {
        self.other_namespaces.extend(namespaces);
        self
    }

    pub(crate) fn reaches(&self, namespace: &str) -> bool {
        self.other_namespaces.iter().any(|allowed| allowed == namespace)
    }

    /// More for its RBAC than follows from the kinds. `subresource` is empty, or begins with a slash.
    pub fn permission(mut self, kind: Kind, subresource: &'static str, verbs: &'static [&'static str]) -> Self {
        self.permissions.push((kind, subresource, verbs));
        self
    }

    /// It observes the pods of its workloads.
    ///
    /// This marks their pod templates, so adding it to an operator that is in use restarts them.
    pub fn reads_pods(mut self) -> Self {
        self.pods = true;
        self
    }

    /// As [`reads_pods`](Self::reads_pods), and it gates, labels and replaces them too.
    pub fn pods(self) -> Self {
        self.reads_pods().permission(Kind::POD, "", &["patch", "delete"]).permission(Kind::POD, "/status", &["patch"])
    }

    /// A deleted resource stays until [`Operator::finalize`](crate::Operator::finalize) has nothing more to do.
    pub fn finalizes(mut self) -> Self {
        self.finalizes = true;
        self.children([])
    }

    /// Conditions of its own. Each is Unknown in any pass whose plan does not set it.
    pub fn conditions(mut self, names: impl IntoIterator<Item = &'static str>) -> Self {
        self.conditions.extend(names);
        self
    }

    /// `Ready` and its own conditions have a `severity` while they are False: `Error` if the resource is stalled, and
    /// otherwise `Info`. Some operators rank the conditions of what they depend on by that.
    pub fn severities(mut self) -> Self {
        self.has_severities = true;
        self
    }

    /// A short name for kubectl.
    pub fn short_name(mut self, name: &'static str) -> Self {
        self.short_names.push(name);
        self
    }

    /// A column for `kubectl get`.
    pub fn column(mut self, heading: &str, json_path: &str) -> Self {
        self.columns.push(json!({"name": heading, "type": "string", "jsonPath": json_path}));
        self
    }

    /// Makes `kubectl scale` work, through these two fields.
    pub fn scale(mut self, spec_path: &str, status_path: &str) -> Self {
        self.scale = Some(json!({"specReplicasPath": spec_path, "statusReplicasPath": status_path}));
        self
    }

    /// Has the API server fill in these fields of the spec. Defaults belong in code, where they can change, so this is
    /// only for fields that other programs read, or would write back as zero.
    pub fn stored_defaults(mut self, defaults: Value) -> Self {
        self.defaults = defaults;
        self
    }

    /// A CEL rule that a new resource must meet. It is for names: they cannot be mended, and must not block deletion.
    pub fn rule_on_create(mut self, rule: &str, message: &str) -> Self {
        self.rules.push(
            json!({"rule": format!("oldSelf.hasValue() || ({rule})"), "optionalOldSelf": true, "message": message}),
        );
        self
    }

    pub(crate) fn indexes(&self, kind: Kind) -> impl Iterator<Item = IndexKeys> {
        self.neighbours.iter().filter(move |declared| declared.kind == kind).filter_map(|declared| declared.index)
    }

    /// Every kind that it serves, makes or reads.
    pub(crate) fn kinds(&self) -> impl Iterator<Item = Kind> {
        let neighbours = self.neighbours.iter().map(|neighbours| neighbours.kind);
        self.children.iter().chain(&self.inputs).copied().chain(neighbours).chain([self.kind])
    }
}

/// Finds the objects of a namespace that are nobody's children, without a look at those that are.
fn namespace_if_foreign(object: &Value) -> Vec<String> {
    let metadata = &object["metadata"];
    let is_foreign = [names::OWNER, names::ADOPT].iter().all(|mark| metadata["annotations"][mark].is_null());
    is_foreign.then(|| text(&metadata["namespace"]).to_owned()).into_iter().collect()
}

/// An operator and the building blocks that it uses may name the same kind.
fn extend_unique(known: &mut Vec<Kind>, kinds: impl IntoIterator<Item = Kind>) {
    for kind in kinds {
        if !known.contains(&kind) {
            known.push(kind);
        }
    }
}
