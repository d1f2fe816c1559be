//! One child in a plan: what it is, what it waits for, and what restarts it.

use std::collections::BTreeMap;

use serde_json::Value;

use super::secret::GeneratedSecret;
use crate::object::{Kind, Reference};

/// A wanted or held child.
pub struct Child {
    pub(crate) id: ChildId,
    pub(crate) reference: Reference,
    pub(crate) content: Content,
    pub(crate) deletion: Deletion,
    pub(crate) is_background: bool,
    pub(crate) recreatable: bool,
    pub(crate) despite_stall: bool,
    pub(crate) needs_template: bool,
    pub(crate) makes_secret: Option<(String, &'static str)>,
    pub(crate) after: Vec<ChildId>,
    /// What an unmet `only_when` waits for.
    pub(crate) waits_for: Option<String>,
    pub(crate) ready: Option<bool>,
    pub(crate) restarts_on: BTreeMap<String, Vec<u8>>,
    /// A JSON pointer to its pod template.
    pub(crate) template: Option<&'static str>,
    /// It depends on nothing, and others need it although they come earlier in the plan.
    pub(crate) goes_first: bool,
}

pub(crate) enum Content {
    Held,
    Manifest(Value),
    Generated(Box<GeneratedSecret>),
}

/// When a child goes, if its resource is deleted. Each is later than the one before.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Deletion {
    WithResource,
    AfterResource,
    Never,
}

/// Names an earlier child of the same plan, so dependencies cannot form a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChildId(pub(crate) usize);

impl Child {
    pub(crate) fn new(id: ChildId, reference: Reference, content: Content) -> Self {
        Self {
            id,
            content,
            deletion: if reference.name.contains('/') { Deletion::AfterResource } else { Deletion::WithResource },
            is_background: false,
            recreatable: false,
            despite_stall: false,
            needs_template: false,
            makes_secret: None,
            after: Vec::new(),
            waits_for: None,
            ready: None,
            restarts_on: BTreeMap::new(),
            template: reference.kind.has_pod_template().then_some("/spec/template"),
            goes_first: false,
            reference,
        }
    }

    /// The handle by which later children depend on this one.
    pub fn id(&self) -> ChildId {
        self.id
    }

    /// It is made or changed only while `dependency` is ready, and it is gone before `dependency` is deleted.
    ///
    /// Neither of the two gets an owner reference, since the garbage collector keeps no order.
    pub fn after(&mut self, dependency: ChildId) -> &mut Self {
        self.after.push(dependency);
        self
    }

    /// It stays until the resource is really gone, whatever finalizers hold that and however it is deleted. If it is
    /// pruned, it goes after the other children that are.
    ///
    /// It needs no finalizer, so it blocks no deletion. If the engine is down, it is deleted at the next start.
    pub fn outlives_resource(&mut self) -> &mut Self {
        self.deletion = self.deletion.max(Deletion::AfterResource);
        self
    }

    /// Like a PersistentVolumeClaim, it is never deleted, and a later resource of the same name finds it.
    pub fn holds_data(&mut self) -> &mut Self {
        self.deletion = Deletion::Never;
        self
    }

    /// An ordered child is deleted in the foreground, and stays until its own dependents are gone. This one goes at once. It is
    /// for a controller that would go on making them meanwhile.
    pub fn deleted_in_background(&mut self) -> &mut Self {
        self.is_background = true;
        self
    }

    /// Its controller makes the Secret `name`, with the `labels` and `annotations` under this field of its spec. That
    /// Secret becomes a child too, so hold it for as long as it is needed.
    pub fn makes_secret(&mut self, name: &str, template_field: &'static str) -> &mut Self {
        self.makes_secret = Some((name.to_owned(), template_field));
        self
    }

    /// If a field of this StatefulSet cannot change, it is deleted and made again, and its pods run on meanwhile.
    /// The fields of other managers are carried over.
    pub fn recreatable(&mut self, allowed: bool) -> &mut Self {
        self.recreatable = allowed;
        self
    }

    /// Once it exists, it is kept as intended even if the plan goes on to return a [`Stall`](crate::Stall). This is for a
    /// child that follows the application's health and not the spec, and that comes after no other.
    pub fn despite_stall(&mut self) -> &mut Self {
        self.despite_stall = true;
        self
    }

    /// It is made or changed only while `met`. Otherwise the resource is "waiting for `what`".
    pub fn only_when(&mut self, met: bool, what: impl Into<String>) -> &mut Self {
        if !met {
            self.waits_for.get_or_insert_with(|| what.into());
        }
        self
    }

    /// Overrides the engine's view of whether it is ready, which goes by rollout progress or a `Ready` condition.
    pub fn ready_when(&mut self, ready: bool) -> &mut Self {
        self.ready = Some(ready);
        self
    }

    /// The workload's pods read `value` only as they start, so a change to it replaces them. A Job runs again.
    ///
    /// `name` is given as the reason. The value is kept as a keyed digest, and the key in a Secret beside the
    /// resource, so Secrets must be among the operator's children.
    pub fn restarts_on(&mut self, name: impl Into<String>, value: impl Into<Vec<u8>>) -> &mut Self {
        self.restarts_on.insert(name.into(), value.into());
        self
    }

    /// What is asked for cannot be done with the template of an earlier [revision](crate::Definition::revision). So a
    /// change that waits for the next restart is made now.
    pub fn needs_template(&mut self, is_needed: bool) -> &mut Self {
        self.needs_template = is_needed;
        self
    }

    /// For [`restarts_on`](Self::restarts_on) in another operator's resource: the JSON pointer of the object whose
    /// `metadata.annotations` reach the pods.
    pub fn pod_template_at(&mut self, pointer: &'static str) -> &mut Self {
        self.template = Some(pointer);
        self
    }

    /// Its manifest, less any generated values, unless it is held.
    pub(crate) fn body(&self) -> Option<&Value> {
        match &self.content {
            Content::Held => None,
            Content::Manifest(body) => Some(body),
            Content::Generated(secret) => Some(&secret.body),
        }
    }

    pub(crate) fn generated(&self) -> Option<&GeneratedSecret> {
        if let Content::Generated(secret) = &self.content { Some(secret) } else { None }
    }

    /// Whether it has an owner reference, and so is left to the garbage collector, which keeps no order and no data.
    pub(crate) fn is_collected(&self, wave: Option<u32>) -> bool {
        wave.is_none()
            && self.deletion == Deletion::WithResource
            && self.reference.kind != Kind::PERSISTENT_VOLUME_CLAIM
    }
}
