//! The `evenkeel` command: wiring, and no operator logic.

mod install;
mod manifests;
mod options;
mod render;
mod run;

use std::process::ExitCode;

use clap::Parser;

/// A pass builds and drops many small JSON nodes, and the system's allocator took a quarter of its time.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Kubernetes operators that hold still.
#[derive(Parser)]
#[command(name = "evenkeel", version)]
enum Command {
    /// Run the operators, in a pod or from a laptop
    Run(run::Run),
    /// Install the CRDs, and the operators as a Deployment with their own RBAC
    Install(install::Install),
    /// Print the objects that manifests lead to, without a cluster
    Render(render::Render),
}

// A pass is mostly waiting, and handing it between threads would cost more than its work.
#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let outcome: anyhow::Result<()> = match Command::parse() {
        Command::Run(command) => command.run().await,
        Command::Install(command) => command.run().await,
        Command::Render(command) => command.run(),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        // As when the output goes to `head`.
        Err(error)
            if error.downcast_ref::<std::io::Error>().is_some_and(|e| e.kind() == std::io::ErrorKind::BrokenPipe) =>
        {
            ExitCode::SUCCESS
        }
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}
