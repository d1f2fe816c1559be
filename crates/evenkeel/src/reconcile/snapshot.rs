//! All that a pass knows, from the cache where that can be trusted.

use std::collections::{BTreeMap, BTreeSet};

use super::action::{Action, InSync};
use super::executor::{Executor, Failure};
use super::intent::{Division, Stamp};
use super::orphan::{is_orphaned, is_witness, were_orphaned};
use super::ownership::{Claim, check_name, claim, name_taken};
use super::prune::may_be_collected;
use super::state::ResourceState;
use super::{external, recreate};
use crate::api::{Blocked, Definition, Input, Mode, Observed};
use crate::object::{ApiError, Kind, Live, Reference, ResourceId, Role, Target, items, names, text};

/// Of one resource. Real ones have a few dozen.
pub const MAX_CHILDREN: usize = 2000;

pub struct Snapshot<'a> {
    pub definition: &'a Definition,
    pub id: &'a ResourceId,
    pub division: &'a Division,
    pub resource: Live,
    pub state: &'a mut ResourceState,
    /// The part that a plan sees.
    pub observed: Observed,
    /// The children that status listed when the pass began.
    pub listed: BTreeSet<Reference>,
    /// Children that are live but out of the watch's sight, so no change to them will wake us.
    pub unwatched: BTreeSet<Reference>,
    /// Children that the server was asked for, and does not have.
    absent: BTreeSet<Reference>,
    /// A child that has left the watch, and that the server has not been asked for.
    presumed_gone: Option<Reference>,
    /// Names that another object has.
    pub taken: BTreeMap<Reference, Blocked>,
    /// The StatefulSets that are gone and have left their pods running.
    pub predecessors: BTreeMap<Reference, Live>,
    /// What the server would store, or `None` if it would not say.
    pub dry_runs: BTreeMap<Reference, Option<Live>>,
    /// The [verb](super::action::Action::verb) and the error of the last action that failed for each object.
    pub failed: BTreeMap<Reference, (&'static str, ApiError)>,
    /// Whether the resource was deleted with `--cascade=orphan`.
    pub is_orphaning: bool,
}

impl<'a> Snapshot<'a> {
    /// It knows of nothing but the resource.
    pub fn new(
        definition: &'a Definition,
        id: &'a ResourceId,
        division: &'a Division,
        resource: Live,
        state: &'a mut ResourceState,
        mode: Mode,
    ) -> Self {
        let (listed, unwatched, absent, taken, predecessors, dry_runs, failed) = Default::default();
        let observed = Observed { mode, ..Observed::default() };
        let is_orphaning = false;
        Self {
            definition,
            id,
            division,
            resource,
            state,
            observed,
            listed,
            unwatched,
            absent,
            presumed_gone: None,
            taken,
            predecessors,
            dry_runs,
            failed,
            is_orphaning,
        }
    }

    /// Finds the resource's children and pods, and the inputs that it read last time.
    pub async fn take(&mut self, executor: &mut dyn Executor) -> Result<(), Failure> {
        self.take_owned(executor).await?;
        self.account_for_missing(executor).await?;
        if self.resource.is_terminating() {
            let is_orphaning = self.read_is_orphaning(executor).await;
            self.is_orphaning =
                is_orphaning.map_err(|error| Failure::new("tell how the resource was deleted", &error))?;
        }
        self.subscribe(self.state.inputs.iter().cloned().collect(), executor).await?;

        // A plan that has not seen our last amendment may take it that there is nothing to undo.
        self.state.superseded.retain(|(kind, version)| {
            let of_kind = self.observed.inputs.iter().filter(|(input, _)| input.kind() == *kind);
            of_kind.flat_map(|(_, found)| found).any(|live| live.version() == version)
        });
        if self.state.superseded.is_empty() { Ok(()) } else { Err(Failure::Stale) }
    }

    async fn take_owned(&mut self, executor: &mut dyn Executor) -> Result<(), Failure> {
        let definition = self.definition;
        let status = external::status_of(definition, &self.resource);
        // On someone else's kind this is an annotation, so it must lead nowhere that a plan could not.
        let titles = items(&status["children"]).iter().take(MAX_CHILDREN).map(text);
        let listed = titles.flat_map(|title| Reference::parse(title, &definition.children));
        self.listed = listed.filter(|child| check_name(definition, child).is_ok()).collect();

        let failed = |kind: Kind| move |error| Failure::new(format!("list {}", kind.plural), &error);
        for kind in definition.children.iter().copied() {
            let owned = executor.owned(kind, Role::Child).await.map_err(failed(kind))?;
            self.observed.missing_kinds.extend(owned.is_none().then_some(kind));
            for (name, live) in owned.into_iter().flatten() {
                let child = Reference::new(kind, name);
                if self.state.settled.desired_hash(&child, &live).is_some() {
                    self.observed.children.insert(child, live);
                } else {
                    self.consider(child, live);
                }
            }
        }
        if definition.pods {
            let pods = executor.owned(Kind::POD, Role::Pod).await.map_err(failed(Kind::POD))?;
            self.observed.pods = pods.into_iter().flatten().map(|(_, pod)| pod).collect();
        }
        Ok(())
    }

    /// To a filtered watch, losing our label looks exactly like being deleted.
    async fn account_for_missing(&mut self, executor: &mut dyn Executor) -> Result<(), Failure> {
        // Status names no group, so a child accounts for its namesake in another.
        let children = &self.observed.children;
        let namesakes = |child: &Reference| {
            let kinds =
                self.definition.children.iter().filter(|kind| kind.name == child.kind.name && **kind != child.kind);
            kinds.map(|kind| Reference::new(*kind, &child.name)).collect::<Vec<Reference>>()
        };
        self.listed.retain(|child| {
            children.contains_key(child) || !namesakes(child).iter().any(|twin| children.contains_key(twin))
        });
        self.state.deleted.retain(|child| self.listed.contains(child));

        let is_missing = |child: &&Reference| !children.contains_key(child) && self.observed.has_kind(child.kind);
        let missing: Vec<Reference> = self.listed.iter().filter(is_missing).cloned().collect();
        let vanished: Vec<&Reference> = missing.iter().filter(|child| self.has_existed(child)).collect();
        // A create cannot overwrite, so it can stand in for the read. These two kinds may need more than a create.
        let is_plain = |child: &Reference| ![Kind::SECRET, Kind::STATEFUL_SET].contains(&child.kind);
        match vanished[..] {
            [child] if is_plain(child) && self.observed.mode == Mode::Live && !self.resource.is_terminating() => {
                self.presumed_gone = Some(child.clone());
            }
            _ => {
                for child in vanished {
                    self.read_vanished(child, executor).await?;
                }
            }
        }
        let gone: usize = self.absent.len() + self.presumed_gone.iter().len();
        if may_be_collected(&self.resource, gone) && !self.resource.is_terminating() {
            self.confirm_resource(executor).await.map_err(|error| Failure::new("read the resource", &error))?;
        }
        // An annotation travels with a copy of the manifest, and then lists what another object had.
        if self.definition.is_external && self.observed.children.is_empty() {
            self.listed.retain(|child| child.kind != Kind::SECRET || self.state.secret(&child.name).is_some());
        }
        // What is not ours may be gone by now, and only trying again will tell.
        self.taken.retain(|_, why| !why.is_stall());

        let sets =
            missing.iter().chain(self.state.stateful_sets.keys()).filter(|child| child.kind == Kind::STATEFUL_SET);
        let sets: BTreeSet<Reference> = sets.filter(|set| !self.observed.children.contains_key(set)).cloned().collect();
        for set in sets.into_iter().filter(|_| !self.resource.is_terminating()) {
            let found = self.read_predecessor(&set, executor).await;
            let found = found.map_err(|error| Failure::new(format!("look for the predecessor of {set}"), &error))?;
            match found {
                Some(predecessor) => self.predecessors.insert(set, predecessor),
                None => self.state.stateful_sets.remove(&set),
            };
        }
        Ok(())
    }

    /// Reads the child that is presumed gone, unless the `next` action is to create it. Says whether it is there.
    pub async fn verify(&mut self, next: Option<&Action>, executor: &mut dyn Executor) -> Result<bool, Failure> {
        let is_open =
            |child: &Reference| !self.observed.children.contains_key(child) && !self.taken.contains_key(child);
        match (self.presumed_gone.clone().filter(is_open), next) {
            (None, _) => Ok(false),
            (Some(child), Some(Action::Create(write))) if write.child == child => Ok(false),
            (Some(child), _) => {
                self.presumed_gone = None;
                self.read_vanished(&child, executor).await
            }
        }
    }

    async fn read_vanished(&mut self, child: &Reference, executor: &mut dyn Executor) -> Result<bool, Failure> {
        let found = self.fetch(child, executor).await.map_err(|error| Failure::new(format!("read {child}"), &error))?;
        // It will not come back, and status may go on listing it for a while.
        self.state.deleted.extend((!found && self.resource.is_terminating()).then(|| child.clone()));
        Ok(found)
    }

    /// Reads an object that the cache does not have among our children, and says whether it exists.
    pub async fn fetch(&mut self, child: &Reference, executor: &mut dyn Executor) -> Result<bool, ApiError> {
        let Some(found) = executor.get(Target::new(Role::Child, child, self.id.namespace())).await? else {
            self.absent.insert(child.clone());
            return Ok(false);
        };
        self.consider(child.clone(), found);
        self.unwatched.insert(child.clone());
        Ok(true)
    }

    fn consider(&mut self, child: Reference, live: Live) {
        let taken = match claim(&live, &self.stamp(), self.listed.contains(&child)) {
            Claim::Ours | Claim::Adoptable => return drop(self.observed.children.insert(child, live)),
            Claim::Leftover => Blocked::wait(
                "ChildTerminating",
                format!("waiting for the garbage collector to remove an earlier {child}"),
            ),
            Claim::Foreign => name_taken(&child, &live),
        };
        self.taken.insert(child, taken);
    }

    /// Fails unless the server still has the resource.
    pub async fn confirm_resource(&self, executor: &mut dyn Executor) -> Result<(), ApiError> {
        let found = executor.get(self.target(Role::Resource)).await?;
        found.filter(|now| now.uid() == self.resource.uid() && !now.is_terminating()).map(drop).ok_or(ApiError::Gone)
    }

    async fn read_is_orphaning(&mut self, executor: &mut dyn Executor) -> Result<bool, ApiError> {
        let (kind, children) = (self.definition.kind, &self.observed.children);
        // A deletion that is under way can be repeated with `--cascade=orphan`.
        let has_trace = || children.iter().any(|(child, live)| is_witness(child, live) && is_orphaned(live, kind));
        let is_orphaning = match self.state.is_orphaning {
            _ if self.resource.meta.orphaning => true,
            Some(known) if known || !has_trace() => known,
            _ => were_orphaned(kind, self.id, children, executor).await?,
        };
        Ok(*self.state.is_orphaning.insert(is_orphaning))
    }

    /// The StatefulSet that had this name and left its pods running, whether we deleted it or someone else did.
    async fn read_predecessor(&self, set: &Reference, executor: &mut dyn Executor) -> Result<Option<Live>, ApiError> {
        if let Some(record) = self.read_record(set, executor).await? {
            return Ok(Some(Live::new(record.json()["data"].clone())));
        }
        // Its revisions share the fate of its pods.
        let seen = self.state.stateful_sets.get(set);
        let Some(revision) = seen.and_then(|seen| seen.json()["status"]["updateRevision"].as_str()) else {
            return Ok(recreate::from_orphans(set, &self.observed.pods));
        };
        let revision = Reference::new(Kind::CONTROLLER_REVISION, revision);
        let found = executor.get(Target::new(Role::Other, &revision, self.id.namespace())).await?;
        let is_orphan = found.is_some_and(|found| items(&found.metadata()["ownerReferences"]).is_empty());
        Ok(seen.filter(|_| is_orphan).cloned())
    }

    pub async fn read_record(&self, set: &Reference, executor: &mut dyn Executor) -> Result<Option<Live>, ApiError> {
        let found = executor.get(Target::new(Role::Other, &recreate::record_name(set), self.id.namespace())).await?;
        Ok(found.filter(|record| record.annotation(names::OWNER) == Some(self.id.as_str())))
    }

    /// Fetches the inputs that were read for the first time, and says whether their reader must be asked again.
    pub async fn fetch_inputs(&mut self, executor: &mut dyn Executor) -> Result<bool, Failure> {
        let unanswered = self.observed.unanswered();
        let any = !unanswered.is_empty();
        self.subscribe(unanswered, executor).await.map(|()| any)
    }

    async fn subscribe(&mut self, inputs: Vec<Input>, executor: &mut dyn Executor) -> Result<(), Failure> {
        for input in inputs {
            self.state.inputs.insert(input.clone());
            let found =
                executor.subscribe(&input).await.map_err(|error| Failure::new(format!("read {input}"), &error))?;
            self.observed.inputs.insert(input, found);
        }
        Ok(())
    }

    /// Keeps only the inputs that the last plan or the driver has read.
    pub fn drop_unread_inputs(&mut self, read_by_driver: &BTreeSet<Input>, executor: &mut dyn Executor) {
        let read: BTreeSet<Input> = self.observed.asked.lock().union(read_by_driver).cloned().collect();
        for input in self.state.inputs.extract_if(.., |input| !read.contains(input)) {
            self.observed.inputs.remove(&input);
            executor.unsubscribe(&input, &read);
        }
    }

    /// While neither the child nor its plan changes, it is not compared again. `admitted` is the fingerprint of what
    /// admission made of it.
    pub fn note_in_sync(&mut self, child: &Reference, in_sync: InSync, admitted: Option<String>) {
        let Some(live) = self.observed.children.get_mut(child) else { return };
        if in_sync.is_generated {
            self.state.remember_secret(&child.name, live, in_sync.due);
        }
        self.state.admitted.extend(admitted.map(|admitted| (child.clone(), admitted)));
        self.state.settled.note(child, live, in_sync.desired_hash);
        live.fold();
    }

    pub fn child(&self, child: &Reference) -> Result<&Live, ApiError> {
        self.observed.children.get(child).ok_or(ApiError::Gone)
    }

    /// Whether status lists the child, and it was not we who deleted it since.
    pub fn has_existed(&self, child: &Reference) -> bool {
        self.listed.contains(child) && !self.state.deleted.contains(child)
    }

    pub fn is_known_absent(&self, child: &Reference) -> bool {
        self.absent.contains(child) || self.observed.mode == Mode::Render
    }

    pub fn failure_of(&self, object: &Reference) -> Option<Failure> {
        self.failed.get(object).map(|(verb, error)| Failure::new(format!("{verb} {object}"), error))
    }

    /// Whether the resource is deleted, and we hold it no longer.
    pub fn is_released(&self) -> bool {
        self.resource.is_terminating() && !self.resource.has_finalizer()
    }

    /// Whether the operator has a say. After a deletion it has one only to clean up.
    pub fn is_planned(&self) -> bool {
        !self.resource.is_terminating() || (self.definition.finalizes && !self.is_orphaning)
    }

    pub fn target(&self, role: Role) -> Target<'a> {
        Target { kind: self.definition.kind, namespace: self.id.namespace(), name: self.id.name(), role }
    }

    pub fn stamp(&self) -> Stamp<'_> {
        Stamp { definition: self.definition, owner: self.id, parent: &self.resource, division: self.division }
    }
}
