//! One run: a namespace, a model, and the operator, which is restarted after each crash.

use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::cache::{NamespaceCache, Store};
use super::injector::{Injector, PROCESS_HEADER};
use super::model::{Model, Write, kubelet};
use super::operator::{FirstPanic, OperatorThread};
use super::scenario::{Change, Scenario, cluster};
use super::stage::Stage;
use super::state::{Counts, State, ensure_at_rest, title};
use crate::{Cluster, Proxy, proxy};

const POLL_INTERVAL: Duration = Duration::from_millis(100);
/// These span more than a second, since rewriting a timestamp within one second changes nothing.
const SILENT_POLLS: usize = 12;
/// How many times the timeout a change may take while it keeps moving, as it does on a busy machine.
const MAX_TIMEOUT_FACTOR: u32 = 5;
const BLOCKED: &str = "the operator blocks its thread";

pub struct Run<'a, M> {
    pub scenario: &'a Scenario<M>,
    pub cluster: Cluster,
    pub cache: Arc<NamespaceCache>,
    pub injector: Arc<Injector>,
    pub proxy: Proxy,
    /// The resource, as it was first made.
    pub resource: Value,
    is_deleted: bool,
    /// The reply to our last write.
    last_reply: Value,
    /// A quota that is lifted once the operator has run into it.
    pub quota: Option<Value>,
    model: Arc<Mutex<M>>,
    operator: Option<OperatorThread>,
    /// The other process of a handover, until one of the two drops out.
    second: Option<OperatorThread>,
    /// The one that dropped out, and what keeps it frozen.
    ousted: Option<(OperatorThread, Option<mpsc::Sender<()>>)>,
    first_panic: FirstPanic,
    _stand_ins: AbortOnDropHandle<()>,
}

impl<'a, M: Model> Run<'a, M> {
    /// Creates a namespace with the scenario's given objects, and starts the operator.
    pub async fn start(scenario: &'a Scenario<M>) -> Result<Self> {
        Self::start_as(scenario, false).await
    }

    /// With `is_shared`, it starts the operator twice.
    pub async fn start_as(scenario: &'a Scenario<M>, is_shared: bool) -> Result<Self> {
        static RUNS: AtomicU32 = AtomicU32::new(0);
        let (cluster, model): (Cluster, Arc<Mutex<M>>) = (cluster()?, Arc::default());
        // All have one length, so that no name is cut short in one run and not in another.
        let namespace = format!("run-{:05}", RUNS.fetch_add(1, Ordering::Relaxed));
        cluster.namespace(&namespace).await?;
        let (upstream, observer) = (proxy::upstream(&cluster).await?, model.clone());
        let cache = Arc::new(NamespaceCache::new(
            upstream.clone(),
            namespace,
            Box::new(move |before, after| observer.lock().notice(before, after)),
        ));
        cache.watch_collection("/api/v1/pods").await?;
        for object in &scenario.given {
            cache.write(&Write::Create(object.clone())).await.with_context(|| title(object))?;
        }
        let injector = Arc::new(Injector {
            upstream: upstream.clone(),
            cache: cache.clone(),
            state: Mutex::default(),
            wake: Default::default(),
            is_shared,
        });
        let mut run = Self {
            proxy: Proxy::with_interceptor(&cluster, upstream, Some(injector.clone().into_interceptor())).await?,
            _stand_ins: AbortOnDropHandle::new(tokio::spawn(stand_in(cache.clone(), model.clone()))),
            resource: Value::Null,
            is_deleted: false,
            last_reply: Value::Null,
            quota: None,
            operator: None,
            second: None,
            ousted: None,
            first_panic: FirstPanic::default(),
            scenario,
            cluster,
            cache,
            injector,
            model,
        };
        run.start_operator()?;
        run.second = is_shared.then(|| run.spawn(1)).transpose()?;
        Ok(run)
    }

    /// Fails if the operator had already panicked or exited.
    pub async fn kill_operator(&mut self) -> Result<()> {
        self.ensure_healthy()?;
        self.injector.state.lock().crashed = true;
        if let Some(operator) = self.operator.take() {
            timeout(self.scenario.timeout, operator.kill()).await.context(BLOCKED)?;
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
        ensure!(!has_exited || self.injector.state.lock().allows_exit(), "the operator exited");
        Ok(())
    }

    pub fn start_operator(&mut self) -> Result<()> {
        self.injector.state.lock().crashed = false;
        self.operator = Some(self.spawn(0)?);
        Ok(())
    }

    fn spawn(&self, process: usize) -> Result<OperatorThread> {
        let mut config = self.proxy.config()?;
        config.headers.push((http::HeaderName::from_static(PROCESS_HEADER), process.into()));
        let stage = Stage {
            config,
            process,
            kubeconfig: self.proxy.kubeconfig(),
            namespace: self.cache.namespace.clone(),
            model: self.model.clone(),
            injector: self.injector.clone(),
        };
        let start = self.scenario.start.clone();
        OperatorThread::spawn(move || start(stage), self.first_panic.clone())
    }

    /// Kills or freezes the process that the fault has struck, and goes on with the other.
    async fn oust(&mut self) -> Result<()> {
        let handover = self.injector.state.lock().handover.as_ref().map(|it| (it.ousted, it.is_frozen));
        let Some((process, is_frozen)) = handover.filter(|_| self.second.is_some()) else { return Ok(()) };
        if process == 0 {
            std::mem::swap(&mut self.operator, &mut self.second);
        }
        let ousted = self.second.take().context("the operator is not running")?;
        if is_frozen {
            let thaw = timeout(self.scenario.timeout, ousted.freeze()).await.context(BLOCKED)?;
            self.ousted = Some((ousted, Some(thaw)));
            return Ok(());
        }
        timeout(self.scenario.timeout, ousted.kill()).await.context(BLOCKED)
    }

    /// Says whether the other process has taken over. If so, one that is frozen goes on where it was.
    pub fn thaw(&mut self) -> bool {
        let state = self.injector.state.lock();
        let Some(handover) = state.handover.as_ref().filter(|handover| handover.is_taken_over) else { return false };
        if let Some((_, thaw)) = &mut self.ousted {
            handover.thawed.cancel();
            *thaw = None;
        }
        true
    }

    pub async fn apply(&mut self, change: &Change) -> Result<()> {
        match change {
            Change::Create(resource) => {
                (self.resource, self.is_deleted) = (resource.clone(), false);
                self.last_reply = self.cache.write(&Write::Create(resource.clone())).await?;
            }
            Change::Patch(patch) => {
                self.last_reply =
                    self.cache.patch(if patch["kind"].is_null() { &self.resource } else { patch }, "", patch).await?
            }
            Change::Delete => {
                self.cache.write(&Write::Delete(self.resource.clone())).await?;
                self.is_deleted = true;
            }
        }
        Ok(())
    }

    /// Deletes the resource, whatever its finalizers say, and makes it again.
    pub async fn recreate_resource(&mut self) -> Result<()> {
        self.cache.patch(&self.resource, "", &json!({"metadata": {"finalizers": null}})).await?;
        self.apply(&Change::Delete).await?;
        self.apply(&Change::Create(self.resource.clone())).await
    }

    pub fn object(&self, title: &str) -> Value {
        self.cache.store.contents.lock().objects.get(title).cloned().unwrap_or_default()
    }

    pub fn state(&self) -> State {
        let model = self.model.lock().state();
        State::new(&self.cache.store.contents.lock().objects, &model, &self.cache.namespace)
    }

    pub fn counts(&self) -> Counts {
        self.cache.store.contents.lock().counts.clone()
    }

    /// Fails unless the operator says that it is done, and no other controller has anything to do.
    pub fn ensure_done(&self) -> Result<()> {
        self.ensure_seen()?;
        let contents = self.cache.store.contents.lock();
        match contents.objects.get(&title(&self.resource)) {
            None => ensure!(self.is_deleted, "the resource is gone"),
            Some(live) => ensure!(
                !self.is_deleted && (self.scenario.is_done)(live),
                "the resource says {}",
                live.pointer("/status/conditions/0").unwrap_or(&live["metadata"]["annotations"])
            ),
        }
        ensure_at_rest(&contents.objects, |kind| contents.collections.contains_key(kind))?;
        ensure!(
            kubelet(&contents.objects).chain(self.model.lock().react(&contents.objects)).next().is_none(),
            "a stand-in is at work"
        );
        Ok(())
    }

    pub fn ensure_seen(&self) -> Result<()> {
        ensure!(self.last_reply.is_null() || self.cache.has_seen(&self.last_reply), "the change has not been seen");
        Ok(())
    }

    /// Waits until `check` succeeds, and meanwhile restarts a crashed operator and lifts the faults that are due.
    pub async fn until(&mut self, check: impl Fn(&Self) -> Result<()>) -> Result<()> {
        let (started, mut changes) = (Instant::now(), self.cache.store.changes.subscribe());
        let (limit, mut last_change) = (self.scenario.timeout, started);
        loop {
            self.supervise().await?;
            match check(self) {
                Err(_) if last_change.elapsed() < limit && started.elapsed() / MAX_TIMEOUT_FACTOR < limit => {}
                outcome => return outcome,
            }
            tokio::select! {
                () = self.injector.wake.notified() => {}
                _ = changes.changed() => {
                    last_change = Instant::now();
                    tokio::time::sleep(POLL_INTERVAL / 10).await;
                }
                () = tokio::time::sleep(POLL_INTERVAL) => {}
            }
        }
    }

    /// Waits until `check` has held for more than a second in which nothing was written.
    pub async fn until_silent(&mut self, check: impl Fn(&Self) -> Result<()>) -> Result<()> {
        let mut first_held: Option<Instant> = None;
        loop {
            self.until(&check).await?;
            let started = *first_held.get_or_insert_with(Instant::now);
            if self.stays_silent().await? && check(self).is_ok() {
                return Ok(());
            }
            let last = self.injector.state.lock().last_write.clone();
            ensure!(started.elapsed() < self.scenario.timeout, "it does not go silent; its last write was {last}");
        }
    }

    /// Waits until all is done and `has_effect` holds, or else until nothing more happens.
    pub async fn until_done_or_silent(&mut self, has_effect: &impl Fn(&Self) -> bool) -> Result<()> {
        let started = Instant::now();
        while !((self.ensure_done().is_ok() && has_effect(self)) || self.stays_silent().await?) {
            ensure!(started.elapsed() / MAX_TIMEOUT_FACTOR < self.scenario.timeout, "it does not go silent");
        }
        Ok(())
    }

    /// Each poll waits for the API server and for the operator's thread, so a busy machine is not taken for silence.
    pub async fn stays_silent(&mut self) -> Result<bool> {
        let activity = |run: &Self| (run.injector.state.lock().writes, *run.cache.store.changes.borrow());
        let before = activity(self);
        for _ in 0..SILENT_POLLS {
            tokio::time::sleep(POLL_INTERVAL).await;
            self.cache.get("/version").await?;
            if let Some(operator) = &self.operator {
                timeout(self.scenario.timeout, operator.catch_up()).await.context(BLOCKED)?;
            }
            self.supervise().await?;
            if activity(self) != before {
                return Ok(false);
            }
        }
        Ok(true)
    }

    async fn supervise(&mut self) -> Result<()> {
        self.ensure_healthy()?;
        if let Some(violation) = &self.cache.store.contents.lock().violation {
            bail!("{violation}");
        }
        if let Some(action) = self.injector.state.lock().handover.as_ref().and_then(|it| it.trespass.as_ref()) {
            bail!("a process wrote after another had taken over from it: {action}");
        }
        self.oust().await?;
        let (crashed, drops, lifts) = {
            let mut state = self.injector.state.lock();
            (state.crashed, state.is_drop_due(), state.has_been_refused_enough())
        };
        if drops {
            self.proxy.drop_watches();
        }
        if let Some(quota) = self.quota.take_if(|_| lifts) {
            self.cache.write(&Write::Delete(quota)).await?;
        }
        if crashed || self.has_exited() {
            self.kill_operator().await?;
            self.start_operator()?;
        }
        Ok(())
    }
}

async fn stand_in<M: Model>(cache: Arc<NamespaceCache>, model: Arc<Mutex<M>>) {
    let (store, mut changes, mut done): (&Store, _, Vec<Write>) =
        (&cache.store, cache.store.changes.subscribe(), Vec::new());
    loop {
        let writes: Vec<Write> = {
            let contents = store.contents.lock();
            kubelet(&contents.objects).chain(model.lock().react(&contents.objects)).collect()
        };
        // A write that fails was for an old version of its object. The next watch event leads to another.
        for write in writes.iter().filter(|write| !done.contains(write)) {
            let _ = cache.write(write).await;
        }
        done = writes;
        if timeout(POLL_INTERVAL * 10, changes.changed()).await.is_err() {
            done.clear();
        }
    }
}
