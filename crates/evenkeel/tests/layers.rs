//! The table of imports in `docs/project/architecture.md`.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

const LAYERS: [(&str, &[&str]); 10] = [
    ("object", &[]),
    ("pki", &["object"]),
    ("membership", &["object"]),
    ("api", &["object", "pki", "membership"]),
    ("reconcile", &["object", "pki", "membership", "api"]),
    ("cluster", &["object", "api"]),
    ("controller", &["object", "pki", "membership", "api", "reconcile", "cluster"]),
    ("simulate", &["object", "pki", "membership", "api", "reconcile", "cluster"]),
    ("manifests", &["object", "api"]),
    ("engine", &["object", "pki", "api", "reconcile", "cluster", "controller", "simulate", "manifests"]),
];

fn files(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().flat_map(|entry| files(&entry.path())).collect(),
        Err(_) => vec![path.to_owned()],
    }
}

/// The first segment of each path from the root, which `depth` times `super` is too. Comments may link anywhere.
fn imports(source: &str, depth: usize) -> BTreeSet<String> {
    let (mut found, mut depth) = (BTreeSet::new(), depth);
    for line in source.lines().filter(|line| !line.trim_start().starts_with("//")) {
        depth += usize::from(line == "mod tests {");
        for root in ["crate::".to_owned(), "super::".repeat(depth)] {
            let segments = line.split(&root).skip(1).map(|rest| rest.split(|c: char| !c.is_alphanumeric() && c != '_'));
            found.extend(segments.filter_map(|mut words| words.next().map(str::to_owned)));
        }
    }
    found
}

#[test]
fn each_layer_imports_only_those_below_it() {
    let src = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut seen = BTreeSet::new();
    for file in files(&src).into_iter().filter(|file| !file.ends_with("src/lib.rs")) {
        let module = file.strip_prefix(&src).unwrap().with_extension("");
        let parts: Vec<&str> = module.iter().filter_map(|part| part.to_str()).filter(|part| *part != "mod").collect();
        let (layer, allowed) = LAYERS.iter().find(|(layer, _)| *layer == parts[0]).expect("a layer of the table");
        for import in imports(&fs::read_to_string(&file).unwrap(), parts.len()) {
            assert!(import == *layer || allowed.contains(&&*import), "{} imports crate::{import}", module.display());
        }
        seen.insert(*layer);
    }
    assert_eq!(seen.len(), LAYERS.len());
}

#[test]
fn no_spelling_of_an_import_is_missed() {
    let source =
        "use crate::a::B;\nuse super::super::c;\nuse super::sibling;\n/// [`crate::Doc`]\nuse crate::{D, e::F};";
    assert_eq!(Vec::from_iter(imports(source, 2)), ["", "a", "c"]);
}
