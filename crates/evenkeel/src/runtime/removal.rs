//! Pruning, teardown and the replacement of pods.

use serde_json::Value;

use super::api::Target;
use super::pass::Pass;
use super::publish::Severity;
use crate::cache::View;
use crate::child::Child;
use crate::decide::prune::{due, is_prunable, waits_for_dependents};
use crate::kind::Reference;
use crate::live::{Live, items};
use crate::{Kind, Pod, names};

impl Pass<'_> {
    /// Removes the children that the plan neither wants nor holds.
    pub(super) async fn prune(&mut self, planned: &[Child]) {
        // A plan that was made from an old snapshot removes nothing.
        if self.progress.is_clean() && !self.progress.replan {
            let absent = |reference: &Reference, _: &Live| planned.iter().all(|child| child.reference != *reference);
            for pruned in self.remove("Pruning", absent).await {
                self.record(Severity::Normal, "Pruned", &format!("deleted {pruned}, which is no longer wanted")).await;
            }
        }
    }

    /// Removes all children of a resource that stays.
    pub(super) async fn remove_all(&mut self) {
        self.remove("TearingDown", |_, _| true).await;
    }

    /// Removes the ordered children of a deleted resource, and says whether it has been let go.
    /// The others have owner references, so the garbage collector takes them.
    pub(super) async fn tear_down(&mut self) -> bool {
        if self.parent.outline.orphaning {
            self.spare_survivors().await;
        } else {
            self.remove("TearingDown", |_, live| live.wave().is_some() && !live.outlives_owner()).await;
        }
        if self.progress.wait.is_some() || !self.progress.is_clean() {
            return false;
        }
        let others =
            items(&self.parent.metadata()["finalizers"]).iter().filter(|finalizer| *finalizer != names::FINALIZER);
        self.set_finalizers(others.cloned().collect()).await
    }

    /// Takes off the mark by which a child would be deleted once the resource is gone.
    async fn spare_survivors(&mut self) {
        for (child, live) in self.observed.children.iter().filter(|(_, live)| live.outlives_owner()) {
            let mut annotations: Value = live.metadata()["annotations"].clone();
            annotations.as_object_mut().map(|annotations| annotations.remove(names::OUTLIVES));
            let ticket = self.shared.cache.ticket(child.kind, View::Children);
            match self
                .shared
                .api
                .set_metadata(Target::of(child, self.id.namespace()), live, "annotations", annotations)
                .await
            {
                Ok(reply) => drop(self.shared.cache.wrote(child.kind, View::Children, ticket, &reply)),
                Err(error) => self.progress.failed(&format!("release {child}"), error),
            }
        }
    }

    /// Deletes the next wave of the children that are `leaving`, and returns those that it deleted.
    async fn remove(&mut self, reason: &'static str, leaving: impl Fn(&Reference, &Live) -> bool) -> Vec<Reference> {
        let children = self.observed.children.iter();
        let leaving: Vec<(&Reference, &Live)> =
            children.filter(|(r, live)| leaving(r, live) && is_prunable(r, live)).collect();
        let mut deleted: Vec<Reference> = Vec::new();
        for (child, live) in due(&leaving) {
            self.progress.wait(reason, format!("waiting for {child} to go"));
            if live.is_terminating() {
                continue;
            }
            let propagation: &str = if waits_for_dependents(child, live) { "Foreground" } else { "Background" };
            match self.shared.api.delete(Target::of(child, self.id.namespace()), live.uid(), propagation).await {
                Ok(gone) => {
                    self.shared.cache.deleted(child.kind, View::Children, live);
                    self.memory.forget_child(child);
                    self.memory.deleted.extend(gone.then(|| child.clone()));
                    deleted.push(child.clone());
                }
                Err(error) => self.progress.failed(&format!("delete {child}"), error),
            }
        }
        deleted
    }

    /// Says whether the resource has our finalizer. No ordered child is made before it does.
    pub(super) async fn add_finalizer(&mut self) -> bool {
        if self.parent.has_finalizer() {
            return true;
        }
        let others = items(&self.parent.metadata()["finalizers"]).iter().cloned();
        self.set_finalizers(others.chain([names::FINALIZER.into()]).collect()).await
    }

    async fn set_finalizers(&mut self, finalizers: Value) -> bool {
        let kind: Kind = self.definition.kind;
        let ticket = self.shared.cache.ticket(kind, View::Served);
        let target = Target::new(kind, self.id.namespace(), self.id.name());
        match self.shared.api.set_metadata(target, &self.parent, "finalizers", finalizers).await {
            Ok(reply) => {
                self.parent = self.shared.cache.wrote(kind, View::Served, ticket, &reply);
                true
            }
            Err(error) => {
                self.progress.failed("set the finalizer", error);
                false
            }
        }
    }

    /// Deletes a child that cannot be changed, so that a later pass makes it anew. It stays if its `successor` would
    /// be refused too.
    pub(super) async fn make_way(&mut self, child: &Reference, live: &Live, successor: &Value, propagation: &str) {
        let target = Target::of(child, self.id.namespace());
        if let Err(error) = self.shared.api.vet(target, successor).await {
            return self.progress.failed(&format!("replace {child}"), error);
        }
        match self.shared.api.delete(target, live.uid(), propagation).await {
            Ok(_) => {
                self.shared.cache.deleted(child.kind, View::Children, live);
                self.memory.deleted.insert(child.clone());
                self.progress.wait("ChildTerminating", format!("waiting for the old {child} to go"));
                self.record(
                    Severity::Normal,
                    "Recreating",
                    &format!("deleted {child}, which cannot change, to make it anew"),
                )
                .await;
            }
            Err(error) => self.progress.failed(&format!("delete {child}"), error),
        }
    }

    pub(super) async fn replace_pod(&mut self, pod: &Pod) {
        let Some(live) = self.observed.pods.iter().find(|live| live.uid() == pod.uid && !live.is_terminating()) else {
            return;
        };
        match self
            .shared
            .api
            .delete(Target::new(Kind::POD, self.id.namespace(), &pod.name), &pod.uid, "Background")
            .await
        {
            Ok(_) => {
                self.shared.cache.deleted(Kind::POD, View::Stamped, live);
                self.record(Severity::Normal, "Restart", &format!("deleted Pod/{} so that it is made anew", pod.name))
                    .await;
            }
            Err(error) => self.progress.failed(&format!("delete Pod/{}", pod.name), error),
        }
    }
}
