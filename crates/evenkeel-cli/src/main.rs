//! The `evenkeel` command: wiring, and no operator logic.

mod audit;
mod backups;
mod cluster;
mod exporter;
mod install;
mod json;
mod manifests;
mod meaning;
mod members;
mod options;
mod output;
mod plan;
mod recover;
#[cfg(test)]
mod reference;
mod render;
mod revisions;
mod run;
mod scope;
mod status;
mod why;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};

/// A pass builds and drops many small JSON nodes, and the system's allocator took a quarter of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Kubernetes operators that hold still.
#[derive(Parser)]
#[command(name = "evenkeel", version)]
enum Command {
    /// Show what applying manifests would change, and which pods would restart. Exits with 1 if anything would
    Plan(plan::Plan),
    /// Show a resource's children and what each waits for, or with no name the whole fleet
    Status(status::Status),
    /// Show why a StatefulSet, Deployment or DaemonSet rolled, whoever manages it
    Why(why::Why),
    /// Find the controllers that write or restart for nothing. Exits with 1 if there are any
    Audit(audit::Audit),
    /// Bring back a MongoDB replica set that has lost its majority for good. It shows what may be lost, and asks first
    Recover(recover::Recover),
    /// List a MongoDB replica set's backups and the times that can be restored, from its policy or from a bucket
    Backups(backups::Backups),
    /// Print the objects that manifests lead to, without a cluster
    Render(render::Render),
    /// Install the CRDs, and the operators as a Deployment with their own RBAC
    Install(install::Install),
    /// Remove the operators, and leave the CRDs, the workloads and their data
    Uninstall(install::Uninstall),
    /// Run the operators, in a pod or from a laptop
    Run(run::Run),
    /// Print a shell's completion script
    Completions {
        /// The shell that it is for
        shell: clap_complete::Shell,
    },
    /// Serve a mongod's metrics, from a container beside it
    #[command(name = evenkeel_mongodb::exporter::SUBCOMMAND, hide = true)]
    Exporter(exporter::Exporter),
    /// Move a backup's data, in a pod that the operator made
    #[command(name = evenkeel_mongodb::worker::SUBCOMMAND, hide = true)]
    Worker { task: String },
    /// Probe and look after a Kafka instance, in a pod that the operator made
    #[command(name = evenkeel_kafka::canary::SUBCOMMAND, hide = true)]
    Canary { task: String },
}

// A pass is mostly waiting, and handing it between threads would cost more than its work.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    // As with diff, 1 means that something was found, so an error is 2.
    match Command::parse().run().await {
        Ok(found) => ExitCode::from(u8::from(found)),
        Err(error) => {
            output::complain("error", &format!("{error:#}"));
            ExitCode::from(2)
        }
    }
}

impl Command {
    /// Says whether it found differences or faults.
    async fn run(self) -> Result<bool> {
        let outcome = match self {
            Self::Plan(command) => return command.run().await,
            Self::Audit(command) => return command.run().await,
            Self::Status(command) => command.run().await,
            Self::Why(command) => command.run().await,
            Self::Recover(command) => command.run().await,
            Self::Render(command) => command.run(),
            Self::Install(command) => command.run().await,
            Self::Uninstall(command) => command.run().await,
            Self::Run(command) => command.run().await,
            Self::Exporter(command) => command.run().await,
            Self::Backups(command) => command.run().await,
            Self::Worker { task } => run::until_stopped(evenkeel_mongodb::worker::run(&task)).await,
            Self::Canary { task } => run::until_stopped(evenkeel_kafka::canary::run(&task)).await,
            Self::Completions { shell } => completions(shell),
        };
        outcome.map(|()| false)
    }
}

fn completions(shell: clap_complete::Shell) -> Result<()> {
    let mut script: Vec<u8> = Vec::new();
    clap_complete::generate(shell, &mut Command::command(), "evenkeel", &mut script);
    output::print(&io::read_to_string(&script[..])?).map(drop)
}
