//! `evenkeel render`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use base64::Engine as _;
use base64::prelude::BASE64_STANDARD;
use clap::Args;
use evenkeel::Engine;
use serde_json::{Map, Value};

use crate::manifests::{self, title};
use crate::options::{Format, Operators, dns_label};

#[derive(Args)]
pub struct Render {
    /// A file or folder of manifests, or - for standard input; may be repeated
    #[arg(short, long = "filename", value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The namespace of the objects that name none
    #[arg(short, long, default_value = "default", value_parser = dns_label)]
    namespace: String,
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: Format,
    #[command(flatten)]
    operators: Operators,
}

impl Render {
    pub fn run(self) -> Result<()> {
        let mut objects: Vec<Value> = Vec::new();
        for file in &self.files {
            for mut object in manifests::read(file)? {
                // Other tools' files, such as a kustomization, have no name.
                if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
                    let named: Option<&str> =
                        metadata.get("namespace").and_then(Value::as_str).filter(|name| !name.is_empty());
                    let namespace: String = named.unwrap_or(&self.namespace).to_owned();
                    metadata.insert("namespace".to_owned(), namespace.into());
                    objects.push(object);
                }
            }
        }

        let engine: Engine = self.operators.engine();
        let (mut children, mut served, mut stalled): (Vec<Value>, usize, usize) = (Vec::new(), 0, 0);

        for (object, rendering) in objects.iter().filter_map(|object| Some((object, engine.render(object, &objects)?)))
        {
            served += 1;
            rendering
                .unsupported
                .iter()
                .for_each(|field| eprintln!("warning: {}: {field} has no effect", title(object)));
            if let Some(stall) = rendering.stall {
                stalled += 1;
                eprintln!("error: {}: {stall}", title(object));
            }
            children.extend(rendering.children.into_iter().map(readable));
        }
        ensure!(
            served > 0,
            "the manifests have no named resource of a kind that evenkeel serves; check kind, apiVersion and metadata"
        );
        manifests::print(&children, self.output)?;
        ensure!(stalled == 0, "{stalled} of {served} resources would be stalled");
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
