//! The fields of a `Galera` that we act on.

use evenkeel_blocks::build::Strings;
use evenkeel_blocks::spec::given;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::checks::{Outcome, ensure, ensure_size};
use crate::topology::TopologyRef;

/// Every member applies every write, so more would only be slower.
pub const MAX_MEMBERS: u32 = 9;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    pub container_image: Option<String>,
    /// The Secret with DbRootPassword.
    pub secret: String,
    /// How many members there are: 1, 3, 5, 7 or 9. With 0 it is stopped.
    pub replicas: Option<u32>,
    pub storage_class: Option<String>,
    pub storage_request: String,
    pub custom_service_config: String,
    pub tls: Tls,
    #[serde(rename = "disableNonTLSListeners")]
    pub disable_non_tls_listeners: bool,
    /// It changes nothing: the log is the container's.
    log_to_disk: bool,
    pub node_selector: Option<Strings>,
    pub topology_ref: Option<TopologyRef>,
    pub resources: Map<String, Value>,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Tls {
    pub secret_name: Option<String>,
    pub ca_bundle_secret_name: Option<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    /// Whether it takes writes.
    pub bootstrapped: bool,
    /// The pod that the Service leads to.
    pub writer: Option<String>,
    /// The pods that are in the primary component, and up to date.
    pub members: Vec<String>,
}

impl Spec {
    pub fn members(&self) -> u32 {
        self.replicas.unwrap_or(1)
    }

    pub fn check(&self) -> Outcome {
        let members = self.members();
        let remedy = "write 1, 3, 5, 7 or 9; an even number survives no more failures than the one below it";
        ensure(members == 0 || (members % 2 == 1 && members <= MAX_MEMBERS), "spec.replicas", remedy)?;
        ensure_size(&self.storage_request, "spec.storageRequest")?;
        let can_listen = !self.disable_non_tls_listeners || given(&self.tls.secret_name).is_some();
        ensure(can_listen, "spec.disableNonTLSListeners", "remove it, or give spec.tls.secretName")
    }
}
