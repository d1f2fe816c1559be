//! The faults that the API server itself carries out.

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tokio::sync::OnceCell;

use super::cache::NamespaceCache;
use super::model::Write;
use super::state::{ADMISSION_MARK, ADMISSION_REGISTRY};
use crate::{Cluster, eventually};

/// From now on, admission changes what is written in the namespace, as webhooks do.
pub async fn mutate(cluster: &Cluster, namespace: &str) -> Result<()> {
    static INSTALLED: OnceCell<String> = OnceCell::const_new();
    INSTALLED.get_or_try_init(async || cluster.kubectl(&["apply", "-f-"], &policy()).await).await?;
    cluster.kubectl(&["label", "namespace", namespace, &format!("{ADMISSION_MARK}=yes")], "").await?;
    eventually("admission to mutate", async || {
        let made = cluster
            .kubectl(&["create", "configmap", "probe", "-n", namespace, "--dry-run=server", "-ojson"], "")
            .await?;
        ensure!(made.contains(ADMISSION_MARK), "it does not");
        Ok(())
    })
    .await
}

fn policy() -> String {
    let add = |path: &str, value: &str| format!("[JSONPatch{{op: 'add', path: '{path}', value: {value}}}]");
    let annotate = format!(
        "has(object.metadata.annotations) ? {} : {}",
        add(&format!("/metadata/annotations/{}", ADMISSION_MARK.replace('/', "~1")), "'yes'"),
        add("/metadata/annotations", &format!("{{'{ADMISSION_MARK}': 'yes'}}"))
    );
    let image = "object.spec.template.spec.containers[0].image";
    let redirect = format!(
        "request.resource.resource in ['statefulsets', 'deployments', 'jobs'] && !{image}.startsWith('{ADMISSION_REGISTRY}') ? {} : []",
        add("/spec/template/spec/containers/0/image", &format!("'{ADMISSION_REGISTRY}' + {image}"))
    );
    let rule = |resources: &[&str]| json!([{"apiGroups": ["*"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": resources}]);
    let object = |kind: &str, spec: Value| json!({"apiVersion": "admissionregistration.k8s.io/v1beta1", "kind": kind, "metadata": {"name": "faults"}, "spec": spec});
    let spec = json!({
        "reinvocationPolicy": "Never",
        "matchConstraints": {
            "namespaceSelector": {"matchLabels": {ADMISSION_MARK: "yes"}},
            "resourceRules": rule(&["*"]),
            "excludeResourceRules": rule(&["pods", "replicasets", "controllerrevisions", "events"]),
        },
        "mutations": ([annotate, redirect].map(|patch| json!({"patchType": "JSONPatch", "jsonPatch": {"expression": patch}}))),
    });
    format!(
        "{}{}",
        object("MutatingAdmissionPolicy", spec),
        object("MutatingAdmissionPolicyBinding", json!({"policyName": "faults"}))
    )
}

/// Allows no more objects in a collection, until the quota that it returns is deleted.
pub async fn fill_quota(cache: &NamespaceCache, collection: &str) -> Result<Value> {
    let name = match collection.split('/').collect::<Vec<&str>>()[..] {
        ["", "apis", group, _, plural] => format!("count/{plural}.{group}"),
        [.., plural] => format!("count/{plural}"),
        [] => String::new(),
    };
    let none = json!({name: "0"});
    let quota = json!({
        "apiVersion": "v1",
        "kind": "ResourceQuota",
        "metadata": {"name": "full"},
        "spec": {"hard": none},
        "status": {"hard": none, "used": none},
    });
    cache.write(&Write::Create(quota)).await
}

/// The edits of a rival manager: one to a label, which may hide the object from a watch, and one to its content.
pub fn rival_edits(object: &Value) -> Result<Vec<Value>> {
    let first = |fields: &Value| fields.as_object()?.keys().next().cloned();
    let label = first(&object["metadata"]["labels"]).map(|key| json!({"metadata": {"labels": {key: "rival"}}}));
    let content = match object["kind"].as_str().context("the object is gone")? {
        "ConfigMap" => first(&object["data"]).map(|key| json!({"data": {key: "rival"}})),
        "Service" => first(&object["spec"]["selector"]).map(|key| json!({"spec": {"selector": {key: "rival"}}})),
        _ => None,
    };
    Ok(label.into_iter().chain(content).collect())
}
