//! Classifies each write in an audit log by comparing it with earlier ones.
//!
//! A write is a *no-op* only if bodies prove it. With no bodies, it is *repeated* if one client keeps writing one
//! object while nothing happens around it that could be the reason.

use std::collections::BTreeMap;
use std::fmt;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::changes::without_bookkeeping;
use crate::meaning::fingerprint;

/// Fewer repeats are not reported, since one change can take an object through a few stages.
const MIN_REPEATS: usize = 4;
/// Status may change more often, since it follows an application that the log does not show.
const MIN_STATUS_REPEATS: usize = 20;
/// Writes that are further apart do not count as repeats.
const REPEAT_WINDOW: SignedDuration = SignedDuration::from_mins(15);
/// Between this many and twice as many objects are remembered.
const MAX_OBJECTS_PER_GENERATION: usize = 500_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Entry<'a> {
    stage: &'a str,
    verb: &'a str,
    #[serde(default, rename = "requestURI")]
    request_uri: String,
    #[serde(default)]
    pub user_agent: String,
    #[serde(default)]
    pub object_ref: ObjectRef,
    response_status: Option<Reply>,
    stage_timestamp: Option<&'a str>,
    #[serde(borrow)]
    request_object: Option<&'a RawValue>,
    #[serde(borrow)]
    response_object: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ObjectRef {
    api_group: String,
    resource: String,
    subresource: String,
    pub namespace: String,
    name: String,
}

#[derive(Deserialize)]
struct Reply {
    code: Option<u16>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum WriteClass {
    Useful,
    Failed,
    /// A run counts, as `more` writes, once it is long enough. `total` is for this object so far.
    Repeated {
        more: usize,
        total: usize,
    },
    NoOp {
        total: usize,
    },
}

#[derive(Default)]
pub struct WriteHistory {
    position: u64,
    objects: Recent<Object>,
    namespaces: Recent<Causes>,
}

#[derive(Clone, Copy, Default)]
struct Object {
    /// For itself, and for its subresources.
    runs: [Run; 2],
    /// Hashes of the last write's request and of what it left, where the log has them.
    request: Option<u64>,
    content: Option<u64>,
    repeated: usize,
    no_ops: usize,
}

#[derive(Clone, Copy, Default)]
struct Run {
    client: u64,
    position: u64,
    time: Timestamp,
    repeats: usize,
}

/// When something last happened in a namespace.
#[derive(Clone, Copy, Default)]
struct Causes {
    created_or_deleted: u64,
    edited: LastWrite,
    reported: LastWrite,
}

/// The last write with its client, and the last by any other client.
#[derive(Clone, Copy, Default)]
struct LastWrite {
    client: u64,
    position: u64,
    by_another: u64,
}

/// A bounded map. It keeps two generations of entries, and drops the older when the newer is full.
#[derive(Default)]
struct Recent<T>([BTreeMap<u64, T>; 2]);

impl Entry<'_> {
    pub fn is_write(&self) -> bool {
        let is_dry = self.request_uri.contains("dryRun=");
        self.stage == "ResponseComplete" && ["create", "update", "patch", "delete"].contains(&self.verb) && !is_dry
    }
}

impl WriteHistory {
    pub fn classify(&mut self, entry: &Entry<'_>) -> WriteClass {
        let ObjectRef { api_group, resource, subresource, namespace, name } = &entry.object_ref;
        let code: u16 = entry.response_status.as_ref().and_then(|reply| reply.code).unwrap_or(200);
        let is_heartbeat = ["events", "leases", "nodes"].contains(&resource.as_str()) || resource.ends_with("reviews");
        if code >= 300 || is_heartbeat || subresource == "token" {
            return if code >= 300 { WriteClass::Failed } else { WriteClass::Useful };
        }
        self.position += 1;
        let (client, position, is_status) = (fingerprint(&entry.user_agent), self.position, subresource == "status");
        let time: Timestamp = entry.stage_timestamp.and_then(|time| time.parse().ok()).unwrap_or_default();
        let object = self.objects.get(fingerprint((api_group, resource, namespace, name)));
        let causes = self.namespaces.get(fingerprint(namespace));

        let is_update = ["update", "patch"].contains(&entry.verb) && code != 201;
        let proof = object.proves_no_op(entry, is_update);
        let cause: u64 = causes.created_or_deleted.max(causes.edited.other_than(client)).max(if is_status {
            causes.reported.other_than(client)
        } else {
            0
        });
        match (is_update, is_status) {
            _ if proof == Some(true) => {}
            (false, _) => causes.created_or_deleted = position,
            (true, false) => causes.edited.note(client, position),
            (true, true) => causes.reported.note(client, position),
        }

        let (run, answered) = {
            let [own, other] = if is_status { [object.runs[1], object.runs[0]] } else { object.runs };
            (own, other.position > own.position && other.client != client)
        };
        let goes_on = is_update
            && proof.is_none()
            && run.client == client
            && run.position >= cause
            && !answered
            && time.duration_since(run.time) < REPEAT_WINDOW;
        let repeats: usize = if goes_on { run.repeats + 1 } else { 0 };
        object.runs[usize::from(is_status)] = Run { client, position, time, repeats };
        let enough = if is_status { MIN_STATUS_REPEATS } else { MIN_REPEATS };
        if proof == Some(true) {
            object.no_ops += 1;
            return WriteClass::NoOp { total: object.no_ops };
        }
        let more = if repeats == enough { enough } else { usize::from(repeats > enough) };
        object.repeated += more;
        if more == 0 { WriteClass::Useful } else { WriteClass::Repeated { more, total: object.repeated } }
    }
}

impl Object {
    /// Whether the bodies show that this write changed nothing, if they show either.
    fn proves_no_op(&mut self, entry: &Entry<'_>, is_update: bool) -> Option<bool> {
        let tree = |body: Option<&RawValue>| body.and_then(|body| serde_json::from_str::<Value>(body.get()).ok());
        let (request, reply) =
            (tree(entry.request_object), tree(entry.response_object).filter(|reply| reply["kind"] != "Scale"));
        let version = |body: &Value| body["metadata"]["resourceVersion"].as_str().map(str::to_owned);
        let unmoved =
            request.as_ref().and_then(version).zip(reply.as_ref().and_then(version)).map(|(sent, got)| sent == got);
        // A JSON patch, which is a list, can have an effect each time.
        let request = request
            .filter(Value::is_object)
            .map(|body| fingerprint((&entry.object_ref.subresource, without_bookkeeping(&body))));
        let content = reply.map(|body| fingerprint(without_bookkeeping(&body)));
        let is_same = |now: Option<u64>, last: Option<u64>| Some(now? == last?);
        let proof =
            unmoved.filter(|unmoved| *unmoved).or(is_same(content, self.content)).or(is_same(request, self.request));
        (self.request, self.content) = (request, content);
        proof.filter(|_| is_update)
    }
}

impl LastWrite {
    fn note(&mut self, client: u64, position: u64) {
        *self = Self { client, position, by_another: self.other_than(client) };
    }

    fn other_than(self, client: u64) -> u64 {
        if self.client == client { self.by_another } else { self.position }
    }
}

impl<T: Copy + Default> Recent<T> {
    fn get(&mut self, key: u64) -> &mut T {
        let [young, old] = &mut self.0;
        if young.len() >= MAX_OBJECTS_PER_GENERATION {
            *old = std::mem::take(young);
        }
        young.entry(key).or_insert_with(|| old.get(&key).copied().unwrap_or_default())
    }
}

impl fmt::Display for ObjectRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts = [&self.resource, &self.namespace, &self.name, &self.subresource].map(String::as_str);
        f.write_str(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<&str>>().join("/"))
    }
}
