//! `audit --log`: reads an API server's audit log as a stream, in bounded memory.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

use anyhow::{Context, Result, ensure};

use super::report::{Finding, MAX_FINDINGS_SHOWN, WriteCounts, Writer};
use super::write_history::{Entry, WriteClass, WriteHistory};
use crate::output::{complain, counted};

/// The server refuses a request of more than 3 MiB, and an entry has a request and a reply.
const MAX_LINE_BYTES: u64 = 16 << 20;
const MAX_AGENTS: usize = 10_000;
const MAX_AGENT_BYTES: usize = 200;

pub fn read(path: &Path, namespace: Option<&str>) -> Result<Vec<Writer>> {
    let open = || -> io::Result<Box<dyn Read>> {
        Ok(if path == "-" { Box::new(io::stdin()) } else { Box::new(File::open(path)?) })
    };
    let (writers, unread) = open()
        .map_err(Into::into)
        .and_then(|log| scan(BufReader::with_capacity(1 << 16, log), namespace))
        .with_context(|| path.display().to_string())?;
    if unread > 0 {
        complain("warning", &format!("{} could not be read as an audit entry", counted(unread, "line")));
    }
    Ok(writers)
}

/// Returns the writers, and the number of lines that are not audit entries.
fn scan(mut log: impl BufRead, namespace: Option<&str>) -> Result<(Vec<Writer>, usize)> {
    ensure!(!log.fill_buf()?.starts_with(&[0x1f, 0x8b]), "it is compressed; use `zcat FILE | evenkeel audit --log -`");
    let (mut history, mut writers): (WriteHistory, BTreeMap<String, Writer>) = Default::default();
    let (mut line, mut entries, mut unread): (Vec<u8>, usize, usize) = Default::default();
    while log.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut line)? > 0 {
        if line.len() as u64 == MAX_LINE_BYTES && !line.ends_with(b"\n") {
            log.skip_until(b'\n')?;
        }
        // A collector may have put its own stamp in front.
        let start: usize = line.iter().position(|byte| *byte == b'{').unwrap_or(0);
        match serde_json::from_slice::<Entry<'_>>(&line[start..]) {
            Ok(entry) => {
                entries += 1;
                if entry.is_write() && namespace.is_none_or(|only| entry.object_ref.namespace == only) {
                    let agent: &str = &entry.user_agent[..entry.user_agent.floor_char_boundary(MAX_AGENT_BYTES)];
                    let agent = match agent {
                        "" => "(no user agent)",
                        _ if writers.len() >= MAX_AGENTS && !writers.contains_key(agent) => "(all others)",
                        _ => agent,
                    };
                    let writer = writers
                        .entry(agent.to_owned())
                        .or_insert_with(|| Writer { name: agent.to_owned(), ..Writer::default() });
                    count(writer, &entry, history.classify(&entry));
                }
            }
            Err(_) => unread += usize::from(!line.trim_ascii().is_empty()),
        }
        line.clear();
    }
    ensure!(entries > 0, "it has no audit entry; give the file of --audit-log-path, with one JSON event on each line");
    Ok((writers.into_values().collect(), unread))
}

fn count(writer: &mut Writer, entry: &Entry<'_>, class: WriteClass) {
    let tally: &mut WriteCounts = writer.tally.get_or_insert_default();
    tally.writes += 1;
    let (verdict, counter, more, total): (&str, &mut usize, usize, usize) = match class {
        WriteClass::Useful => return,
        WriteClass::Failed => return tally.failed += 1,
        WriteClass::Repeated { more, total } => ("repeated", &mut tally.repeated, more, total),
        WriteClass::NoOp { total } => ("no-op", &mut tally.no_op, 1, total),
    };
    *counter += more;
    writer.wasted += more;
    // Only the worst objects are kept.
    let object = entry.object_ref.to_string();
    writer.findings.retain(|finding| (finding.verdict, &finding.object) != (verdict, &object));
    writer.findings.push(Finding { verdict, object, count: total, detail: String::new() });
    writer.findings.sort_by_key(|finding| std::cmp::Reverse(finding.count));
    writer.findings.truncate(MAX_FINDINGS_SHOWN);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fuzzed_log_never_has_more_findings_than_writes() {
        let body = r#"{"metadata":{"resourceVersion":"1"},"data":{}}"#;
        let entry =
            r#""stage":"ResponseComplete","verb":"update","userAgent":"a","objectRef":{"resource":"b","name":"c"}"#;
        let samples = [
            format!(r#"{{{entry},"stageTimestamp":"2026-01-01T00:00:00Z","responseStatus":{{"code":200}}}}"#),
            format!(r#"{{{entry},"requestObject":{body},"responseObject":{body}}}"#),
        ];
        evenkeel_testkit::fuzz(1000, &samples.each_ref().map(String::as_str), |text| {
            // A sound entry comes first, so there is no reason to refuse the log.
            let log = format!("{}\n{}", samples[0], format!("{text}\n").repeat(6));
            let (writers, _) = scan(log.as_bytes(), None).unwrap();
            assert!(writers.iter().any(|writer| writer.name == "a"));
            for writer in writers {
                let tally = writer.tally.unwrap();
                assert!(
                    tally.failed + tally.no_op + tally.repeated <= tally.writes
                        && writer.wasted == tally.no_op + tally.repeated
                );
            }
        });
    }
}
