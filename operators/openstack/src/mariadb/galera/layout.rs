//! The names of a Galera's objects.

use evenkeel::{Kind, Observed, Pod};
use evenkeel_blocks::build::{Strings, strings};
use evenkeel_blocks::partial::spec_of;
use k8s_openapi::api::core::v1::ServiceSpec;

use crate::pod::POD_NAME_LABEL;

pub const DATA_VOLUME: &str = "mysql-db";
/// The input that a pod restarts on if it has a certificate for its clients.
pub const CERTIFICATE_INPUT: &str = "the certificate";
pub const OPERATOR_PASSWORD_KEY: &str = "password";

evenkeel_blocks::partial! {
    struct SetSpec { replicas: u32 }
}

/// It holds the Galera's name, which is also its clients' Service's.
#[derive(Clone, Copy)]
pub struct Layout<'a>(pub &'a str);

impl Layout<'_> {
    /// Its StatefulSet, its budget, and the Service by which members find each other.
    pub fn set(self) -> String {
        format!("{}-galera", self.0)
    }

    pub fn operator_secret(self) -> String {
        format!("{}-operator", self.set())
    }

    pub fn labels(self) -> Strings {
        strings([("app", "galera"), ("cr", &format!("galera-{}", self.0))])
    }

    pub fn pod(self, ordinal: u32) -> String {
        format!("{}-{ordinal}", self.set())
    }

    pub fn claim(self, ordinal: u32) -> String {
        format!("{DATA_VOLUME}-{}", self.pod(ordinal))
    }

    pub fn ordinal(self, pod: &str) -> Option<u32> {
        pod.strip_prefix(&self.set())?.strip_prefix('-')?.parse().ok()
    }

    /// One for each replica of the live StatefulSet.
    pub fn live_pods(self, observed: &Observed) -> Vec<Option<Pod>> {
        let replicas =
            observed.child(Kind::STATEFUL_SET, &self.set()).map_or(0, |set| spec_of::<SetSpec>(set).replicas);
        (0..replicas.min(super::spec::MAX_MEMBERS)).map(|ordinal| observed.pod(&self.pod(ordinal))).collect()
    }

    /// The member that the live Service leads to.
    pub fn live_writer(self, observed: &Observed) -> Option<u32> {
        let selector = spec_of::<ServiceSpec>(observed.child(Kind::SERVICE, self.0)?).selector?;
        self.ordinal(selector.get(POD_NAME_LABEL)?)
    }
}
