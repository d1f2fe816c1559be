//! Kafka for a person in `cargo xtask cluster shell`.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};
use evenkeel_testkit::Cluster;

use super::client::{ACLS, CONFIGS, CONSUMER, TOPICS};
use super::{NAME, Sabotage, Site, Strimzi, java};
use crate::crds;

const TOOLS: [(&str, &str); 5] = [
    ("kafka-acls.sh", ACLS),
    ("kafka-configs.sh", CONFIGS),
    ("kafka-console-consumer.sh", CONSUMER),
    ("kafka-console-producer.sh", "org.apache.kafka.tools.ConsoleProducer"),
    ("kafka-topics.sh", TOPICS),
];

/// Writes Kafka's tools under their usual names, and `strimzi-stand-in`.
pub fn write_programs(folder: &Path) -> Result<()> {
    fs::create_dir_all(folder)?;
    for (name, class) in TOOLS {
        write_script(&folder.join(name), &java::command(class, &[])?)?;
    }
    write_script(&folder.join("strimzi-stand-in"), Command::new(std::env::current_exe()?).args(["inside", "strimzi"]))
}

/// Runs the brokers of one instance, until it is interrupted.
pub async fn stand_in(cluster: &Cluster) -> Result<()> {
    crds::STRIMZI.install(cluster).await?;
    let site = Site { dir: cluster.dir().join("kafka"), first_port: 20_000 };
    let (client, namespace) = (cluster.client().await?, cluster.default_namespace().await?);
    let strimzi = Strimzi::new(client, namespace, site, Sabotage::default()).await?;
    eprintln!("This stands in for Strimzi. It runs real brokers for the ManagedKafka {NAME} in the namespace default.");
    strimzi.run().await;
    Ok(())
}

fn write_script(file: &Path, command: &Command) -> Result<()> {
    let words = std::iter::once(command.get_program()).chain(command.get_args()).map(OsStr::to_str);
    let line = shlex::try_join(words.collect::<Option<Vec<&str>>>().context("a path is not UTF-8")?)?;
    fs::write(file, format!("#!/bin/sh\nexec {line} \"$@\"\n"))?;
    Ok(fs::set_permissions(file, fs::Permissions::from_mode(0o755))?)
}
