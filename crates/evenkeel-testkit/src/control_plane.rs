//! etcd, the API server and the controller manager, as plain processes.

use std::fs;
use std::net::{Ipv4Addr, TcpListener};
use std::path::Path;
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::ServiceAccount;
use kube::Api;
use serde_json::json;

use crate::kubeconfig;
use crate::packages::{ETCD, KUBERNETES_SERVER};
use crate::process::Daemon;

/// The range of Services' addresses.
pub const SERVICE_RANGE: &str = "10.214.0.0/16";
const KUBERNETES_SERVICE: &str = "10.214.0.1";
const STARTUP_TIMEOUT: Duration = Duration::from_secs(180);

/// A running control plane. Dropping it stops it.
#[derive(Debug)]
pub struct ControlPlane {
    daemons: Vec<Daemon>,
}

impl ControlPlane {
    /// Starts one that listens on `address` and keeps its files in `dir`, where [`Cluster::at`](crate::Cluster::at) finds it.
    ///
    /// `controllers` is the controller manager's `--controllers`, where `*` is all. It must include `serviceaccount`.
    pub async fn start(dir: &Path, address: Ipv4Addr, controllers: &str) -> Result<Self> {
        let (etcd_program, server) = (ETCD.program("etcd")?, KUBERNETES_SERVER.fetch()?.join("bin"));
        let [etcd_port, peer_port, api_port] = free_ports()?;
        write_credentials(dir, address, api_port)?;
        let policy = json!({
            "apiVersion": "audit.k8s.io/v1",
            "kind": "Policy",
            "omitStages": ["RequestReceived"],
            "rules": [{"level": "None", "users": ["system:apiserver"]}, {"level": "Metadata"}],
        });
        fs::write(dir.join("audit-policy.json"), policy.to_string())?;

        let mut this = Self { daemons: Vec::new() };
        let etcd_url = format!("http://127.0.0.1:{etcd_port}");
        let mut etcd = Daemon::command(etcd_program);
        etcd.args(["--data-dir=etcd", "--logger=zap", "--quota-backend-bytes=8000000000"])
            .arg(format!("--listen-client-urls={etcd_url}"))
            .arg(format!("--advertise-client-urls={etcd_url}"))
            .arg(format!("--listen-peer-urls=http://127.0.0.1:{peer_port}"));
        this.spawn(dir, "etcd", etcd)?;

        let mut api_server = Daemon::command(server.join("kube-apiserver"));
        api_server
            .arg(format!("--etcd-servers={etcd_url}"))
            .arg(format!("--bind-address={address}"))
            .arg(format!("--advertise-address={address}"))
            .arg(format!("--secure-port={api_port}"))
            .arg(format!("--service-cluster-ip-range={SERVICE_RANGE}"))
            .args([
                "--tls-cert-file=tls.crt",
                "--tls-private-key-file=tls.key",
                "--token-auth-file=tokens.csv",
                "--authorization-mode=RBAC",
                "--service-account-issuer=https://kubernetes.default.svc",
                "--service-account-key-file=accounts.pub",
                "--service-account-signing-key-file=accounts.key",
                // OpenShift turns this on, so RBAC that passes here passes there.
                "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
                "--kubelet-preferred-address-types=InternalIP",
                // This etcd is too old for the first gate. The second lets tests mutate objects with no webhook server.
                "--feature-gates=SizeBasedListCostEstimate=false,MutatingAdmissionPolicy=true",
                "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
                "--audit-policy-file=audit-policy.json",
                "--audit-log-path=audit.jsonl",
                "--audit-log-maxsize=4000",
            ]);
        // Go lets a heap grow to twice what is live, which a large fleet leaves no room for.
        api_server.env("GOMEMLIMIT", format!("{}KiB", machine_kibibytes()? * 3 / 5));
        if address.is_loopback() {
            // Endpoints may not be loopback addresses, and there is no pod to use them.
            api_server.arg("--endpoint-reconciler-type=none");
            // Only here, since on a node a privileged pod would have the machine's devices.
            api_server.arg("--allow-privileged");
        }
        this.spawn(dir, "kube-apiserver", api_server)?;
        let client: kube::Client = kubeconfig::admin_config(dir).await?.try_into()?;
        this.wait_until("the API server", async || {
            let request = http::Request::get("/readyz").body(Vec::new())?;
            Ok(client.request_text(request).await.map(drop)?)
        })
        .await?;

        let mut manager = Daemon::command(server.join("kube-controller-manager"));
        manager.arg(format!("--controllers={controllers}")).args([
            "--kubeconfig=kubeconfig",
            "--leader-elect=false",
            "--secure-port=0",
            "--service-account-private-key-file=accounts.key",
            "--root-ca-file=tls.crt",
            "--kube-api-qps=1000",
            "--kube-api-burst=2000",
        ]);
        this.spawn(dir, "kube-controller-manager", manager)?;
        let accounts: Api<ServiceAccount> = Api::namespaced(client, "default");
        this.wait_until("the controller manager", async || Ok(accounts.get("default").await.map(drop)?)).await?;
        Ok(this)
    }

    /// The API server's process id.
    pub fn api_server_id(&self) -> u32 {
        self.daemons[1].id()
    }

    /// Adds a process that runs in `dir`, has `NAME.log` and `NAME.pid` there, and stops with the control plane.
    pub fn spawn(&mut self, dir: &Path, name: &str, mut command: Command) -> Result<()> {
        command.current_dir(dir);
        self.daemons.push(Daemon::spawn(command, dir.join(format!("{name}.log")))?);
        fs::write(dir.join(format!("{name}.pid")), self.daemons[self.daemons.len() - 1].id().to_string())?;
        Ok(())
    }

    /// Takes over running processes, which then stop with the control plane.
    pub fn adopt(&mut self, daemons: impl IntoIterator<Item = Daemon>) {
        self.daemons.extend(daemons);
    }

    /// Waits until `check` succeeds, and gives up at once if one of the processes dies.
    pub async fn wait_until(&mut self, what: &str, check: impl AsyncFn() -> Result<()>) -> Result<()> {
        let started = Instant::now();
        while let Err(error) = check().await {
            self.daemons.iter_mut().try_for_each(Daemon::ensure_running)?;
            ensure!(started.elapsed() < STARTUP_TIMEOUT, "{what} did not become ready: {error:#}");
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        Ok(())
    }
}

fn machine_kibibytes() -> Result<u64> {
    let report = fs::read_to_string("/proc/meminfo")?;
    let total = report.strip_prefix("MemTotal:").and_then(|rest| rest.split_whitespace().next());
    Ok(total.context("/proc/meminfo does not begin with MemTotal")?.parse()?)
}

/// The kernel could give a port of its own choosing to someone else before the server binds it. So these are from below
/// its range, and each process goes through them from a place of its own.
fn free_ports() -> Result<[u16; 3]> {
    static TRIED: AtomicU32 = AtomicU32::new(0);
    let next = |_| 20_000 + (std::process::id().wrapping_mul(97) + TRIED.fetch_add(1, Ordering::Relaxed)) % 12_000;
    let mut free = (0..12_000)
        .map(next)
        .map(|port| port as u16)
        .filter(|port| TcpListener::bind((Ipv4Addr::LOCALHOST, *port)).is_ok());
    let mut take = || free.next().context("no port from 20000 to 31999 is free");
    Ok([take()?, take()?, take()?])
}

fn write_credentials(dir: &Path, address: Ipv4Addr, port: u16) -> Result<()> {
    let names = [address.to_string(), KUBERNETES_SERVICE.to_owned(), "kubernetes.default.svc".to_owned()];
    let serving = rcgen::generate_simple_self_signed(names)?;
    fs::write(dir.join("tls.crt"), serving.cert.pem())?;
    fs::write(dir.join("tls.key"), serving.signing_key.serialize_pem())?;

    let accounts = rcgen::KeyPair::generate()?;
    fs::write(dir.join("accounts.key"), accounts.serialize_pem())?;
    fs::write(dir.join("accounts.pub"), accounts.public_key_pem())?;

    let mut token: [u8; 24] = [0; 24];
    getrandom::fill(&mut token)?;
    let token = hex::encode(token);
    fs::write(dir.join("tokens.csv"), format!("{token},admin,admin,system:masters\n"))?;
    let cluster = json!({"server": format!("https://{address}:{port}"), "certificate-authority": dir.join("tls.crt")});
    kubeconfig::write(&kubeconfig::admin_path(dir), &cluster, &json!({"token": token}))
}
