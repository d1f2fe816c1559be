//! Reads manifests as people save them, and prints them as kubectl does.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde_json::{Value, json};

use crate::options::Format;

const LARGEST_FILE: u64 = 64 << 20;

/// The objects in a file, in the manifests of a folder, or on standard input for `-`.
pub fn read(path: &Path) -> Result<Vec<Value>> {
    if !path.is_dir() {
        let source = || -> io::Result<Box<dyn Read>> {
            Ok(if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
        };
        return source().map_err(Into::into).and_then(parse).with_context(|| path.display().to_string());
    }
    let entries = fs::read_dir(path).with_context(|| path.display().to_string())?;
    let mut files: Vec<PathBuf> = entries.map(|entry| Ok(entry?.path())).collect::<Result<_>>()?;
    files.retain(|file| {
        file.is_file() && file.extension().is_some_and(|end| ["yaml", "yml", "json"].iter().any(|known| end == *known))
    });
    files.sort();
    Ok(files.iter().map(|file| read(file)).collect::<Result<Vec<Vec<Value>>>>()?.concat())
}

fn parse(source: impl Read) -> Result<Vec<Value>> {
    let mut bytes: Vec<u8> = Vec::new();
    source.take(LARGEST_FILE + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= LARGEST_FILE, "is larger than {} MiB; split it", LARGEST_FILE >> 20);
    let text: String =
        decode(&bytes).context("is neither UTF-8 nor UTF-16 with a byte order mark; save it as UTF-8")?;
    let as_json: serde_json::Result<Vec<Value>> = serde_json::Deserializer::from_str(&text).into_iter().collect();
    let documents: Vec<Value> = as_json.or_else(|_| yaml(&text))?;

    let mut objects: Vec<Value> = Vec::new();
    for (index, mut document) in documents.into_iter().enumerate().filter(|(_, document)| !document.is_null()) {
        let is_list: bool =
            document["kind"].as_str().is_some_and(|kind| kind.ends_with("List")) && document["items"].is_array();
        let items: Vec<Value> =
            if is_list { serde_json::from_value(document["items"].take())? } else { vec![document] };
        if items.iter().any(|item| !item["kind"].is_string() || !item["apiVersion"].is_string()) {
            bail!("document {} is not a Kubernetes object; give it an apiVersion and a kind", index + 1);
        }
        objects.extend(items);
    }
    Ok(objects)
}

/// An error's excerpt of the file could show a password, so it is left out.
fn yaml(text: &str) -> Result<Vec<Value>> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        // As in kubectl, `0440` is octal.
        legacy_octal_numbers: true,
        budget: serde_saphyr::budget! { max_documents: 100_000, max_nodes: 20_000_000, max_events: 40_000_000 },
    };
    serde_saphyr::from_multiple_with_options(text, options).map_err(|error| anyhow!("is not valid YAML: {error}"))
}

/// PowerShell writes UTF-16, and some editors put a byte order mark on UTF-8.
fn decode(bytes: &[u8]) -> Option<String> {
    let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| {
        let (pairs, []) = bytes.as_chunks() else { return None };
        String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<u16>>()).ok()
    };
    match bytes {
        [0xFF, 0xFE, rest @ ..] => utf16(rest, u16::from_le_bytes),
        [0xFE, 0xFF, rest @ ..] => utf16(rest, u16::from_be_bytes),
        [0xEF, 0xBB, 0xBF, rest @ ..] | rest => String::from_utf8(rest.to_vec()).ok(),
    }
}

pub fn print(objects: &[Value], format: Format) -> Result<()> {
    let text: String = match format {
        Format::Yaml => serde_saphyr::to_string_multiple(objects)?,
        Format::Json => format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": objects})),
    };
    Ok(io::stdout().write_all(text.as_bytes())?)
}

/// `Kind/name`, for messages.
pub fn title(object: &Value) -> String {
    format!(
        "{}/{}",
        object["kind"].as_str().unwrap_or_default(),
        object["metadata"]["name"].as_str().unwrap_or_default()
    )
}
