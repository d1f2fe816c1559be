//! Notifications, which go to a RabbitMQ of upstream's infra-operator.

use evenkeel::{Kind, Observed, Operator, Plan};
use evenkeel_blocks::partial::status_of;
use evenkeel_blocks::spec::given;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::Instance;
use crate::checks::{Outcome, password, requested};
use crate::ini;
use crate::pod::BUNDLE_FILE;

/// infra-operator answers it with a Secret that has a login.
pub const TRANSPORT_URL: Kind = Kind::new("rabbitmq.openstack.org/v1beta1", "TransportURL", "transporturls");

#[derive(Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Bus {
    /// The name of a RabbitMq.
    cluster: String,
    user: Option<String>,
    vhost: Option<String>,
}

impl Bus {
    /// The same, on `cluster` if it names none itself.
    pub fn or_cluster(&self, cluster: Option<&str>) -> Self {
        let cluster = cluster.filter(|_| self.cluster.is_empty()).unwrap_or(&self.cluster).to_owned();
        Self { cluster, ..self.clone() }
    }
}

evenkeel_blocks::partial! {
    struct TransportStatus { secret_name: Option<String> }
}

/// Asks for a login to the bus, if there is one, and returns the name of its Secret.
///
/// A new service waits for that, so that it starts once. One that `has_started` goes on without it meanwhile.
pub fn want<O: Operator>(
    plan: &mut Plan<O>,
    observed: &Observed,
    name: &str,
    bus: &Bus,
    has_started: bool,
) -> Outcome<Option<String>> {
    if bus.cluster.is_empty() {
        return Ok(None);
    }
    if !observed.has_kind(TRANSPORT_URL) {
        plan.unsupported("spec.notificationsBus (it needs upstream's infra-operator)");
        return Ok(None);
    }
    let spec = json!({"rabbitmqClusterName": bus.cluster, "username": given(&bus.user), "vhost": given(&bus.vhost)});
    plan.want(TRANSPORT_URL, name, json!({"spec": spec})).ready_when(true);
    let secret = observed.child(TRANSPORT_URL, name).and_then(|live| status_of::<TransportStatus>(live).secret_name);
    let waiting = || requested(format!("waiting for RabbitMq/{} to answer {TRANSPORT_URL}/{name}", bus.cluster));
    let usual = observed.placeholder(|| format!("rabbitmq-transport-url-{name}"));
    match secret.filter(|secret| !secret.is_empty()).or(usual) {
        None if !has_started => return Err(waiting()),
        None => plan.block(waiting()),
        known => return Ok(known),
    }
    Ok(None)
}

impl Instance<'_> {
    /// The sections that send notifications by the login in `secret`. There are none without one.
    pub fn notifications(&self, secret: Option<&str>, topics: &str) -> Outcome<String> {
        let Some(secret) = secret else { return Ok(String::new()) };
        let url = password(self.observed, "spec.notificationsBus", secret, "transport_url")?;
        let quorum = self.observed.secret(secret, "quorumqueues").is_ok_and(|value| value == b"true").then_some("true");
        Ok(ini::file(&[
            (
                "oslo_messaging_notifications",
                &[("driver", Some("messagingv2")), ("transport_url", Some(&url)), ("topics", Some(topics))],
            ),
            (
                "oslo_messaging_rabbit",
                &[
                    ("ssl_ca_file", self.ca_bundle.map(|_| BUNDLE_FILE)),
                    ("rabbit_quorum_queue", quorum),
                    ("rabbit_transient_quorum_queue", quorum),
                    ("amqp_durable_queues", quorum),
                ],
            ),
        ]))
    }
}
