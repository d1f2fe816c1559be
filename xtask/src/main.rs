//! `cargo xtask`: the demo, the tests, the benchmarks and the local cluster.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand, ValueEnum};
use xtask::node::{self, Node};
use xtask::{bench, checks, demo, host, images};

#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Run an operator's main job on a local cluster
    Demo {
        #[arg(default_value = "mongodb")]
        operator: Subject,
    },
    /// Run every check and every tier of tests
    Test {
        /// Add the long matrices
        #[arg(long)]
        full: bool,
    },
    /// Time an operator beside its peer
    #[command(subcommand)]
    Bench(Benchmark),
    /// Keep a local cluster to work with by hand
    #[command(subcommand)]
    Cluster(ClusterTask),
    /// Build the images, as OCI archives in target/images
    Images,
    /// The part of a task that needs root
    #[command(subcommand, hide = true)]
    Root(RootTask),
    /// The part of a task that runs inside the node
    #[command(subcommand, hide = true)]
    Inside(InsideTask),
    #[command(hide = true)]
    NodeInit { dir: PathBuf },
}

#[derive(Clone, Copy, ValueEnum)]
enum Subject {
    Mongodb,
    Kafka,
}

#[derive(Subcommand)]
enum Benchmark {
    /// Scaling a replica set, beside a bare script
    Mongodb,
    /// A fleet of ManagedKafkas, beside controller-runtime
    Fleet(bench::fleet::Options),
    /// The memory that unrelated Secrets cost
    Secrets,
}

#[derive(Subcommand)]
enum ClusterTask {
    /// Start it, with the images loaded
    Up,
    /// Stop it and remove its data
    Down,
    /// Open a shell, or run a command, with kubectl and cluster DNS set up
    Shell {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<String>,
    },
}

#[derive(Subcommand)]
enum RootTask {
    #[command(subcommand)]
    Cluster(ClusterTask),
    Images,
    InNewNode {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<String>,
    },
}

#[derive(Subcommand)]
enum InsideTask {
    Demo,
    Bench,
}

#[tokio::main]
async fn main() -> ExitCode {
    match run(Task::parse()).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error:#}");
            ExitCode::FAILURE
        }
    }
}

async fn run(task: Task) -> Result<()> {
    let xtask: String = std::env::current_exe()?.display().to_string();
    match task {
        Task::Demo { operator: Subject::Mongodb } => with_images(&["in-new-node", &xtask, "inside", "demo"]),
        Task::Demo { operator: Subject::Kafka } => demo::kafka::run().await,
        Task::Bench(Benchmark::Fleet(options)) => bench::fleet::run(options).await,
        Task::Bench(Benchmark::Secrets) => bench::fleet::secrets::run().await,
        Task::Bench(Benchmark::Mongodb) => with_images(&["in-new-node", &xtask, "inside", "bench"]),
        Task::Test { full } => checks::run(if full { checks::Depth::Full } else { checks::Depth::Usual }),
        Task::Images => with_images(&["images"]),
        Task::Cluster(ClusterTask::Up) => with_images(&["cluster", "up"]),
        Task::Cluster(ClusterTask::Down) => host::run(host::xtask_as_root()?.args(["root", "cluster", "down"])),
        Task::Cluster(ClusterTask::Shell { command }) => {
            host::run(host::xtask_as_root()?.args(["root", "cluster", "shell"]).args(command))
        }
        Task::Root(task) => run_as_root(task).await,
        Task::Inside(InsideTask::Demo) => demo::mongodb::run(&node::cluster()?).await,
        Task::Inside(InsideTask::Bench) => bench::mongodb::run(&node::cluster()?).await,
        Task::NodeInit { dir } => node::init::run(&dir).await,
    }
}

/// Root is asked for first, so that a refusal does not come after minutes of compiling.
fn with_images(root_task: &[&str]) -> Result<()> {
    let mut root = host::xtask_as_root()?;
    images::prepare()?;
    host::run(root.arg("root").args(root_task))
}

async fn run_as_root(task: RootTask) -> Result<()> {
    match task {
        RootTask::Images => {
            host::install_packages()?;
            images::build()?;
            images::archives()?.iter().for_each(|archive| println!("{}", archive.display()));
            Ok(())
        }
        RootTask::InNewNode { command } => node::run_once(&command).await,
        RootTask::Cluster(ClusterTask::Up) => Node::lasting()?.up().await,
        RootTask::Cluster(ClusterTask::Down) => Node::lasting()?.down().await,
        RootTask::Cluster(ClusterTask::Shell { mut command }) => {
            if command.is_empty() {
                command.push(std::env::var("SHELL").unwrap_or("sh".to_owned()));
            }
            Err(std::os::unix::process::CommandExt::exec(&mut Node::lasting()?.command(&command)?).into())
        }
    }
}
