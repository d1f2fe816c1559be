//! The benchmark behind `cargo xtask bench drivers`. The API server and the StatefulSet controller are real. The kubelet
//! is a stand-in, and each mongod is a model that takes 100 ms to answer.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use evenkeel::{Dialer, Driver, Engine, Observed, Resource, Settings};
use evenkeel_testkit::control_plane::ControlPlane;
use evenkeel_testkit::process::Scratch;
use evenkeel_testkit::{Cluster, eventually, eventually_within};
use futures::{StreamExt, TryStreamExt, stream};
use k8s_openapi::api::core::v1::Pod;
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, Patch};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::faults::{password, set};
use super::model::{Set, askable};
use crate::report::Report;
use crate::spec::Spec;
use crate::step::Step;
use crate::{MongoDb, POLL};

const LATENCY: Duration = Duration::from_millis(100);
const FEW: usize = 100;
const EDITS: usize = 200;
const NAMESPACES: usize = 50;

/// What the drivers have been asked.
#[derive(Default)]
struct Calls {
    /// Each would have opened connections of its own.
    drivers: usize,
    polls: usize,
    longest_gap: Duration,
    /// By set: when its last step began.
    stepped: BTreeMap<String, Instant>,
}

struct Slow {
    set: Set,
    name: String,
    asked: Option<Instant>,
    calls: Arc<Mutex<Calls>>,
}

impl Driver<Spec> for Slow {
    type Report = Report;
    type Step = Step;

    async fn observe(&mut self, resource: &Resource<Spec>, observed: &Observed, _: &Dialer) -> Report {
        let gap = self.asked.replace(Instant::now()).map(|before| before.elapsed()).unwrap_or_default();
        {
            let mut calls = self.calls.lock();
            (calls.polls, calls.longest_gap) = (calls.polls + 1, calls.longest_gap.max(gap));
        }
        tokio::time::sleep(LATENCY).await;
        let running = |(ordinal, uid)| (ordinal, (uid, resource.spec.version.clone()));
        (self.name, self.set.running) =
            (resource.name.clone(), askable(resource, observed).into_iter().map(running).collect());
        self.set.answer(resource, observed)
    }

    async fn perform(&mut self, step: &Step) -> Result<(), impl Display> {
        self.calls.lock().stepped.insert(self.name.clone(), Instant::now());
        tokio::time::sleep(LATENCY).await;
        self.set.apply(step)
    }
}

fn sets(client: &Client, index: usize) -> Api<DynamicObject> {
    let kind = GroupVersionKind::gvk("mongodbcommunity.mongodb.com", "v1", "MongoDBCommunity");
    let kind = ApiResource::from_gvk_with_plural(&kind, "mongodbcommunity");
    Api::namespaced_with(client.clone(), &format!("tenant-{}", index % NAMESPACES), &kind)
}

async fn kubelet(client: Client) -> Result<()> {
    let pending = watcher::Config::default().fields("status.phase=Pending");
    let pods = watcher(Api::<Pod>::all(client.clone()), pending).default_backoff().applied_objects();
    let start = async |pod: Pod| {
        let running = |container: &k8s_openapi::api::core::v1::Container| {
            let (name, image) = (&container.name, &container.image);
            json!({"name": name, "image": image, "imageID": "", "ready": true, "restartCount": 0, "state": {"running": {}}})
        };
        let containers = Vec::from_iter(pod.spec.iter().flat_map(|spec| &spec.containers).map(running));
        let ready = json!({"type": "Ready", "status": "True"});
        let status = json!({"status": {"phase": "Running", "conditions": [ready], "containerStatuses": containers}});
        let pods: Api<Pod> = Api::namespaced(client.clone(), &pod.namespace().unwrap_or_default());
        Ok(pods.patch_status(&pod.name_any(), &Default::default(), &Patch::Merge(status)).await.map(drop)?)
    };
    pods.filter_map(async |pod| pod.ok()).map(start).buffer_unordered(8).try_collect().await
}

/// Adds the sets with these numbers, and waits until they are ready.
async fn grow(client: &Client, numbers: std::ops::Range<usize>) -> Result<()> {
    let create = async |index: usize| {
        let mut set = set();
        set["metadata"]["name"] = format!("db{index}").into();
        anyhow::Ok(sets(client, index).create(&Default::default(), &serde_json::from_value(set)?).await?)
    };
    stream::iter(numbers.clone()).map(create).buffer_unordered(8).try_collect::<Vec<_>>().await?;
    for index in numbers {
        eventually_within(Duration::from_secs(1800), "the sets", async || {
            let ready = sets(client, index).get(&format!("db{index}")).await?.data["status"]["conditions"][0].clone();
            ensure!(ready["status"] == "True", "db{index} says {ready}");
            Ok(())
        })
        .await?;
    }
    Ok(())
}

/// Changes one user's role at a time, and times that from the request until the driver is told to do it.
async fn measure(client: &Client, size: usize, calls: &Mutex<Calls>) -> Result<[f64; 5]> {
    let (began, polls, mut delays) = (Instant::now(), calls.lock().polls, Vec::new());
    calls.lock().longest_gap = Duration::ZERO;
    for edit in 0..EDITS {
        let (index, mut users) = (edit * 37 % size, set()["spec"]["users"].take());
        users[0]["roles"][0]["db"] = format!("shop{size}x{edit}").into();
        let (name, patch, sent) = (format!("db{index}"), json!({"spec": {"users": users}}), Instant::now());
        sets(client, index).patch(&name, &Default::default(), &Patch::Merge(patch)).await?;
        let step = async || calls.lock().stepped.get(&name).copied().filter(|at| *at > sent).context("none yet");
        delays.push((eventually("a step", step).await? - sent).as_secs_f64() * 1000.0);
    }
    delays.sort_by(f64::total_cmp);
    let calls = calls.lock();
    let polls_each = (calls.polls - polls) as f64 / size as f64 / began.elapsed().div_duration_f64(POLL);
    let [p50, p99] = [50, 99].map(|percent| delays[EDITS * percent / 100 - 1]);
    Ok([p50, p99, polls_each, calls.longest_gap.as_secs_f64(), calls.drivers as f64 / size as f64])
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "a benchmark"]
async fn benchmark_of_many_polled_sets() -> Result<()> {
    let many: usize = std::env::var("EVENKEEL_SETS").context("run `cargo xtask bench drivers`")?.parse()?;
    let scratch = Scratch::new()?;
    let _control_plane = ControlPlane::start(scratch.path(), Ipv4Addr::LOCALHOST, "serviceaccount,statefulset").await?;
    let (cluster, calls) = (Cluster::at(scratch.path()), Arc::<Mutex<Calls>>::default());
    let counted = calls.clone();
    let engine = Engine::default().with_driver(MongoDb::default(), move || {
        counted.lock().drivers += 1;
        Slow { set: Set::default(), name: String::new(), asked: None, calls: counted.clone() }
    });
    cluster.install(&engine.crds()).await?;
    for index in 0..NAMESPACES {
        cluster.namespace(&format!("tenant-{index}")).await?.apply(&password("first")).await?;
    }

    // As in the `evenkeel` command, the operator has one thread.
    let (client, config, stop) = (cluster.client().await?, cluster.config().await?, CancellationToken::new());
    let (runtime, _stop) =
        (tokio::runtime::Builder::new_current_thread().enable_all().build()?, stop.clone().drop_guard());
    std::thread::spawn(move || runtime.block_on(engine.run(config, Settings::default(), stop.cancelled_owned())));
    let _kubelet = AbortOnDropHandle::new(tokio::spawn(kubelet(client.clone())));

    grow(&client, 0..FEW).await?;
    let among_few = measure(&client, FEW, &calls).await?;
    grow(&client, FEW..many).await?;
    let among_many = measure(&client, many, &calls).await?;
    println!("\n| Measure | {many} sets | {FEW} sets | Ratio |\n|---|---:|---:|---:|");
    let measures = [
        "From an edit to its step, p50 (ms)",
        "The same, p99 (ms)",
        "Questions to each set in 5 s",
        "The longest that any set went unasked (s)",
        "Drivers made for each set",
    ];
    for (measure, (many, few)) in measures.into_iter().zip(among_many.into_iter().zip(among_few)) {
        println!("| {measure} | {many:.1} | {few:.1} | {:.2} |", many / few);
    }
    Ok(())
}
