//! A `KeystoneAPI` that runs nothing, and stands for the Keystone of another region.

use evenkeel::{Observed, Plan};
use evenkeel_blocks::build::strings;
use evenkeel_blocks::spec::given;

use super::spec::{Spec, Status};
use super::{Keystones, files};
use crate::checks::{Conditions, Outcome};
use crate::endpoints::{INTERNAL, PUBLIC, read_certificates};

const IDLE_STAGES: [&str; 9] = [
    "ServiceConfigReady",
    "DBReady",
    "MariaDBAccountReady",
    "DBSyncReady",
    "CreateServiceReady",
    "DeploymentReady",
    "MemcachedReady",
    "BootstrapReady",
    "CronJobReady",
];

/// Tells the services and the clients where it is.
pub fn describe(plan: &mut Plan<Keystones>, spec: &Spec, observed: &Observed, password: &str) -> Outcome {
    IDLE_STAGES.into_iter().for_each(|condition| plan.omit_condition(condition));
    plan.require("TLSInputReady", read_certificates(observed, [], spec.ca_bundle()))?;
    let overrides = &spec.r#override.service;
    let [internal, public] =
        [&overrides.internal, &overrides.public].map(|own| given(&own.endpoint_url).unwrap_or_default());
    files::want_client_files(plan, spec, public, password);
    let (api_endpoints, region) = (strings([(INTERNAL, internal), (PUBLIC, public)]), Some(spec.region().to_owned()));
    plan.status = Status { api_endpoints, region, ..Status::default() };
    Ok(())
}
