use anyhow::Result;

use futures::{StreamExt, TryStreamExt, stream};
use serde_json::{Value, json};
use xtask::crds::upstream_samples;

use crate::support::*;

#[tokio::test]
#[ignore = "--full"]
async fn upstreams_samples_and_our_example_reach_running() -> Result<()> {
    let cluster = cluster().await?;
    let mut samples = upstream_samples("mongodb", "MongoDBCommunity")?;
    samples.push(include_str!("../../../examples/mongodb.yaml").to_owned());
    // The rest need a certificate from elsewhere.
    let samples = samples.iter().filter(|sample| !sample.contains("certificateKeySecretRef"));
    let runs = samples.enumerate().map(async |(index, sample)| {
        let namespace = cluster.namespace(&format!("sample-{index}")).await?;
        let kubectl = async |args: &[&str]| cluster.kubectl(&[&["-n", namespace.name()], args].concat(), "").await;
        for mut document in serde_saphyr::from_multiple::<Value>(sample)? {
            if document["kind"] == "MongoDBCommunity" {
                document["spec"]["version"] = json!("8.0.23");
                // One sample leaves its password to the reader.
                let name = &document["spec"]["users"][0]["passwordSecretRef"]["name"];
                let (metadata, data) = (json!({"name": name}), json!({"password": PASSWORD}));
                namespace
                    .apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": data}))
                    .await?;
            }
            document["metadata"]["namespace"] = json!(namespace.name());
            namespace.apply(&document).await?;
        }
        let waited =
            kubectl(&["wait", "mdbc", "--all", "--for=jsonpath={.status.phase}=Running", "--timeout=8m"]).await;
        assert!(waited.is_ok(), "{}", kubectl(&["get", "mdbc", "-oyaml"]).await?);
        kubectl(&["delete", "mdbc,statefulsets", "--all"]).await?;
        kubectl(&["delete", "pods,pvc", "--all", "--grace-period=1"]).await.map(drop)
    });
    stream::iter(runs).buffer_unordered(2).try_collect().await
}
