//! The API requests that `install` and `uninstall` make.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use evenkeel_blocks::json::is_terminating;
use kube::Api;
use kube::api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams};
use kube::runtime::wait::await_condition;
use serde_json::{Value, json};

use super::objects::{INSTALLED_IN, RBAC};
use crate::cluster::{Cluster, explain};
use crate::json::{full_title, name, namespace, text};
use crate::output::{self, complain};

const WAIT_TIMEOUT: Duration = Duration::from_secs(60);

pub async fn live(cluster: &Cluster, object: &Value) -> Result<Option<Value>> {
    let found = api(cluster, object)?.get_opt(name(object)).await.map_err(explain);
    Ok(found.with_context(|| format!("cannot read {}", full_title(object)))?.map(|found| json!(found)))
}

/// The server accepts an apply to an object that is being deleted, and then goes on to remove it.
pub async fn wait_if_terminating(cluster: &Cluster, object: &Value) -> Result<()> {
    let Some(old) = live(cluster, object).await?.filter(is_terminating) else { return Ok(()) };
    let title = full_title(object);
    complain("note", &format!("{title} is being deleted; waiting for it to go"));
    let is_gone =
        |live: Option<&DynamicObject>| live.is_none_or(|live| json!(live.metadata.uid) != old["metadata"]["uid"]);
    ensure!(
        wait_until(cluster, object, "gone", is_gone).await.is_ok(),
        "{title} is still being deleted, and nothing was changed; its status says what remains, and `evenkeel run` \
         finishes deleting evenkeel's resources"
    );
    Ok(())
}

pub async fn apply(cluster: &Cluster, object: &Value) -> Result<()> {
    let (api, title) = (api(cluster, object)?, full_title(object));
    let failed = |error| explain(error).context(format!("cannot apply {title}"));
    let params = PatchParams::apply("evenkeel-install").force().validation_strict();
    let applied = api.patch(name(object), &params, &Patch::Apply(object)).await.map_err(failed)?;
    ensure!(applied.metadata.deletion_timestamp.is_none(), "{title} is being deleted; run this again");
    // An apply leaves other managers' fields, and this one would go on calling the operator that had the CRD.
    if applied.data["spec"]["conversion"]["strategy"] == "Webhook" {
        let patch = json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}});
        api.patch(name(object), &PatchParams::default(), &Patch::Merge(patch)).await.map_err(failed)?;
    }
    output::print(&format!("applied {title}\n")).map(drop)
}

/// What runs the operator in `home`, with its Deployment first.
pub async fn installed(cluster: &Cluster, home: &str) -> Result<Vec<Value>> {
    let params = ListParams::default().labels(&format!("{INSTALLED_IN}={home}"));
    let rights = ["ClusterRoleBinding", "ClusterRole", "RoleBinding", "Role"].map(|kind| (RBAC, kind));
    let mut objects: Vec<Value> = Vec::new();
    for (api_version, kind) in [("apps/v1", "Deployment"), ("v1", "ServiceAccount")].into_iter().chain(rights) {
        objects.extend(cluster.list(cluster.built_in(api_version, kind)?, None, &params).await?.objects);
    }
    let is_helms = |object: &Value| object["metadata"]["labels"]["app.kubernetes.io/managed-by"] == "Helm";
    ensure!(
        !objects.iter().any(is_helms),
        "Helm installed the operator in {home}; use `helm upgrade` or `helm uninstall`"
    );
    Ok(objects)
}

/// Returns once it is gone, with its pods.
pub async fn delete(cluster: &Cluster, object: &Value) -> Result<()> {
    let params = if object["kind"] == "Deployment" { DeleteParams::foreground() } else { DeleteParams::background() };
    let deleted = api(cluster, object)?.delete(name(object), &params).await;
    deleted.map_err(explain).with_context(|| format!("cannot delete {}", full_title(object)))?;
    wait_until(cluster, object, "gone", |live| live.is_none()).await?;
    output::print(&format!("deleted {}\n", full_title(object))).map(drop)
}

pub async fn wait_until(
    cluster: &Cluster,
    object: &Value,
    state: &str,
    holds: impl Fn(Option<&DynamicObject>) -> bool,
) -> Result<()> {
    let reached = tokio::time::timeout(WAIT_TIMEOUT, await_condition(api(cluster, object)?, name(object), holds)).await;
    reached
        .ok()
        .and_then(Result::ok)
        .map(drop)
        .with_context(|| format!("{} is not {state} yet; run this again", full_title(object)))
}

fn api(cluster: &Cluster, object: &Value) -> Result<Api<DynamicObject>> {
    Ok(cluster.api(cluster.built_in(text(&object["apiVersion"]), text(&object["kind"]))?, Some(namespace(object))))
}
