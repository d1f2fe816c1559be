//! Runs the operator under test on a thread and a runtime of its own.
//!
//! That ties each panic to its run, even one in a spawned task or one that the operator catches. It also makes a crash
//! end every task that the operator has spawned.

use std::cell::OnceCell;
use std::sync::{Arc, Once, OnceLock, mpsc};

use anyhow::Result;
use futures::future::BoxFuture;
use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

/// The message and location of a run's first panic.
pub type FirstPanic = Arc<OnceLock<String>>;

thread_local! {
    /// Set only on an operator's threads.
    static FIRST_PANIC: OnceCell<FirstPanic> = const { OnceCell::new() };
}

/// The operator, from one start to its exit or crash. Dropping this stops it.
pub struct OperatorThread {
    runtime: Handle,
    /// Dropped to stop the operator.
    stop: oneshot::Sender<()>,
    /// Closed by the thread once the runtime and all its tasks are gone.
    stopped: oneshot::Sender<()>,
}

impl OperatorThread {
    pub fn spawn(
        start: impl FnOnce() -> BoxFuture<'static, ()> + Send + 'static,
        first_panic: FirstPanic,
    ) -> Result<Self> {
        install_panic_hook();
        let record_panics = move || FIRST_PANIC.with(|slot| drop(slot.set(first_panic.clone())));
        let runtime = Builder::new_current_thread().enable_all().on_thread_start(record_panics.clone()).build()?;
        let ((stop, stop_requested), (stopped, running)) = (oneshot::channel(), oneshot::channel());
        let this = Self { runtime: runtime.handle().clone(), stop, stopped };
        std::thread::Builder::new().name("operator".to_owned()).spawn(move || {
            record_panics();
            runtime.block_on(async { drop(futures::future::select(stop_requested, start()).await) });
            runtime.shutdown_background();
            drop(running);
        })?;
        Ok(this)
    }

    pub fn has_exited(&self) -> bool {
        self.stopped.is_closed()
    }

    /// Returns once the operator has polled the tasks that were ready, or has exited.
    pub async fn catch_up(&self) {
        let _ = self.runtime.spawn(async {}).await;
    }

    /// Blocks its thread, as a paused machine would, until the result is dropped.
    pub async fn freeze(&self) -> mpsc::Sender<()> {
        let ((thaw, thawed), (frozen, has_frozen)) = (mpsc::channel(), oneshot::channel::<()>());
        self.runtime.spawn(async move {
            drop(frozen);
            let _ = thawed.recv();
        });
        let _ = has_frozen.await;
        thaw
    }

    /// Returns once none of the operator's tasks can run again.
    pub async fn kill(mut self) {
        drop(self.stop);
        self.stopped.closed().await;
    }
}

/// The hook that was there before still runs, so panics are printed as usual.
fn install_panic_hook() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let previous = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            let _ =
                FIRST_PANIC.try_with(|slot| slot.get().map(|first| first.set(panic.to_string().replace('\n', " "))));
            previous(panic);
        }));
    });
}
