//! A real Prometheus, which finds its targets through the API server.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::Result;
use evenkeel_testkit::Cluster;
use evenkeel_testkit::process::Daemon;
use serde_json::{Value, json};

use crate::{host, pins};

const ADDRESS: &str = "127.0.0.1:9090";

/// It stops when this is dropped.
pub struct Prometheus(Daemon);

impl Prometheus {
    /// Runs inside the node, with the project's alerts. Each of `jobs` is a `scrape_config`.
    pub fn start(cluster: &Cluster, jobs: &[Value]) -> Result<Self> {
        let global = json!({"scrape_interval": "5s", "evaluation_interval": "5s"});
        let config =
            json!({"global": global, "rule_files": [monitoring().join("alerts.yaml")], "scrape_configs": jobs});
        fs::write(cluster.dir().join("prometheus.json"), config.to_string())?;
        let mut command = Daemon::command(pins::PROMETHEUS.program("prometheus")?);
        command.args([
            "--config.file=prometheus.json",
            "--storage.tsdb.path=prometheus",
            "--web.listen-address",
            ADDRESS,
        ]);
        command.current_dir(cluster.dir());
        Ok(Self(Daemon::spawn(command, cluster.dir().join("prometheus.log"))?))
    }

    /// A job for the ports of this name, on the objects of this `role`. Its series get the label `pod`.
    pub fn job(cluster: &Cluster, role: &str, port: &str) -> Value {
        let discovery = json!({"role": role, "kubeconfig_file": cluster.kubeconfig()});
        let name = if role == "pod" { "pod_container_port_name" } else { "endpoint_port_name" };
        let keep = json!({"source_labels": [format!("__meta_kubernetes_{name}")], "regex": port, "action": "keep"});
        let pod = json!({"source_labels": ["__meta_kubernetes_pod_name"], "target_label": "pod"});
        json!({"job_name": port, "honor_labels": true, "kubernetes_sd_configs": [discovery], "relabel_configs": [keep, pod]})
    }

    /// The value of each series that the expression gives now.
    pub fn query(&mut self, expression: &str) -> Result<Vec<f64>> {
        self.0.ensure_running()?;
        let mut curl = Command::new("curl");
        curl.args(["--disable", "--silent", "--show-error", "--fail-with-body", "--data-urlencode"]);
        let reply =
            host::output(curl.arg(format!("query={expression}")).arg(format!("http://{ADDRESS}/api/v1/query")))?;
        let reply: Value = serde_json::from_str(&reply)?;
        let series = reply["data"]["result"].as_array().into_iter().flatten();
        series.map(|series| Ok(series["value"][1].as_str().unwrap_or_default().parse()?)).collect()
    }
}

fn monitoring() -> PathBuf {
    host::workspace().join("deploy/monitoring")
}

#[cfg(test)]
mod tests {
    use super::*;

    /// conda-forge's Prometheus has none. The machine's own package is unpacked, since installing it would start a service.
    fn promtool() -> Result<PathBuf> {
        let home = evenkeel_testkit::packages::cache_dir()?.join("promtool");
        let program = home.join("usr/bin/promtool");
        fs::create_dir_all(&home)?;
        // Later releases of Debian have it in a package of its own.
        for package in ["prometheus", "promtool"].iter().take_while(|_| !program.exists()) {
            let unpack = format!("apt-get download {package} && dpkg-deb --extract {package}_*.deb . && rm ./*.deb");
            host::output(Command::new("sh").args(["-c", &unpack]).current_dir(&home))?;
        }
        Ok(program)
    }

    #[test]
    fn promtool_passes_the_tests_of_the_alerts() -> Result<()> {
        let mut promtool = Command::new(promtool()?);
        let said = host::output(promtool.args(["test", "rules", "alerts.test.yaml"]).current_dir(monitoring()))?;
        assert!(said.contains("SUCCESS"), "{said}");
        Ok(())
    }
}
