//! `render`, `plan` and `rehearse` do as `run` does.

use anyhow::Result;
use evenkeel::{Blocked, Definition, Engine, Kind, Stall, rehearse};
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::{Value, json};

use crate::bundle::Bundles;
use crate::harness::{NAME, Rig};
use crate::scripted::{SCRIPT, Scripted, manifest};

fn with_maps() -> Definition {
    Definition::new(SCRIPT).children([Kind::CONFIG_MAP, Kind::SECRET])
}

#[test]
fn a_plan_that_never_settles_is_an_error_and_not_one_of_its_rounds() {
    let counter = Scripted::new(with_maps(), |observed, plan| {
        let data = observed.child_as::<ConfigMap>(Kind::CONFIG_MAP, "c")?.and_then(|map| map.data).unwrap_or_default();
        let longer = format!("{}+", data.get("n").map_or("", String::as_str));
        plan.want(Kind::CONFIG_MAP, "c", ConfigMap { data: Some([("n".into(), longer)].into()), ..Default::default() });
        Ok(())
    });
    let error = Engine::default().with(counter).render(&[manifest(SCRIPT, "ns")]).unwrap_err();
    assert_eq!(
        error.to_string(),
        "Script/s: the plan keeps changing as it is carried out; if this lasts, report it as a bug"
    );
}

#[test]
fn a_secret_that_is_given_to_render_is_not_taken_for_a_child() -> Result<()> {
    let operator = Scripted::new(with_maps(), |_, plan| {
        plan.want(Kind::SECRET, "theirs", json!({}));
        Ok(())
    });
    let theirs = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "theirs", "namespace": "ns"}});
    let rendering = Engine::default().with(operator).render(&[manifest(SCRIPT, "ns"), theirs])?.remove(0);
    assert!(
        rendering.children.is_empty() && rendering.stall.is_some_and(|why| why.contains("evenkeel did not make it"))
    );
    Ok(())
}

#[test]
fn blocked_keeps_what_was_planned_and_a_stall_does_not() {
    let ending_in = |error: Stall| {
        let operator = Scripted::new(with_maps(), move |_, plan| {
            plan.want(Kind::CONFIG_MAP, "so-far", json!({}));
            Err(error.clone())
        });
        let rehearsal = rehearse(&operator, &manifest(SCRIPT, "ns"), &[], &());
        (rehearsal.children.len(), rehearsal.prunes, rehearsal.verdict.is_stalled())
    };
    assert_eq!(ending_in(Blocked::wait("Later", "").into()), (1, false, false));
    assert_eq!(ending_in(Blocked::stall("Person", "").into()), (1, false, true));
    assert_eq!(ending_in(Stall::new("Wrong", "")), (0, false, true));
    assert_eq!(ending_in(Blocked::from(Stall::new("Wrong", "")).into()), (0, false, true));
}

#[test]
fn resting_does_not_end_a_pause() {
    let operator = Scripted::new(with_maps(), |_, plan| {
        plan.pause("until told");
        plan.block(Blocked::resting("Hibernating", ""));
        plan.want(Kind::CONFIG_MAP, "c", json!({}));
        Ok(())
    });
    let rehearsal = rehearse(&operator, &manifest(SCRIPT, "ns"), &[], &());
    assert_eq!((rehearsal.children.len(), rehearsal.verdict.reason()), (0, "Paused"));
}

#[tokio::test]
async fn a_preview_shows_the_renewal_of_a_certificate_that_is_held() -> Result<()> {
    let authority = json!({"kind": "Secret", "name": "ca", "authority": true});
    let mut rig =
        Rig::with("preview-renewal", json!([authority, {"kind": "Secret", "name": "tls", "signedBy": "ca"}])).await?;
    rig.want(json!([authority, {"kind": "Secret", "name": "tls", "hold": true}])).await?;
    rig.stop().await?;
    // By this note it is due a second after it was issued.
    rig.edit("Secret", "tls", json!({"metadata": {"annotations": {"evenkeel.dev/issued-by": "ca/10/9"}}})).await?;
    rig.next_second().await?;

    let mut bundle = manifest(SCRIPT, "preview-renewal");
    (bundle["kind"], bundle["metadata"]["name"]) = ("Bundle".into(), NAME.into());
    bundle["spec"] = rig.get("Bundle", NAME).await?["spec"].take();
    let preview = Engine::default()
        .with(Bundles::default())
        .preview(rig.cluster.config().await?, rig.settings(), &[bundle])
        .await?;
    let certificates: Vec<&Value> =
        preview.changes.iter().flat_map(|change| &change.after).map(|after| &after["data"]["tls.crt"]).collect();
    assert_eq!(certificates, ["*** (after)"]);
    Ok(())
}

#[tokio::test]
async fn a_preview_finds_children_of_any_kind_in_another_namespace() -> Result<()> {
    let rig = Rig::new("preview-home").await?;
    rig.cluster.namespace("preview-away").await?;
    let engine = || {
        Engine::default().with(Scripted::new(with_maps().other_namespaces(["preview-away".to_owned()]), |_, _| Ok(())))
    };
    rig.cluster.install(&engine().crds()).await?;
    let metadata = json!({
        "name": "left",
        "labels": {"app.kubernetes.io/managed-by": "evenkeel"},
        "annotations": {"evenkeel.dev/owner": "Script/preview-home/s"},
    });
    let left = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata}).to_string();
    rig.cluster
        .kubectl(&["apply", "--server-side", "--field-manager=evenkeel", "-npreview-away", "-f-"], &left)
        .await?;

    let preview =
        engine().preview(rig.cluster.config().await?, rig.settings(), &[manifest(SCRIPT, "preview-home")]).await?;
    let pruned = preview.changes.iter().filter(|change| change.after.is_none()).flat_map(|change| &change.before);
    assert_eq!(pruned.map(|before| &before["metadata"]["name"]).collect::<Vec<_>>(), ["left"]);
    Ok(())
}

#[tokio::test]
async fn a_preview_of_an_input_concerns_only_those_who_read_it() -> Result<()> {
    let rig = Rig::with("preview-readers", json!([{"kind": "ConfigMap", "name": "copy", "copies": "read"}])).await?;
    rig.apply("stalled", json!({"panic": "not a boolean"})).await?;
    rig.told("stalled", "Stalled", "spec.panic").await?;
    for (name, concerned) in [("unread", &[][..]), ("read", &["Bundle/preview-readers/b"])] {
        let metadata = json!({"name": name, "namespace": "preview-readers"});
        let map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"text": "new"}});
        let preview = Engine::default()
            .with(Bundles::default())
            .preview(rig.cluster.config().await?, rig.settings(), &[map])
            .await?;
        assert_eq!(preview.resources.iter().map(|one| &one.resource).collect::<Vec<_>>(), concerned);
        assert_eq!(preview.changes.len(), concerned.len());
    }
    Ok(())
}
