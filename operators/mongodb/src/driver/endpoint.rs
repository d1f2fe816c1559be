//! How each pod is reached. Whether it must speak TLS follows from how it was started, and never from how it answers.

use std::sync::Arc;

use evenkeel::{Pod, Resource};
use serde_json::Value;

use super::verifier::MemberVerifier;
use crate::certificates::Certificates;
use crate::keyfile::Keys;
use crate::layout::{AUTHORITIES, Layout, TLS_DIR};
use crate::mongod_config;
use crate::spec::Spec;

/// On the resource: the spec that upstream's operator last carried out.
const UPSTREAMS_SPEC: &str = "mongodb.com/v1.lastSuccessfulConfiguration";

pub struct Endpoint {
    pub pod: Pod,
    pub port: u16,
    pub keys: Keys,
    /// `None` for a pod that was started without TLS.
    pub verifier: Option<Arc<MemberVerifier>>,
    /// Whether it was made by upstream's operator.
    pub is_upstreams: bool,
    /// Whether the authorities that it names to clients are those in our file.
    pub names_our_authorities: bool,
}

impl Endpoint {
    pub fn new(resource: &Resource<Spec>, certificates: &Certificates, pod: Pod, port: u16, keys: Keys) -> Self {
        let parse = |text: &String| serde_json::from_str::<Value>(text).ok();
        let options = mongod_config::of_pod(&pod).map(|config| config["net"]["tls"].clone());
        let has_tls = match (&options, resource.annotations.get(UPSTREAMS_SPEC).and_then(parse)) {
            (Some(options), _) => options["certificateKeyFile"].is_string(),
            (None, Some(spec)) => spec["security"]["tls"]["enabled"] == true,
            (None, None) => resource.spec.security.tls.enabled,
        };
        let is_ours = |options: &Value| {
            options["CAFile"] == format!("{TLS_DIR}/{AUTHORITIES}") && options["clusterCAFile"].is_null()
        };
        let service = Layout::new(resource, "").service_host();
        Self {
            verifier: has_tls.then(|| Arc::new(MemberVerifier::new(certificates, &pod.name, &service))),
            is_upstreams: options.is_none(),
            names_our_authorities: options.as_ref().is_some_and(is_ours),
            pod,
            port,
            keys,
        }
    }
}
