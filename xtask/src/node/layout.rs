//! What a cluster is made of. It is on file, so that each of the cluster's processes can read it.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

const FILE: &str = "layout.json";

#[derive(Serialize, Deserialize)]
pub(super) struct Layout {
    /// The nodes beside the control plane's. With none, that one runs the pods.
    pub workers: u8,
    /// The archives to load.
    pub images: Vec<PathBuf>,
    /// The workers' cgroups are under each of these.
    pub cgroups: Vec<PathBuf>,
    /// This program, which is also each node's first process.
    pub xtask: PathBuf,
}

impl Layout {
    pub fn read(cluster: &Path) -> Result<Self> {
        Ok(serde_json::from_slice(&fs::read(cluster.join(FILE)).context("reading the cluster's layout")?)?)
    }

    pub fn write(&self, cluster: &Path) -> Result<()> {
        Ok(fs::write(cluster.join(FILE), serde_json::to_vec(self)?)?)
    }
}
