//! Pruning, teardown and the replacement of pods.

use serde_json::Value;

use super::api::Target;
use super::pass::Pass;
use super::publish::Severity;
use super::survivors;
use crate::cache::View;
use crate::child::Child;
use crate::decide::orphan::{is_orphaned, is_witness};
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
            self.recorded.retain(|reference| planned.iter().any(|child| child.reference == *reference));
            for pruned in self.remove("Pruning", absent).await {
                self.record(Severity::Normal, "Pruned", &format!("deleted {pruned}, which is no longer wanted")).await;
            }
        }
    }

    /// Removes all children of a resource that stays.
    pub(super) async fn remove_all(&mut self) {
        self.recorded.clear();
        self.remove("TearingDown", |_, _| true).await;
    }

    /// Removes the ordered children of a deleted resource, and says whether it has been let go.
    /// The others have owner references, so the garbage collector takes them.
    pub(super) async fn tear_down(&mut self) -> bool {
        if self.is_orphaning().await == Some(true) {
            let children: Vec<(&Reference, &Live)> = self.observed.children.iter().collect();
            if let Err(error) = survivors::spare(self.shared, self.id, &children).await {
                self.progress.failed("release the children", error);
            }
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

    /// Whether the resource, which is deleted, asked to leave its children. `None` if that cannot be told now.
    pub(super) async fn is_orphaning(&mut self) -> Option<bool> {
        if self.parent.outline.orphaning {
            return Some(true);
        }
        let children: Vec<(&Reference, &Live)> = self.observed.children.iter().collect();
        // A deletion that is under way can be repeated with `--cascade=orphan`.
        let is_trace =
            |(child, live): &(&Reference, &Live)| is_witness(child, live) && is_orphaned(live, self.definition.kind);
        self.memory.is_orphaning.take_if(|orphaning| !*orphaning && children.iter().any(is_trace));
        if self.memory.is_orphaning.is_none() {
            match survivors::were_orphaned(self.shared, self.definition, self.id, &children).await {
                Ok(orphaned) => self.memory.is_orphaning = Some(orphaned),
                Err(error) => self.progress.failed("tell how the resource was deleted", error),
            }
        }
        self.memory.is_orphaning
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
        self.set_own_metadata("finalizers", finalizers, "set the finalizer").await
    }

    /// Replaces a field of the resource's own metadata. `action` completes "cannot …".
    pub(super) async fn set_own_metadata(&mut self, field: &str, value: Value, action: &str) -> bool {
        let kind: Kind = self.definition.kind;
        let ticket = self.shared.cache.ticket(kind, View::Served);
        let target = Target::new(kind, self.id.namespace(), self.id.name());
        match self.shared.api.set_metadata(target, &self.parent, field, value).await {
            Ok(reply) => {
                self.parent = self.shared.cache.wrote(kind, View::Served, ticket, &reply);
                true
            }
            Err(error) => {
                self.progress.failed(action, error);
                false
            }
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
