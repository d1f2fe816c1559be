//! What `cargo xtask` runs. For a demo, it first says what is coming and checks the machine. Then it becomes `xtask`.

use std::convert::Infallible;
use std::os::unix::process::CommandExt;
use std::process::ExitCode;

use xtask_start::{BEGAN, DEMOS, Step};

fn main() -> ExitCode {
    let words: Vec<String> = std::env::args().skip(1).collect();
    let Err(refusal) = start(&words);
    eprintln!("error: {refusal}");
    ExitCode::FAILURE
}

fn start(words: &[String]) -> Result<Infallible, String> {
    let mut cargo = xtask_start::cargo();
    if words.first().is_some_and(|task| task == "demo") && !words.iter().any(|word| word.starts_with('-')) {
        let wanted = words.get(1).map_or(DEMOS[0].0, String::as_str);
        let Some((name, shows)) = DEMOS.into_iter().find(|(name, _)| *name == wanted) else {
            let list: String = DEMOS.map(|(name, shows)| format!("\n  {name:<10} {shows}")).concat();
            return Err(format!("there is no demo {wanted:?}; choose one of these:{list}"));
        };
        eprintln!("In this demo, {shows}.\nIt runs on a Kubernetes of its own, and leaves your kubeconfig alone.");
        xtask_start::check_needs(name)?;
        let began = xtask_start::now();
        Step::Tooling.announce_since(began);
        cargo.env(BEGAN, began.to_string());
    }
    // With no --package, features resolve as for the whole workspace, so dependencies are compiled once.
    cargo.args(["run", concat!("--manifest-path=", env!("CARGO_MANIFEST_DIR"), "/../../Cargo.toml"), "--bin=xtask"]);
    Err(format!("cannot start cargo: {}", cargo.arg("--").args(words).exec()))
}
