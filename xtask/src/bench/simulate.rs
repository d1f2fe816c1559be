//! `cargo xtask bench simulate`: whether `render` and `plan` cost in proportion to their input.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use super::stats::quantile;
use crate::fleet::{self, Fleet, for_each};
use crate::host;

const RENDERED: usize = 2000;
const SHARING: usize = 300;
const ROUNDS: usize = 3;
/// For ten times the input.
const MAX_RATIO: f64 = 12.0;

/// Needs no root.
pub async fn run() -> Result<()> {
    // Each figure is divided by the same program's, so that need not be optimised.
    let evenkeel = host::build_evenkeel(host::Build::Quick)?;
    let cluster = Fleet::start(&evenkeel).await?;
    let file = cluster.cluster.dir().join("manifests.json");
    let (mut render, mut plan) = (Vec::new(), Vec::new());
    for tenths in [1, 10] {
        let in_one_namespace = |index| {
            let mut manifest = fleet::manifest(index);
            manifest["metadata"]["namespace"].take();
            manifest.to_string()
        };
        fs::write(&file, (0..RENDERED / 10 * tenths).map(in_one_namespace).collect::<String>())?;
        render.push(cpu_seconds(Command::new(&evenkeel).args(["render", "-ojson"]).args(fleet::IMAGES), &file, 0)?);

        let namespace = cluster.cluster.namespace(&format!("sharing-{tenths}")).await?;
        namespace.apply(&password("old")).await?;
        for_each(SHARING / 10 * tenths, async |index| namespace.apply(&replica_set(index)).await.map(drop)).await?;
        fs::write(&file, password("new").to_string())?;
        let mut command = Command::new(&evenkeel);
        command
            .args(["plan", "--operators=mongodb", "-n", namespace.name()])
            .env("KUBECONFIG", cluster.cluster.kubeconfig());
        plan.push(cpu_seconds(&mut command, &file, 1)?);
    }

    let rows =
        [(format!("render of {RENDERED} resources"), render), (format!("plan of a Secret that {SHARING} share"), plan)];
    println!("\n| Command | CPU (s) | for a tenth (s) | Ratio |\n|---|---:|---:|---:|");
    for (name, seconds) in &rows {
        println!("| {name} | {:.2} | {:.2} | {:.1} |", seconds[1], seconds[0], seconds[1] / seconds[0]);
    }
    ensure!(rows.iter().all(|(_, seconds)| seconds[1] <= MAX_RATIO * seconds[0]), "a ratio is above {MAX_RATIO}");
    Ok(())
}

/// The median of a few runs, each of which must exit with `code`.
fn cpu_seconds(command: &mut Command, manifests: &Path, code: i32) -> Result<f64> {
    command.arg("-f").arg(manifests).stdout(Stdio::null());
    let round = |_| {
        let before = cpu_of_ended_children()?;
        let output = command.output()?;
        ensure!(output.status.code() == Some(code), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(cpu_of_ended_children()? - before)
    };
    Ok(quantile((0..ROUNDS).map(round).collect::<Result<_>>()?, 0.5))
}

fn cpu_of_ended_children() -> Result<f64> {
    let stat = fs::read_to_string("/proc/self/stat")?;
    let after_name = stat.rsplit_once(") ").context("/proc has a stat file of an unknown form")?.1.split(' ');
    // The kernel counts these in hundredths of a second.
    Ok(after_name.skip(13).take(2).map(str::parse::<f64>).sum::<Result<f64, _>>()? / 100.0)
}

fn password(value: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "shared"}, "stringData": {"password": value}})
}

fn replica_set(index: usize) -> Value {
    let user =
        json!({"name": "app", "passwordSecretRef": {"name": "shared"}, "roles": [{"name": "read", "db": "shop"}]});
    json!({
        "apiVersion": "mongodbcommunity.mongodb.com/v1",
        "kind": "MongoDBCommunity",
        "metadata": {"name": format!("set-{index}")},
        "spec": {
            "type": "ReplicaSet",
            "members": 3,
            "version": "8.0.23",
            "security": {"authentication": {"modes": ["SCRAM"]}},
            "users": [user],
        },
    })
}
