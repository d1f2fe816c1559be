//! Other operators' webhooks. One that fails closed outlives its operator, and then refuses every write that it covers.

use std::collections::BTreeSet;

use anyhow::Result;
use evenkeel::Engine;
use kube::api::ListParams;
use serde_json::{Value, json};

use crate::cluster::Cluster;
use crate::json::{items, name, text};

const ADMISSION: &str = "admissionregistration.k8s.io/v1";
/// RBAC's verbs, as admission names them.
const OPERATIONS: [(&str, &str); 4] =
    [("create", "CREATE"), ("patch", "UPDATE"), ("update", "UPDATE"), ("delete", "DELETE")];

/// A webhook that refuses our writes, or will once its operator is stopped.
pub struct BlockingWebhook {
    /// Its name, or for a conversion webhook its CRD's.
    pub name: String,
    pub message: String,
}

/// A resource that evenkeel or its users write.
struct WrittenResource {
    group: String,
    resource: String,
    operations: Vec<&'static str>,
}

/// Those that refuse writes already, since nothing serves them, and those that will once the operators of the
/// `arriving` CRDs are stopped.
pub async fn find(cluster: &Cluster, engine: &Engine, arriving: &[Value]) -> Result<Vec<BlockingWebhook>> {
    let (written, all) = (written(engine), ListParams::default());
    let mut configurations: Vec<Value> = Vec::new();
    for kind in ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"] {
        configurations.extend(cluster.list(cluster.built_in(ADMISSION, kind)?, None, &all).await?.objects);
    }
    let webhooks =
        || configurations.iter().flat_map(|parent| items(&parent["webhooks"]).iter().map(move |own| (parent, own)));
    // One server answers for all of an operator's webhooks.
    let leaving: BTreeSet<String> =
        webhooks().filter(|(_, webhook)| is_for(webhook, arriving)).map(|(_, webhook)| server(webhook)).collect();
    let trouble = async |webhook: &Value| match server(webhook) {
        server if is_down(cluster, webhook).await => Some(format!("while nothing serves {server}")),
        server if leaving.contains(&server) => Some(format!("once the operator behind {server} is stopped")),
        _ => None,
    };

    let mut blocking: Vec<BlockingWebhook> = Vec::new();
    for (parent, webhook) in webhooks().filter(|(_, webhook)| webhook["failurePolicy"] != "Ignore") {
        let Some(covered) = written.iter().find(|written| covers(webhook, written)) else { continue };
        let Some(when) = trouble(webhook).await else { continue };
        let (own, patch) =
            (text(&webhook["name"]), json!({"webhooks": [{"name": webhook["name"], "$patch": "delete"}]}));
        let message = format!(
            "the webhook {own} refuses writes to {} {when}; if that operator is being replaced, stop it and whatever \
             restores its webhooks, and then run: kubectl patch {}/{} -p '{patch}'",
            covered.crd_name(),
            text(&parent["kind"]).to_lowercase(),
            name(parent)
        );
        blocking.push(BlockingWebhook { name: own.to_owned(), message });
    }

    // `install` takes the conversion out of its own CRDs. The others keep theirs.
    let crds = cluster.api(cluster.built_in("apiextensions.k8s.io/v1", "CustomResourceDefinition")?, None);
    let mut others: BTreeSet<String> = written.iter().map(WrittenResource::crd_name).collect();
    for own in engine.crds() {
        others.remove(name(&own));
    }
    others.retain(|crd| cluster.resolve(crd).is_ok());
    for other in others {
        let Ok(Some(crd)) = crds.get_opt(&other).await else { continue };
        let (spec, webhook) = (&crd.data["spec"], &crd.data["spec"]["conversion"]["webhook"]);
        if webhook.is_object()
            && items(&spec["versions"]).len() > 1
            && let Some(when) = trouble(webhook).await
        {
            let message =
                format!("{other} cannot be converted between its versions {when}; keep that operator running");
            blocking.push(BlockingWebhook { name: other, message });
        }
    }
    Ok(blocking)
}

/// Derived from the RBAC rules, so the list stays in step with the operators.
fn written(engine: &Engine) -> Vec<WrittenResource> {
    let served: Vec<String> = engine.crds().iter().map(|crd| name(crd).to_owned()).collect();
    let of_rule = |rule: Value| {
        let operations = OPERATIONS.iter().filter(|(verb, _)| items(&rule["verbs"]).contains(&json!(verb)));
        let mut written = WrittenResource {
            group: text(&rule["apiGroups"][0]).to_owned(),
            resource: text(&rule["resources"][0]).to_owned(),
            operations: operations.map(|(_, operation)| *operation).collect(),
        };
        if served.contains(&written.crd_name()) {
            written.operations.extend(["CREATE", "DELETE"]);
        }
        written
    };
    engine.rules(None).into_values().flatten().map(of_rule).filter(|written| !written.operations.is_empty()).collect()
}

impl WrittenResource {
    fn crd_name(&self) -> String {
        let plural: &str = self.resource.split('/').next().unwrap_or_default();
        format!("{plural}.{}", self.group).trim_end_matches('.').to_owned()
    }
}

fn covers(webhook: &Value, written: &WrittenResource) -> bool {
    let has = |list: &Value, wanted: &str| items(list).iter().any(|entry| entry == wanted || entry == "*");
    let (plural, subresource) = written.resource.split_once('/').unwrap_or((&written.resource, ""));
    let is_resource = |pattern: &Value| {
        let (first, second) = text(pattern).split_once('/').unwrap_or((text(pattern), ""));
        [plural, "*"].contains(&first) && [subresource, "*"].contains(&second)
    };
    items(&webhook["rules"]).iter().any(|rule| {
        has(&rule["apiGroups"], &written.group)
            && items(&rule["resources"]).iter().any(is_resource)
            && written.operations.iter().any(|operation| has(&rule["operations"], operation))
    })
}

/// Whether it looks like that of these CRDs' operator: it names their group in a rule, or is named after it.
fn is_for(webhook: &Value, crds: &[Value]) -> bool {
    crds.iter().any(|crd| {
        let (group, plural) = (&crd["spec"]["group"], &crd["spec"]["names"]["plural"]);
        let is_kind =
            |pattern: &Value| [text(plural), "*"].contains(&text(pattern).split('/').next().unwrap_or_default());
        let names_it =
            |rule: &Value| items(&rule["apiGroups"]).contains(group) && items(&rule["resources"]).iter().any(is_kind);
        items(&webhook["rules"]).iter().any(names_it) || text(&webhook["name"]).ends_with(&format!(".{}", text(group)))
    })
}

fn server(webhook: &Value) -> String {
    let (service, url) = (&webhook["clientConfig"]["service"], text(&webhook["clientConfig"]["url"]));
    match url.split('/').nth(2) {
        Some(host) => host.to_owned(),
        None => format!("Service/{}/{}", text(&service["namespace"]), text(&service["name"])),
    }
}

/// Whether its Service is known to lead nowhere. Of a URL that cannot be told, since only the API server calls it.
async fn is_down(cluster: &Cluster, webhook: &Value) -> bool {
    let [namespace, service] = ["namespace", "name"].map(|field| webhook["clientConfig"]["service"][field].as_str());
    let has_no_endpoint = async {
        let (namespace, service) = (Some(namespace?), service?);
        let found = cluster.api(cluster.kind("v1", "Service")?, namespace).get_opt(service).await.ok()?;
        let of_service = ListParams::default().labels(&format!("kubernetes.io/service-name={service}"));
        let slices = cluster.list(cluster.kind("discovery.k8s.io/v1", "EndpointSlice")?, namespace, &of_service).await;
        let is_ready = |slice: &Value| items(&slice["endpoints"]).iter().any(|own| own["conditions"]["ready"] != false);
        let is_served = slices.ok()?.objects.iter().any(is_ready);
        Some(found.is_none_or(|found| found.data["spec"]["type"] != "ExternalName" && !is_served))
    };
    has_no_endpoint.await.unwrap_or(false)
}
