//! `cargo xtask`: the demo, the tests, the benchmarks and the local cluster.

use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Args, Parser, Subcommand, ValueEnum};
use xtask::host::Build;
use xtask::node::{self, LocalCluster, MAX_NODES, Worker};
use xtask::{Subject, bench, checks, demo, host, images, manual, release};
use xtask_start::Step;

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
    /// Package the workspace, and install the binary from those packages and from git
    Package,
    /// Make everything that a release publishes, in target/artifacts
    Release(release::Options),
    /// Check the dependencies' licences, sources and security advisories
    Deny,
    /// Bring the manual's reference up to date, and build its site in target/manual
    Manual,
    /// Bring the Helm chart's CRDs and RBAC rules up to date
    Chart,
    /// The part of a task that needs root
    #[command(subcommand, hide = true)]
    Root(RootTask),
    /// The part of a task that runs inside the node
    #[command(subcommand, hide = true)]
    Inside(InsideTask),
    #[command(hide = true)]
    NodeInit { dir: PathBuf },
    #[command(hide = true)]
    WorkerInit {
        #[arg(long)]
        joined: bool,
        name: String,
        dir: PathBuf,
    },
}

#[derive(Subcommand)]
enum Benchmark {
    /// Scaling a replica set, beside a bare script
    Mongodb,
    /// The pause in writes when the primary's node loses power, with the operator and without
    Failover(Rounds),
    /// A backup and a restore, beside mongodump and mongorestore
    Backup(Data),
    /// A fleet of ManagedKafkas, beside controller-runtime
    Fleet(bench::fleet::Options),
    /// The busiest of several shards, beside one process
    Shards(bench::fleet::shards::Options),
    /// How soon an edit is acted on while many replica sets are polled, beside the same with few
    Drivers {
        #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u16).range(200..=10_000))]
        sets: u16,
    },
    /// The memory that unrelated Secrets cost
    Secrets,
    /// Whether `render` and `plan` cost in proportion to their input
    Simulate,
    /// Whether memory, tasks or connections grow while 200 resources come and go
    Churn {
        #[arg(long, default_value_t = 30, value_parser = clap::value_parser!(u64).range(1..=10_000))]
        minutes: u64,
    },
}

#[derive(Args)]
struct Rounds {
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u8).range(1..))]
    rounds: u8,
}

#[derive(Args)]
struct Data {
    /// It is also run with a tenth of this
    #[arg(long, default_value_t = 2000, value_parser = clap::value_parser!(u64).range(10..=100_000))]
    megabytes: u64,
    #[command(flatten)]
    rounds: Rounds,
}

#[derive(Subcommand)]
enum ClusterTask {
    /// Start it, with the images loaded
    Up(Size),
    /// Cut a node's power or its network, or give that back
    Node(NodeChange),
    /// Stop it and remove its data
    Down,
    /// Open a shell, or run a command, with kubectl and cluster DNS set up
    Shell {
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<String>,
    },
}

#[derive(Args)]
struct Size {
    /// How many nodes take pods. With more than one, the control plane has another to itself
    #[arg(long, default_value_t = 1, value_parser = clap::value_parser!(u8).range(1..=i64::from(MAX_NODES)))]
    nodes: u8,
}

#[derive(Args)]
struct NodeChange {
    /// Such as node1
    name: String,
    change: Change,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Change {
    Off,
    On,
    Unplug,
    Plug,
}

#[derive(Subcommand)]
enum RootTask {
    #[command(subcommand)]
    Cluster(ClusterTask),
    Images,
    OtherImages {
        subjects: Vec<Subject>,
    },
    ReleaseImage {
        tag: String,
    },
    LongTestPackages,
    InNewNode {
        #[arg(long)]
        only: Vec<Subject>,
        #[command(flatten)]
        size: Size,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        command: Vec<String>,
    },
}

#[derive(Subcommand)]
enum InsideTask {
    Demo { operator: Subject },
    Bench,
    Failover(Rounds),
    Backup(Data),
    Node(NodeChange),
    Strimzi,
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
    match task {
        Task::Demo { operator: Subject::Upgrade } | Task::Inside(InsideTask::Demo { operator: Subject::Upgrade }) => {
            demo::upgrade::run().await
        }
        Task::Demo { operator: Subject::Etcd | Subject::Tests }
        | Task::Inside(InsideTask::Demo { operator: Subject::Etcd | Subject::Tests }) => {
            anyhow::bail!("there is no such demo")
        }
        Task::Demo { operator } => in_new_node(operator, 1, Build::Quick, &["demo", &operator.name()]),
        Task::Bench(Benchmark::Fleet(options)) => bench::fleet::run(options).await,
        Task::Bench(Benchmark::Shards(options)) => bench::fleet::shards::run(options).await,
        Task::Bench(Benchmark::Drivers { sets }) => bench::drivers::run(sets),
        Task::Bench(Benchmark::Churn { minutes }) => bench::fleet::churn::run(minutes).await,
        Task::Bench(Benchmark::Secrets) => bench::fleet::secrets::run().await,
        Task::Bench(Benchmark::Simulate) => bench::simulate::run().await,
        Task::Bench(Benchmark::Mongodb) => in_new_node(Subject::Mongodb, 1, Build::Dist, &["bench"]),
        // The operator takes no part in an election, so its speed does not count.
        Task::Bench(Benchmark::Failover(Rounds { rounds })) => {
            in_new_node(Subject::Mongodb, 3, Build::Quick, &["failover", &format!("--rounds={rounds}")])
        }
        // The work is in MongoDB's tools, and in libraries that every build optimises.
        Task::Bench(Benchmark::Backup(Data { megabytes, rounds: Rounds { rounds } })) => {
            let size = [format!("--megabytes={megabytes}"), format!("--rounds={rounds}")];
            in_new_node(Subject::Backup, 1, Build::Quick, &["backup", &size[0], &size[1]])
        }
        Task::Test { full } => checks::run(if full { checks::Depth::Full } else { checks::Depth::Usual }),
        Task::Package => xtask::packaging::install(),
        Task::Release(options) => release::make(&options),
        Task::Deny => checks::dependencies(),
        Task::Manual => manual::refresh_reference().and_then(|()| manual::build_site()),
        Task::Chart => xtask::chart::generate(),
        Task::Images => with_images(Subject::all(), Build::Dist, &["images"]),
        Task::Cluster(ClusterTask::Up(Size { nodes })) => {
            with_images(Subject::all(), Build::Quick, &["cluster", "up", &format!("--nodes={nodes}")])
        }
        Task::Cluster(ClusterTask::Node(change)) => {
            host::run(host::xtask_as_root()?.args(["root", "cluster"]).args(change.words()))
        }
        Task::Cluster(ClusterTask::Down) => host::run(host::xtask_as_root()?.args(["root", "cluster", "down"])),
        Task::Cluster(ClusterTask::Shell { command }) => {
            // How the shell ends is the user's business, and no error of ours.
            Err(host::xtask_as_root()?.args(["root", "cluster", "shell"]).args(command).exec().into())
        }
        Task::Root(task) => run_as_root(task).await,
        Task::Inside(InsideTask::Demo { operator: Subject::Mongodb | Subject::OldMongodb }) => {
            demo::mongodb::run(&node::cluster()?).await
        }
        Task::Inside(InsideTask::Demo { operator: Subject::Kafka }) => {
            demo::kafka::run(&node::cluster()?).await?;
            demo::fleet::run().await
        }
        Task::Inside(InsideTask::Demo { operator: Subject::Expose }) => demo::expose::run(&node::cluster()?).await,
        Task::Inside(InsideTask::Demo { operator: Subject::Openstack }) => {
            demo::openstack::run(&node::cluster()?).await
        }
        Task::Inside(InsideTask::Demo { operator: Subject::Backup }) => demo::backup::run(&node::cluster()?).await,
        Task::Inside(InsideTask::Backup(Data { megabytes, rounds })) => {
            bench::backup::run(&node::cluster()?, megabytes, rounds.rounds).await
        }
        Task::Inside(InsideTask::Bench) => bench::mongodb::run(&node::cluster()?).await,
        Task::Inside(InsideTask::Failover(Rounds { rounds })) => {
            bench::failover::run(&node::cluster()?, rounds.into()).await
        }
        Task::Inside(InsideTask::Node(change)) => change.make().await,
        Task::Inside(InsideTask::Strimzi) => xtask::kafka::by_hand::stand_in(&node::cluster()?).await,
        Task::NodeInit { dir } => node::init::run(&dir).await,
        Task::WorkerInit { joined, name, dir } => Worker::named(&dir, &name)?.init(joined).await,
    }
}

impl NodeChange {
    fn words(self) -> [String; 3] {
        ["node".to_owned(), self.name, format!("{:?}", self.change).to_lowercase()]
    }

    async fn make(self) -> Result<()> {
        let worker = Worker::named(node::cluster()?.dir(), &self.name)?;
        match self.change {
            Change::Off => worker.power_off().await,
            Change::On => worker.power_on().await,
            Change::Unplug => worker.unplug(),
            Change::Plug => worker.plug_in(),
        }
    }
}

fn in_new_node(subject: Subject, nodes: u8, build: Build, inside_task: &[&str]) -> Result<()> {
    let xtask = std::env::current_exe()?.display().to_string();
    with_images(
        &[subject],
        build,
        &[&["in-new-node", "--only", &subject.name(), &format!("--nodes={nodes}"), &xtask, "inside"], inside_task]
            .concat(),
    )
}

fn with_images(subjects: &[Subject], build: Build, root_task: &[&str]) -> Result<()> {
    Step::Programs.announce();
    images::prepare(subjects, build)?;
    Step::Run.announce();
    host::run(host::xtask_as_root()?.arg("root").args(root_task))
}

async fn run_as_root(task: RootTask) -> Result<()> {
    match task {
        RootTask::OtherImages { subjects } => {
            host::install_packages(&subjects)?;
            images::build_others(&subjects).map(drop)
        }
        RootTask::Images => {
            images::build(Subject::all())?.iter().for_each(|archive| println!("{}", archive.display()));
            Ok(())
        }
        RootTask::ReleaseImage { tag } => images::build_evenkeel(release::IMAGE_FILE, &tag).map(drop),
        RootTask::LongTestPackages => host::install_long_test_packages(),
        RootTask::InNewNode { only, size, command } => {
            node::run_once(if only.is_empty() { Subject::all() } else { &only }, size.nodes, &command).await
        }
        RootTask::Cluster(ClusterTask::Up(size)) => LocalCluster::persistent()?.up(size.nodes).await,
        RootTask::Cluster(ClusterTask::Node(change)) => {
            let mut inside = LocalCluster::persistent()?.command(&[std::env::current_exe()?])?;
            Err(inside.arg("inside").args(change.words()).exec().into())
        }
        RootTask::Cluster(ClusterTask::Down) => LocalCluster::persistent()?.down().await,
        RootTask::Cluster(ClusterTask::Shell { mut command }) => {
            if command.is_empty() {
                command.push(std::env::var("SHELL").unwrap_or("sh".to_owned()));
            }
            Err(LocalCluster::persistent()?.command(&command)?.exec().into())
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_command_in_the_manual_parses() -> Result<()> {
        let commands = manual::commands("cargo xtask")?;
        assert!(commands.len() > 10);
        commands.iter().try_for_each(|words| Ok(Task::try_parse_from(&words[1..]).map(drop)?))
    }
}
