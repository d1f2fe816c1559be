//! The operator's handle on its run.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::injector::Injector;

/// What the operator is given each time that it starts.
pub struct Stage<M = ()> {
    pub(super) config: kube::Config,
    pub(super) kubeconfig: PathBuf,
    pub(super) namespace: String,
    pub(super) model: Arc<Mutex<M>>,
    pub(super) injector: Arc<Injector>,
    /// Which of the run's processes it is for.
    pub(super) process: usize,
}

impl<M> Stage<M> {
    /// For an operator in this process.
    pub fn config(&self) -> kube::Config {
        self.config.clone()
    }

    /// For an operator in another process, which must die when its future is dropped.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// The one namespace to serve.
    pub fn namespace(&self) -> &str {
        &self.namespace
    }

    /// Whether another process runs beside this one, so that it must elect a leader or take a share. Its Leases belong
    /// in the stage's namespace. See [`Scenario::check_handovers`](super::Scenario::check_handovers).
    pub fn is_shared(&self) -> bool {
        self.injector.is_shared
    }

    /// Reads the application's model.
    pub fn ask<T>(&self, question: impl FnOnce(&M) -> T) -> T {
        question(&self.model.lock())
    }

    /// Changes the application. Like a write, this is a place for a crash, a failure or a lost reply.
    pub async fn step(&self, text: &str, change: impl FnOnce(&mut M) -> Result<(), String>) -> Result<(), String> {
        self.injector.step(self.process, text, || change(&mut self.model.lock())).await
    }
}

impl<M> Clone for Stage<M> {
    fn clone(&self) -> Self {
        let Self { config, kubeconfig, namespace, model, injector, process } = self;
        Self {
            config: config.clone(),
            kubeconfig: kubeconfig.clone(),
            namespace: namespace.clone(),
            model: model.clone(),
            injector: injector.clone(),
            process: *process,
        }
    }
}
