//! Kafka's own programs, from Maven Central.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Result, ensure};
use evenkeel_testkit::packages::cache_dir;
use evenkeel_testkit::process::Daemon;
use sha2::{Digest, Sha256};

use crate::host;

/// Of all the jars that `pom.xml` leads to, in the order of their names.
const SHA256: &str = "09e73373a29572b53a83f85f747a3621054bf875676834f0e30c9ad731fd944d";
const COPY: &str = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies";
/// These start quickly and stay small, which counts for more here than their speed.
const FLAGS: [&str; 3] = ["-Xmx300m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"];

/// The folder with the jars. They are fetched first if they are not cached, which needs Maven.
pub fn fetch() -> Result<PathBuf> {
    let home = cache_dir()?.join(format!("kafka-{}", &SHA256[..12]));
    if home.exists() {
        return Ok(home);
    }
    eprintln!("fetching Kafka with Maven");
    let staging = tempfile::tempdir_in(cache_dir()?)?;
    fs::write(staging.path().join("pom.xml"), include_str!("pom.xml"))?;
    let mut maven = Command::new("mvn");
    maven.args(["--batch-mode", "--quiet", COPY, "-DincludeScope=runtime", "-DoutputDirectory=jars"]);
    host::output(maven.env("MAVEN_OPTS", FLAGS[1..].join(" ")).current_dir(staging.path()))?;
    let (jars, mut digest) = (staging.path().join("jars"), Sha256::new());
    let mut files = Vec::from_iter(fs::read_dir(&jars)?.flatten().map(|entry| entry.path()));
    files.sort();
    files.iter().try_for_each(|file| fs::read(file).map(|bytes| digest.update(bytes)))?;
    let found = hex::encode(digest.finalize());
    ensure!(found == SHA256, "Kafka's jars have SHA-256 {found}, but {SHA256} is pinned");
    fs::rename(jars, &home)?;
    host::restore_owner(&home).map(|()| home)
}

/// Runs a class, with these system properties.
pub fn command(class: &str, properties: &[String]) -> Result<Command> {
    let mut java = Daemon::command("java");
    java.args(FLAGS).args(properties.iter().map(|property| format!("-D{property}")));
    java.arg("--class-path").arg(fetch()?.join("*")).arg(class);
    Ok(java)
}
