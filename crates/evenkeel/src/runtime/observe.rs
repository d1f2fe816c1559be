//! Fills a pass's snapshot, from the cache where that can be trusted.

use std::collections::BTreeSet;

use super::api::Target;
use super::pass::Pass;
use crate::Kind;
use crate::cache::received::Received;
use crate::cache::{Lookup, View};
use crate::decide::ownership::{Claim, claim, name_taken};
use crate::decide::prune::may_be_collected;
use crate::evaluate::{MOST_CHILDREN, check_name};
use crate::kind::Reference;
use crate::live::{Live, items, text};
use crate::observed::Input;
use crate::status::Note;

impl Pass<'_> {
    pub(super) async fn take_snapshot(&mut self) {
        let status = self.definition.status_of(&self.parent);
        // On someone else's kind this is an annotation, so it must lead nowhere that a plan could not.
        let listed = items(&status["children"]).iter().take(MOST_CHILDREN);
        let listed = listed.filter_map(|child| Reference::parse(text(child), &self.definition.children));
        self.recorded = listed.filter(|child| check_name(self.definition, child).is_ok()).collect();
        for kind in &self.definition.children {
            if !self.shared.cache.knows(*kind) {
                self.observed.missing_kinds.push(*kind);
            }
            for (name, live) in self.shared.cache.owned_by(self.id, *kind, View::Children) {
                let child = Reference::new(*kind, name);
                if self.memory.settled.makings(&child, &live).is_some() {
                    self.observed.children.insert(child, live);
                } else {
                    self.consider(child, live);
                }
            }
        }
        if self.definition.pods {
            self.observed.pods =
                self.shared.cache.owned_by(self.id, Kind::POD, View::Stamped).into_iter().map(|(_, pod)| pod).collect();
        }

        // To a filtered watch, losing our label looks exactly like being deleted.
        self.memory.deleted.retain(|child| self.recorded.contains(child));
        let accounted_for =
            |child: &&Reference| self.observed.children.contains_key(child) || self.memory.deleted.contains(child);
        let missing: Vec<Reference> = self.recorded.iter().filter(|child| !accounted_for(child)).cloned().collect();
        let mut vanished: usize = 0;
        for child in missing.into_iter().filter(|child| self.shared.cache.knows(child.kind)) {
            vanished += usize::from(!self.ask_for(&child).await);
        }
        if may_be_collected(&self.parent, vanished) && !self.parent.is_terminating() && self.progress.is_clean() {
            self.confirm_parent().await;
        }
        // An annotation travels with a copy of the manifest, and then lists what another object had.
        if self.definition.guest && self.observed.children.is_empty() && self.progress.is_clean() {
            self.recorded
                .retain(|child| child.kind != Kind::SECRET || self.memory.secret(&child.name).next().is_some());
        }
        // What is not ours may be gone by now, and only trying again will tell.
        self.taken.retain(|(_, why)| why.is_ok());
    }

    /// Ends the pass unless the server still has the resource.
    pub(super) async fn confirm_parent(&mut self) {
        let target = Target::new(self.definition.kind, self.id.namespace(), self.id.name());
        match self.shared.api.get(target).await.map(|found| found.as_ref().map(Received::live)) {
            Ok(Some(now)) if now.uid() == self.parent.uid() && !now.is_terminating() => {}
            Ok(_) => self.progress.stale = true,
            Err(error) => self.progress.failed("read the resource", error),
        }
    }

    /// Reads an object that the cache does not have among our children, and says whether it exists.
    pub(super) async fn ask_for(&mut self, child: &Reference) -> bool {
        match self.shared.api.get(Target::of(child, self.id.namespace())).await {
            Ok(Some(found)) => {
                self.consider(child.clone(), found.live());
                self.strays.insert(child.clone());
                return true;
            }
            Ok(None) => {}
            Err(error) => self.progress.failed(&format!("read {child}"), error),
        }
        false
    }

    fn consider(&mut self, child: Reference, live: Live) {
        match claim(&live, self.id, &self.parent, self.recorded.contains(&child)) {
            Claim::Ours | Claim::Adoptable => drop(self.observed.children.insert(child, live)),
            Claim::Leftover => {
                let message: String = format!("waiting for the garbage collector to remove an earlier {child}");
                self.taken.push((child, Ok(Note::new("ChildTerminating", message))));
            }
            Claim::Foreign => self.taken.push((child.clone(), Err(name_taken(&child, &live)))),
        }
    }

    /// Looks up the inputs that were read for the first time, and says whether their reader must be asked again.
    pub(super) async fn answer_questions(&mut self) -> bool {
        let unanswered: Vec<Input> = self.observed.unanswered();
        let any: bool = !unanswered.is_empty();
        self.look_up(unanswered).await;
        any && self.progress.is_clean()
    }

    pub(super) async fn look_up(&mut self, inputs: Vec<Input>) {
        for input in inputs {
            self.memory.inputs.insert(input.clone());
            let found: Vec<Live> = match (self.shared.cache.input(self.id, &input), &input) {
                (Lookup::Known(found), _) => found,
                (Lookup::Named, Input::Content(reference)) => {
                    match self.shared.api.get(Target::of(reference, self.id.namespace())).await {
                        Ok(fetched) => {
                            fetched.iter().for_each(|object| self.shared.cache.keep_input(reference.kind, object));
                            fetched.iter().map(Received::live).collect()
                        }
                        Err(error) => return self.progress.failed(&format!("read {reference}"), error),
                    }
                }
                (Lookup::Named, _) => vec![Live::new(serde_json::Value::Null)],
            };
            self.observed.inputs.insert(input, found);
        }
    }

    /// A plan that has not seen our last amendment may take it that there is nothing to undo.
    pub(super) fn refuse_superseded_inputs(&mut self) {
        let inputs = &self.observed.inputs;
        self.memory.superseded.retain(|(kind, version)| {
            let of_kind = inputs.iter().filter(|(input, _)| input.kind() == *kind);
            of_kind.flat_map(|(_, found)| found).any(|live| live.version() == version)
        });
        self.progress.stale |= !self.memory.superseded.is_empty();
    }

    pub(super) fn drop_unread_inputs(&mut self) {
        let read: BTreeSet<Input> = self.observed.asked.lock().clone();
        for input in self.memory.inputs.extract_if(.., |input| !read.contains(input)) {
            self.observed.inputs.remove(&input);
            self.shared.cache.unsubscribe(self.id, &input, &read);
        }
    }
}
