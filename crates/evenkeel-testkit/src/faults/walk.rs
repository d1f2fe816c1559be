//! Changes each field of a CRD, and changes it back.

use anyhow::{Context, Result, bail, ensure};
use futures::future::try_join_all;
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use super::fields::Field;
use super::matrix::MAX_CONCURRENT_RUNS;
use super::model::Model;
use super::run::Run;
use super::scenario::{Change, Scenario};
use super::state::{Expected, HISTORY_FIELDS, State, condition, title};
use super::summary::{Failures, LEFT_OUT, Summary};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Arrived,
    Unsupported,
    /// By the API server, or by the operator, which left the running system alone.
    Refused,
    /// A condition names the value as something to wait for, such as a Secret that does not exist.
    Waiting,
    Ignored,
}

/// A run that has made the scenario's changes.
struct Walker<'a, M> {
    run: Run<'a, M>,
    title: &'a str,
    object: Value,
    first: State,
}

impl<M: Model> Scenario<M> {
    /// After the scenario's changes, takes each field in the CRD of the object `title`, which is written `Kind/name`.
    ///
    /// A new value must arrive in another object, in the model, or in the condition `UnsupportedFields`. One that
    /// stalls the resource must leave the running system alone. A resource may wait for the value only if a
    /// condition names it. Rolling it back must bring the first state back.
    ///
    /// `hints` has the value to try, by a part of the path, or null for fields to leave out. With the
    /// whole path of an object or a list, it is tried in one piece.
    pub async fn walk(&self, title: &str, hints: &Value) -> Result<Summary> {
        let (one, other) = tokio::try_join!(Walker::start(self, title), Walker::start(self, title))?;
        let random = Expected::from_pair(one.first.clone(), &other.first, &self.ignored)?.random;
        let only: String = std::env::var("EVENKEEL_FAULT").unwrap_or_default();
        let schema = one.schema().await?;
        let paths = Field::all(&schema, &one.object["spec"], hints).into_iter().map(|field| field.path);
        let paths: Vec<String> = paths.filter(|path| path.contains(&only)).collect();
        let extra_walkers: usize = (paths.len() / 20).min(MAX_CONCURRENT_RUNS / 2 - 2);
        let (due, summary, failures) = (Mutex::new(paths), Mutex::new(Summary::default()), Failures::default());

        let work = async |mut kept: Option<Walker<'_, M>>| {
            let next = || due.lock().pop();
            while let Some(path) = next() {
                let mut walker = match kept.take() {
                    Some(walker) => walker,
                    None => Walker::start(self, title).await?,
                };
                // A spec can name its namespace, so each walker starts from its own.
                let mut fields = Field::all(&schema, &walker.object["spec"], hints).into_iter();
                let field =
                    fields.find(|field| field.path == path).with_context(|| format!("only one run has {path}"))?;
                match walker.walk_field(&field, &Expected { state: walker.first.clone(), random: random.clone() }).await
                {
                    Ok(category) => {
                        *summary.lock().0.entry(category).or_default() += 1;
                        kept = Some(walker);
                    }
                    Err(error) => failures.add(&format!("EVENKEEL_FAULT='{path}'"), &error),
                }
            }
            Ok::<(), anyhow::Error>(())
        };
        try_join_all([Some(one), Some(other)].into_iter().chain((0..extra_walkers).map(|_| None)).map(&work)).await?;
        failures.conclude(&format!("the fields of {title}"), summary.into_inner())
    }
}

impl<'a, M: Model> Walker<'a, M> {
    async fn start(scenario: &'a Scenario<M>, title: &'a str) -> Result<Self> {
        let mut run = Run::start(scenario).await?;
        for change in &scenario.changes {
            run.apply(change).await?;
            run.until_silent(Run::ensure_done).await?;
        }
        let object = run.object(title);
        ensure!(!object.is_null(), "the scenario does not lead to {title}");
        run.resource = object.clone();
        Ok(Self { first: run.state(), run, title, object })
    }

    async fn schema(&self) -> Result<Value> {
        let collection = self.run.cache.collection_of(&self.object).await?;
        let ["", "apis", group, version, plural] = collection.split('/').collect::<Vec<&str>>()[..] else {
            bail!("{} has no CRD", self.title)
        };
        let crd = self
            .run
            .cache
            .get(&format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{plural}.{group}"))
            .await?;
        let served = crd["spec"]["versions"].as_array().into_iter().flatten().find(|entry| entry["name"] == version);
        Ok(served.context("its CRD lacks its version")?["schema"]["openAPIV3Schema"]["properties"]["spec"].clone())
    }

    /// Tries values until one is taken, and then one that should not be. Returns what the field is counted as.
    async fn walk_field(&mut self, field: &Field, first: &Expected) -> Result<&'static str> {
        let mut outcomes: Vec<Outcome> = Vec::new();
        for spec in &field.candidates {
            outcomes.push(self.try_spec(spec, first).await?);
            if matches!(outcomes.last(), Some(Outcome::Arrived | Outcome::Unsupported)) {
                break;
            }
        }
        if let Some(spec) = field.invalid.as_ref().filter(|_| outcomes.last() != Some(&Outcome::Unsupported)) {
            self.try_spec(spec, first).await.context("with a value that makes no sense")?;
        }
        Ok(match outcomes.last() {
            None => LEFT_OUT,
            Some(Outcome::Arrived) => "arrived",
            Some(Outcome::Unsupported) => "named as unsupported",
            Some(_) => {
                let ignored = outcomes.iter().filter(|outcome| **outcome == Outcome::Ignored).count();
                let is_default = ignored <= usize::from(field.hides_default) && ignored < outcomes.len();
                ensure!(is_default, "a new value has no effect, and nothing says so");
                if outcomes.contains(&Outcome::Waiting) { "waited for" } else { "always refused" }
            }
        })
    }

    async fn try_spec(&mut self, spec: &Value, first: &Expected) -> Result<Outcome> {
        let (counts, before) = (self.run.counts(), self.run.state());
        match self.run.apply(&Change::Patch(json!({"spec": merge_patch(&self.object["spec"], spec)}))).await {
            Err(error) if is_rejection(&error) => return Ok(Outcome::Refused),
            patched => patched?,
        }
        let (title, own) = (self.title, format!("{} ", self.title));
        let has_arrived = |run: &Run<'_, M>| {
            run.state().differences(&before).any(|path| !path.starts_with(&own) && !path.contains(" status"))
        };
        self.run.until(|run| run.ensure_seen().and_then(|()| is_observed(&run.object(title)))).await?;
        if self.run.ensure_done().is_err()
            || !has_arrived(&self.run) && reported_outcome(&self.run.object(title), &before).is_none()
        {
            self.run.until_done_or_silent(&has_arrived).await?;
        }
        let values = new_strings(&self.object["spec"], spec);
        let has_outcome = |run: &Run<'_, M>| {
            let object = run.object(title);
            if has_arrived(run) || reported_outcome(&object, &before).is_some() || waits_for(&object, &values) {
                return Ok(());
            }
            run.ensure_done().context("a new value is neither applied nor refused, and no condition names it")
        };
        self.run.until(has_outcome).await?;
        let outcome = match reported_outcome(&self.run.object(title), &before) {
            Some(Outcome::Refused) => {
                let mut harm = self.run.counts();
                harm.0.retain(|what, _| !what.ends_with("was created"));
                let message = condition(&self.run.object(title), "Stalled")["message"].clone();
                harm.ensure_within(&counts).with_context(|| format!("it is stalled with {message}, and yet"))?;
                Outcome::Refused
            }
            _ if has_arrived(&self.run) => Outcome::Arrived,
            Some(outcome) => outcome,
            None if waits_for(&self.run.object(title), &values) => Outcome::Waiting,
            None => Outcome::Ignored,
        };

        let undo = json!({"spec": merge_patch(&self.run.object(title)["spec"], &self.object["spec"])});
        self.run.apply(&Change::Patch(undo)).await.context("it cannot be rolled back")?;
        // Volumes stay, so that no data is lost.
        let ignored: Vec<String> = HISTORY_FIELDS
            .iter()
            .chain(&["PersistentVolumeClaim/"])
            .map(|part| (*part).to_owned())
            .chain(self.run.scenario.ignored.clone())
            .collect();
        let is_back = |run: &Run<'_, M>| run.ensure_done().and_then(|()| first.ensure_met(&run.state(), &ignored));
        self.run.until_silent(is_back).await.context("after a rollback")?;
        Ok(outcome)
    }
}

/// Whether validation or admission rejected a write. Any other error says nothing about the value.
fn is_rejection(error: &anyhow::Error) -> bool {
    matches!(error.downcast_ref(), Some(kube::Error::Api(status)) if [400, 403, 422].contains(&status.code))
}

fn reported_outcome(object: &Value, before: &State) -> Option<Outcome> {
    let title = title(object);
    let is_new = |message: &str| !before.0.iter().any(|(path, old)| path.starts_with(&title) && old == message);
    match ["Stalled", "UnsupportedFields"].map(|name| condition(object, name)) {
        [stalled, _] if stalled["status"] == "True" => Some(Outcome::Refused),
        [_, unsupported] => unsupported["message"].as_str().is_some_and(is_new).then_some(Outcome::Unsupported),
    }
}

/// Whether the resource is `Reconciling` with a message that has one of `values`, as it is or escaped.
fn waits_for(object: &Value, values: &[&str]) -> bool {
    let reconciling = condition(object, "Reconciling");
    let message = reconciling["message"].as_str().unwrap_or_default();
    reconciling["status"] == "True"
        && values.iter().any(|value| message.contains(value) || message.contains(&format!("{value:?}")))
}

/// The strings that `new` has where `old` has something else.
fn new_strings<'a>(old: &Value, new: &'a Value) -> Vec<&'a str> {
    match new {
        Value::String(text) if old != new && !text.is_empty() => vec![text],
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(index, item)| new_strings(&old[index], item)).collect()
        }
        Value::Object(fields) => fields.iter().flat_map(|(key, value)| new_strings(&old[key], value)).collect(),
        _ => Vec::new(),
    }
}

fn is_observed(object: &Value) -> Result<()> {
    ensure!(object["status"]["observedGeneration"] == object["metadata"]["generation"], "the operator has not seen it");
    Ok(())
}

/// The merge patch that makes `new` of `old`.
fn merge_patch(old: &Value, new: &Value) -> Value {
    let (Some(old), Some(new)) = (old.as_object(), new.as_object()) else { return new.clone() };
    let dropped = old.keys().filter(|key| !new.contains_key(*key)).map(|key| (key.clone(), Value::Null));
    let kept = new.iter().map(|(key, value)| (key.clone(), merge_patch(old.get(key).unwrap_or(&Value::Null), value)));
    dropped.chain(kept).collect::<Map<String, Value>>().into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_validation_and_admission_reject_a_value() -> Result<()> {
        for (code, expected) in [(400, true), (422, true), (404, false), (409, false), (429, false), (500, false)] {
            let error = kube::Error::Api(serde_json::from_value(json!({"code": code}))?);
            assert_eq!(is_rejection(&error.into()), expected, "{code}");
        }
        assert!(!is_rejection(&anyhow::anyhow!("connection reset")));
        Ok(())
    }
}
