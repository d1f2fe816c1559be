//! Reads manifests as people save them.

mod duplicate_keys;
mod line_index;
mod lint;
mod source;

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use evenkeel::Engine;
use serde_json::Value;

use crate::json::{full_title, items, text, title};
use crate::output::{complain, suggestion};
use source::Source;

/// What the server adds to an object, and a dump therefore has.
const SERVER_SET_FIELDS: [&str; 9] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "finalizers",
    "selfLink",
];

#[derive(Args)]
pub struct Files {
    /// A file or folder of manifests, or - for standard input; may be repeated
    #[arg(short = 'f', long = "filename", value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Read the folders within folders too
    #[arg(short = 'R', long)]
    recursive: bool,
}

/// One object, and where it was written.
pub struct Manifest {
    pub object: Value,
    source: Rc<Source>,
    document: usize,
    /// Its path in that document, if it is in a list.
    prefix: String,
}

impl Files {
    /// Every object, as it is written.
    pub fn read(&self) -> Result<Vec<Manifest>> {
        let mut files: Vec<PathBuf> = Vec::new();
        for path in &self.files {
            self.gather(path, &mut files).with_context(|| path.display().to_string())?;
        }
        let mut manifests: Vec<Manifest> = Vec::new();
        for file in files {
            let source = Source::read(&file)?;
            source.duplicate_keys().iter().for_each(|warning| complain("warning", warning));
            manifests.extend(parse(source)?);
        }
        Ok(manifests)
    }

    /// The named objects, checked, each once, in a namespace, and less what a server added.
    pub fn to_apply(&self, engine: &Engine, namespace: &str) -> Result<Vec<Manifest>> {
        ensure!(!self.files.is_empty(), "name the manifests with -f FILE, -f FOLDER, or -f - for standard input");
        let linter = lint::Linter::new(engine);
        let (mut manifests, mut positions): (Vec<Manifest>, BTreeMap<String, usize>) = Default::default();
        for mut manifest in self.read()? {
            if let Err(message) = linter.check(&manifest.object) {
                bail!("{}", manifest.about(&message));
            }
            // Other tools' files, such as a kustomization, have no name.
            let Some(Value::Object(metadata)) = manifest.object.get_mut("metadata").filter(|m| m["name"].is_string())
            else {
                continue;
            };
            metadata.retain(|field, value| {
                !SERVER_SET_FIELDS.contains(&field.as_str()) && *value != "" && !value.is_null()
            });
            metadata.entry("namespace").or_insert_with(|| namespace.into());
            manifest.object.as_object_mut().map(|object| object.remove("status"));
            let identity = format!("{} {}", manifest.object["apiVersion"], full_title(&manifest.object));
            let position = *positions.entry(identity).or_insert(manifests.len());
            match manifests.get_mut(position) {
                None => manifests.push(manifest),
                Some(earlier) if earlier.object == manifest.object => {}
                Some(earlier) => {
                    complain("warning", &manifest.about(&format!("this replaces the one at {}", earlier.place(""))));
                    *earlier = manifest;
                }
            }
        }
        Ok(manifests)
    }

    fn gather(&self, path: &Path, files: &mut Vec<PathBuf>) -> Result<()> {
        if !path.is_dir() {
            files.push(path.to_owned());
            return Ok(());
        }
        let mut entries: Vec<fs::DirEntry> = fs::read_dir(path)?.collect::<Result<_, _>>()?;
        entries.sort_by_key(fs::DirEntry::file_name);
        // Hidden files are editors' and archivers' own, and a link to a folder could lead back here.
        for entry in entries.iter().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
            let path = entry.path();
            let is_manifest = |end: &str| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(end));
            if (self.recursive && entry.file_type()?.is_dir())
                || (path.is_file() && ["yaml", "yml", "json"].into_iter().any(is_manifest))
            {
                self.gather(&path, files)?;
            }
        }
        Ok(())
    }
}

impl Manifest {
    /// `file:line: Kind/name: message`. The line is that of the field that the message begins with.
    pub fn about(&self, message: &str) -> String {
        format!("{}: {}: {message}", self.place(message), title(&self.object).trim_end_matches('/'))
    }

    fn place(&self, path: &str) -> String {
        self.source.place(self.document, &format!("{}.{path}", self.prefix))
    }
}

fn parse(source: Source) -> Result<Vec<Manifest>> {
    let (documents, source) = (source.documents()?, Rc::new(source));
    let mut manifests: Vec<Manifest> = Vec::new();
    for (document, object) in documents.into_iter().enumerate() {
        unpack(Manifest { object, source: source.clone(), document, prefix: String::new() }, &mut manifests)?;
    }
    Ok(manifests)
}

fn unpack(manifest: Manifest, into: &mut Vec<Manifest>) -> Result<()> {
    let outer = &manifest.object;
    let item_kind = text(&outer["kind"]).strip_suffix("List").filter(|_| outer.get("items").is_some());
    if outer.is_array() || item_kind.is_some() {
        let (field, list) = if outer.is_array() { ("", outer) } else { (".items", &outer["items"]) };
        for (index, mut object) in items(list).iter().cloned().enumerate() {
            // The server says what the items of its own lists are only once.
            if let (Some(kind), Some(fields)) = (item_kind.filter(|kind| !kind.is_empty()), object.as_object_mut()) {
                fields.entry("kind").or_insert_with(|| kind.into());
                fields.entry("apiVersion").or_insert_with(|| outer["apiVersion"].clone());
            }
            let prefix = format!("{}{field}[{index}]", manifest.prefix);
            unpack(Manifest { object, source: manifest.source.clone(), document: manifest.document, prefix }, into)?;
        }
    } else if let Some(missing) =
        ["apiVersion", "kind"].into_iter().find(|field| !outer[field].is_string() && !outer.is_null())
    {
        let mut fields =
            outer.as_object().into_iter().flat_map(serde_json::Map::keys).filter(|field| *field != missing);
        match fields.find_map(|field| Some((field, suggestion(field, [missing])?))) {
            Some((field, remedy)) => bail!("{}: {field}: there is no such field{remedy}", manifest.place(field)),
            None => bail!("{}: this is not a Kubernetes object; give it an apiVersion and a kind", manifest.place("")),
        }
    } else if !outer.is_null() {
        into.push(manifest);
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// This reaches each operator's own parsers too.
    #[test]
    fn a_fuzzed_manifest_is_refused_with_its_place_or_renders_without_a_panic() {
        let examples = ["mongodb", "kafka", "expose", "upgrade", "openstack/controlplane"]
            .map(|name| fs::read_to_string(xtask::host::workspace().join(format!("examples/{name}.yaml"))).unwrap());
        let engine = crate::options::Operators::default().engine();
        let linter = lint::Linter::new(&engine);
        evenkeel_testkit::fuzz(1000, &examples.each_ref().map(String::as_str), |text| {
            let manifests = match Source::new("file".to_owned(), text.as_bytes()).and_then(parse) {
                Ok(manifests) => manifests,
                Err(error) => return assert!(error.to_string().starts_with("file"), "{error}"),
            };
            for manifest in manifests {
                let complaint = linter.check(&manifest.object).err().or_else(|| {
                    match engine.render(std::slice::from_ref(&manifest.object)) {
                        Ok(renderings) => renderings.into_iter().find_map(|one| one.stall),
                        Err(error) => Some(error.to_string()),
                    }
                });
                assert!(complaint.is_none_or(
                    |message| manifest.about(&message).starts_with("file") && !message.contains("please report")
                ));
            }
        });
    }
}
