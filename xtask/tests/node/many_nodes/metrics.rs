use serde_json::json;
use xtask::prometheus::Prometheus;

use super::*;

#[tokio::test]
#[ignore = "--full"]
async fn prometheus_scrapes_each_member_over_tls_with_its_password_and_nobody_else_does() -> Result<()> {
    let (cluster, set) = (cluster().await?, prepared("scraped").await?);
    let identity = rcgen::generate_simple_self_signed(["metrics.test".to_owned()])?;
    let (certificate, authority) = (identity.cert.pem(), cluster.dir().join("metrics-ca.crt"));
    std::fs::write(&authority, &certificate)?;
    let entries = json!({"tls.crt": certificate, "tls.key": identity.signing_key.serialize_pem(), "word": PASSWORD});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "metrics"}, "stringData": entries});
    set.namespace.apply(&secret).await?;
    let mut manifest = brisk(3);
    (manifest["spec"]["security"], manifest["spec"]["arbiters"]) = (json!({"tls": {"enabled": true}}), 1.into());
    manifest["spec"]["prometheus"] = json!({
        "username": "$(prom)",
        "passwordSecretRef": {"name": "metrics", "key": "word"},
        "tlsSecretKeyRef": {"name": "metrics"},
        "metricsPath": "/numbers",
    });
    set.namespace.apply(&manifest).await?;
    set.settled().await?;

    let members = |name: &str, password: &str| {
        let mut job = Prometheus::job(&cluster, "endpoints", "prometheus");
        (job["job_name"], job["scheme"], job["metrics_path"]) = (name.into(), "https".into(), "/numbers".into());
        job["tls_config"] = json!({"ca_file": authority, "server_name": "metrics.test"});
        job["basic_auth"] = json!({"username": "$(prom)", "password": password});
        job
    };
    let jobs =
        [members("members", PASSWORD), members("stranger", "guess"), Prometheus::job(&cluster, "pod", "metrics")];
    let mut prometheus = Prometheus::start(&cluster, &jobs)?;
    for (expression, count) in [
        ("mongodb_up == 1", 4),
        (r#"up{job="stranger"} == 0"#, 4),
        (r#"mongodb_connections_available{cl_name="orders"} > 0"#, 4),
        (r#"mongodb_connections{state="current"} > 0"#, 4),
        (r#"rate(mongodb_op_counters_total{type="command"}[1m]) > 0"#, 4),
        (
            r#"mongodb_mongod_wiredtiger_cache_bytes{type="total"} < ignoring(type) mongodb_mongod_wiredtiger_cache_max_bytes"#,
            4,
        ),
        ("mongodb_mongod_replset_my_state == 1", 1),
        ("max by (name) (mongodb_mongod_replset_member_replication_lag) < 30", 2),
        ("mongodb_mongod_replset_oplog_head_timestamp - mongodb_mongod_replset_oplog_tail_timestamp > 0", 3),
        (r#"mongodb_dbstats_fsUsedSize{pod!~".*arb.*"} < mongodb_dbstats_fsTotalSize"#, 3),
        ("(evenkeel_mongodb_certificate_expiration_timestamp_seconds - time()) / 86400 > 89 < 91", 1),
        (r#"evenkeel_mongodb_member_state{namespace="scraped"}"#, 4),
    ] {
        until(expression, async || {
            let found = prometheus.query(expression)?;
            ensure!(found.len() == count, "it gives {found:?}");
            Ok(())
        })
        .await?;
    }

    kill(&set, 2).await?;
    until("the member to be down, and its alert to be pending", async || {
        let down = r#"mongodb_up{pod="orders-2"} == 0 and on() ALERTS{alertname="EvenkeelMongoDBMemberDown"}"#;
        prometheus.query(down)?.pop().context("it is not")
    })
    .await?;
    set.discard().await
}
