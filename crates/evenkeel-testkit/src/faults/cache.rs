//! A watch cache of a run's namespace, which also counts creates, deletes and revisions. It bypasses the proxy, so no
//! fault affects it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::{AsyncBufReadExt, StreamExt};
use http::Method;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::{OnceCell, watch};
use tokio::task::JoinSet;

use super::model::{Objects, Write};
use super::state::{Counts, title};

pub type Observer = Box<dyn Fn(Option<&Value>, Option<&Value>) -> Result<()> + Send + Sync>;

pub struct NamespaceCache {
    pub namespace: String,
    pub client: kube::Client,
    pub store: Arc<Store>,
    watched: Mutex<BTreeMap<String, Arc<OnceCell<()>>>>,
    watches: Mutex<JoinSet<()>>,
}

pub struct Store {
    pub contents: Mutex<Contents>,
    /// The number of changes so far.
    pub changes: watch::Sender<usize>,
    observer: Observer,
}

#[derive(Default)]
pub struct Contents {
    pub objects: Objects,
    pub counts: Counts,
    /// The first thing that the model said must never happen.
    pub violation: Option<String>,
    /// The collection's path, for each kind that has had an object.
    pub collections: BTreeMap<String, String>,
    /// For each object: the newest version, or that of its deletion.
    versions: BTreeMap<String, u64>,
}

impl NamespaceCache {
    pub fn new(client: kube::Client, namespace: String, observer: Observer) -> Self {
        let store = Arc::new(Store { contents: Mutex::default(), changes: watch::Sender::new(0), observer });
        Self { namespace, client, store, watched: Mutex::default(), watches: Mutex::default() }
    }

    /// Starts watching a collection, and returns once the watch is open.
    pub async fn watch_collection(&self, collection: &str) -> Result<()> {
        let begun = self.watched.lock().entry(collection.to_owned()).or_default().clone();
        let begin = async || {
            // A kind's first watch is refused while the server fills its cache.
            let mut lines = loop {
                let request =
                    http::Request::get(self.path(collection) + "?watch=true&resourceVersion=0").body(Vec::new())?;
                match self.client.request_stream(request).await {
                    Err(kube::Error::Api(status)) if status.code == 404 => return Ok(()),
                    Err(kube::Error::Api(status)) if status.code == 429 => {
                        tokio::time::sleep(Duration::from_millis(100)).await
                    }
                    stream => break Box::pin(stream?).lines(),
                }
            };
            let (store, collection) = (self.store.clone(), collection.to_owned());
            self.watches.lock().spawn(async move {
                while let Some(Ok(line)) = lines.next().await {
                    store.record(&collection, serde_json::from_str(&line).unwrap_or_default());
                }
                store.contents.lock().violation.get_or_insert(format!("the kit's own watch of {collection} ended"));
            });
            Ok::<(), anyhow::Error>(())
        };
        begun.get_or_try_init(begin).await.copied()
    }

    /// Whether it has caught up with the reply to a write.
    pub fn has_seen(&self, reply: &Value) -> bool {
        self.store.contents.lock().versions.get(&title(reply)).is_some_and(|newest| *newest >= version(reply))
    }

    pub async fn write(&self, write: &Write) -> Result<Value> {
        match write {
            Write::Status(object, status) => {
                let patch =
                    json!({"metadata": {"resourceVersion": object["metadata"]["resourceVersion"]}, "status": status});
                self.patch(object, "/status", &patch).await
            }
            Write::Delete(object) => {
                self.send(Method::DELETE, &self.path_of(object).await?, "application/json", &json!({})).await
            }
            Write::Create(object) => {
                let path = self.path(&self.collection_of(object).await?) + "?fieldManager=test";
                let made = self.send(Method::POST, &path, "application/json", object).await?;
                if object["status"].is_null() {
                    Ok(made)
                } else {
                    self.patch(&made, "/status", &json!({"status": object["status"]})).await
                }
            }
        }
    }

    /// A merge patch, by the manager `test`.
    pub async fn patch(&self, object: &Value, subresource: &str, patch: &Value) -> Result<Value> {
        let path = format!("{}{subresource}?fieldManager=test", self.path_of(object).await?);
        self.send(Method::PATCH, &path, "application/merge-patch+json", patch).await
    }

    pub async fn get(&self, path: &str) -> Result<Value> {
        Ok(self.client.request(http::Request::get(path).body(Vec::new())?).await?)
    }

    async fn send(&self, method: Method, path: &str, format: &str, body: &Value) -> Result<Value> {
        let request = http::Request::builder().method(method).uri(path).header("content-type", format);
        Ok(self.client.request(request.body(serde_json::to_vec(body)?)?).await?)
    }

    /// The path of an object's collection, which is watched from then on.
    pub async fn collection_of(&self, object: &Value) -> Result<String> {
        let [api_version, kind] = ["apiVersion", "kind"].map(|field| object[field].as_str().unwrap_or_default());
        if let Some(known) = self.store.contents.lock().collections.get(kind) {
            return Ok(known.clone());
        }
        let root = format!("/{}/{api_version}", if api_version.contains('/') { "apis" } else { "api" });
        let offered = self.get(&root).await?;
        let entry = offered["resources"].as_array().into_iter().flatten().find(|entry| entry["kind"] == kind);
        let collection = format!(
            "{root}/{}",
            entry.and_then(|entry| entry["name"].as_str()).with_context(|| format!("there is no kind {kind}"))?
        );
        self.watch_collection(&collection).await?;
        Ok(collection)
    }

    async fn path_of(&self, object: &Value) -> Result<String> {
        Ok(format!(
            "{}/{}",
            self.path(&self.collection_of(object).await?),
            object["metadata"]["name"].as_str().unwrap_or_default()
        ))
    }

    fn path(&self, collection: &str) -> String {
        let (root, plural) = collection.rsplit_once('/').unwrap_or_default();
        format!("{root}/namespaces/{}/{plural}", self.namespace)
    }
}

impl Store {
    fn record(&self, collection: &str, mut event: Value) {
        let (mut object, mut contents) = (event["object"].take(), self.contents.lock());
        let Some(Value::Object(metadata)) = object.get_mut("metadata").filter(|metadata| metadata["name"].is_string())
        else {
            return;
        };
        metadata.remove("managedFields");
        let title = title(&object);
        contents.collections.insert(object["kind"].as_str().unwrap_or_default().to_owned(), collection.to_owned());
        contents.versions.insert(title.clone(), version(&object));
        let (before, after) = (contents.objects.0.remove(&title), Some(object).filter(|_| event["type"] != "DELETED"));
        contents.counts.note(before.as_ref(), after.as_ref());
        if let Err(error) = (self.observer)(before.as_ref(), after.as_ref()) {
            contents.violation.get_or_insert(format!("{error:#}"));
        }
        contents.objects.0.extend(after.map(|after| (title, after)));
        self.changes.send_modify(|count| *count += 1);
    }
}

fn version(object: &Value) -> u64 {
    object["metadata"]["resourceVersion"].as_str().and_then(|version| version.parse().ok()).unwrap_or(0)
}
