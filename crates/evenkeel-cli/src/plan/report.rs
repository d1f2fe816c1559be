//! A preview, for people and for programs.

use anstyle::Style;
use anyhow::Result;
use evenkeel::{Change, Preview};
use serde::Serialize;
use serde_json::Value;
use similar::TextDiff;

use crate::json::{full_title, name, text};
use crate::meaning::{Difference, differences};
use crate::output::{BAD, BOLD, BUSY, DIM, GOOD, PLAIN, counted, paint};

#[derive(Serialize)]
pub struct Report {
    /// The manifests' own objects.
    applied: Vec<Write>,
    /// What the operators then do.
    changes: Vec<Write>,
    restarts: Vec<Restart>,
    steps: Vec<Steps>,
    pending: Vec<Pending>,
}

#[derive(Serialize)]
struct Write {
    object: String,
    action: &'static str,
    fields: Vec<String>,
    /// Unified. A manifest has none, since it may hold passwords.
    #[serde(skip_serializing_if = "String::is_empty")]
    diff: String,
}

#[derive(Serialize)]
struct Restart {
    object: String,
    /// Only a StatefulSet's have names that last.
    pods: Vec<String>,
    because: Vec<Difference>,
}

#[derive(Serialize)]
struct Steps {
    resource: String,
    steps: Vec<String>,
}

/// What a newer evenkeel will change in pods, when something else restarts them.
#[derive(Serialize)]
struct Pending {
    resource: String,
    changes: Vec<String>,
}

impl Report {
    pub fn new(preview: &Preview) -> Result<Self> {
        let with_diff = |change: &Change| Ok(Write { diff: diff(change)?, ..Write::new(change) });
        let busy = preview.resources.iter().filter(|planned| !planned.steps.is_empty());
        Ok(Self {
            applied: preview.applied.iter().map(Write::new).collect(),
            changes: preview.changes.iter().map(with_diff).collect::<Result<_>>()?,
            restarts: preview.changes.iter().filter_map(Restart::new).collect(),
            steps: busy
                .map(|planned| Steps { resource: planned.resource.clone(), steps: planned.steps.clone() })
                .collect(),
            pending: (preview.resources.iter().filter(|planned| !planned.pending.is_empty()))
                .map(|planned| Pending { resource: planned.resource.clone(), changes: planned.pending.clone() })
                .collect(),
        })
    }

    pub fn is_empty(&self) -> bool {
        self.applied.is_empty() && self.changes.is_empty() && self.steps.is_empty()
    }

    /// Nothing if nothing would change or is pending, as with `kubectl diff`.
    pub fn lines(&self, with_diffs: bool) -> Vec<String> {
        let mut sections: Vec<Vec<String>> = Vec::from_iter((!self.is_empty()).then(|| vec![self.summary()]));
        let mut section = |style: Style, heading: String, items: Vec<String>| {
            let items = items.iter().map(|item| paint(PLAIN, &format!("  {item}")));
            sections.push([paint(style, &heading)].into_iter().chain(items).collect());
        };
        for Restart { object, pods, because } in &self.restarts {
            let pods = if pods.is_empty() { "all of its pods".to_owned() } else { pods.join(", ") };
            section(
                BUSY.bold(),
                format!("restart {object}: {pods}"),
                because.iter().map(ToString::to_string).collect(),
            );
        }
        for Steps { resource, steps } in &self.steps {
            let numbered = (1..).zip(steps).map(|(number, step): (u32, _)| format!("{number}. {step}"));
            section(BOLD, format!("steps for {resource}"), numbered.collect());
        }
        for Pending { resource, changes } in &self.pending {
            section(
                BOLD,
                format!("pending for {resource}, until its pods restart for another reason"),
                changes.clone(),
            );
        }
        let own = self.applied.iter().flat_map(|write| write.lines(" (your manifest)", false));
        sections.push(own.chain(self.changes.iter().flat_map(|write| write.lines("", with_diffs))).collect());
        sections.retain(|section| !section.is_empty());
        sections.join(&String::new())
    }

    fn summary(&self) -> String {
        let [made, changed, remade, pruned] = ["create", "change", "remake", "prune"]
            .map(|action| self.changes.iter().filter(|write| write.action == action).count());
        let restarts = counted(self.restarts.len(), "workload");
        format!("{made} to create, {} to change, {pruned} to prune; {restarts} to restart", changed + remade)
    }
}

impl Write {
    fn lines(&self, remark: &str, with_diff: bool) -> Vec<String> {
        let details: Vec<String> = match with_diff {
            true => self.diff.lines().map(coloured).collect(),
            false => self.fields.iter().map(|field| paint(PLAIN, &format!("  {field}"))).collect(),
        };
        [vec![paint(BOLD, &format!("{} {}{remark}", self.action, self.object))], details].concat()
    }

    fn new(change: &Change) -> Self {
        let (action, object, fields) = match (&change.before, &change.after) {
            (Some(before), Some(after)) => {
                (if change.remade { "remake" } else { "change" }, after, differences(before, after))
            }
            (Some(before), None) => ("prune", before, Vec::new()),
            (None, after) => ("create", after.as_ref().unwrap_or(&Value::Null), Vec::new()),
        };
        Self {
            object: full_title(object),
            action,
            fields: fields.into_iter().map(|field| field.path).collect(),
            diff: String::new(),
        }
    }
}

impl Restart {
    fn new(change: &Change) -> Option<Self> {
        let (before, after, pointer) = (change.before.as_ref()?, change.after.as_ref()?, change.pod_template?);
        let [old, new] = [before, after].map(|workload| workload.pointer(pointer).unwrap_or(&Value::Null));
        let staying: u64 =
            [before, after].map(|workload| workload["spec"]["replicas"].as_u64().unwrap_or(1)).into_iter().min()?;
        let named: u64 = if after["kind"] == "StatefulSet" { staying } else { 0 };
        (old != new && staying > 0 && text(&after["kind"]) != "Job").then(|| Self {
            object: full_title(after),
            pods: (0..named).map(|ordinal| format!("{}-{ordinal}", name(after))).collect(),
            because: differences(old, new),
        })
    }
}

fn diff(change: &Change) -> Result<String> {
    let yaml = |object: &Option<Value>| object.as_ref().map_or(Ok(String::new()), serde_saphyr::to_string);
    Ok(TextDiff::from_lines(&yaml(&change.before)?, &yaml(&change.after)?).unified_diff().to_string())
}

fn coloured(line: &str) -> String {
    let style = match line.chars().next() {
        Some('+') => GOOD,
        Some('-') => BAD,
        Some('@') => DIM,
        _ => PLAIN,
    };
    paint(style, line)
}
