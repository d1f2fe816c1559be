//! One file's text, and the documents in it.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;
use serde_saphyr::granit_parser::ErrorKind;
use serde_saphyr::{ExternalMessageSource, Spanned};

use super::duplicate_keys::DuplicateKeys;
use super::line_index::LineIndex;

const MAX_FILE_BYTES: u64 = 64 << 20;
const MAX_DEPTH: usize = 100;
const MAX_NODES: usize = 5_000_000;
/// A few aliases can stand for billions of values.
const MAX_ALIASED_NODES: usize = 200_000;

pub struct Source {
    name: String,
    text: String,
    /// One for each document, with the number of lines before it. They are built only when a message needs them.
    line_indexes: OnceCell<Vec<(u64, Option<Spanned<LineIndex>>)>>,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self> {
        let name = if path == "-" { "standard input".to_owned() } else { path.display().to_string() };
        let open = || -> io::Result<Box<dyn Read>> {
            Ok(if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
        };
        let mut bytes: Vec<u8> = Vec::new();
        open().and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)).context(name.clone())?;
        Self::new(name, &bytes)
    }

    pub fn new(name: String, bytes: &[u8]) -> Result<Self> {
        ensure!(
            bytes.len() as u64 <= MAX_FILE_BYTES,
            "{name}: it is larger than {} MiB; split it",
            MAX_FILE_BYTES >> 20
        );
        // PowerShell writes UTF-16, with a byte order mark.
        let text = io::read_to_string(DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes))
            .map_err(|_| anyhow!("{name}: it is neither UTF-8 nor UTF-16 with a byte order mark; save it as UTF-8"))?;
        Ok(Self { name, text, line_indexes: OnceCell::new() })
    }

    pub fn documents(&self) -> Result<Vec<Value>> {
        let error: serde_saphyr::Error = match self.parse() {
            Ok(documents) => return Ok(documents),
            Err(error) => error,
        };
        let line: Option<u64> = error.location().map(|location| location.line()).filter(|line| *line > 0);
        let place = line.map_or(self.name.clone(), |line| format!("{}:{line}", self.name));
        if is_past_a_limit(&error) {
            bail!(
                "{place}: it is past a limit ({MAX_DEPTH} levels of nesting, {MAX_NODES} values, or {MAX_ALIASED_NODES} \
                 of them through aliases); split it, or write it out"
            );
        }
        Err(anyhow!("{place}: this is not valid YAML: {error}{}", hint(&self.text)))
    }

    /// A warning for each key that is given more than once.
    pub fn duplicate_keys(&self) -> Vec<String> {
        let documents = self.parse::<DuplicateKeys>().unwrap_or_default().into_iter().enumerate();
        let paths =
            documents.flat_map(|(document, DuplicateKeys(paths))| paths.into_iter().map(move |path| (document, path)));
        let warning = |(document, path): (usize, String)| {
            let (place, field) = (self.place(document, &path), path.trim_start_matches('.'));
            format!("{place}: {field}: it is given more than once, and as with kubectl only this last one counts")
        };
        paths.map(warning).collect()
    }

    fn parse<T: DeserializeOwned>(&self) -> Result<Vec<T>, serde_saphyr::Error> {
        let as_json: serde_json::Result<Vec<T>> = serde_json::Deserializer::from_str(&self.text).into_iter().collect();
        as_json.or_else(|_| yaml(&self.text))
    }

    /// `file:line` for the field at `path`, or for the nearest one above it that is there.
    pub fn place(&self, document: usize, path: &str) -> String {
        match self.line_indexes.get_or_init(|| self.line_indexes()).get(document) {
            Some((offset, Some(root))) => {
                format!("{}:{}", self.name, offset + root.value.line(path).unwrap_or(root.referenced.line()))
            }
            _ => self.name.clone(),
        }
    }

    /// JSON is YAML, but several objects in a row are not.
    fn line_indexes(&self) -> Vec<(u64, Option<Spanned<LineIndex>>)> {
        let mut stream = serde_json::Deserializer::from_str(&self.text).into_iter::<IgnoredAny>();
        let (mut line_indexes, mut start, mut lines): (Vec<_>, usize, u64) = Default::default();
        while let Some(parsed) = stream.next() {
            if parsed.is_err() {
                return yaml(&self.text).unwrap_or_default().into_iter().map(|root| (0, Some(root))).collect();
            }
            let piece: &str = &self.text[start..stream.byte_offset()];
            line_indexes.push((lines, yaml(piece).unwrap_or_default().pop()));
            (start, lines) = (stream.byte_offset(), lines + piece.matches('\n').count() as u64);
        }
        line_indexes
    }
}

fn yaml<T: DeserializeOwned>(text: &str) -> Result<Vec<T>, serde_saphyr::Error> {
    let mut options = serde_saphyr::options! {
        // An excerpt of the file could show a password.
        with_snippet: false,
        // As in kubectl, `0440` is octal.
        legacy_octal_numbers: true,
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::PassThrough,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_documents: MAX_NODES,
            max_nodes: MAX_NODES,
            max_events: 3 * MAX_NODES,
            max_aliases: MAX_ALIASED_NODES,
            max_merge_keys: MAX_ALIASED_NODES,
            enforce_alias_anchor_ratio: false,
        },
    };
    options.alias_limits.max_total_replayed_events = MAX_ALIASED_NODES;
    serde_saphyr::from_multiple_with_options(text, options)
}

fn is_past_a_limit(error: &serde_saphyr::Error) -> bool {
    use serde_saphyr::Error::{
        AliasError, AliasExpansionLimitExceeded, AliasReplayLimitExceeded, AliasReplayStackDepthExceeded, Budget,
        ExternalMessage,
    };
    match error {
        Budget { .. }
        | AliasReplayLimitExceeded { .. }
        | AliasExpansionLimitExceeded { .. }
        | AliasReplayStackDepthExceeded { .. } => true,
        AliasError { error, .. } => is_past_a_limit(error),
        // The scanner reads ahead, so it meets its own limit on brackets before the budget is asked.
        ExternalMessage { source, .. } => {
            matches!(&**source, ExternalMessageSource::Parser(error) if matches!(error.kind(), ErrorKind::RecursionLimitExceeded))
        }
        _ => false,
    }
}

/// Advice for what editors and web pages leave in a file. The parser's own error can point some lines later.
fn hint(text: &str) -> &'static str {
    let hints = [
        ("\0", "; if it is UTF-16 with no byte order mark, save it as UTF-8"),
        ("\u{feff}", "; remove the byte order mark that joining files left in it"),
        ("```", "; remove the ``` lines around it"),
        ("\n\t", "; indent with spaces, not tabs"),
        ("\u{a0}", "; replace its no-break spaces with plain ones"),
        ("{{", "; if it is a template, render that first"),
    ];
    hints.into_iter().find(|(mark, _)| text.contains(mark)).map_or("", |(_, hint)| hint)
}
