//! Kafka's own tools, as one user. They judge what evenkeel has made.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use evenkeel_testkit::process::Daemon;
use serde_json::Value;

use super::java;

/// `kafka-topics.sh`.
pub const TOPICS: &str = "org.apache.kafka.tools.TopicCommand";
/// `kafka-configs.sh`.
pub const CONFIGS: &str = "kafka.admin.ConfigCommand";
/// `kafka-acls.sh`.
pub const ACLS: &str = "org.apache.kafka.tools.AclCommand";
/// `kafka-producer-perf-test.sh`.
pub const PERFORMANCE: &str = "org.apache.kafka.tools.ProducerPerformance";
pub(super) const CLUSTER: &str = "org.apache.kafka.tools.ClusterTool";
const PRODUCER: &str = "org.apache.kafka.tools.VerifiableProducer";
pub(super) const CONSUMER: &str = "org.apache.kafka.tools.consumer.ConsoleConsumer";

/// A user's configuration.
pub struct Client {
    file: PathBuf,
    bootstrap: String,
}

/// It sends the numbers from 0 on with `acks=all`, until it is finished.
pub struct Producer {
    daemon: Daemon,
    topic: String,
}

/// What became of a producer's records.
#[derive(Debug)]
pub struct Tally {
    /// Those that the brokers took.
    pub acknowledged: usize,
    /// Those that the producer gave up on.
    pub failed: usize,
    /// Those that were acknowledged, and cannot be read.
    pub lost: usize,
}

impl Client {
    /// `properties` are written to `file`. A token may be in the file of that name and the extension `token`.
    pub fn new(file: PathBuf, bootstrap: &str, properties: &str) -> Result<Self> {
        // That is a producer's default, which the verifiable one turns off.
        fs::write(&file, format!("{properties}\nbootstrap.servers={bootstrap}\nretries={}\n", i32::MAX))?;
        Ok(Self { file, bootstrap: bootstrap.to_owned() })
    }

    /// The URL from which a client with this file may read its token.
    pub fn token_url(file: &Path) -> String {
        format!("file://{}", file.with_extension("token").display())
    }

    /// Runs a tool, whose arguments are parted by spaces. An error has all that it said.
    pub async fn run(&self, tool: &str, args: &str) -> Result<String> {
        let output = tokio::process::Command::from(self.command(tool, args)?).kill_on_drop(true).output().await?;
        let [said, complaint] = [&output.stdout, &output.stderr].map(|text| String::from_utf8_lossy(text));
        ensure!(output.status.success(), "{tool} {args}: {said}{complaint}");
        Ok(said.into_owned())
    }

    /// Each partition's replicas, by the name of its topic.
    pub async fn replicas(&self) -> Result<Vec<(String, Vec<i64>)>> {
        let field = |line: &str, name: &str| Some(line.split_once(name)?.1.split_whitespace().next()?.to_owned());
        let partition = |line: &str| {
            let replicas = field(line, "Replicas:")?.split(',').filter_map(|id| id.parse().ok()).collect();
            Some((field(line, "Topic:")?, replicas))
        };
        Ok(self.run(TOPICS, "--describe").await?.lines().filter_map(partition).collect())
    }

    /// Starts a producer.
    pub fn produce(&self, topic: &str) -> Result<Producer> {
        let command =
            self.command(PRODUCER, &format!("--topic {topic} --acks -1 --throughput 50 --repeating-keys 100"))?;
        Ok(Producer { daemon: Daemon::spawn(command, self.file.with_extension("log"))?, topic: topic.to_owned() })
    }

    fn command(&self, tool: &str, args: &str) -> Result<Command> {
        let allowed = format!("org.apache.kafka.sasl.oauthbearer.allowed.urls={}", Self::token_url(&self.file));
        let mut command = java::command(tool, &[allowed])?;
        command.args(args.split(' ')).args(["--bootstrap-server", &self.bootstrap]);
        command.arg(if tool == CLUSTER { "--config" } else { "--command-config" }).arg(&self.file);
        Ok(command)
    }
}

impl Producer {
    /// Stops it, and reads its topic back.
    pub async fn finish(mut self, reader: &Client) -> Result<Tally> {
        super::stop(&mut self.daemon).await?;
        let events =
            Vec::from_iter(self.daemon.output().lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()));
        let named = |name: &'static str| events.iter().filter(move |event| event["name"] == name);
        let read = reader.run(CONSUMER, &format!("--topic {} --from-beginning --timeout-ms 20000", self.topic)).await?;
        let read = std::collections::BTreeSet::from_iter(read.lines());
        let lost =
            named("producer_send_success").filter(|sent| sent["value"].as_str().is_none_or(|it| !read.contains(it)));
        Ok(Tally {
            acknowledged: named("producer_send_success").count(),
            failed: named("producer_send_error").count(),
            lost: lost.count(),
        })
    }
}
