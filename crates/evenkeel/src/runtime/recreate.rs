//! Deletes a child that cannot be changed, and carries over to its successor what other managers had put on it.

use serde_json::Value;

use super::api::{ApiError, Target};
use super::pass::Pass;
use super::publish::Severity;
use crate::cache::View;
use crate::decide::recreate::{from_orphans, hand_back, record, record_name};
use crate::kind::Reference;
use crate::live::{Live, items, text};
use crate::{Kind, names};

impl Pass<'_> {
    /// Deletes a child, so that a later pass makes it anew. It stays if its `successor` would be refused too.
    pub(super) async fn make_way(
        &mut self,
        child: &Reference,
        live: &Live,
        successor: &Value,
        propagation: &str,
    ) -> Result<(), ApiError> {
        let (api, namespace) = (&self.shared.api, self.id.namespace());
        api.vet(Target::of(child, namespace), successor).await?;
        if child.kind == Kind::STATEFUL_SET {
            self.drop_record(child).await?;
            let record: Value = record(child, live, self.id, self.stamp().owner_reference());
            api.create(Target::of(&record_name(child), namespace), &record).await?;
        }
        api.delete(Target::of(child, namespace), live.uid(), propagation).await?;
        self.shared.cache.deleted(child.kind, View::Children, live);
        self.memory.deleted.insert(child.clone());
        self.progress.wait("ChildTerminating", format!("waiting for the old {child} to go"));
        let message: String = format!("deleted {child}, which cannot change, to make it anew");
        self.record(Severity::Normal, "Recreating", &message).await;
        Ok(())
    }

    /// The StatefulSet that had this name and left its pods running, whether we deleted it or someone else did.
    pub(super) async fn predecessor(&self, set: &Reference) -> Result<Option<Live>, ApiError> {
        let seen: Option<&Live> = self.memory.stateful_sets.get(set);
        if set.kind != Kind::STATEFUL_SET || !(self.recorded.contains(set) || seen.is_some()) {
            return Ok(None);
        }
        if let Some(record) = self.read_record(set).await? {
            return Ok(Some(Live::new(record.json()["data"].clone())));
        }
        // Its revisions share the fate of its pods.
        let Some(revision) = seen.and_then(|seen| seen.json()["status"]["updateRevision"].as_str()) else {
            return Ok(from_orphans(set, &self.observed.pods));
        };
        let found = self.shared.api.get(Target::new(Kind::CONTROLLER_REVISION, self.id.namespace(), revision)).await?;
        let is_orphan: bool = found.is_some_and(|found| items(&found.live().metadata()["ownerReferences"]).is_empty());
        Ok(seen.filter(|_| is_orphan).cloned())
    }

    /// If the live StatefulSet is a successor, gives its inherited fields back to their managers.
    pub(super) async fn hand_back(&mut self, set: &Reference) -> Result<(), ApiError> {
        let live: Option<&Live> = self.observed.children.get(set).filter(|_| set.kind == Kind::STATEFUL_SET);
        let Some((live, patch)) = live.zip(live.and_then(hand_back)) else { return Ok(()) };
        self.drop_record(set).await?;
        let ticket = self.shared.cache.ticket(set.kind, View::Children);
        let reply = self.shared.api.amend(Target::of(set, self.id.namespace()), live.version(), &patch).await?;
        self.observed.children.insert(set.clone(), self.shared.cache.wrote(set.kind, View::Children, ticket, &reply));
        Ok(())
    }

    async fn read_record(&self, set: &Reference) -> Result<Option<Live>, ApiError> {
        let found = self.shared.api.get(Target::of(&record_name(set), self.id.namespace())).await?;
        let is_ours = |record: &Live| text(&record.metadata()["annotations"][names::OWNER]) == self.id.as_str();
        Ok(found.map(|found| found.live()).filter(is_ours))
    }

    async fn drop_record(&self, set: &Reference) -> Result<(), ApiError> {
        if let Some(record) = self.read_record(set).await? {
            let name: Reference = record_name(set);
            self.shared.api.delete(Target::of(&name, self.id.namespace()), record.uid(), "Background").await?;
        }
        Ok(())
    }
}
