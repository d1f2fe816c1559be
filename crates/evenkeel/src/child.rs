//! One child in a plan: what it is, what it waits for, and what restarts it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::kind::Reference;
use crate::{KeyRing, Kind, Lifetime};

/// What a Secret holds that changes with time.
pub(crate) enum Issue {
    Authority { lifetime: Lifetime, published: String },
    Certificate { authority: String, names: BTreeSet<String>, lifetime: Lifetime },
    Keys(KeyRing),
}

/// A wanted or held child.
pub struct Child {
    pub(crate) id: ChildId,
    pub(crate) reference: Reference,
    /// `None` if it is held.
    pub(crate) body: Option<Value>,
    pub(crate) generated: BTreeMap<String, Generate>,
    pub(crate) issue: Option<Issue>,
    pub(crate) if_lost: Option<String>,
    pub(crate) existed: bool,
    pub(crate) outlives: bool,
    pub(crate) holds_data: bool,
    pub(crate) recreatable: bool,
    pub(crate) makes_secret: Option<(String, &'static str)>,
    /// It is held, and is written only to renew its certificate.
    pub(crate) renewal: bool,
    pub(crate) after: Vec<ChildId>,
    pub(crate) blocked: Option<String>,
    pub(crate) ready: Option<bool>,
    pub(crate) restarts_on: BTreeMap<String, Vec<u8>>,
    /// A JSON pointer to its pod template, or empty.
    pub(crate) template: &'static str,
    /// It depends on nothing, and others need it although they come earlier in the plan.
    pub(crate) goes_first: bool,
}

/// Names an earlier child of the same plan, so dependencies cannot form a cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChildId(pub(crate) usize);

/// How to make a generated value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Generate {
    /// This many random bytes, as base64.
    Base64(usize),
    /// This many random bytes, as hexadecimal, which is safe in any URL or file.
    Hex(usize),
}

impl Child {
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

    /// The Secret also has a random value under `key`, as from [`Plan::generate`](crate::Plan::generate).
    pub fn generates(&mut self, key: &str, how: Generate) -> &mut Self {
        self.generated.insert(key.to_owned(), how);
        self
    }

    /// Says where a person may still find the Secret's generated values, or what new ones would cost. It is one
    /// sentence, for the stall that follows their loss.
    pub fn if_lost(&mut self, advice: impl Into<String>) -> &mut Self {
        self.if_lost = Some(advice.into());
        self
    }

    /// Says that an earlier resource of this name had the Secret and left something that needs its generated values. If
    /// the Secret is not there, they are then lost, and are not made afresh.
    pub fn existed(&mut self, existed: bool) -> &mut Self {
        self.existed = existed;
        self
    }

    /// It stays until the resource is really gone, whatever finalizers hold that and however it is deleted. If it is
    /// pruned, it goes after the other children that are.
    ///
    /// It needs no finalizer, so it blocks no deletion. If the engine is down, it is deleted at the next start.
    pub fn outlives_resource(&mut self) -> &mut Self {
        self.outlives = true;
        self
    }

    /// Like a PersistentVolumeClaim, it is never deleted, and a later resource of the same name finds it.
    pub fn holds_data(&mut self) -> &mut Self {
        self.holds_data = true;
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

    /// It is made or changed only while `met`. Otherwise the resource is "waiting for `what`".
    pub fn only_when(&mut self, met: bool, what: impl Into<String>) -> &mut Self {
        if !met {
            self.blocked.get_or_insert_with(|| what.into());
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

    /// For [`restarts_on`](Self::restarts_on) in another operator's resource: the JSON pointer of the object whose
    /// `metadata.annotations` reach the pods.
    pub fn pod_template_at(&mut self, pointer: &'static str) -> &mut Self {
        self.template = pointer;
        self
    }

    /// Whether it is a Secret with values that the engine makes.
    pub(crate) fn is_filled(&self) -> bool {
        self.issue.is_some() || !self.generated.is_empty()
    }

    /// Whether it has an owner reference, and so is left to the garbage collector, which keeps no order and no data.
    pub(crate) fn is_collected(&self, wave: Option<u32>) -> bool {
        wave.is_none() && !self.outlives && !self.holds_data && self.reference.kind != Kind::PERSISTENT_VOLUME_CLAIM
    }
}
