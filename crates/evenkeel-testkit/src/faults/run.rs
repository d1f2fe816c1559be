//! One run: a namespace, a model, and one life of the operator after another.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::mirror::{Mirror, Seen};
use super::model::{Model, Write, kubelet};
use super::operator::{FirstPanic, OperatorThread};
use super::saboteur::Saboteur;
use super::scenario::{Change, Scenario, cluster};
use super::stage::Stage;
use super::state::{Counts, State, ensure_at_rest, title};
use crate::{Cluster, Proxy, proxy};

const BEAT: Duration = Duration::from_millis(100);
/// They cross a second's boundary, within which the server takes a new timestamp for no change.
const BEATS_OF_SILENCE: usize = 12;
/// How many times its patience a change may take while it keeps moving, as it does on a busy machine.
const STRETCH: u32 = 5;
const BLOCKED: &str = "the operator blocks its thread";

pub struct Run<'a, M> {
    pub scenario: &'a Scenario<M>,
    pub cluster: Cluster,
    pub mirror: Arc<Mirror>,
    pub saboteur: Arc<Saboteur>,
    pub proxy: Proxy,
    /// The resource, as it was first made.
    pub subject: Value,
    is_deleted: bool,
    /// The reply to our last write.
    last_reply: Value,
    /// A quota that is lifted once the operator has run into it.
    pub quota: Option<Value>,
    model: Arc<Mutex<M>>,
    operator: Option<OperatorThread>,
    first_panic: FirstPanic,
    _stand_ins: AbortOnDropHandle<()>,
}

impl<'a, M: Model> Run<'a, M> {
    /// The operator is running, and all that is given is there.
    pub async fn start(scenario: &'a Scenario<M>) -> Result<Self> {
        static RUNS: AtomicU32 = AtomicU32::new(0);
        let (cluster, model): (Cluster, Arc<Mutex<M>>) = (cluster()?, Arc::default());
        // All have one length, so that no name is cut short in one run and not in another.
        let namespace: String = format!("run-{:05}", RUNS.fetch_add(1, Ordering::Relaxed));
        cluster.namespace(&namespace).await?;
        let (upstream, observer) = (proxy::upstream(&cluster).await?, model.clone());
        let mirror = Arc::new(Mirror::new(
            upstream.clone(),
            namespace,
            Box::new(move |before, after| observer.lock().notice(before, after)),
        ));
        mirror.follow("/api/v1/pods").await?;
        for object in &scenario.given {
            mirror.write(&Write::Create(object.clone())).await.with_context(|| title(object))?;
        }
        let saboteur = Arc::new(Saboteur {
            upstream: upstream.clone(),
            mirror: mirror.clone(),
            scene: Mutex::default(),
            alarm: Default::default(),
        });
        let mut run = Self {
            proxy: Proxy::with_interceptor(&cluster, upstream, Some(saboteur.clone().into_interceptor())).await?,
            _stand_ins: AbortOnDropHandle::new(tokio::spawn(stand_in(mirror.clone(), model.clone()))),
            subject: Value::Null,
            is_deleted: false,
            last_reply: Value::Null,
            quota: None,
            operator: None,
            first_panic: FirstPanic::default(),
            scenario,
            cluster,
            mirror,
            saboteur,
            model,
        };
        run.revive()?;
        Ok(run)
    }

    /// Fails if the operator had already panicked or exited.
    pub async fn kill(&mut self) -> Result<()> {
        self.ensure_healthy()?;
        self.saboteur.scene.lock().crashed = true;
        if let Some(operator) = self.operator.take() {
            timeout(self.scenario.patience, operator.kill()).await.context(BLOCKED)?;
        }
        Ok(())
    }

    fn has_exited(&self) -> bool {
        self.operator.as_ref().is_some_and(OperatorThread::has_exited)
    }

    /// Fails if the operator has panicked, or has exited when the fault gave it no reason to.
    fn ensure_healthy(&self) -> Result<()> {
        // A panic is recorded before the exit that it causes, so this order reports the panic.
        let has_exited = self.has_exited();
        if let Some(panic) = self.first_panic.get() {
            bail!("the operator {panic}");
        }
        ensure!(!has_exited || self.saboteur.scene.lock().allows_exit(), "the operator exited");
        Ok(())
    }

    pub fn revive(&mut self) -> Result<()> {
        self.saboteur.scene.lock().crashed = false;
        let stage = Stage {
            config: self.proxy.config()?,
            kubeconfig: self.proxy.kubeconfig(),
            namespace: self.mirror.namespace.clone(),
            model: self.model.clone(),
            saboteur: self.saboteur.clone(),
        };
        let start = self.scenario.start.clone();
        self.operator = Some(OperatorThread::spawn(move || start(stage), self.first_panic.clone())?);
        Ok(())
    }

    pub async fn make(&mut self, change: &Change) -> Result<()> {
        match change {
            Change::Create(resource) => {
                (self.subject, self.is_deleted) = (resource.clone(), false);
                self.last_reply = self.mirror.write(&Write::Create(resource.clone())).await?;
            }
            Change::Patch(patch) => {
                self.last_reply =
                    self.mirror.patch(if patch["kind"].is_null() { &self.subject } else { patch }, "", patch).await?
            }
            Change::Delete => {
                self.mirror.write(&Write::Delete(self.subject.clone())).await?;
                self.is_deleted = true;
            }
        }
        Ok(())
    }

    /// Deletes the resource, whatever its finalizers say, and makes it again.
    pub async fn remake(&mut self) -> Result<()> {
        self.mirror.patch(&self.subject, "", &json!({"metadata": {"finalizers": null}})).await?;
        self.make(&Change::Delete).await?;
        self.make(&Change::Create(self.subject.clone())).await
    }

    pub fn object(&self, title: &str) -> Value {
        self.mirror.seen.view.lock().objects.get(title).cloned().unwrap_or_default()
    }

    pub fn state(&self) -> State {
        let model: Value = self.model.lock().state();
        State::new(&self.mirror.seen.view.lock().objects, &model, &self.mirror.namespace)
    }

    pub fn counts(&self) -> Counts {
        self.mirror.seen.view.lock().counts.clone()
    }

    /// Fails unless the operator says that it is done, and no other controller has anything to do.
    pub fn ensure_done(&self) -> Result<()> {
        self.ensure_seen()?;
        let view = self.mirror.seen.view.lock();
        match view.objects.get(&title(&self.subject)) {
            None => ensure!(self.is_deleted, "the resource is gone"),
            Some(live) => ensure!(
                !self.is_deleted && (self.scenario.is_done)(live),
                "the resource says {}",
                live.pointer("/status/conditions/0").unwrap_or(&live["metadata"]["annotations"])
            ),
        }
        ensure_at_rest(&view.objects, |kind| view.collections.contains_key(kind))?;
        ensure!(
            kubelet(&view.objects).chain(self.model.lock().react(&view.objects)).next().is_none(),
            "a stand-in is at work"
        );
        Ok(())
    }

    pub fn ensure_seen(&self) -> Result<()> {
        ensure!(self.last_reply.is_null() || self.mirror.has_seen(&self.last_reply), "the change has not been seen");
        Ok(())
    }

    /// Waits until `check` succeeds, and meanwhile does what the faults need doing.
    pub async fn until(&mut self, check: impl Fn(&Self) -> Result<()>) -> Result<()> {
        let (started, mut changes) = (Instant::now(), self.mirror.seen.changes.subscribe());
        let (patience, mut moved): (Duration, Instant) = (self.scenario.patience, started);
        loop {
            self.tend().await?;
            match check(self) {
                Err(_) if moved.elapsed() < patience && started.elapsed() / STRETCH < patience => {}
                outcome => return outcome,
            }
            tokio::select! {
                () = self.saboteur.alarm.notified() => {}
                _ = changes.changed() => {
                    moved = Instant::now();
                    tokio::time::sleep(BEAT / 10).await;
                }
                () = tokio::time::sleep(BEAT) => {}
            }
        }
    }

    /// Waits until `check` has held for more than a second in which nothing was written.
    pub async fn until_silent(&mut self, check: impl Fn(&Self) -> Result<()>) -> Result<()> {
        let mut first_held: Option<Instant> = None;
        loop {
            self.until(&check).await?;
            let started: Instant = *first_held.get_or_insert_with(Instant::now);
            if self.stays_silent().await? && check(self).is_ok() {
                return Ok(());
            }
            let last: String = self.saboteur.scene.lock().last_write.clone();
            ensure!(started.elapsed() < self.scenario.patience, "it does not go silent; its last write was {last}");
        }
    }

    /// Waits until all is done and `has_effect` holds, or else until nothing more happens.
    pub async fn until_done_or_silent(&mut self, has_effect: &impl Fn(&Self) -> bool) -> Result<()> {
        let started = Instant::now();
        while !((self.ensure_done().is_ok() && has_effect(self)) || self.stays_silent().await?) {
            ensure!(started.elapsed() / STRETCH < self.scenario.patience, "it does not go silent");
        }
        Ok(())
    }

    /// Each poll waits for the API server and for the operator's thread, so a busy machine is not taken for silence.
    pub async fn stays_silent(&mut self) -> Result<bool> {
        let activity = |run: &Self| (run.saboteur.scene.lock().writes, *run.mirror.seen.changes.borrow());
        let before: (usize, usize) = activity(self);
        for _ in 0..BEATS_OF_SILENCE {
            tokio::time::sleep(BEAT).await;
            self.mirror.get("/version").await?;
            if let Some(operator) = &self.operator {
                timeout(self.scenario.patience, operator.catch_up()).await.context(BLOCKED)?;
            }
            self.tend().await?;
            if activity(self) != before {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn tend(&mut self) -> Result<()> {
        self.ensure_healthy()?;
        if let Some(violation) = &self.mirror.seen.view.lock().violation {
            bail!("{violation}");
        }
        let (crashed, drops, lifts): (bool, bool, bool) = {
            let mut scene = self.saboteur.scene.lock();
            (scene.crashed, scene.is_drop_due(), scene.has_been_refused_enough())
        };
        if drops {
            self.proxy.drop_watches();
        }
        if let Some(quota) = self.quota.take_if(|_| lifts) {
            self.mirror.write(&Write::Delete(quota)).await?;
        }
        if crashed || self.has_exited() {
            self.kill().await?;
            self.revive()?;
        }
        Ok(())
    }
}

async fn stand_in<M: Model>(mirror: Arc<Mirror>, model: Arc<Mutex<M>>) {
    let (seen, mut changes, mut done): (&Seen, _, Vec<Write>) =
        (&mirror.seen, mirror.seen.changes.subscribe(), Vec::new());
    loop {
        let writes: Vec<Write> = {
            let view = seen.view.lock();
            kubelet(&view.objects).chain(model.lock().react(&view.objects)).collect()
        };
        // One that fails was for a version that is gone, and the next is on its way.
        for write in writes.iter().filter(|write| !done.contains(write)) {
            let _ = mirror.write(write).await;
        }
        done = writes;
        if timeout(BEAT * 10, changes.changed()).await.is_err() {
            done.clear();
        }
    }
}
