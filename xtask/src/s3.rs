//! A real S3 server on the node's own address: MinIO, over TLS from a private authority.

use std::fs;
use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use evenkeel_testkit::process::Daemon;
use evenkeel_testkit::{Cluster, Namespace, eventually};
use futures::TryStreamExt;
use object_store::aws::AmazonS3Builder;
use object_store::{Certificate, ClientOptions, ObjectStore, RetryConfig};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};

use crate::{edge, pins};

/// Its one bucket.
pub const BUCKET: &str = "backups";
/// Its one login.
pub const LOGIN: [(&str, &str); 2] = [("AWS_ACCESS_KEY_ID", "evenkeel"), ("AWS_SECRET_ACCESS_KEY", "s3/secret+key")];

/// It stops when this is dropped.
pub struct S3 {
    /// The bucket, as any client sees it.
    pub client: Arc<dyn ObjectStore>,
    /// Its URL.
    pub endpoint: String,
    /// A file with its authority.
    pub authority: PathBuf,
    dir: PathBuf,
    port: u16,
    server: Option<Daemon>,
}

impl S3 {
    /// Runs inside the node. Each server needs a port of its own.
    pub async fn start(cluster: &Cluster, port: u16) -> Result<Self> {
        let (dir, host) = (cluster.dir().join(format!("s3-{port}")), format!("s3.{}", edge::DOMAIN));
        let mut params = CertificateParams::default();
        params.distinguished_name.push(DnType::CommonName, "the local cluster's storage");
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let (issuer, key) = (CertifiedIssuer::self_signed(params, KeyPair::generate()?)?, KeyPair::generate()?);
        fs::create_dir_all(dir.join("data").join(BUCKET))?;
        fs::write(dir.join("public.crt"), CertificateParams::new([host.clone()])?.signed_by(&key, &issuer)?.pem())?;
        fs::write(dir.join("private.key"), key.serialize_pem())?;
        let (authority, endpoint) = (dir.join("ca.crt"), format!("https://{host}:{port}"));
        fs::write(&authority, issuer.pem())?;

        let trust = ClientOptions::new()
            .with_timeout_disabled()
            .with_root_certificate(Certificate::from_pem(issuer.pem().as_bytes())?);
        let client =
            AmazonS3Builder::new().with_bucket_name(BUCKET).with_endpoint(&endpoint).with_client_options(trust);
        let client = client.with_access_key_id(LOGIN[0].1).with_secret_access_key(LOGIN[1].1);
        let client = Arc::new(client.with_retry(RetryConfig { max_retries: 0, ..Default::default() }).build()?);
        let mut this = Self { client, endpoint, authority, dir, port, server: None };
        this.resume().await.map(|()| this)
    }

    /// Kills it.
    pub fn stop(&mut self) {
        self.server = None;
    }

    /// Starts it again, with what it had.
    pub async fn resume(&mut self) -> Result<()> {
        let mut minio = Daemon::command(pins::MINIO.program("minio")?);
        minio.args(["server", "data", "--certs-dir=.", &format!("--address=:{}", self.port)]).current_dir(&self.dir);
        minio.envs([("MINIO_ROOT_USER", LOGIN[0].1), ("MINIO_ROOT_PASSWORD", LOGIN[1].1)]);
        minio.envs([("MINIO_BROWSER", "off"), ("MINIO_UPDATE", "off"), ("MINIO_CI_CD", "on")]);
        let mut server = Daemon::spawn(minio, self.dir.join("minio.log"))?;
        let answered = eventually("the S3 server", async || self.names("").await).await;
        server.ensure_running().and(answered)?;
        self.server = Some(server);
        Ok(())
    }

    /// The objects in a folder and below it, in order.
    pub async fn names(&self, folder: &str) -> Result<Vec<String>> {
        let mut names: Vec<String> =
            self.client.list(Some(&folder.into())).map_ok(|object| object.location.into()).try_collect().await?;
        names.sort();
        Ok(names)
    }

    /// Writes the Secret `s3` there, and returns a `storage` that uses it. Its secret key ends as a file's would.
    pub async fn storage(&self, namespace: &Namespace, prefix: &str) -> Result<Value> {
        let [(id, user), (key, password)] = LOGIN;
        let entries = json!({id: user, key: format!("{password}\n"), "ca.crt": fs::read_to_string(&self.authority)?});
        let secret = json!({"name": "s3"});
        namespace
            .apply(&json!({"apiVersion": "v1", "kind": "Secret", "metadata": secret, "stringData": entries}))
            .await?;
        let s3 = json!({"endpoint": self.endpoint, "bucket": BUCKET, "prefix": prefix, "credentialsSecretRef": secret});
        Ok(json!({"s3": s3, "caSecretRef": secret}))
    }
}
