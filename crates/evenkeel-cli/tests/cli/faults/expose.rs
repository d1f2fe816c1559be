use evenkeel_blocks::exposure::{Backend, RouteKeys};
use evenkeel_expose::Expose;
use evenkeel_testkit::faults::{Coverage, Objects, Write};

use super::*;

/// Admits each Route, and serves nothing.
#[derive(Default)]
struct Router;

impl Model for Router {
    fn react(&self, objects: &Objects) -> Vec<Write> {
        let admit = |route: &Value| {
            let (host, admitted) = (&route["spec"]["host"], json!([{"type": "Admitted", "status": "True"}]));
            let status = json!({"ingress": [{"host": host, "routerName": "default", "conditions": admitted}]});
            (route["status"]["ingress"][0]["host"] != *host).then(|| Write::Status(route.clone(), status))
        };
        objects.of("Route").filter_map(admit).collect()
    }
}

async fn changed() -> Result<Scenario<Router>> {
    let engine = || {
        let mut expose = Expose::default();
        (expose.exposure.backend, expose.exposure.domain) =
            (Some(Backend::Route(RouteKeys::Referenced)), Some("example.com".to_owned()));
        Engine::default().with(expose)
    };
    let annotated = |name: &str, value: &str| json!({"metadata": {"annotations": {name: value}}});
    let mut service = object("Service", "web", annotated("evenkeel.dev/expose", "true"));
    service["spec"] = json!({"ports": [{"name": "api", "port": 80}]});
    // A Service has no size, so another port stands for scaling.
    let other_port = json!({"spec": {"ports": [{"name": "tls", "port": 8443}]}});
    let scenario = scenario("expose", engine)
        .await?
        .done_when(|service| service["metadata"]["annotations"]["evenkeel.dev/status"] == "Ready");
    let [reencrypt, edge] = ["reencrypt", "edge"].map(|mode| annotated("evenkeel.dev/expose-tls", mode));
    Ok(scenario.create(service).patch(reencrypt).patch(other_port).patch(edge).delete())
}

#[tokio::test]
async fn a_sample_of_faults_changes_nothing() -> Result<()> {
    changed().await?.check(Coverage::Sample(12)).await?.ensure_at_least(1)
}

#[tokio::test]
#[ignore = "a long matrix"]
async fn no_fault_changes_anything() -> Result<()> {
    changed().await?.check(Coverage::All).await?.ensure_at_least(100)
}
