//! Glance on a real Swift.

use std::path::Path;
use std::process::Command;

use evenkeel_testkit::process::Daemon;
use xtask::{edge, host};

use super::*;

const PROXY_PORT: u16 = 8080;
/// As upstream's example control planes have it.
const SWIFT_BACKEND: &str = "[DEFAULT]
enabled_backends = default_backend:swift
[glance_store]
default_backend = default_backend
[default_backend]
swift_store_create_container_on_put = True
swift_store_auth_version = 3
swift_store_auth_address = {{ .KeystoneInternalURL }}
swift_store_endpoint_type = internalURL
swift_store_user = service:glance
swift_store_key = {{ .ServicePassword }}
";

/// Starts Swift's four servers beside the node, with one replica of everything and Keystone for logins.
fn start_swift(dir: &Path, keystone: &str, authority: &Path) -> Result<Vec<Daemon>> {
    let python = |code: &str| {
        let mut command = Daemon::command("/usr/bin/python3");
        // Swift takes these from /etc/swift unless they are set.
        let hashes = "import swift.common.utils as utils; utils.HASH_PATH_PREFIX = utils.HASH_PATH_SUFFIX = b'test'";
        command.arg("-c").arg(format!("{hashes}\n{code}")).current_dir(dir);
        command
    };
    std::fs::create_dir_all(dir.join("devices/disk"))?;
    let common = format!(
        "[DEFAULT]\nuser = root\nworkers = 0\nswift_dir = {0}\ndevices = {0}/devices\nmount_check = false\n",
        dir.display()
    );
    let mut configs = Vec::new();
    for (name, port) in [("account", 6202), ("container", 6201), ("object", 6200)] {
        host::output(&mut python(&format!(
            "from swift.common.ring import RingBuilder
ring = RingBuilder(4, 1, 1)
ring.add_dev(dict(region=1, zone=1, ip='127.0.0.1', port={port}, device='disk', weight=1))
ring.rebalance()
ring.get_ring().save('{name}.ring.gz')"
        )))?;
        let app = format!("[pipeline:main]\npipeline = {name}-server\n[app:{name}-server]\nuse = egg:swift#{name}\n");
        configs.push((name, format!("{common}bind_ip = 127.0.0.1\nbind_port = {port}\n{app}")));
    }
    let proxy = format!(
        "{common}bind_port = {PROXY_PORT}
[pipeline:main]\npipeline = authtoken keystoneauth proxy-server
[app:proxy-server]\nuse = egg:swift#proxy\naccount_autocreate = true
[filter:keystoneauth]\nuse = egg:swift#keystoneauth\noperator_roles = admin
[filter:authtoken]\npaste.filter_factory = keystonemiddleware.auth_token:filter_factory\ndelay_auth_decision = true
auth_type = password\nauth_url = {keystone}\ninterface = public\ncafile = {}
username = swift\npassword = change-me-placement\nproject_name = service\nuser_domain_id = default\nproject_domain_id = default
",
        authority.display()
    );
    let start = |(name, config): (&str, String)| {
        let file = dir.join(format!("{name}.conf"));
        std::fs::write(&file, config)?;
        let run = format!(
            "from swift.common.wsgi import run_wsgi\nrun_wsgi('{}', '{name}-server', verbose=True)",
            file.display()
        );
        Daemon::spawn(python(&run), dir.join(format!("{name}.log")))
    };
    configs.into_iter().chain([("proxy", proxy)]).map(start).collect()
}

#[tokio::test]
#[ignore = "long: cargo xtask test --full"]
async fn a_split_glance_keeps_images_in_swift() -> Result<()> {
    let cloud = Cloud::new(&cluster().await?, "swift", &traefik().await?.authority).await?;
    let apis = json!({"default": {"type": "split"}});
    let glance = json!({"customServiceConfig": SWIFT_BACKEND, "keystoneEndpoint": "default", "glanceAPIs": apis});
    apply(&cloud, EXAMPLE, json!({"glance": {"template": glance}, "placement": null})).await?;

    // These two are what Swift's own operator would make.
    let url = format!("http://swift.{}:{PROXY_PORT}/v1/AUTH_$(project_id)s", edge::DOMAIN);
    let service = json!({"serviceName": "swift", "serviceType": "object-store", "enabled": true, "serviceUser": "swift",
        "secret": "osp-secret", "passwordSelector": "PlacementPassword"});
    for (kind, spec) in [
        ("KeystoneService", service),
        ("KeystoneEndpoint", json!({"serviceName": "swift", "endpoints": {"internal": url}})),
    ] {
        let object = json!({"apiVersion": "keystone.openstack.org/v1beta1", "kind": kind, "metadata": {"name": "swift"}, "spec": spec});
        cloud.namespace.apply(&object).await?;
        when(&cloud, &format!("{kind}/swift"), |object| object["status"]["conditions"][0]["status"] == "True").await?;
    }
    let dir = cloud.dir.join("swift");
    let mut servers = start_swift(&dir, &cloud.catalog().await?["keystone public"], &cloud.authority)?;
    crate::support::until("Swift", async || {
        servers.iter_mut().try_for_each(Daemon::ensure_running)?;
        [6200, 6201, 6202, PROXY_PORT]
            .into_iter()
            .try_for_each(|port| Ok(std::net::TcpStream::connect(("127.0.0.1", port)).map(drop)?))
    })
    .await?;
    let image = cloud.upload("in-swift").await.with_context(|| servers[3].output())?;
    assert_eq!(cloud.download("in-swift").await?, image);
    let stored = host::output(
        Command::new("find").arg(dir.join("devices/disk/objects")).args(["-name", "*.data", "-size", "+7M"]),
    )?;
    assert_eq!(stored.lines().count(), 1);
    cloud.discard().await
}
