//! A change to a pod template that comes from a newer operator alone waits for a restart that has another cause.
//!
//! A workload records the [revision](crate::Definition::revision) that last wrote it. The first time that another
//! revision plans it, the template that it wants is noted as pending, and the live one is applied again in its place.
//! That lasts until the plan wants yet another template, or someone else changes the live one.

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::action::Action;
use super::compare::{differences, rivals};
use super::fields::graft;
use super::intent::Intent;
use super::snapshot::Snapshot;
use super::template;
use crate::api::{Child, Effects, Observed};
use crate::object::{Live, digest, names, text};

/// An edit that is going to make a resource unready has done so by then.
const REACTION: SignedDuration = SignedDuration::from_mins(1);

/// The value of [`names::PENDING`].
#[derive(Serialize, Deserialize)]
struct Pending {
    /// For people: what will change.
    change: String,
    /// A digest of the template that waits.
    wanted: String,
    /// A digest of the template that runs, as its managers wrote it.
    running: String,
}

/// What a change might be caused by, other than the operator.
pub struct Causes<'a> {
    pub resource: &'a Live,
    pub child: &'a Child,
    pub observed: &'a Observed,
}

/// What waits for the next restart of a workload, or of the intent for one.
pub fn change(workload: &Value) -> Option<String> {
    read(workload).map(|pending| pending.change).filter(|change| !change.is_empty())
}

/// Status is about to call an edit observed. A workload that the edit has yet to reach, since it waits for others, is
/// given this revision first, so that its next template is not taken for the operator's own change.
pub fn revision_stamps<'a>(snapshot: &'a Snapshot<'_>, plan: &Effects) -> impl Iterator<Item = Action> + use<'a> {
    let Snapshot { definition, resource, observed, .. } = snapshot;
    let is_edited = !definition.is_external && !resource.is_observed() && !resource.is_terminating();
    let is_due = is_edited && plan.pause.is_none();
    observed.children.iter().filter(move |(child, _)| is_due && child.kind.has_pod_template()).filter_map(
        |(child, live)| {
            let revision = definition.revision_mark()?;
            let is_behind =
                live.annotation(names::INTENT).is_some() && live.annotation(names::REVISION) != Some(&revision);
            let patch = || json!({"metadata": {"annotations": {names::REVISION: revision}}});
            (is_behind && !live.is_terminating()).then(|| Action::Patch(child.clone(), patch()))
        },
    )
}

fn read(workload: &Value) -> Option<Pending> {
    serde_json::from_str(text(&workload["metadata"]["annotations"][names::PENDING])).ok()
}

/// Brings `intent` to what may be applied over `live` now: the live spelling, or the whole live template.
pub fn follow(intent: &mut Intent, live: &Live, causes: &Causes<'_>) {
    if !intent.kind.has_pod_template() {
        return;
    }
    let wanted = digest(&intent.body["spec"]["template"]);
    intent.follow(live);
    let is_new_revision =
        live.annotation(names::REVISION) != intent.body["metadata"]["annotations"][names::REVISION].as_str();
    let noted = read(live.json());
    if (noted.is_none() && !is_new_revision) || live.annotation(names::INTENT).is_none() {
        return;
    }

    let running = digest(&owned_template(live, live.field_managers().map(|entry| &entry["fieldsV1"])));
    let mut found = differences(&intent.body, live);
    found.retain(|difference| difference.changed && difference.path.starts_with("spec.template."));
    let has_other_cause = match &noted {
        Some(noted) if noted.running != running => true,
        Some(noted) if !is_new_revision => noted.wanted != wanted,
        _ => causes.explain(intent, live) || !rivals(&found, live).is_empty(),
    };
    let change = template::restart_reason(intent, live, &found);
    // A Job that has run has no pods to restart, so nothing is said of it. It is only spared another run.
    let is_same = intent.kind.is_workload() && (change.is_none() || !template::is_new(intent, live));
    if has_other_cause || causes.child.needs_template || is_same || live.json()["spec"]["replicas"] == 0 {
        return;
    }
    let pending = Pending { change: change.unwrap_or_default(), wanted, running };
    intent.body["metadata"]["annotations"][names::PENDING] = json!(pending).to_string().into();
    intent.keep_template(owned_template(live, live.our_fields()), live);
}

fn owned_template<'a>(live: &Live, sets: impl IntoIterator<Item = &'a Value>) -> Value {
    let mut template = Value::Null;
    for set in sets {
        graft(&mut template, &live.json()["spec"]["template"], &set["f:spec"]["f:template"]);
    }
    template
}

impl Causes<'_> {
    /// Whether the new template may be the user's doing, or is needed since the old one does not run.
    fn explain(&self, intent: &Intent, live: &Live) -> bool {
        let is_down = intent.kind.is_workload()
            && !self.is_ready()
            && ["readyReplicas", "numberReady"].iter().all(|count| live.json()["status"][count].as_i64() <= Some(0));
        is_down || !self.has_spec_reached(live) || self.has_input_changed(intent, live)
    }

    fn is_ready(&self) -> bool {
        self.resource.condition("Ready").is_some_and(|ready| ready["status"] == "True")
    }

    /// Whether the last edit of the resource was carried out, as far as this workload goes.
    fn has_spec_reached(&self, workload: &Live) -> bool {
        let edits = self.resource.field_managers().filter(|entry| entry["fieldsV1"]["f:spec"].is_object());
        let edited = edits.filter_map(|entry| time(&entry["time"])).max();
        let unready = self.resource.condition("Ready").and_then(|ready| time(&ready["lastTransitionTime"]));
        let was_ready_since = unready.and_then(|since| since.checked_sub(REACTION).ok()) > edited;
        self.resource.is_observed() && (self.is_ready() || applied(workload) >= edited || was_ready_since)
    }

    /// A value that comes straight from someone's Secret or ConfigMap is not the operator's to change. Nor is a file
    /// that has such a value in it, if that Secret or ConfigMap was edited after the workload.
    fn has_input_changed(&self, intent: &Intent, live: &Live) -> bool {
        let (before, after) = (template::inputs(live.json()), template::inputs(&intent.body));
        let mut changed = (self.child.restarts_on.iter())
            .filter(|(name, _)| before.get(*name).is_some_and(|digest| after.get(*name) != Some(digest)));
        let is_edited = |input: &Live| input.field_managers().any(|entry| time(&entry["time"]) > applied(live));
        changed.any(|(_, file)| {
            self.observed.input_values().any(|(input, value)| {
                *file == value || (is_edited(input) && file.windows(value.len().max(1)).any(|part| part == value))
            })
        })
    }
}

fn applied(workload: &Live) -> Option<Timestamp> {
    workload.our_entry().and_then(|entry| time(&entry["time"]))
}

fn time(value: &Value) -> Option<Timestamp> {
    text(value).parse().ok()
}
