//! Beside upstream: its samples under our CRDs, and our children under its CRDs, with a stand-in for its operators.

use evenkeel_testkit::Cluster;
use xtask::crds;

use super::*;
use crate::{evenkeel, upstream_samples};

/// Each child's kind and plural, and the paths of its routed APIs.
const CHILDREN: [(&str, &str, &[&str]); 10] = [
    ("KeystoneAPI", "keystoneapis", &[""]),
    ("Glance", "glances", &["/glanceAPIs/default"]),
    ("PlacementAPI", "placementapis", &[""]),
    ("Cinder", "cinders", &["/cinderAPI"]),
    ("NeutronAPI", "neutronapis", &[""]),
    ("Nova", "nova", &["/apiServiceTemplate", "/cellTemplates/cell1/noVNCProxyServiceTemplate"]),
    ("Heat", "heats", &["/heatAPI", "/heatCfnAPI"]),
    ("Horizon", "horizons", &[""]),
    ("Manila", "manilas", &["/manilaAPI"]),
    ("Swift", "swifts", &["/swiftProxy"]),
];

/// The kinds of upstream's that have no route, or whose routes are the same code again.
const OTHERS: [(&str, &str, &str); 15] = [
    ("mariadb", "Galera", "galeras"),
    ("memcached", "Memcached", "memcacheds"),
    ("network", "DNSMasq", "dnsmasqs"),
    ("rabbitmq", "RabbitMq", "rabbitmqs"),
    ("rabbitmq", "TransportURL", "transporturls"),
    ("redis", "Redis", "redises"),
    ("ovn", "OVNDBCluster", "ovndbclusters"),
    ("ovn", "OVNNorthd", "ovnnorthds"),
    ("ovn", "OVNController", "ovncontrollers"),
    ("barbican", "Barbican", "barbicans"),
    ("telemetry", "Telemetry", "telemetries"),
    ("ironic", "Ironic", "ironics"),
    ("octavia", "Octavia", "octavias"),
    ("designate", "Designate", "designates"),
    ("watcher", "Watcher", "watchers"),
];

/// The only fields of any sample that do nothing here. The second is on an API of Glance, where upstream drops it too.
const WITHOUT_EFFECT: [&str; 2] = [".applicationCredential", ".preserveJobs"];

/// A cluster where only the control plane's CRD is ours.
async fn beside_upstream() -> Result<Cluster> {
    static PREPARED: tokio::sync::OnceCell<()> = tokio::sync::OnceCell::const_new();
    let cluster = Cluster::shared_as("upstream")?;
    let prepare = async || {
        crds::ROUTE.install(&cluster).await?;
        if let Some(upstream) = crds::upstream() {
            for file in std::fs::read_dir(upstream.join("crds/openstack"))? {
                let file = file?.path().display().to_string();
                if file.ends_with(".yaml") && !file.contains("core.openstack.org") {
                    cluster.kubectl(&["create", "-f", &file], "").await?;
                }
            }
        }
        let known = cluster.kubectl(&["get", "crds", "-oname"], "").await?;
        let routed = CHILDREN.map(|(kind, plural, _)| (kind.trim_end_matches("API").to_lowercase(), kind, plural));
        for (group, kind, plural) in
            routed.into_iter().chain(OTHERS.map(|(group, kind, plural)| (group.into(), kind, plural)))
        {
            if !known.contains(&format!("/{plural}.{group}.")) {
                let crd = crds::stand_in(&format!("{group}.openstack.org"), (kind, plural));
                cluster.kubectl(&["create", "-f-"], &crd.to_string()).await?;
            }
        }
        let kubeconfig = format!("--kubeconfig={}", cluster.kubeconfig().display());
        let installed = evenkeel(&["install", "--crds-only", OPENSTACK, &only_the_plane(), &kubeconfig], "")?;
        // These two need no flag.
        let is_left = |kind: &str| installed.stderr.contains(&format!("note: {kind} is left to upstream's"));
        ensure!(installed.success && is_left("Memcached") && is_left("PlacementAPI"), "{}", installed.stderr);
        Ok(())
    };
    PREPARED.get_or_try_init(prepare).await?;
    Ok(cluster)
}

fn only_the_plane() -> String {
    format!("--without={},KeystoneAPI,Glance,GlanceAPI,Galera", STOOD_IN.join(","))
}

#[tokio::test]
async fn all_ten_services_get_certificates_a_route_and_their_url() -> Result<()> {
    let mut stage = Stage::on(
        beside_upstream().await?,
        "ten",
        "--namespace=ten",
        &[OPENSTACK, &only_the_plane(), "--openshift", DOMAIN],
    )
    .await?;
    let mut plane = plane();
    plane["spec"]["storageClass"] = "local".into();
    for section in ["placement", "cinder", "neutron", "nova", "heat", "horizon", "manila", "swift"] {
        plane["spec"][section] = json!({"enabled": true});
    }
    let host = |host: &str| json!({"route": {"spec": {"host": host}}});
    plane["spec"]["heat"]["cnfAPIOverride"] = host("cfn.example.org");
    plane["spec"]["nova"]["cellOverride"] = json!({"cell1": {"noVNCProxy": host("console.example.org")}});
    let named = json!({"metadata": {"annotations": {"core.openstack.org/ingress_name": "my-cinder"}}});
    plane["spec"]["cinder"]["template"] = json!({"cinderAPI": {"override": {"service": {"public": named}}}});
    stage.put(PLANE, "cloud", plane).await?;

    let mut urls = Vec::new();
    for (kind, _, apis) in CHILDREN {
        let child = kind.trim_end_matches("API").to_lowercase();
        for api in apis {
            let overrides = stage.get(kind, &child).await?["spec"]
                .pointer(&format!("{api}/override/service"))
                .cloned()
                .context(*api)?;
            let is_pair = overrides["public"].is_object();
            // No table could have predicted these names.
            let service = |role: &str| format!("s{}-{role}", urls.len());
            for role in if is_pair { &["internal", "public"][..] } else { &["public"] } {
                let mut body = json!({"metadata": if is_pair { &overrides[role] } else { &overrides }["metadata"]});
                body["metadata"]["annotations"]["endpoint"] = json!(role);
                body["metadata"]["annotations"]["core.openstack.org/ingress_create"] =
                    (*role == "public").to_string().into();
                body["spec"] = json!({"ports": [{"name": service(role), "port": 8000}]});
                stage.put("Service", &service(role), body).await?;
            }
            let route = stage.accept("Route", &service("public")).await?;
            assert_eq!(route["spec"]["tls"]["termination"], "reencrypt");
            let pointer = format!("/spec{api}/override/service{}/endpointURL", if is_pair { "/public" } else { "" });
            let patched = stage.when(kind, &child, |child| child.pointer(&pointer).is_some()).await?;
            let tls = patched.pointer(&format!("/spec{api}/tls")).context("no tls")?.to_string();
            assert!(
                tls.contains(&format!("cert-{}-svc", service("public"))) && tls.contains("combined-ca-bundle"),
                "{tls}"
            );
            urls.extend(patched.pointer(&pointer).cloned());
        }
    }
    let mut expected: Vec<String> =
        (0..12).map(|index| format!("https://s{index}-public-ten.apps.example.com")).collect();
    for (index, host) in [(3, "my-cinder-ten.apps.example.com"), (6, "console.example.org"), (8, "cfn.example.org")] {
        expected[index] = format!("https://{host}");
    }
    assert_eq!(urls, expected);
    let image = stage.get("Memcached", "memcached").await?["spec"]["containerImage"].take();
    assert!(image.to_string().contains("openstack-memcached") && stage.all("StatefulSet").await?.is_empty(), "{image}");
    // Each API costs its child one write after the first.
    assert_eq!(stage.get("Cinder", "cinder").await?["metadata"]["generation"], 2);
    stage.assert_quiet_across_a_restart(1).await?;

    stage.edit("Service", "s8-public", json!({"spec": {"type": "LoadBalancer"}})).await?;
    stage
        .when("Heat", "heat", |heat| {
            heat["spec"]["heatCfnAPI"]["override"]["service"]["public"]["endpointURL"].is_null()
        })
        .await?;
    eventually_within(TIMEOUT, "its route to go", async || {
        (stage.all("Route").await?.len() == 11).then_some(()).context("it is there")
    })
    .await
}

#[tokio::test]
async fn every_sample_is_accepted_and_renders_children_that_pass_strict_validation() -> Result<()> {
    let (ours, theirs) = (crate::stage::cluster().await?, beside_upstream().await?);
    let mut samples = vec![include_str!("../../../../../examples/openstack/controlplane.yaml").to_owned()];
    samples.extend(
        [upstream_samples("openstack/controlplane", PLANE)?, upstream_samples("openstack/keystone", "Keystone")?]
            .concat(),
    );
    for layout in
        crds::upstream().iter().map(|upstream| std::fs::read_dir(upstream.join("samples/openstack/glance/layout")))
    {
        for folder in layout? {
            samples.push(ours.kubectl(&["kustomize", &folder?.path().display().to_string()], "").await?);
        }
    }
    let strictly = ["create", "--dry-run=server", "--validate=strict", "-f-"];
    for sample in samples {
        ours.kubectl(&strictly, &sample).await?;
        let rendered = evenkeel(&["render", "-f-", "--openshift", OPENSTACK], &sample)?;
        assert!(rendered.success, "{}", rendered.stderr);
        let mut warnings = rendered.stderr.lines().filter(|line| line.starts_with("warning: "));
        let is_known = |warning: &str| WITHOUT_EFFECT.iter().any(|field| warning.contains(field));
        assert!(warnings.all(is_known), "{}", rendered.stderr);
        let is_leaf =
            ["KeystoneService", "KeystoneEndpoint"].iter().any(|kind| sample.contains(&format!("kind: {kind}")));
        assert_eq!(rendered.stdout.contains(".openstack.org/v1beta1"), !is_leaf, "{sample}");
        if !is_leaf {
            let judge = if crds::upstream().is_some() { &theirs } else { &ours };
            judge.kubectl(&strictly, &rendered.stdout).await?;
        }
    }
    Ok(())
}

#[tokio::test]
async fn a_kind_is_given_up_when_upstream_applies_its_crd_over_ours() -> Result<()> {
    let cluster = Cluster::shared_as("overwritten")?;
    let installed = crate::evenkeel_on(&cluster, &format!("install --crds-only {OPENSTACK}"), "")?;
    ensure!(installed.success, "{}", installed.stderr);
    let flags = [OPENSTACK, &format!("--without={}", STOOD_IN.join(","))];
    let stage = Stage::on(cluster.clone(), "shared", "--namespace=shared", &flags).await?;
    stage.put(PLANE, "cloud", json!({"spec": {"memcached": {"templates": {"memcached": {}}}}})).await?;
    stage.get("StatefulSet", "memcached").await?;

    let mut theirs = crds::stand_in("memcached.openstack.org", ("Memcached", "memcacheds"));
    theirs["metadata"]["annotations"]["controller-gen.kubebuilder.io/version"] = "v0.18.0".into();
    cluster.kubectl(&["apply", "--server-side", "--force-conflicts", "-f-"], &theirs.to_string()).await?;
    let is_upstreams = |cache: &Value| cache["spec"]["containerImage"].to_string().contains("openstack-memcached");
    stage.when("Memcached", "memcached", is_upstreams).await?;
    stage.settle(1).await?;
    let set = stage.get("StatefulSet", "memcached").await?;
    assert_eq!(set["spec"]["template"]["spec"]["containers"][0]["image"], "localhost/evenkeel/memcached:1");
    let plane = stage.get(PLANE, "cloud").await?;
    assert!(condition(&plane, "Stalled")["message"].to_string().contains("delete statefulset,service memcached"));
    Ok(())
}
