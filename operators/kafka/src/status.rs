//! Upstream's status fields, and its reasons for `Ready`.

use evenkeel::Verdict;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::spec::{Capacity, ServiceAccount, Spec, Versions};

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    /// The spec's capacity when the instance was last ready.
    capacity: Option<Capacity>,
    /// The spec's versions when the instance was last ready.
    versions: Option<Versions>,
    /// The admin server's published URL or, where nothing can publish it, its address inside the cluster.
    #[serde(rename = "adminServerURI")]
    pub(crate) admin_server_uri: Option<String>,
    /// The DNS records that clients need. Each host is its prefix, a hyphen and the bootstrap host, and leads to its router.
    pub(crate) routes: Option<Vec<Route>>,
    /// The spec's service accounts when the instance was last ready, without their passwords.
    service_accounts: Option<Vec<Account>>,
    #[serde(skip)]
    once_ready: Option<Box<Status>>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Route {
    pub name: String,
    pub prefix: String,
    pub router: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct Account {
    name: String,
    /// Unless it is in a Secret.
    principal: Option<String>,
}

impl Status {
    /// Notes what to report if the pass ends ready.
    pub(crate) fn expect(&mut self, spec: &Spec, admin_server_uri: Option<String>) {
        let (capacity, versions) = (Some(spec.capacity.clone()), Some(spec.versions.clone()));
        let account = |ServiceAccount { name, principal, principal_ref, .. }: &ServiceAccount| Account {
            name: name.clone(),
            principal: principal.clone().filter(|_| principal_ref.is_none()),
        };
        let service_accounts =
            Some(Vec::from_iter(spec.service_accounts.iter().map(account))).filter(|all| !all.is_empty());
        self.once_ready =
            Some(Box::new(Self { capacity, versions, admin_server_uri, service_accounts, ..Self::default() }));
    }

    pub(crate) fn summarize(&mut self, verdict: &Verdict) {
        match self.once_ready.take() {
            Some(ready) if verdict.is_ready() => *self = Self { routes: self.routes.take(), ..*ready },
            _ if verdict.reason() == "Deleted" => *self = Self::default(),
            _ => {}
        }
    }
}

pub fn ready_condition(verdict: &Verdict) -> (Option<bool>, &'static str) {
    match verdict.reason() {
        reason @ ("Rejected" | "Suspended") => (Some(false), reason),
        _ if verdict.is_stalled() => (Some(false), "Error"),
        // The brokers are replaced one by one, and go on serving.
        reason @ ("Ready" | "KafkaUpdating" | "KafkaIbpUpdating" | "Resizing") => (Some(true), reason),
        reason @ ("Paused" | "RequestFailed") => (None, reason),
        "Suspending" => (Some(false), "Suspended"),
        "TearingDown" => (None, "Deleted"),
        "Deleted" => (Some(false), "Deleted"),
        _ => (Some(false), "Installing"),
    }
}
