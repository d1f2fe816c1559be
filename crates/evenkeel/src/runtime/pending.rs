//! Keeps an edit from being taken for a newer operator's own change, which would wait for a restart.

use serde_json::{Value, json};

use super::api::Target;
use super::pass::Pass;
use crate::cache::View;
use crate::decide::pending::is_of_another_revision;
use crate::kind::Reference;
use crate::names;

impl Pass<'_> {
    /// Status is about to call an edit observed. A workload that the edit has yet to reach, since it waits for others,
    /// is given this revision first, so that its next template applies at once.
    pub(super) async fn keep_edit_from_waiting(&mut self) {
        if self.definition.guest || self.progress.stale || self.parent.is_terminating() || self.parent.is_observed() {
            return;
        }
        let revision: u32 = self.definition.revision;
        let patch: Value = json!({"metadata": {"annotations": {names::REVISION: revision.to_string()}}});
        let behind =
            self.observed.children.iter().filter(|(child, live)| is_of_another_revision(child, live, revision));
        for child in behind.map(|(child, _)| child.clone()).collect::<Vec<Reference>>() {
            let ticket = self.shared.cache.ticket(child.kind, View::Children);
            let (target, live) = (Target::of(&child, self.id.namespace()), &self.observed.children[&child]);
            match self.shared.api.amend(target, live.version(), &patch).await {
                Ok(reply) => drop(self.shared.cache.wrote(child.kind, View::Children, ticket, &reply)),
                Err(error) => self.progress.failed(&format!("update {child}"), error),
            }
        }
    }
}
