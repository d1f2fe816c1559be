//! The findings of an audit, grouped by writer.

use std::collections::BTreeMap;
use std::fmt;

use serde::Serialize;

use crate::output::{BAD, BOLD, PLAIN, counted, paint};

/// The limit for each writer. It applies to text, and to JSON if the findings come from a log.
pub const MAX_FINDINGS_SHOWN: usize = 10;

/// A field manager, or a user agent.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Writer {
    pub name: String,
    /// The revisions or writes that were for nothing.
    pub wasted: usize,
    /// From a log: all of its writes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tally: Option<WriteCounts>,
    /// The worst first.
    pub findings: Vec<Finding>,
}

#[derive(Clone, Serialize)]
pub struct Finding {
    /// `needless`, `idle`, `fight`, `repeated` or `no-op`.
    pub verdict: &'static str,
    pub object: String,
    pub count: usize,
    pub detail: String,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WriteCounts {
    pub writes: usize,
    pub failed: usize,
    pub repeated: usize,
    pub no_op: usize,
}

pub fn by_manager(findings: Vec<(String, Finding)>) -> Vec<Writer> {
    let mut writers: BTreeMap<String, Writer> = BTreeMap::new();
    for (name, finding) in findings {
        let writer = writers.entry(name.clone()).or_insert_with(|| Writer { name, ..Writer::default() });
        writer.wasted += finding.count;
        writer.findings.push(finding);
    }
    writers.into_values().collect()
}

pub fn lines(writer: &Writer) -> Vec<String> {
    let summary =
        writer.tally.as_ref().map_or_else(|| counted(writer.findings.len(), "finding"), WriteCounts::to_string);
    let mut lines = vec![format!("{}: {summary}", paint(if writer.wasted > 0 { BOLD } else { PLAIN }, &writer.name))];
    for Finding { verdict, object, count, detail } in writer.findings.iter().take(MAX_FINDINGS_SHOWN) {
        lines.push(format!(
            "  {} {count:>5}  {}",
            paint(BAD, &format!("{verdict:8}")),
            paint(PLAIN, format!("{object}  {detail}").trim_end())
        ));
    }
    let more = writer.findings.len().saturating_sub(MAX_FINDINGS_SHOWN);
    lines.extend((more > 0).then(|| format!("  and {more} more, which -o json lists")));
    lines
}

impl fmt::Display for WriteCounts {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&counted(self.writes, "write"))?;
        let parts = [(self.no_op, "no-op"), (self.repeated, "repeated"), (self.failed, "failed")];
        parts.into_iter().filter(|(count, _)| *count > 0).try_for_each(|(count, what)| write!(f, ", {count} {what}"))
    }
}
