use super::*;
use crate::evenkeel_on;

const KINDS: &str = "secrets,configmaps,services,serviceaccounts,statefulsets,deployments,jobs,cronjobs,routes,roles,\
    rolebindings,galeras,memcacheds,placementapis,poddisruptionbudgets,keystoneapis,glances,glanceapis,mariadbdatabases,mariadbaccounts,keystoneservices,\
    keystoneendpoints";

#[tokio::test]
async fn plan_follows_a_change_down_to_the_pods_that_it_restarts_and_status_shows_the_way() -> Result<()> {
    let mut stage = Stage::for_openstack("plan-openstack", false).await?;
    stage.set_flag("--domain", DOMAIN)?;
    let wager = stage.wager(KINDS);
    let (mut plane, mut passwords) = (plane(), secrets()?["osp-secret"].clone());
    (plane["apiVersion"], plane["kind"], plane["metadata"]) =
        (json!("core.openstack.org/v1beta1"), json!(PLANE), json!({"name": "cloud"}));
    let check = async |plane: &Value, passwords: &Value| {
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "osp-secret"}, "stringData": passwords});
        let plan = wager.check(&format!("{secret}{plane}"), async || stage.converge().await).await?;
        Ok::<_, anyhow::Error>(
            items(&plan["restarts"]).iter().map(|restart| restart["object"].clone()).collect::<Vec<_>>(),
        )
    };
    stage.put("Secret", "osp-secret", json!({"stringData": passwords})).await?;
    stage.cluster.kubectl(&["apply", "-nplan-openstack", "-f-"], &plane.to_string()).await?;
    stage.converge().await?;

    let tree = evenkeel_on(&stage.cluster, "status -nplan-openstack openstackcontrolplane/cloud", "")?.stdout;
    let depth = |title: &str| tree.lines().find_map(|line| Some(line.split_once(title)?.0.chars().count() / 3));
    let depths =
        ["Glance/glance ", "GlanceAPI/", "StatefulSet/glance-default-single", "Pod/glance-default-single-0"].map(depth);
    assert_eq!(depths, [1, 2, 3, 4].map(Some), "{tree}");

    // Keystone reads the cache's resource, and is not its child.
    let mut cache = stage.get("Memcached", "memcached").await?;
    cache["spec"]["replicas"] = json!(2);
    let restarts = wager.plan("-ojson", &cache.to_string())?.json()?["restarts"].to_string();
    assert!(restarts.contains("Deployment/plan-openstack/keystone"), "{restarts}");

    // Under another name Glance would have other volumes. Nor is a finalizer of the user's own a change.
    (plane["spec"]["glance"]["uniquePodNames"], plane["metadata"]["finalizers"]) =
        (json!(true), json!(["example.com/own"]));
    assert_eq!(check(&plane, &passwords).await?, [""; 0]);
    assert!(stage.get(PLANE, "cloud").await?["status"].to_string().contains("Glance/glance keeps its name"));
    plane["spec"]["glance"]["template"]["customServiceConfig"] = json!("[DEFAULT]\ndebug = true");
    assert_eq!(check(&plane, &passwords).await?, ["StatefulSet/plan-openstack/glance-default-single"]);
    passwords["GlancePassword"] = json!("another");
    assert_eq!(check(&plane, &passwords).await?, ["StatefulSet/plan-openstack/glance-default-single"]);
    plane["spec"]["glance"]["template"]["glanceAPIs"]["edge"] = json!({"type": "single"});
    plane["spec"]["keystone"] = json!({"template": {"replicas": 2}});
    plane["spec"]["glance"]["template"]["keystoneEndpoint"] = json!("default");
    check(&plane, &passwords).await?;
    plane["spec"]["glance"]["enabled"] = json!(false);
    assert_eq!(check(&plane, &passwords).await?, [""; 0]);

    let log = stage.cluster.dir().join("audit.jsonl").display().to_string();
    let audit = crate::evenkeel(&["audit", "--log", &log, "--by=evenkeel/"], "")?;
    assert_eq!(audit.code, Some(0), "{}", audit.stdout);
    Ok(())
}

#[tokio::test]
async fn render_plan_and_run_agree_on_the_example() -> Result<()> {
    let mut stage = Stage::for_openstack("agree-openstack", false).await?;
    stage.set_flag("--domain", DOMAIN)?;
    let example = include_str!("../../../../../examples/openstack/controlplane.yaml");
    let mut forecast = stage.forecast(&format!("{OPENSTACK} --openshift {DOMAIN}"), example)?;
    // A stand-in makes no children.
    forecast.objects.retain(|_, object| {
        let owner = object["metadata"]["annotations"]["evenkeel.dev/owner"].as_str().unwrap_or_default();
        !STOOD_IN.iter().any(|kind| owner.starts_with(kind))
    });
    stage.come_true(&forecast, async || stage.converge().await).await
}
