//! Checks the model against MariaDB and Keystone: both take each step, and must then say the same.

use std::fmt::Display;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use evenkeel::{Dial, Dialer, Driver, Observed, Resource, Settings};
use evenkeel_testkit::{Cluster, eventually_within};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::faults::{engine, passwords};
use super::model::{Cloud, Drivers, Modelled, Report, Step};

/// A step, with how the two differed after it.
type Finding = (String, Option<String>);

#[derive(Clone, Default)]
struct Findings(Arc<Mutex<Vec<Finding>>>);

struct Twin<O: Modelled> {
    real: O::Driver,
    /// As the application last was, and then as it should be after `taken`.
    model: Cloud,
    taken: Option<String>,
    findings: Findings,
}

impl Drivers for Findings {
    fn make<O: Modelled>(&self) -> impl Driver<O::Spec, Report = Report<O>, Step = Step<O>> + use<O> {
        Twin::<O> { real: Default::default(), model: Cloud::default(), taken: None, findings: self.clone() }
    }
}

impl<O: Modelled> Driver<O::Spec> for Twin<O> {
    type Report = Report<O>;
    type Step = Step<O>;

    async fn observe(&mut self, resource: &Resource<O::Spec>, observed: &Observed, dialer: &Dialer) -> Report<O> {
        let report = self.real.observe(resource, observed, dialer).await;
        if let Some((model, real)) = O::learn(&report, resource, observed) {
            let modelled =
                O::learn(&O::report(&self.model, resource, observed), resource, observed).map(|(_, essence)| essence);
            let difference = (modelled.as_ref() != Some(&real)).then(|| format!("{real} != {modelled:?}"));
            self.findings.0.lock().extend(self.taken.take().map(|step| (step, difference)));
            self.model = model;
        }
        report
    }

    async fn perform(&mut self, step: &Step<O>) -> Result<(), impl Display> {
        self.real.perform(step).await.map_err(|error| error.to_string())?;
        self.findings
            .0
            .lock()
            .extend(O::apply(&mut self.model, step).err().map(|refusal| (step.to_string(), Some(refusal))));
        self.taken = Some(step.to_string());
        Ok::<(), String>(())
    }
}

fn object(group: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": format!("{group}.openstack.org/v1beta1"), "kind": kind, "metadata": {"name": name}, "spec": spec})
}

#[tokio::test]
#[ignore = "it runs inside the node"]
async fn on_the_node_the_model_agrees_with_mariadb_and_keystone() -> Result<()> {
    let cluster = Cluster::at(std::env::var("EVENKEEL_NODE").context("use `cargo xtask test --full`")?.as_ref());
    let (namespace, findings) = (cluster.namespace("twin-openstack").await?, Findings::default());
    cluster.install(&engine().crds()).await?;
    let mut settings = Settings::default();
    (settings.namespace, settings.dial) = (Some(namespace.name().to_owned()), Dial::Direct);
    let _running = tokio::spawn(findings.clone().replace_in(engine()).run(
        cluster.config().await?,
        settings,
        std::future::pending(),
    ));
    let took = async |step: &str| {
        let check = async || {
            ensure!(
                findings.0.lock().iter().any(|(taken, _)| taken.starts_with(step)),
                "so far: {:?}",
                findings.0.lock()
            );
            Ok(())
        };
        eventually_within(Duration::from_secs(400), step, check).await
    };

    let service = json!({"serviceName": "nova", "serviceType": "compute", "serviceUser": "nova", "secret": "osp-secret", "passwordSelector": "GlancePassword"});
    let endpoints =
        |urls: Value| object("keystone", "KeystoneEndpoint", "nova", json!({"serviceName": "nova", "endpoints": urls}));
    for object in [
        passwords("first"),
        object("mariadb", "Galera", "openstack", json!({"secret": "osp-secret", "storageRequest": "1Gi"})),
        object("memcached", "Memcached", "memcached", json!({})),
        object("keystone", "KeystoneAPI", "keystone", json!({"secret": "osp-secret", "databaseInstance": "openstack"})),
        object("keystone", "KeystoneService", "nova", service),
        endpoints(json!({"internal": "http://a.example.com", "public": "http://b.example.com"})),
    ] {
        namespace.apply(&object).await?;
    }
    for step in [
        "create the database",
        "set the password and rights",
        "register",
        "create the user",
        "give the user",
        "set the public",
    ] {
        took(step).await?;
    }
    let kubectl = async |line: &str| cluster.kubectl(&line.split(' ').collect::<Vec<_>>(), "").await;
    kubectl("wait -ntwin-openstack keystoneservice/nova --for=condition=Ready --timeout=2m").await?;
    namespace.apply(&passwords("second")).await?;
    namespace.apply(&endpoints(json!({"internal": "http://c.example.com"}))).await?;
    took("set the password of").await?;
    took("delete the public").await?;
    kubectl("delete -ntwin-openstack keystoneservice/nova keystoneendpoint/nova").await?;
    took("delete the service").await?;
    kubectl("delete -ntwin-openstack keystoneapi/keystone").await?;
    took("drop the user").await?;
    kubectl("delete -ntwin-openstack galera/openstack memcached/memcached").await?;
    let findings = findings.0.lock();
    assert!(findings.iter().all(|(_, difference)| difference.is_none()), "{findings:#?}");
    Ok(())
}
