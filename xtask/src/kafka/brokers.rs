//! The processes of one cluster's nodes.

use std::collections::BTreeMap;
use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use evenkeel_testkit::process::Daemon;

use super::client::{Client, TOPICS};
use super::properties::Site;
use super::{TIMEOUT, java};
use crate::node::ADDRESS;

pub const CLUSTER_ID: &str = "ZXZlbmtlZWwtc3RhbmQtaQ";

/// All that a node is started with. It restarts when any of this changes.
#[derive(Clone, PartialEq, Eq)]
pub struct Definition {
    pub properties: String,
    pub variables: Vec<(String, String)>,
    /// Its pod's.
    pub annotations: String,
}

pub struct Brokers {
    pub site: Site,
    pub running: BTreeMap<i64, (Definition, Daemon)>,
}

impl Brokers {
    /// It logs in as the nodes do.
    pub fn super_user(&self) -> Result<Client> {
        let properties = format!("security.protocol=SSL\n{}", self.site.tls(""));
        Client::new(
            self.site.dir.join("strimzi.properties"),
            &format!("{ADDRESS}:{}", self.site.port(0, 0)),
            &properties,
        )
    }

    pub async fn start(&mut self, id: i64, definition: Definition) -> Result<()> {
        let (dir, file) = (&self.site.dir, self.site.dir.join(format!("{id}.properties")));
        fs::write(&file, &definition.properties)?;
        if !dir.join(format!("data-{id}")).exists() {
            let mut format = tokio::process::Command::from(java::command("kafka.tools.StorageTool", &[])?);
            format
                .args(["format", "--cluster-id", CLUSTER_ID, "--config"])
                .arg(&file)
                .envs(definition.variables.clone());
            let output = format.output().await?;
            ensure!(
                output.status.success(),
                "node {id} was not formatted: {}",
                String::from_utf8_lossy(&output.stderr)
            );
        }
        let mut node =
            java::command("kafka.Kafka", &[format!("log4j2.configurationFile={}/log4j2.properties", dir.display())])?;
        node.arg(file).envs(definition.variables.clone());
        let log = dir.join(format!("{id}.log"));
        fs::write(&log, "")?;
        self.running.insert(id, (definition, Daemon::spawn(node, log)?));
        Ok(())
    }

    pub async fn until_started(&mut self) -> Result<()> {
        for (id, (_, node)) in &mut self.running {
            let began = Instant::now();
            while !node.output().contains("Kafka Server started") {
                node.ensure_running()?;
                ensure!(began.elapsed() < TIMEOUT, "node {id} does not start");
                tokio::time::sleep(Duration::from_millis(200)).await;
            }
        }
        Ok(())
    }

    /// Strimzi restarts a broker only if no partition would then fall below its minimum.
    pub async fn until_in_sync(&self) -> Result<()> {
        let (client, began) = (self.super_user()?, Instant::now());
        while !client.run(TOPICS, "--describe --under-replicated-partitions").await?.trim().is_empty() {
            ensure!(began.elapsed() < TIMEOUT, "some replicas stay out of sync");
        }
        Ok(())
    }

    pub async fn stop(&mut self, id: i64) -> Result<()> {
        match self.running.remove(&id) {
            Some((_, mut node)) => super::stop(&mut node).await,
            None => Ok(()),
        }
    }
}
