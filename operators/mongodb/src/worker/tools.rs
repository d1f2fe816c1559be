//! Runs `mongodump` and `mongorestore`, and does not wait for ever on one.

use std::io::Write;
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;
use tempfile::NamedTempFile;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, Command};
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use super::failure::Failure;
use super::mongo::Mongo;

/// For one part of an archive.
const STANDSTILL: Duration = Duration::from_secs(600);
const MAX_MESSAGE: usize = 200;

/// It is killed when this is dropped.
pub struct Tool {
    name: &'static str,
    child: Child,
    complaint: AbortOnDropHandle<String>,
    _login: NamedTempFile,
}

impl Tool {
    /// The key goes in a file, since anyone on the node can read a command line.
    pub fn start(name: &'static str, mongo: &Mongo, args: &[String]) -> Result<Self, Failure> {
        let mut login = NamedTempFile::new()?;
        login.write_all(json!({"uri": mongo.uri, "password": mongo.key}).to_string().as_bytes())?;
        let mut command = Command::new(name);
        command.arg("--config").arg(login.path()).arg("--archive").args(args);
        command.args(mongo.key.iter().flat_map(|_| ["--username=__system", "--authenticationDatabase=local"]));
        let started =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn();
        let mut child = started.map_err(|error| Failure::interrupted(format!("{name} cannot be started: {error}")))?;
        let complaint = AbortOnDropHandle::new(tokio::spawn(complaint(child.stderr.take())));
        Ok(Self { name, child, complaint, _login: login })
    }

    /// The next bytes of its output. They are fewer than `size` only at its end.
    pub async fn read(&mut self, size: usize) -> Result<Vec<u8>, Failure> {
        let mut part: Vec<u8> = Vec::with_capacity(size);
        if let Some(output) = &mut self.child.stdout {
            timeout(STANDSTILL, output.take(size as u64).read_to_end(&mut part))
                .await
                .map_err(|_| stuck(self.name))??;
        }
        Ok(part)
    }

    pub async fn write(&mut self, part: &[u8]) -> Result<(), Failure> {
        let Some(input) = &mut self.child.stdin else { return Ok(()) };
        match timeout(STANDSTILL, input.write_all(part)).await.map_err(|_| stuck(self.name))? {
            Ok(()) => Ok(()),
            // It has ended, and its own words say why.
            Err(error) => self.finish().await.and(Err(error.into())),
        }
    }

    pub async fn finish(&mut self) -> Result<(), Failure> {
        if timeout(STANDSTILL, self.child.wait()).await.map_err(|_| stuck(self.name))??.success() {
            return Ok(());
        }
        let complaint = (&mut self.complaint).await.unwrap_or_default();
        Err(Failure::interrupted(format!("{} failed{complaint}", self.name)))
    }
}

/// The tools quote documents in their errors, between braces, so their log is not passed on.
async fn complaint(log: Option<ChildStderr>) -> String {
    let (Some(log), mut last) = (log, String::new()) else { return String::new() };
    let mut lines = BufReader::new(log).split(b'\n');
    while let Ok(Some(line)) = lines.next_segment().await {
        let line = String::from_utf8_lossy(&line);
        if let Some((_, why)) = line.split_once("Failed: ").or_else(|| line.split_once("\terror ")) {
            last = format!(": {}", String::from_iter(why.chars().take_while(|c| *c != '{').take(MAX_MESSAGE)));
        }
    }
    last
}

fn stuck(name: &str) -> Failure {
    Failure::interrupted(format!("{name} made no progress for {} minutes", STANDSTILL.as_secs() / 60))
}
