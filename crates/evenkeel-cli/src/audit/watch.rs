//! `audit --for`: watches every kind that may be watched.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use anyhow::{Result, bail};
use futures::StreamExt;
use futures::stream::{AbortHandle, SelectAll, abortable};
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout_at};

use super::changes::Changes;
use super::report::Finding;
use crate::cluster::{ApiKind, Cluster};
use crate::json::full_title;
use crate::output::{complain, counted};

/// These kinds are meant to be written all the time, so they are not watched.
const HEARTBEAT_KINDS: [&str; 3] = ["Event", "Lease", "Node"];
const LIST_TIMEOUT: Duration = Duration::from_secs(600);

pub async fn watch(cluster: &Cluster, namespace: Option<&str>, duration: Duration) -> Result<Vec<(String, Finding)>> {
    let is_watched = |kind: &&ApiKind| {
        kind.watchable
            && (kind.namespaced || namespace.is_none())
            && !HEARTBEAT_KINDS.contains(&kind.resource.kind.as_str())
    };
    let kinds: Vec<&ApiKind> = cluster.kinds.iter().filter(is_watched).collect();
    let open = |(index, kind): (usize, &&ApiKind)| {
        abortable(
            watcher::watcher(cluster.api(kind, namespace), Default::default())
                .default_backoff()
                .map(move |event| (index, event))
                .boxed(),
        )
    };
    let (mut events, handles): (SelectAll<_>, Vec<AbortHandle>) = kinds.iter().enumerate().map(open).unzip();
    let (mut listing, mut refused): (BTreeSet<usize>, Vec<&str>) = ((0..kinds.len()).collect(), Vec::new());
    // By uid. As text, an object takes a tenth of the memory.
    let (mut latest, mut changes): (BTreeMap<String, String>, BTreeMap<String, Changes>) = Default::default();
    let mut deadline = Instant::now() + LIST_TIMEOUT;

    while let Ok(Some((index, event))) = timeout_at(deadline, events.next()).await {
        let was_listing = !listing.is_empty();
        match event {
            Ok(Event::InitApply(object) | Event::Apply(object)) => {
                let (uid, mut after) = (object.metadata.uid.clone().unwrap_or_default(), json!(object));
                (after["apiVersion"], after["kind"]) =
                    (json!(kinds[index].resource.api_version), json!(kinds[index].resource.kind));
                let before: Option<Value> =
                    latest.insert(uid, after.to_string()).and_then(|text| serde_json::from_str(&text).ok());
                if let Some(before) = before
                    .filter(|before| before["metadata"]["resourceVersion"] != after["metadata"]["resourceVersion"])
                {
                    changes.entry(full_title(&after)).or_default().record(&before, &after);
                }
            }
            Ok(Event::Delete(object)) => drop(latest.remove(&object.metadata.uid.unwrap_or_default())),
            Ok(Event::InitDone) => drop(listing.remove(&index)),
            Err(_) if listing.remove(&index) => {
                handles[index].abort();
                refused.push(&kinds[index].resource.plural);
            }
            Ok(Event::Init) | Err(_) => {}
        }
        if was_listing && listing.is_empty() {
            announce(kinds.len(), &refused, duration)?;
            deadline = Instant::now() + duration;
        }
    }
    if !listing.is_empty() {
        bail!("listing the cluster took more than {} minutes; choose a namespace with -n", LIST_TIMEOUT.as_secs() / 60);
    }
    Ok(changes.into_iter().flat_map(|(object, changes)| changes.findings(&object)).collect())
}

fn announce(kinds: usize, refused: &[&str], duration: Duration) -> Result<()> {
    if refused.len() == kinds {
        bail!("cannot list any kind; ask an administrator for the right to list and watch");
    }
    if !refused.is_empty() {
        complain("warning", &format!("these cannot be listed, and are left out: {}", refused.join(", ")));
    }
    complain("note", &format!("watching {} for {duration:?}", counted(kinds - refused.len(), "kind")));
    Ok(())
}
