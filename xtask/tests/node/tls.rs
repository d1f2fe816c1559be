use anyhow::{Result, ensure};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use xtask::mongodb::{ReplicaSet, Writer};

use crate::support::*;

struct Authority {
    issuer: CertifiedIssuer<'static, KeyPair>,
    file: NamedTempFile,
}

impl Authority {
    fn new(name: &str) -> Result<Self> {
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, name);
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let issuer = CertifiedIssuer::self_signed(params, KeyPair::generate()?)?;
        Ok(Self { file: file(&issuer.pem())?, issuer })
    }

    /// A certificate and its key.
    fn issue(&self, name: &str, hosts: &[String]) -> Result<[String; 2]> {
        let (mut params, key) = (CertificateParams::new(hosts)?, KeyPair::generate()?);
        // It tells two authorities of one name apart.
        params.use_authority_key_identifier_extension = true;
        params.distinguished_name.push(DnType::CommonName, name);
        Ok([params.signed_by(&key, &self.issuer)?.pem(), key.serialize_pem()])
    }

    fn issue_for(&self, set: &ReplicaSet) -> Result<[String; 2]> {
        self.issue("orders", &[format!("*.orders-svc.{}.svc.cluster.local", set.namespace.name())])
    }

    async fn certify(&self, set: &ReplicaSet, trusted: &str) -> Result<()> {
        provide(set, &self.issue_for(set)?, trusted).await
    }
}

async fn provide(set: &ReplicaSet, [chain, key]: &[String; 2], trusted: &str) -> Result<()> {
    let data = json!({"tls.crt": chain, "tls.key": key, "ca.crt": trusted});
    let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "tls"}, "stringData": data});
    set.namespace.apply(&secret).await.map(drop)
}

fn file(text: &str) -> Result<NamedTempFile> {
    let file = NamedTempFile::new()?;
    std::fs::write(file.path(), text)?;
    Ok(file)
}

fn trusting(uri: &str, authority: &NamedTempFile) -> String {
    format!("{uri}&tlsCAFile={}", authority.path().display())
}

#[tokio::test]
#[ignore = "--full"]
async fn tls_is_turned_on_live_and_a_certificate_is_renewed_with_no_restart() -> Result<()> {
    let set = running("tls", &brisk(3)).await?;
    let plain = set.uri().await?;
    let writer = Writer::start(plain.clone()).await?;
    let (old, new) = (Authority::new("old")?, Authority::new("new")?);
    let both = old.issuer.pem() + &new.issuer.pem();
    old.certify(&set, &both).await?;
    let secret = json!({"name": "tls"});
    let tls =
        json!({"enabled": true, "optional": true, "certificateKeySecretRef": secret, "caCertificateSecretRef": secret});
    set.edit(json!({"security": {"tls": tls, "authentication": {"modes": ["SCRAM", "X509"]}}})).await?;
    settled_at(&set, 3).await?;
    let (in_the_clear, before) = (writer.finish().await?, set.containers().await?);
    assert_eq!(replaced(&set).await?.len(), 3);

    assert_eq!(set.uri().await?, plain, "a client that starts now has no authority");

    let uri = set.secret("orders-admin-app", "connectionString.tls").await?;
    let both_file = file(&set.secret("orders-admin-app", "ca.crt").await?)?;
    let writer = Writer::start(trusting(&uri, &both_file)).await?;
    let robot = json!({"name": "CN=robot", "db": "$external", "roles": [{"name": "read", "db": "shop"}]});
    let users = json!([brisk(3)["spec"]["users"][0], robot]);
    set.edit(json!({"security": {"tls": {"optional": false}}, "users": users})).await?;
    settled_at(&set, 3).await?;
    assert_eq!(set.uri().await?, uri);
    assert!(logs_in(&format!("{plain}&serverSelectionTimeoutMS=2000")).await.is_err(), "TLS is not required");
    let identity = file(&old.issue("robot", &[])?.concat())?;
    let robot = set.secret("orders-external-cn-robot", "connectionString.standard").await?;
    logs_in(&format!("{}&tlsCertificateKeyFile={}", trusting(&robot, &old.file), identity.path().display())).await?;

    // Only the new certificate can satisfy a client that trusts nothing but its authority.
    let member = |ordinal: u32| {
        let login = uri.split_once('@').map_or("", |(login, _)| login);
        let options = "ssl=true&directConnection=true&serverSelectionTimeoutMS=2000";
        trusting(&format!("{login}@{}/admin?{options}", set.host(ordinal)), &new.file)
    };
    assert!(logs_in(&member(0)).await.is_err(), "the old certificate is trusted");
    new.certify(&set, &both).await?;
    for ordinal in 0..3 {
        until("the new certificate", async || logs_in(&member(ordinal)).await).await?;
    }
    settled_at(&set, 3).await?;
    assert_eq!(set.containers().await?, before);
    assert_eq!(in_the_clear.missing_from(&trusting(&uri, &new.file)).await?, 0);
    assert_nothing_lost(writer).await?;
    set.discard().await
}

#[tokio::test]
async fn a_set_with_its_own_certificate_and_horizons_grows_and_shrinks() -> Result<()> {
    let horizons: Vec<Value> = (0..3).map(|i| json!({"outside": format!("db-{i}.example.test:3100{i}")})).collect();
    let mut manifest = brisk(1);
    manifest["spec"]["security"] = json!({"tls": {"enabled": true}});
    manifest["spec"]["replicaSetHorizons"] = json!(horizons);
    let set = running("horizons", &manifest).await?;
    let authority = file(&set.secret("orders-admin-app", "ca.crt").await?)?;
    let (writer, before) = (Writer::start(trusting(&set.uri().await?, &authority)).await?, set.containers().await?);
    for members in [3, 1] {
        set.scale(members).await?;
        settled_at(&set, members).await?;
        has_configured(&set, "horizons", json!(horizons[..members as usize])).await?;
        set.ready(members as usize).await?;
    }
    assert_eq!(set.containers().await?, before);
    assert_nothing_lost(writer).await?;
    set.discard().await
}

/// Takes an authority of this name out of `ca.crt`. Once the set is Running again, its clients must be refused.
async fn withdraw(namespace: &str, name: &str) -> Result<ReplicaSet> {
    let (set, kept, withdrawn) = (prepared(namespace).await?, Authority::new("kept")?, Authority::new(name)?);
    let (pair, secret, mut manifest) = (kept.issue_for(&set)?, json!({"name": "tls"}), brisk(1));
    provide(&set, &pair, &(kept.issuer.pem() + &withdrawn.issuer.pem())).await?;
    let tls = json!({"enabled": true, "certificateKeySecretRef": secret, "caCertificateSecretRef": secret});
    manifest["spec"]["security"] = json!({"tls": tls, "authentication": {"modes": ["SCRAM", "X509"]}});
    let robot = json!({"name": "CN=robot", "db": "$external", "roles": [{"name": "read", "db": "shop"}]});
    manifest["spec"]["users"] = json!([manifest["spec"]["users"][0], robot]);
    set.namespace.apply(&manifest).await?;
    set.settled().await?;
    let (before, identity) = (set.containers().await?, file(&withdrawn.issue("robot", &[])?.concat())?);
    let robot = trusting(&set.secret("orders-external-cn-robot", "connectionString.standard").await?, &kept.file);
    let robot = format!("{robot}&serverSelectionTimeoutMS=5000&tlsCertificateKeyFile={}", identity.path().display());
    logs_in(&robot).await?;

    provide(&set, &pair, &kept.issuer.pem()).await?;
    delivered(&set, &kept).await?;
    assert!(logs_in(&robot).await.is_err(), "the authority is still trusted");
    logs_in(&trusting(&set.uri().await?, &kept.file)).await?;
    assert_eq!(set.containers().await?, before);
    Ok(set)
}

/// Waits until the set is Running with this as its only authority.
async fn delivered(set: &ReplicaSet, authority: &Authority) -> Result<()> {
    until("the authority to be the only one", async || {
        ensure!(set.secret("orders-tls-files", "ca.crt").await? == authority.issuer.pem(), "it is not");
        Ok(())
    })
    .await?;
    // Status is now for a pass that has seen it.
    set.edit(json!({"additionalConnectionStringConfig": {"appName": authority.file.path()}})).await?;
    set.settled().await.map(drop)
}

#[tokio::test]
#[ignore = "--full"]
async fn a_withdrawn_authority_is_refused_and_certificate_and_authority_can_change_at_once() -> Result<()> {
    let set = withdraw("withdrawn", "another").await?;
    let (before, new) = (set.containers().await?, Authority::new("new")?);
    new.certify(&set, &new.issuer.pem()).await?;
    delivered(&set, &new).await?;
    logs_in(&trusting(&set.uri().await?, &file(&set.secret("orders-admin-app", "ca.crt").await?)?)).await?;
    assert!(set.secret("orders-tls-files", "previous-ca.crt").await.is_err(), "the operator still trusts the old one");
    assert_eq!(set.containers().await?, before);
    set.discard().await
}

#[tokio::test]
#[ignore = "--full"]
async fn a_withdrawn_authority_is_refused_though_another_of_its_name_stays() -> Result<()> {
    withdraw("namesake", "kept").await?.discard().await
}
