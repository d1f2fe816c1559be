//! `evenkeel render`.

use std::collections::{BTreeSet, VecDeque};

use anyhow::{Result, ensure};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use clap::Args;
use evenkeel::Engine;
use serde_json::{Map, Value};

use crate::json::{full_title, title};
use crate::manifests::{Files, Manifest};
use crate::options::{Operators, dns_label};
use crate::output::{Format, complain, counted};

#[derive(Args)]
pub struct Render {
    #[command(flatten)]
    files: Files,
    /// The namespace of the objects that name none
    #[arg(short, long, default_value = "default", value_parser = dns_label)]
    namespace: String,
    /// How to print the objects
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
    #[command(flatten)]
    operators: Operators,
}

impl Render {
    pub fn run(self) -> Result<()> {
        let engine: Engine = self.operators.engine();
        let manifests: Vec<Manifest> = self.files.to_apply(&engine, &self.namespace)?;
        // The manifests, and then all that they have led to so far.
        let mut objects: Vec<Value> = manifests.iter().map(|manifest| manifest.object.clone()).collect();
        let (mut seen, mut served, mut stalled): (BTreeSet<String>, usize, usize) = Default::default();

        for (index, manifest) in manifests.iter().enumerate() {
            let mut due: VecDeque<usize> = [index].into();
            while let Some(next) = due.pop_front() {
                let resource: &Value = &objects[next];
                let is_new: bool = seen.insert(full_title(resource));
                let Some(rendering) = is_new.then(|| engine.render(resource, &objects)).flatten() else { continue };
                let within: String = if next == index { String::new() } else { format!("its {}: ", title(resource)) };
                for field in &rendering.unsupported {
                    complain("warning", &manifest.about(&format!("{within}{field} has no effect")));
                }
                if let Some(stall) = &rendering.stall {
                    complain("error", &manifest.about(&format!("{within}{stall}")));
                }
                (served, stalled) = (served + 1, stalled + usize::from(rendering.stall.is_some()));
                due.extend((objects.len()..).take(rendering.children.len()));
                objects.extend(rendering.children);
            }
        }
        ensure!(
            served > 0,
            "the manifests have no resource of a kind that evenkeel serves; check kind, apiVersion and --operators"
        );
        self.output.print_objects(&objects.drain(manifests.len()..).map(readable).collect::<Vec<Value>>())?;
        ensure!(stalled == 0, "{stalled} of {} would be stalled", counted(served, "resource"));
        Ok(())
    }
}

/// Shows a Secret's text as `stringData`, so that placeholders can be seen for what they are.
fn readable(mut child: Value) -> Value {
    let text = |value: &Value| String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok();
    let data: Option<&Map<String, Value>> = child["data"].as_object().filter(|_| child["kind"] == "Secret");
    let plain: Option<Map<String, Value>> =
        data.and_then(|data| data.iter().map(|(key, value)| Some((key.clone(), text(value)?.into()))).collect());
    if let (Some(plain), Some(fields)) = (plain, child.as_object_mut()) {
        fields.remove("data");
        fields.insert("stringData".to_owned(), plain.into());
    }
    child
}
