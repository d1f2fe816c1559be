//! One resource's turn: as a pass, but on the copy.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::world::{Key, World};
use super::{Case, Outlook, PreviewError, assume};
use crate::child::Child;
use crate::decide::compare::{Difference, differences};
use crate::decide::intent::{DIGEST_KEY, Intent, Stamp, digest_key_name, input_digests, live_waves};
use crate::decide::keys;
use crate::decide::ownership::{Claim, claim, name_taken};
use crate::decide::pending::{self, Causes};
use crate::decide::prune::is_prunable;
use crate::decide::refusal::{self, Refusal};
use crate::evaluate::{conditions, decode, evaluate, own_status};
use crate::kind::{Reference, ResourceId};
use crate::live::{Live, items};
use crate::observed::{Input, Sight};
use crate::plan::{DriverOf, Effects, Report};
use crate::runtime::api::ApiError;
use crate::runtime::issuing::{Unfilled, Vault};
use crate::runtime::steps::guarded;
use crate::staff::Staff;
use crate::status::compose;
use crate::{Definition, Kind, Observed, Operator, Plan, Stall, Verdict, names};

struct Round<'a> {
    definition: &'a Definition,
    id: ResourceId,
    parent: Live,
    /// The resource with the status that it really has, where `parent` has the one that earlier rounds led to.
    applied: Live,
    observed: Observed,
    pending: Vec<String>,
    world: &'a mut World,
}

pub async fn round<O: Operator, D: DriverOf<O>>(
    staff: &Staff<O, D>,
    definition: &Definition,
    case: &mut Case,
    world: &mut World,
) -> Result<(), PreviewError> {
    let entry = world.entry(&case.key).await?;
    let resource: Option<Value> = entry.after.clone();
    let parent = Live::new(resource.clone().or(entry.before.clone()).unwrap_or_default());
    let id = ResourceId::new(definition.kind, &format!("{}/{}", case.key.namespace, case.key.name));
    let applied: Live = case.applied.get_or_insert_with(|| parent.clone()).clone();
    let observed = Observed { sight: Sight::Preview, ..Observed::default() };
    let mut round = Round { definition, id, parent, applied, observed, pending: Vec::new(), world };
    round.take_snapshot().await?;
    let Some(mut resource) = resource.filter(|_| !round.parent.is_terminating()) else {
        round.prune(&[]);
        case.outlook = Outlook::default();
        return Ok(());
    };

    let Plan { status, steps, mut effects, mut remarks } = round.plan(staff, case).await?;
    let obstacle: Option<Stall> = round.carry_out(&mut effects, &mut case.amendments).await?;
    let stall: Option<Stall> = match obstacle {
        Some(lost) if lost.0.reason == keys::LOST => Some(lost),
        obstacle => remarks.stall.take().or(obstacle),
    };
    let mut ahead: Vec<String> = remarks.foreseen.take().unwrap_or_default();
    for step in steps.iter().map(ToString::to_string).chain(case.amendments.iter().cloned()) {
        if !ahead.contains(&step) {
            ahead.push(step);
        }
    }
    let wait = remarks.wait.take().or(remarks.worry.take().map(|(_, worry)| worry.0));
    case.outlook = Outlook {
        resource: round.id.as_str().split('/').filter(|part| !part.is_empty()).collect::<Vec<&str>>().join("/"),
        unsupported: remarks.unsupported.clone(),
        stall: stall.as_ref().map(|stall| stall.0.message.clone()),
        wait: wait.as_ref().filter(|_| ahead.is_empty() && stall.is_none()).map(|note| note.message.clone()),
        steps: ahead,
        pending: std::mem::take(&mut round.pending),
    };

    // Our own failure to reach an application must not make a resource that is well look otherwise to its dependents.
    if !definition.guest && (wait.is_none() || round.world.is_changed(&case.key)) {
        let verdict = Verdict::new(stall, None, remarks.rest.take());
        let own_fields: Value = own_status(&staff.operator, status, &verdict);
        let conditions = conditions(&staff.operator, definition, &verdict, &remarks);
        let children: Vec<String> = round.observed.children.keys().map(ToString::to_string).collect();
        resource["status"] =
            compose(&round.parent, own_fields, &conditions, &definition.conditions, children, assume::SOON);
        round.world.write(&case.key, Some(resource));
    }
    Ok(())
}

impl Round<'_> {
    async fn take_snapshot(&mut self) -> Result<(), PreviewError> {
        for kind in self.definition.children.iter().copied() {
            let mut owned: Vec<(Key, Live)> = self.owned(kind, self.id.namespace().to_owned()).await?;
            for namespace in self.definition.other_namespaces.iter().filter(|_| kind == Kind::SECRET) {
                owned.extend(self.owned(kind, namespace.clone()).await?);
            }
            for (key, live) in owned {
                let name: String = if key.namespace == self.id.namespace() {
                    key.name.clone()
                } else {
                    format!("{}/{}", key.namespace, key.name)
                };
                self.observed.children.insert(Reference::new(kind, name), live);
                self.world.children.insert(key);
            }
            self.observed.missing_kinds.extend(self.world.lacks(kind).then_some(kind));
        }
        if self.definition.pods {
            self.observed.pods =
                self.owned(Kind::POD, self.id.namespace().to_owned()).await?.into_iter().map(|(_, pod)| pod).collect();
        }
        Ok(())
    }

    async fn owned(&mut self, kind: Kind, namespace: String) -> Result<Vec<(Key, Live)>, PreviewError> {
        let labelled = self.world.list(kind, &namespace, &format!("{}={}", names::MANAGED_BY, names::MANAGER)).await?;
        let is_owned = |(_, object): &(Key, Value)| object["metadata"]["annotations"][names::OWNER] == self.id.as_str();
        Ok(labelled.into_iter().filter(is_owned).map(|(key, object)| (key, Live::new(object))).collect())
    }

    async fn plan<O: Operator, D: DriverOf<O>>(
        &mut self,
        staff: &Staff<O, D>,
        case: &mut Case,
    ) -> Result<Plan<O>, PreviewError> {
        let decoded = match decode::<O::Spec>(self.definition, &self.parent) {
            Ok(decoded) => decoded,
            Err(stall) => return Ok(Plan::failed(self.definition, &self.parent, stall)),
        };
        let mut driver: D = (staff.driver)();
        while case.report.is_none() {
            let asking = driver.observe(&decoded.resource, &self.observed, &self.world.dialer);
            let report: Report<O> = guarded(asking, &mut None).await.unwrap_or_default();
            if !self.answer_questions().await? {
                case.report = Some(Box::new(report));
            }
        }
        let unknown: Report<O> = Default::default();
        let report: &Report<O> = case.report.as_ref().and_then(|report| report.downcast_ref()).unwrap_or(&unknown);
        loop {
            let plan: Plan<O> =
                evaluate(&staff.operator, self.definition, &self.parent, &decoded, &self.observed, report);
            if !self.answer_questions().await? {
                return Ok(plan);
            }
        }
    }

    /// Says whether there were any.
    async fn answer_questions(&mut self) -> Result<bool, PreviewError> {
        let (unanswered, home): (Vec<Input>, &str) = (self.observed.unanswered(), self.id.namespace());
        for input in &unanswered {
            let all = |found: Vec<(Key, Value)>| found.into_iter().map(|(_, object)| object);
            let found: Vec<Value> = match input {
                Input::Existence(Reference { kind, name }) | Input::Content(Reference { kind, name }) => {
                    Vec::from_iter(self.world.entry(&Key::new(*kind, home, name)).await?.after.clone())
                }
                Input::Landmark { kind, namespace, name } => {
                    Vec::from_iter(self.world.entry(&Key::new(*kind, namespace, name)).await?.after.clone())
                }
                Input::Neighbours(kind) => all(self.world.list(*kind, home, "").await?).collect(),
                Input::Claimants(kind, claim) => {
                    // A tenant may not look beyond its own namespace.
                    let seen = match self.world.list(*kind, "", "").await {
                        Err(_) => self.world.list(*kind, home, "").await?,
                        everywhere => everywhere?,
                    };
                    all(seen).filter(|object| self.definition.lays_claim(*kind, object, claim)).collect()
                }
            };
            self.observed.inputs.insert(input.clone(), found.into_iter().map(Live::new).collect());
        }
        Ok(!unanswered.is_empty())
    }

    /// Returns the first thing that would stop it.
    async fn carry_out(
        &mut self,
        effects: &mut Effects,
        amended: &mut Vec<String>,
    ) -> Result<Option<Stall>, PreviewError> {
        let waves: Vec<Option<u32>> = live_waves(effects, &self.observed.children);
        let mut children: Vec<(&Child, Option<u32>)> = effects.children.iter().zip(waves).collect();
        children.sort_by_key(|(child, _)| !child.goes_first);
        let mut obstacle: Option<Stall> = None;
        for (child, wave) in children {
            obstacle = obstacle.or(self.settle(child, wave).await?);
        }
        if obstacle.is_none() && !effects.holds_rest {
            self.prune(&effects.children);
        }
        for amendment in &effects.amendments {
            let key: Key = self.key(&amendment.reference);
            let mut after: Option<Value> = self.world.entry(&key).await?.after.clone();
            after.iter_mut().for_each(|object| json_patch::merge(object, &amendment.patch));
            self.world.write(&key, after);
            if !amended.contains(&amendment.description) {
                amended.push(amendment.description.clone());
            }
        }
        Ok(obstacle)
    }

    async fn settle(&mut self, child: &Child, wave: Option<u32>) -> Result<Option<Stall>, PreviewError> {
        let (reference, key): (&Reference, Key) = (&child.reference, self.key(&child.reference));
        let Some(body) = child.body.clone() else { return Ok(None) };
        if self.world.lacks(key.kind) {
            return Ok(Some(refusal::kind_missing(reference)));
        }
        let entry = self.world.entry(&key).await?;
        let (before, so_far, tried) = (entry.before.clone(), entry.after.clone(), entry.intent.clone());
        let is_listed: bool =
            items(&self.definition.status_of(&self.applied)["children"]).contains(&reference.to_string().into());
        if let Some(found) = so_far.clone().map(Live::new) {
            if claim(&found, &self.id, &self.parent, is_listed) == Claim::Foreign {
                return Ok(Some(name_taken(reference, &found)));
            }
            self.observed.children.insert(reference.clone(), found);
        }
        let mut intent: Intent = match self.intent(child, body, wave, is_listed) {
            Ok(intent) => intent,
            Err(stall) => return Ok(stall),
        };
        let live: Option<Live> = before.clone().map(Live::new);
        let causes = Causes { resource: &self.applied, child, observed: &self.observed };
        live.iter().for_each(|live| pending::follow(&mut intent, live, &causes));
        self.pending.extend(pending::change(&intent.body).map(|change| format!("{reference}: {change}")));
        if tried.as_ref() == Some(&intent.body) {
            return Ok(None);
        }

        let found: Vec<Difference<'_>> = live.iter().flat_map(|live| differences(&intent.body, live)).collect();
        let (mut after, remade): (Value, bool) = match &live {
            None => (assume::created(&key, intent.body.clone()), false),
            Some(_) if found.is_empty() => (before.clone().unwrap_or_default(), false),
            Some(_) => match self.dry_run(&key, &intent).await {
                Ok(after) => (after, false),
                Err(ApiError::Refused(why)) if refusal::remake(key.kind, child.recreatable, &why).is_some() => {
                    if let Err(ApiError::Refused(why)) = self.world.api.vet(key.target(), &intent.body).await
                        && self.is_about_object(&why, "create", &key).await
                    {
                        return Ok(Some(Stall::new("RequestRefused", format!("cannot replace {reference}: {why}"))));
                    }
                    (remade(&key, intent.body.clone(), before.as_ref(), &found), true)
                }
                Err(ApiError::Refused(why)) if self.is_about_object(&why, "patch", &key).await => {
                    return Ok(Some(refusal::explain(reference, &found, &why)));
                }
                Err(error) => return Err(PreviewError(format!("cannot try a change to {key}: {error}"))),
            },
        };
        if live.is_none() || !found.is_empty() {
            assume::ready(key.kind, &mut after, &so_far.unwrap_or_default()["status"], before.as_ref());
        }
        self.observed.children.insert(reference.clone(), Live::new(after.clone()));
        self.world.write(&key, Some(after));
        let entry = self.world.entry(&key).await?;
        (entry.remade, entry.pod_template, entry.intent) = (remade, child.template, Some(intent.body));
        self.world.children.insert(key);
        Ok(None)
    }

    /// It names no version, since the object's status may have moved since it was read.
    async fn dry_run(&self, key: &Key, intent: &Intent) -> Result<Value, ApiError> {
        let query: String = format!("force=true&fieldManager={}", names::MANAGER);
        self.world.api.try_patch(key.target(), "application/apply-patch+yaml", &query, &intent.body).await
    }

    /// Fails if something that it is made from is not there, with the stall if that would be one.
    fn intent(
        &self,
        child: &Child,
        mut body: Value,
        wave: Option<u32>,
        existed: bool,
    ) -> Result<Intent, Option<Stall>> {
        let vault = Vault { id: &self.id, resource: &self.parent, children: &self.observed.children };
        match child.is_filled().then(|| vault.fill(child, existed, &BTreeMap::new(), &mut body)) {
            Some(Err(Unfilled::Lost(stall))) => return Err(Some(stall)),
            Some(Err(_)) => return Err(None),
            Some(Ok(_)) | None => {}
        }
        let key = || self.observed.child_secret(&digest_key_name(self.definition.kind, self.id.name()), DIGEST_KEY);
        let inputs: Option<String> =
            if child.restarts_on.is_empty() { None } else { Some(input_digests(child, &key().ok_or(None)?)) };
        let shard_labels: &[String] = &self.world.shard_labels;
        let stamp = Stamp { definition: self.definition, owner: &self.id, parent: &self.parent, shard_labels };
        Ok(Intent::new(child, body, &stamp, wave, inputs))
    }

    /// Whether the server refuses the object, and not merely whoever asks for the preview.
    async fn is_about_object(&self, refusal: &Refusal, verb: &str, key: &Key) -> bool {
        refusal.code != 403 || self.world.api.may(verb, key.target()).await.unwrap_or(true)
    }

    fn prune(&mut self, planned: &[Child]) {
        for (reference, live) in &self.observed.children {
            let is_future: bool = live.metadata()["creationTimestamp"] == assume::SOON;
            if planned.iter().all(|child| child.reference != *reference) && (is_future || is_prunable(reference, live))
            {
                self.world.write(&self.key(reference), None);
            }
        }
    }

    fn key(&self, reference: &Reference) -> Key {
        let (namespace, name) = reference.location(self.id.namespace());
        Key::new(reference.kind, namespace, name)
    }
}

/// The server cannot be asked for this one's defaults, so the live pod template stands in if it means the same.
fn remade(key: &Key, body: Value, before: Option<&Value>, found: &[Difference<'_>]) -> Value {
    let mut after: Value = assume::created(key, body);
    if let Some(before) =
        before.filter(|_| found.iter().all(|difference| !difference.path.starts_with("spec.template")))
    {
        json_patch::merge(&mut after, &json!({"spec": {"template": before["spec"]["template"]}}));
    }
    after
}
