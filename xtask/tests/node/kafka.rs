//! Real brokers, behind a real Traefik, judged by Kafka's own clients.

use anyhow::{Context, Result, ensure};
use k8s_openapi::api::core::v1::Pod;
use serde_json::json;
use xtask::kafka::client::{ACLS, CONFIGS, Client, PERFORMANCE, TOPICS};
use xtask::kafka::{Instance, Issuer, manifest};
use xtask::operator;

use crate::support::*;

const RECONFIGURE: &str = "--alter --broker 0 --add-config message.max.bytes=999999";

async fn refusal(client: &Client, tool: &str, args: &str) -> String {
    format!("{:#}", client.run(tool, args).await.expect_err(args))
}

fn scram(user: &str, password: &str) -> String {
    let module = "org.apache.kafka.common.security.scram.ScramLoginModule";
    format!(
        "security.protocol=SASL_SSL\nsasl.mechanism=SCRAM-SHA-512\nsasl.jaas.config={module} required username=\"{user}\" password=\"{password}\";"
    )
}

async fn with_tokens(namespace: &str, port: u16) -> Result<(Instance, Issuer)> {
    let (cluster, mut manifest) = (cluster().await?, manifest(namespace, "developer"));
    traefik().await?;
    let issuer = Issuer::start(&cluster.dir().join(format!("{namespace}-issuer")), port + 99)?;
    let spec = &mut manifest["spec"];
    (spec["oauth"], spec["owners"]) = (issuer.oauth.clone(), json!(["alice@example.com"]));
    spec["oauth"]["userNameClaim"] = "['preferred_username']".into();
    spec["oauth"]["customClaimCheck"] = "@.typ == 'Bearer' || @.other".into();
    spec["serviceAccounts"] = json!([{"name": "billing", "principal": "billing", "password": "p@ss w$rd\n"}]);
    spec["capacity"] = json!({"maxPartitions": 10, "maxDataRetentionPeriod": "P1D", "ingressPerSec": "200Ki"});
    let instance = Instance::start(&cluster, port, &manifest).await?;
    instance.until("Ready", "True Ready").await?;
    Ok((instance, issuer))
}

#[tokio::test]
async fn an_owner_can_work_and_cannot_reconfigure_a_broker_and_a_stranger_can_do_nothing() -> Result<()> {
    let (instance, issuer) = with_tokens("tenants", 20_100).await?;
    let bearer = async |name: &str| instance.bearer(&name[..2], &issuer.token(name, json!(["other", "kafka"]))?).await;
    let owner = bearer("alice@example.com").await?;
    owner.run(TOPICS, "--create --topic orders").await?;
    assert!(refusal(&owner, CONFIGS, RECONFIGURE).await.contains("ClusterAuthorizationException"));
    assert!(
        refusal(&bearer("stranger").await?, TOPICS, "--create --topic mine").await.contains("Authorization failed")
    );
    assert!(
        refusal(&bearer("events-scram-user").await?, TOPICS, "--list").await.contains("SaslAuthenticationException")
    );
    Ok(())
}

#[tokio::test]
#[ignore = "--full"]
async fn tenants_stay_apart_and_the_limits_hold() -> Result<()> {
    let (instance, issuer) = with_tokens("limits", 20_200).await?;
    let bearer =
        async |name: &str, audience: &str| instance.bearer(&name[..2], &issuer.token(name, json!(audience))?).await;
    let owner = bearer("alice@example.com", "kafka").await?;
    owner.run(TOPICS, "--create --topic orders").await?;
    assert!(owner.run(CONFIGS, "--describe --all --topic orders").await?.contains(" retention.ms=86400000 "));

    let anonymous = instance
        .client("anonymous", "security.protocol=SSL\nrequest.timeout.ms=4000\ndefault.api.timeout.ms=4000")
        .await?;
    assert!(refusal(&anonymous, TOPICS, "--list").await.contains("TimeoutException"));
    for (name, audience) in
        [("events-canary-user\u{1}", "kafka"), ("CN=cluster-operator,O=io.strimzi", "kafka"), ("bob", "other")]
    {
        assert!(
            refusal(&bearer(name, audience).await?, TOPICS, "--list").await.contains("SaslAuthenticationException"),
            "{name}"
        );
    }
    refusal(&bearer("stranger", "kafka").await?, TOPICS, "--delete --topic orders").await;

    // A service account has what an owner grants, at the rate of the spec.
    let account = instance.client("account", &scram("billing", "p@ss w$rd")).await?;
    assert_eq!(account.run(TOPICS, "--list").await?.trim(), "");
    owner.run(ACLS, "--add --allow-principal User:billing --producer --topic orders").await?;
    let sent = account
        .run(PERFORMANCE, "--topic orders --num-records 400 --record-size 10000 --throughput -1 --print-metrics")
        .await?;
    let throttled =
        sent.lines().find(|line| line.contains("produce-throttle-time-max")).context("there are no metrics")?;
    assert!(
        sent.contains("400 records sent") && throttled.rsplit(' ').next().unwrap_or("").parse::<f64>()? > 0.0,
        "{throttled}"
    );

    // No grant beats the denial, and the denial comes back.
    let right = "--cluster --operation AlterConfigs --force";
    owner.run(ACLS, &format!("--add --allow-principal User:alice@example.com {right}")).await?;
    assert!(refusal(&owner, CONFIGS, RECONFIGURE).await.contains("ClusterAuthorizationException"));
    let quota = "--alter --user billing --add-config producer_byte_rate=99999999";
    assert!(refusal(&instance.administrator().await?, CONFIGS, quota).await.contains("ClusterAuthorizationException"));
    owner.run(ACLS, &format!("--remove --deny-principal User:* {right}")).await?;
    until("the denial", async || {
        let acls = owner.run(ACLS, "--list --cluster").await?;
        ensure!(acls.contains("operation=ALTER_CONFIGS, permissionType=DENY"), "{acls}");
        Ok(())
    })
    .await?;

    owner.run(TOPICS, "--create --topic wide --partitions 40").await?;
    instance.until("WithinLimits", "False TooManyPartitions: there are 41 partitions").await?;
    assert!(refusal(&owner, TOPICS, "--create --topic more").await.contains("Authorization failed"));
    assert!(refusal(&owner, TOPICS, "--alter --topic orders --partitions 2").await.contains("uthorization"));
    owner.run(TOPICS, "--delete --topic wide").await?;
    instance.until("WithinLimits", "True WithinLimits").await?;
    owner.run(TOPICS, "--create --topic more").await?;

    instance.edit(json!({"spec": {"owners": [], "serviceAccounts": []}})).await?;
    instance.until("Ready", "True Ready").await?;
    assert_eq!(owner.run(TOPICS, "--list").await?.trim(), "");
    assert!(refusal(&account, TOPICS, "--list").await.contains("SaslAuthenticationException"));
    Ok(())
}

#[tokio::test]
#[ignore = "--full"]
async fn a_wrong_address_or_a_broken_listener_is_not_ready_and_says_why() -> Result<()> {
    let cluster = cluster().await?;
    traefik().await?;
    let instance = Instance::start(&cluster, 20_300, &manifest("broken", "developer")).await?;
    instance.until("Ready", "True Ready").await?;
    let pod =
        instance.namespace.api::<Pod>().list(&Default::default()).await?.items.pop().context("there is no canary")?;
    let address = json!(pod)["status"]["podIP"].as_str().unwrap_or_default().to_owned();
    let metrics = reqwest::get(format!("http://{address}:8080/metrics")).await?.text().await?;
    for series in ["up{broker=\"0\"} 1", "round_trip_seconds_count{broker=\"0\"} "] {
        assert!(metrics.contains(&format!("\nevenkeel_kafka_canary_{series}")), "{metrics}");
    }

    // For longer than the operator takes to ask the canary again.
    let audit = cluster.audit()?;
    let probes = async || {
        let metrics = reqwest::get(format!("http://{address}:8080/metrics")).await?.text().await?;
        let count =
            metrics.lines().find_map(|line| line.strip_prefix("evenkeel_kafka_canary_probes_total{broker=\"0\"} "));
        Ok::<u64, anyhow::Error>(count.context("there are no probes")?.parse()?)
    };
    let before = probes().await?;
    until("more probes", async || Some(probes().await?).filter(|now| *now > before + 4).context("too few")).await?;
    let mut requests = audit.requests_by(operator::AGENT).await?.into_iter();
    assert!(!requests.any(|request| !operator::is_watch_or_lease(&request) && request.namespace == "broken"));

    let node = xtask::node::ADDRESS;
    let others = format!("REPLICATION-9091://{node}:20310,OAUTH-9095://{node}:20312");
    for (lines, cause) in [
        (format!("advertised.listeners={others},EXTERNAL-9094://{node}:9"), format!("broker 0 ({node}:9) cannot be reached")),
        (
            "listener.security.protocol.map=CONTROLPLANE-9090:SSL,REPLICATION-9091:SSL,OAUTH-9095:SASL_SSL,EXTERNAL-9094:PLAINTEXT".to_owned(),
            "failed the TLS handshake".to_owned(),
        ),
    ] {
        instance.sabotage(0, &lines);
        assert!(instance.until("Ready", &cause).await?.starts_with("False Installing: the canary does not get through: "));
    }
    instance.sabotage(0, "");
    instance.until("Ready", "True Ready").await?;

    instance.administrator().await?.run(TOPICS, "--create --topic kept").await?;
    instance.edit(json!({"metadata": {"labels": {"bf2.org/suspended": "true"}}})).await?;
    instance.until("Ready", "False Suspended: the data is kept").await?;
    instance.edit(json!({"metadata": {"labels": {"bf2.org/suspended": null}}})).await?;
    instance.until("Ready", "True Ready").await?;
    assert_eq!(instance.administrator().await?.run(TOPICS, "--list").await?.trim(), "kept");
    Ok(())
}
