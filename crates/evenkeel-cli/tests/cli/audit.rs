//! `audit --for` and `audit --log`.

use std::path::Path;

use anyhow::{Context, Result};
use evenkeel_testkit::process::Daemon;
use evenkeel_testkit::{Cluster, eventually};
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};
use xtask::bench::fleet::Implementation;
use xtask::fleet::{Fleet, for_each, manifest, strimzi};

use crate::stage::items;
use crate::{EVENKEEL, evenkeel};

/// As `writer: verdict count object detail`.
fn findings(report: &Value) -> Vec<String> {
    let line = |writer: &Value, f: &Value| {
        format!("{}: {} {} {} {}", writer["name"], f["verdict"], f["count"], f["object"], f["detail"])
    };
    let lines = items(report).iter().flat_map(|writer| items(&writer["findings"]).iter().map(|f| line(writer, f)));
    lines.map(|line| line.replace('"', "").trim_end().to_owned()).collect()
}

#[tokio::test]
async fn watching_finds_idle_writes_and_fights_and_not_honest_work() -> Result<()> {
    let cluster = Cluster::shared()?;
    let namespace = cluster.namespace("audit").await?;
    let map =
        |name: &str| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"key": "-"}});
    let maps = namespace.api_for(&map("")).await?;
    for name in ["clock", "fought", "honest"] {
        namespace.apply(&map(name)).await?;
    }
    let mut command = Daemon::command(EVENKEEL);
    command.args(["audit", "-naudit", "--for=4s", "-ojson"]).env("KUBECONFIG", cluster.kubeconfig());
    let mut audit = Daemon::spawn(command, cluster.dir().join("audit-for.log"))?;
    eventually("it to watch", async || audit.output().contains("note: watching").then_some(()).context("it does not"))
        .await?;

    // For as long as it watches, so that no speed of this machine matters.
    for round in 0.. {
        let time = format!("2026-01-01T00:{:02}:{:02}Z", round / 60 % 60, round % 60);
        for (manager, name, patch) in [
            ("stamper", "clock", json!({"metadata": {"annotations": {"synced": time}}})),
            ("left", "fought", json!({"data": {"key": "hunter2"}})),
            ("right", "fought", json!({"data": {"key": "b"}})),
            ("worker", "honest", json!({"data": {"key": (round % 2).to_string()}})),
        ] {
            let params = PatchParams { field_manager: Some(manager.to_owned()), ..Default::default() };
            maps.patch(name, &params, &Patch::Merge(patch)).await?;
        }
        if audit.exit_status()?.is_some() {
            break;
        }
    }
    let output = audit.output();
    let mut found: Vec<String> = findings(&serde_json::from_str(output.split_once('\n').context("no report")?.1)?);
    found.iter_mut().for_each(|line| line.retain(|c| !c.is_ascii_digit()));
    found.sort();
    let expected = [
        "left: fight  ConfigMap/audit/fought data.key, with right",
        "right: fight  ConfigMap/audit/fought data.key, with left",
        "stamper: idle  ConfigMap/audit/clock only a timestamp moves: metadata.annotations.synced",
    ];
    assert_eq!(
        (found, audit.exit_status()?.and_then(|status| status.code())),
        (expected.map(String::from).into(), Some(1))
    );
    assert!(!output.contains("hunter2"));
    Ok(())
}

#[test]
fn a_log_shows_repeats_and_only_bodies_prove_a_no_op() -> Result<()> {
    let write = |agent: &str, name: &str, bodies: Value| {
        let mut entry = bodies;
        (entry["stage"], entry["verb"], entry["userAgent"]) =
            (json!("ResponseComplete"), json!("update"), json!(agent));
        entry["objectRef"] = json!({"resource": "configmaps", "namespace": agent.replace("user", "led"), "name": name});
        format!("{entry}\n")
    };
    let mut log = String::from("cut short\"}\n");
    for round in 0..6 {
        let map =
            |value: u32, version: u32| json!({"metadata": {"resourceVersion": version.to_string()}, "data": value});
        log += &write("blind", "a", json!({}));
        log += &write("user", "spec", json!({"responseObject": map(round, round)}));
        log += &write("led", "a", json!({}));
        log += &write("same", "a", json!({"requestObject": map(0, 7), "responseObject": map(0, 7)}));
        log +=
            &write("moving", "a", json!({"requestObject": map(round, round), "responseObject": map(round, round + 1)}));
        log += &write("trying", "a", json!({"requestURI": "/a?dryRun=All"}));
    }
    let outcome = evenkeel(&["audit", "--log=-", "-ojson"], &log)?;
    assert_eq!(findings(&outcome.json()?), ["same: no-op 6 configmaps/same/a", "blind: repeated 5 configmaps/blind/a"]);
    assert_eq!((outcome.code, &*outcome.stderr), (Some(1), "warning: 1 line could not be read as an audit entry\n"));
    assert_eq!(evenkeel(&["audit", "--log=-", "--by=moving"], &log)?.stdout, "moving: 6 writes\nno findings\n");
    evenkeel(&["audit", "--log=-"], "hello\n")?.assert_refused("it has no audit entry");
    evenkeel(&["audit", "--log=-"], [0x1f, 0x8b, 8])?.assert_refused("it is compressed");
    Ok(())
}

/// What `audit --log` says of an operator that has converged a fleet, and has seen its children's status move.
async fn wasted_by(implementation: Implementation) -> Result<u64> {
    const SIZE: usize = 20;
    let fleet = Fleet::start(EVENKEEL.as_ref()).await?;
    xtask::crds::STRIMZI.install(&fleet.cluster).await?;
    for_each(SIZE, async |index| fleet.create(manifest(index)).await).await?;
    let (_stand_in, operator) = (strimzi::stand_in(&fleet.client), implementation.start(&fleet, Path::new(EVENKEEL))?);
    fleet.ready_counts().reaches(SIZE, SIZE).await?;
    for second in 1..4 {
        for_each(SIZE, async |index| strimzi::churn(&fleet, index, second).await).await?;
        operator.settles(implementation.passes(), SIZE).await?;
    }
    let log = fleet.cluster.dir().join("audit.jsonl").display().to_string();
    let outcome = evenkeel(&["audit", "--log", &log, "--by", implementation.agent(), "-ojson"], "")?;
    let report = outcome.json()?;
    println!("{implementation:?}: {}", report[0]["tally"]);
    assert!(report[0]["tally"]["writes"].as_u64() >= Some(13 * SIZE as u64), "{report}");
    let wasted: u64 = items(&report).iter().filter_map(|writer| writer["wasted"].as_u64()).sum();
    assert_eq!(outcome.code, Some(i32::from(wasted > 0)));
    Ok(wasted)
}

#[tokio::test]
async fn the_log_shows_nothing_in_evenkeel() -> Result<()> {
    assert_eq!(wasted_by(Implementation::Evenkeel).await?, 0);
    Ok(())
}

#[tokio::test]
#[ignore = "it compiles the peer, with Go"]
async fn the_log_shows_the_plain_peer() -> Result<()> {
    xtask::bench::fleet::build_peer()?;
    assert!(wasted_by(Implementation::Plain).await? > 100);
    Ok(())
}
