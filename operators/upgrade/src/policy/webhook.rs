//! The real client operator's webhook, which lets its own Subscription have only the channel that its providers name.

use evenkeel::{Blocked, Kind, Observed};
use evenkeel_blocks::json::{annotation, name, namespace};
use k8s_openapi::api::admissionregistration::v1::{ValidatingWebhook, ValidatingWebhookConfiguration};

use super::olm::Package;
use super::wishes::CHANNEL_ANNOTATION;
use crate::STORAGE_CLIENT;
use crate::version::quoted;

pub const WEBHOOKS: Kind =
    Kind::new("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations")
        .cluster_scoped();
const WEBHOOK: &str = "subscription.ocs.openshift.io";
const PACKAGE: &str = "ocs-client-operator";

/// Stalls if it would deny moving the package to `channel`. An empty annotation counts there, though it is no wish.
pub fn check(observed: &Observed, package: &Package<'_>, channel: &str) -> Result<(), Blocked> {
    if package.spec.name != PACKAGE {
        return Ok(());
    }
    let mut demands =
        observed.neighbours(STORAGE_CLIENT).filter_map(|c| Some((name(c), annotation(c, CHANNEL_ANNOTATION)?)));
    let Some((client, demanded)) = demands.find(|(_, demanded)| *demanded != channel) else { return Ok(()) };
    let configuration = observed.neighbour_as::<ValidatingWebhookConfiguration>(WEBHOOKS, WEBHOOK)?.unwrap_or_default();
    let selected =
        |webhook: ValidatingWebhook| webhook.namespace_selector?.match_labels?.remove("kubernetes.io/metadata.name");
    let mut namespaces = configuration.webhooks.into_iter().flatten().map(selected);
    if !namespaces.any(|only| only.is_none_or(|only| only == namespace(package.subscription))) {
        return Ok(());
    }
    let message = format!(
        "the next channel is {channel}, but the client operator's webhook {WEBHOOK} admits only {}, which \
         {STORAGE_CLIENT}/{client} names; do not skip a release; from 4.19, set disableVersionChecks to \"true\" \
         in ConfigMap/ocs-client-operator-config, which removes the webhook while this policy keeps the limit; \
         before 4.19, stop that operator and delete the webhook for each step",
        quoted(demanded)
    );
    Err(Blocked::stall("StepDenied", message))
}
