//! mongod's replies as Prometheus' text, under two sets of names.
//!
//! Upstream's agent names a number by its path in `serverStatus`, and MongoDB's dashboards use those names. Most other
//! dashboards use the ones that Percona's exporter has in its compatible mode.

use std::collections::BTreeMap;

use mongodb::bson::{Bson, Document, doc};

use crate::driver::{Error, Session, documents};

/// The parts of `serverStatus` whose every number is served. The rest would be thousands of series for each member.
const SECTIONS: [&str; 21] = [
    "asserts",
    "catalogStats",
    "connections",
    "extra_info",
    "flowControl",
    "globalLock",
    "mem",
    "metrics.cursor",
    "metrics.document",
    "metrics.operation",
    "metrics.queryExecutor",
    "metrics.repl",
    "metrics.ttl",
    "network",
    "opLatencies",
    "opcounters",
    "opcountersRepl",
    "transactions",
    "uptime",
    "uptimeMillis",
    "wiredTiger.cache",
];
/// Each is a name, a label, and the part of `serverStatus` whose numbers' names are that label's values.
const FAMILIES: [(&str, &str, &str); 9] = [
    ("asserts_total", "type", "asserts"),
    ("connections", "state", "connections"),
    ("memory", "type", "mem"),
    ("mongod_global_lock_client", "type", "globalLock.activeClients"),
    ("mongod_global_lock_current_queue", "type", "globalLock.currentQueue"),
    ("mongod_metrics_cursor_open", "state", "metrics.cursor.open"),
    ("mongod_metrics_document_total", "state", "metrics.document"),
    ("mongod_op_counters_repl_total", "type", "opcountersRepl"),
    ("op_counters_total", "type", "opcounters"),
];
/// Each is a name, its labels, and the path of its number.
const ALIASES: [(&str, Labels<'_>, &str); 14] = [
    ("instance_uptime_seconds", &[], "uptime"),
    ("metrics_cursor_timed_out", &[], "metrics.cursor.timedOut"),
    ("mongod_op_latencies_latency_total", &[("type", "command")], "opLatencies.commands.latency"),
    ("mongod_op_latencies_latency_total", &[("type", "read")], "opLatencies.reads.latency"),
    ("mongod_op_latencies_latency_total", &[("type", "write")], "opLatencies.writes.latency"),
    ("mongod_op_latencies_ops_total", &[("type", "command")], "opLatencies.commands.ops"),
    ("mongod_op_latencies_ops_total", &[("type", "read")], "opLatencies.reads.ops"),
    ("mongod_op_latencies_ops_total", &[("type", "write")], "opLatencies.writes.ops"),
    ("mongod_wiredtiger_cache_bytes", &[("type", "dirty")], "wiredTiger.cache.tracked dirty bytes in the cache"),
    ("mongod_wiredtiger_cache_bytes", &[("type", "total")], "wiredTiger.cache.bytes currently in the cache"),
    ("mongod_wiredtiger_cache_max_bytes", &[], "wiredTiger.cache.maximum bytes configured"),
    ("network_bytes_total", &[("state", "in_bytes")], "network.bytesIn"),
    ("network_bytes_total", &[("state", "out_bytes")], "network.bytesOut"),
    ("network_metrics_num_requests_total", &[], "network.numRequests"),
];

type Labels<'a> = &'a [(&'a str, &'a str)];

/// A reply is empty where the member has none to give, as an arbiter has no oplog.
#[derive(Default)]
pub struct Replies {
    server: Document,
    set: Document,
    disk: Document,
    oldest_entry: Document,
    newest_entry: Document,
}

pub async fn ask(session: &Session) -> Result<Replies, Error> {
    let entry = |order: i32| doc! {"find": "oplog.rs", "sort": {"$natural": order}, "limit": 1, "singleBatch": true, "projection": {"ts": 1}};
    Ok(Replies {
        server: session.run("admin", doc! {"serverStatus": 1}).await?,
        set: session.run("admin", doc! {"replSetGetStatus": 1, "initialSync": 0}).await.unwrap_or_default(),
        disk: session.run("local", doc! {"dbStats": 1}).await.unwrap_or_default(),
        oldest_entry: session.run("local", entry(1)).await.unwrap_or_default(),
        newest_entry: session.run("local", entry(-1)).await.unwrap_or_default(),
    })
}

/// `None` is a mongod that did not answer.
pub fn exposition(replies: Option<&Replies>) -> String {
    let mut series = Series::default();
    series.add("up", &[], Some(replies.is_some().into()));
    if let Some(replies) = replies {
        series.set = at(&replies.server, "repl.setName").and_then(Bson::as_str).unwrap_or_default();
        series.add_server(&replies.server);
        series.add_members(&replies.set);
        for size in ["fsUsedSize", "fsTotalSize"] {
            series.add(&format!("dbstats_{size}"), &[("database", "local")], replies.disk.get(size).and_then(number));
        }
        for (end, reply) in [("tail", &replies.oldest_entry), ("head", &replies.newest_entry)] {
            let entry = reply.get_document("cursor").ok().and_then(|cursor| documents(cursor, "firstBatch").next());
            series.add(&format!("mongod_replset_oplog_{end}_timestamp"), &[], entry.and_then(|e| number(e.get("ts")?)));
        }
    }
    series.values.iter().map(|(series, value)| format!("{series} {value}\n")).collect()
}

#[derive(Default)]
struct Series<'a> {
    set: &'a str,
    /// By name and labels, so no series is there twice.
    values: BTreeMap<String, f64>,
}

impl Series<'_> {
    fn add_server(&mut self, status: &Document) {
        for path in SECTIONS {
            at(status, path).into_iter().for_each(|section| self.add_all(path, section));
        }
        for (name, label, path) in FAMILIES {
            for (field, value) in at(status, path).and_then(Bson::as_document).into_iter().flatten() {
                self.add(name, &[(label, field)], number(value));
            }
        }
        for (name, labels, path) in ALIASES {
            self.add(name, labels, at(status, path).and_then(number));
        }
    }

    fn add_members(&mut self, status: &Document) {
        let (set, members) = (self.set, || documents(status, "members"));
        let field = |member: &Document, name: &str| member.get(name).and_then(number);
        let state = |member: &Document| member.get_str("stateStr").unwrap_or_default().to_owned();
        let latest = members().find(|member| state(member) == "PRIMARY").and_then(|first| field(first, "optimeDate"));
        self.add("mongod_replset_my_state", &[("set", set)], field(status, "myState"));
        let count = Some(members().count() as f64).filter(|count| *count > 0.0);
        self.add("mongod_replset_number_of_members", &[("set", set)], count);
        for member in members() {
            let state = state(member);
            let labels = [("name", member.get_str("name").unwrap_or_default()), ("set", set), ("state", &state)];
            let lag = latest.zip(field(member, "optimeDate")).map(|(latest, own)| (latest - own).max(0.0));
            self.add("mongod_replset_member_replication_lag", &labels, lag.filter(|_| state == "SECONDARY"));
            self.add("mongod_replset_member_health", &labels, field(member, "health"));
            self.add("mongod_replset_member_state", &labels, field(member, "state"));
        }
    }

    fn add_all(&mut self, path: &str, value: &Bson) {
        match value.as_document() {
            Some(fields) => fields.iter().for_each(|(name, value)| self.add_all(&format!("{path}.{name}"), value)),
            None => self.add(path, &[], number(value)),
        }
    }

    fn add(&mut self, name: &str, labels: Labels<'_>, value: Option<f64>) {
        let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let label = |(name, value): &(&str, &str)| {
            format!("{name}=\"{}\"", value.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
        };
        let set = [("cl_name", self.set), ("rs_nm", self.set)];
        let labels = set.iter().filter(|_| !self.set.is_empty()).chain(labels).map(label);
        let series = format!("mongodb_{}{{{}}}", Vec::from_iter(words).join("_"), Vec::from_iter(labels).join(","));
        self.values.extend(value.filter(|value| value.is_finite()).map(|value| (series, value)));
    }
}

fn at<'a>(document: &'a Document, path: &str) -> Option<&'a Bson> {
    let mut fields = path.split('.');
    let first = document.get(fields.next()?)?;
    fields.try_fold(first, |value, field| value.as_document()?.get(field))
}

/// A time is in seconds.
fn number(value: &Bson) -> Option<f64> {
    match value {
        Bson::Int32(number) => Some((*number).into()),
        Bson::Int64(number) => Some(*number as f64),
        Bson::Double(number) => Some(*number),
        Bson::DateTime(time) => Some(time.timestamp_millis() as f64 / 1000.0),
        Bson::Timestamp(timestamp) => Some(timestamp.time.into()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use mongodb::bson::DateTime;

    use super::*;

    #[test]
    fn a_number_has_both_its_names_and_a_sets_name_stays_text() {
        let member = |name: &str, state: &str, seconds: i64| doc! {"name": name, "stateStr": state, "optimeDate": DateTime::from_millis(seconds * 1000)};
        let replies = Replies {
            server: doc! {
                "repl": {"setName": "a\"}\\"},
                "opcounters": {"insert": 7_i64, "odd": "text"},
                "wiredTiger": {"cache": {"bytes currently in the cache": 5, "pages (max)": f64::NAN}},
            },
            set: doc! {"members": [member("p", "PRIMARY", 50), member("s", "SECONDARY", 8), member("d", "DOWN", 0)]},
            ..Replies::default()
        };
        let expected = r#"mongodb_mongod_replset_member_replication_lag{SET,name="s",set="NAME",state="SECONDARY"} 42
mongodb_mongod_replset_number_of_members{SET,set="NAME"} 3
mongodb_mongod_wiredtiger_cache_bytes{SET,type="total"} 5
mongodb_op_counters_total{SET,type="insert"} 7
mongodb_opcounters_insert{SET} 7
mongodb_up{} 1
mongodb_wiredTiger_cache_bytes_currently_in_the_cache{SET} 5
"#;
        let expected = expected.replace("SET", r#"cl_name="NAME",rs_nm="NAME""#).replace("NAME", r#"a\"}\\"#);
        assert_eq!((exposition(Some(&replies)), exposition(None)), (expected, "mongodb_up{} 0\n".to_owned()));
    }
}
