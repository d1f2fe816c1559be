//! The peer: the safe steps and nothing else. It assumes that nothing fails and that member 0 stays primary, keeps no
//! status, and runs the operator's own pods.

use std::io::Write;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use k8s_openapi::api::apps::v1::StatefulSet;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use kube::api::{DeleteParams, Patch};
use mongodb::bson::{Bson, Document, doc};
use serde_json::{Value, json};

use crate::mongodb::mongod::Mongod;
use crate::mongodb::{NAME, ReplicaSet, TIMEOUT, is_ready, manifest};
use crate::operator::evenkeel;

/// Both sides are watched at this pace, and the script also acts at it.
const POLL: Duration = Duration::from_millis(20);

pub struct Script<'a> {
    set: &'a ReplicaSet,
    objects: Vec<Value>,
}

impl<'a> Script<'a> {
    pub fn prepare(set: &'a ReplicaSet) -> Result<Self> {
        let mut file = tempfile::NamedTempFile::new()?;
        write!(file, "{}", manifest(3))?;
        let path = file.path().display().to_string();
        let mut list: Value =
            serde_json::from_str(&evenkeel(&["render", "-o=json", "-n", set.namespace.name(), "-f", &path])?)?;
        let mut objects: Vec<Value> = serde_json::from_value(list["items"].take())?;
        for object in &mut objects {
            object["metadata"] = json!({"name": object["metadata"]["name"]});
            if let Some(key) = object.pointer_mut("/stringData/keyfile") {
                *key = "BenchmarkKey".into();
            }
            if let Some(template) = object.pointer_mut("/spec/template") {
                template["metadata"]["labels"] = json!({"app": format!("{NAME}-svc")});
            }
        }
        Ok(Self { set, objects })
    }

    pub async fn create(&self, members: u32) -> Result<()> {
        for object in &self.objects {
            self.set.namespace.apply(object).await?;
        }
        let primary = self.reach(0).await?;
        primary.run(doc! {"replSetInitiate": {"_id": NAME, "members": [{"_id": 0, "host": self.set.host(0)}]}}).await?;
        poll(async || primary.is_primary().await.and_then(holds)).await?;
        primary.run(doc! {"createUser": "app", "pwd": "bench", "roles": [{"role": "readWrite", "db": "shop"}]}).await?;
        self.admit(&primary, 1..members).await
    }

    pub async fn grow(&self, from: u32, to: u32) -> Result<()> {
        self.scale(to).await?;
        self.admit(&self.reach(0).await?, from..to).await
    }

    pub async fn shrink(&self, from: u32, to: u32) -> Result<()> {
        let primary = self.reach(0).await?;
        for ordinal in (to..from).rev() {
            self.reach(ordinal)
                .await?
                .run(doc! {"setParameter": 1, "shutdownTimeoutMillisForSignaledShutdown": 0})
                .await?;
            reconfigure(&primary, ordinal, None).await?;
            self.scale(ordinal).await?;
        }
        self.await_pods(to).await
    }

    pub async fn discard(self) -> Result<()> {
        let namespace = &self.set.namespace;
        self.scale(0).await?;
        namespace.api::<Pod>().delete_collection(&DeleteParams::default().grace_period(1), &Default::default()).await?;
        self.await_pods(0).await?;
        Ok(namespace
            .api::<PersistentVolumeClaim>()
            .delete_collection(&Default::default(), &Default::default())
            .await
            .map(drop)?)
    }

    async fn admit(&self, primary: &Mongod, ordinals: std::ops::Range<u32>) -> Result<()> {
        for ordinal in ordinals.clone() {
            let member = self.reach(ordinal).await?;
            let entry = |votes: i32| {
                Some(doc! {"_id": ordinal, "host": self.set.host(ordinal), "votes": votes, "priority": votes})
            };
            reconfigure(primary, ordinal, entry(0)).await?;
            poll(async || holds(member.run(doc! {"hello": 1}).await?.get_bool("secondary")?)).await?;
            reconfigure(primary, ordinal, entry(1)).await?;
        }
        self.await_pods(ordinals.end).await
    }

    async fn reach(&self, ordinal: u32) -> Result<Mongod> {
        poll(async || self.set.mongod(ordinal).await).await
    }

    async fn scale(&self, replicas: u32) -> Result<()> {
        let patch = Patch::Merge(json!({"spec": {"replicas": replicas}}));
        Ok(self.set.namespace.api::<StatefulSet>().patch_scale(NAME, &Default::default(), &patch).await.map(drop)?)
    }

    /// Waits until there are exactly `count` pods, all ready.
    async fn await_pods(&self, count: u32) -> Result<()> {
        poll(async || {
            self.set.pods().await.and_then(|pods| holds(pods.len() == count as usize && pods.values().all(is_ready)))
        })
        .await
    }
}

/// Sets or removes one member, and waits until that is committed.
async fn reconfigure(primary: &Mongod, ordinal: u32, entry: Option<Document>) -> Result<()> {
    let mut config = primary.config().await?;
    let members = config.get_array_mut("members")?;
    members.truncate(ordinal as usize);
    members.extend(entry.map(Bson::from));
    config.remove("term");
    config.insert("version", config.get_i32("version")? + 1);
    primary.run(doc! {"replSetReconfig": config}).await?;
    poll(async || {
        holds(primary.run(doc! {"replSetGetConfig": 1, "commitmentStatus": true}).await?.get_bool("commitmentStatus")?)
    })
    .await
}

fn holds(condition: bool) -> Result<()> {
    ensure!(condition, "not yet");
    Ok(())
}

/// Repeats `check` until it succeeds or the time is up.
pub async fn poll<T>(check: impl AsyncFn() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match check().await {
            Err(_) if started.elapsed() < TIMEOUT => tokio::time::sleep(POLL).await,
            outcome => return outcome,
        }
    }
}
