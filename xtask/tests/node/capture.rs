//! What crosses the node's own bridge, to and from one pod.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use evenkeel_testkit::process::Daemon;
use tempfile::TempDir;

use crate::support::until;

const END: &str = "the end of the capture";

pub struct Capture {
    tcpdump: Daemon,
    file: PathBuf,
    _dir: TempDir,
}

pub struct Packets(Vec<u8>);

impl Capture {
    pub async fn start(pod: &str) -> Result<Self> {
        let dir = TempDir::new()?;
        let (file, mut command) = (dir.path().join("packets"), Daemon::command("tcpdump"));
        command.args(["-i", "cni0", "-n", "-Z", "root", "-B", "65536", "--immediate-mode", "-U", "-w"]).arg(&file);
        command.args(["host", pod]);
        let mut tcpdump = Daemon::spawn(command, dir.path().join("log"))?;
        until("tcpdump to listen", async || {
            tcpdump.ensure_running()?;
            ensure!(file.exists(), "it has made no file");
            Ok(())
        })
        .await?;
        Ok(Self { tcpdump, file, _dir: dir })
    }

    /// `send` sends a text to the pod. Once that is in the file, so is all that came before it.
    pub async fn finish(mut self, send: impl AsyncFn(&str) -> Result<()>) -> Result<Packets> {
        send(END).await?;
        until("the last packet", async || {
            self.tcpdump.ensure_running()?;
            let packets = Packets(std::fs::read(&self.file)?);
            ensure!(packets.has(END.as_bytes()), "it is not there");
            Ok(packets)
        })
        .await
    }
}

impl Packets {
    pub fn has(&self, bytes: &[u8]) -> bool {
        self.0.windows(bytes.len()).any(|window| window == bytes)
    }
}
