//! The real client operator's webhook, which lets its own Subscription have only the channel that its providers name.

use evenkeel::{Kind, Observed, Stall};
use evenkeel_blocks::json::{items, name, text};
use serde_json::Value;

use super::wishes::CHANNEL_ANNOTATION;
use crate::STORAGE_CLIENT;
use crate::version::quoted;

pub const WEBHOOKS: Kind =
    Kind::new("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations")
        .cluster_scoped();
const WEBHOOK: &str = "subscription.ocs.openshift.io";
const PACKAGE: &str = "ocs-client-operator";

/// Why it would deny moving `subscription` to `channel`. An empty annotation counts there, though it is no wish.
pub fn denial(observed: &Observed, subscription: &Value, channel: &str) -> Option<Stall> {
    if subscription["spec"]["name"] != PACKAGE {
        return None;
    }
    let (client, demanded) = observed.neighbours(STORAGE_CLIENT).find_map(|client| {
        let demanded: &str = client["metadata"]["annotations"][CHANNEL_ANNOTATION].as_str()?;
        (demanded != channel).then(|| (name(client), quoted(demanded)))
    })?;
    let covers = |webhook: &Value| {
        let namespace: &Value = &webhook["namespaceSelector"]["matchLabels"]["kubernetes.io/metadata.name"];
        namespace.is_null() || text(namespace) == text(&subscription["metadata"]["namespace"])
    };
    observed
        .neighbours(WEBHOOKS)
        .find(|found| name(found) == WEBHOOK && items(&found["webhooks"]).iter().any(covers))?;
    Some(Stall::new(
        "StepDenied",
        format!(
            "the next channel is {channel}, but the client operator's webhook {WEBHOOK} admits only {demanded}, which \
             {STORAGE_CLIENT}/{client} names; do not skip a release; from 4.19, set disableVersionChecks to \"true\" \
             in ConfigMap/ocs-client-operator-config, which removes the webhook while this policy keeps the limit; \
             before 4.19, stop that operator and delete the webhook for each step"
        ),
    ))
}
