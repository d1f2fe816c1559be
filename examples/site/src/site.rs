//! A Site is one page, served by nginx.

use evenkeel::{Definition, Kind, Observed, Operator, Plan, Resource, Stall};
use serde_json::{Value, json};

pub struct Site;

/// One page, and the web server for it.
#[derive(serde::Deserialize, schemars::JsonSchema)]
pub struct Spec {
    /// The page's HTML.
    page: String,
    /// Whether replies are compressed.
    #[serde(default)]
    gzip: bool,
}

impl Operator for Site {
    type Spec = Spec;
    type Status = ();
    type Driver = ();

    fn definition(&self) -> Definition {
        let children = [Kind::CONFIG_MAP, Kind::SECRET, Kind::DEPLOYMENT, Kind::SERVICE];
        Definition::new(Kind::new("tutorial.evenkeel.dev/v1", "Site", "sites")).children(children)
    }

    fn plan(&self, site: &Resource<Spec>, _: &Observed, _: &(), plan: &mut Plan<Self>) -> Result<(), Stall> {
        let (name, spec) = (&site.name, &site.spec);
        if spec.page.is_empty() {
            return Err(Stall::invalid("spec.page", "write some HTML"));
        }
        let gzip = if spec.gzip { "on" } else { "off" };
        let config = format!("server {{ listen 8080; root /page; gzip {gzip}; }}");
        plan.want(Kind::CONFIG_MAP, &format!("{name}-page"), json!({"data": {"index.html": spec.page}}));
        plan.want(Kind::CONFIG_MAP, &format!("{name}-config"), json!({"data": {"default.conf": config}}));
        // nginx reads the page for each request, but its configuration only as it starts.
        plan.want(Kind::DEPLOYMENT, name, deployment(name)).restarts_on("config", config);
        let ports = json!([{"port": 80, "targetPort": 8080}]);
        plan.want(Kind::SERVICE, name, json!({"spec": {"selector": {"site": name}, "ports": ports}}));
        Ok(())
    }
}

fn deployment(name: &str) -> Value {
    let volumes = ["page", "config"].map(|part| json!({"name": part, "configMap": {"name": format!("{name}-{part}")}}));
    let nginx = json!({
        "name": "nginx",
        "image": "docker.io/nginxinc/nginx-unprivileged:1.22",
        "readinessProbe": {"httpGet": {"port": 8080}},
        "volumeMounts": [
            {"name": "page", "mountPath": "/page"},
            {"name": "config", "mountPath": "/etc/nginx/conf.d"},
        ],
    });
    json!({"spec": {
        "selector": {"matchLabels": {"site": name}},
        "template": {"metadata": {"labels": {"site": name}}, "spec": {"containers": [nginx], "volumes": volumes}},
    }})
}
