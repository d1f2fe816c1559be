//! `evenkeel render`.

use anyhow::{Result, ensure};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use clap::Args;
use evenkeel::Rendering;
use serde_json::{Map, Value};

use crate::manifests::Files;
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
        let engine = self.operators.engine();
        let manifests = self.files.to_apply(&engine, &self.namespace)?;
        let objects: Vec<Value> = manifests.iter().map(|manifest| manifest.object.clone()).collect();
        let renderings = engine.render(&objects)?;
        ensure!(
            !renderings.is_empty(),
            "the manifests have no resource of a kind that evenkeel serves; check kind, apiVersion and --operators"
        );
        for Rendering { manifest, descendant, unsupported, stall, .. } in &renderings {
            let within = descendant.as_ref().map(|title| format!("its {title}: ")).unwrap_or_default();
            let about = |message: &str| manifests[*manifest].about(&format!("{within}{message}"));
            unsupported.iter().for_each(|field| complain("warning", &about(&format!("{field} has no effect"))));
            stall.iter().for_each(|stall| complain("error", &about(stall)));
        }
        let (served, stalled) = (renderings.len(), renderings.iter().filter(|one| one.stall.is_some()).count());
        let children: Vec<Value> = renderings.into_iter().flat_map(|one| one.children).map(readable).collect();
        self.output.print_objects(&children)?;
        ensure!(stalled == 0, "{stalled} of {} would be stalled", counted(served, "resource"));
        Ok(())
    }
}

/// Shows a Secret's text as `stringData`, so that placeholders can be seen for what they are.
fn readable(mut child: Value) -> Value {
    let text = |value: &Value| String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok();
    let data = child["data"].as_object().filter(|_| child["kind"] == "Secret");
    let plain: Option<Map<String, Value>> =
        data.and_then(|data| data.iter().map(|(key, value)| Some((key.clone(), text(value)?.into()))).collect());
    if let (Some(plain), Some(fields)) = (plain, child.as_object_mut()) {
        fields.remove("data");
        fields.insert("stringData".to_owned(), plain.into());
    }
    child
}
