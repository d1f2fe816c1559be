//! Objects in storage. Each is compressed, perhaps encrypted, and named for the SHA-256 of what is stored.

use std::collections::BTreeMap;
use std::error::Error;
use std::io::{Read, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use evenkeel::keyed_digest;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use object_store::aws::AmazonS3Builder;
use object_store::azure::MicrosoftAzureBuilder;
use object_store::gcp::GoogleCloudStorageBuilder;
use object_store::local::LocalFileSystem;
use object_store::path::Path;
use object_store::prefix::PrefixStore;
use object_store::{Certificate, ClientOptions, ObjectStore, ObjectStoreExt, PutPayload, RetryConfig, RetryError};
use sha2::{Digest, Sha256};

use super::failure::{Failure, Reason};
use super::task::{Provider, Store};

/// Far above any that is written.
const MAX_OBJECT: u64 = 1 << 30;
/// For work that would otherwise start again from its beginning.
const OUTAGE: Duration = Duration::from_secs(180);
const RETRY_DELAY: Duration = Duration::from_secs(2);

#[derive(Clone)]
pub struct Bucket {
    store: Arc<dyn ObjectStore>,
    key: Option<[u8; 32]>,
    patience: Duration,
}

/// An object is called `STEM_SHA256.gz`, and `.gz.enc` if it is encrypted.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Object {
    pub name: String,
    /// In seconds since 1970.
    pub written: i64,
}

impl Object {
    pub fn stem(&self) -> &str {
        self.name.rsplit_once('_').map_or("", |(stem, _)| stem)
    }
}

/// Sets up one of the cloud providers' builders, which share their methods' names and no trait.
macro_rules! build {
    ($builder:expr, $options:expr, $client:expr) => {{
        let retry = RetryConfig { max_retries: 3, retry_timeout: Duration::from_secs(10), ..RetryConfig::default() };
        let known = $options.iter().filter_map(|(name, value)| Some((name.to_ascii_lowercase().parse().ok()?, value)));
        let builder = $builder.with_client_options($client).with_retry(retry);
        Arc::new(
            known.fold(builder, |builder, (key, value)| builder.with_config(key, value)).build().map_err(unusable)?,
        )
    }};
}

impl Bucket {
    /// Reads the credentials anew, so that they can be replaced.
    pub fn open(store: &Store) -> Result<Self, Failure> {
        let options = options(store)?;
        let is_plain = options.iter().any(|(name, url)| name.contains("ENDPOINT") && url.starts_with("http://"));
        let mut client = ClientOptions::new().with_allow_http(is_plain).with_timeout(Duration::from_secs(120));
        if let Some(file) = &store.authorities {
            let authorities = Certificate::from_pem_bundle(&std::fs::read(file)?).map_err(unusable)?;
            client = authorities.into_iter().fold(client, ClientOptions::with_root_certificate);
        }
        let whole: Arc<dyn ObjectStore> = match store.provider {
            Provider::S3 => build!(AmazonS3Builder::new().with_bucket_name(&store.bucket), options, client),
            Provider::Gcs => build!(GoogleCloudStorageBuilder::new().with_bucket_name(&store.bucket), options, client),
            Provider::Azure => build!(MicrosoftAzureBuilder::new().with_container_name(&store.bucket), options, client),
            Provider::Folder => {
                let folder = LocalFileSystem::new_with_prefix(&store.bucket).map_err(explain)?;
                Arc::new(folder.with_fsync(true).with_automatic_cleanup(true))
            }
        };
        let bad_key = || Failure::new(Reason::WrongKey, KEY_REMEDY);
        let key = store.key.as_ref().map(|file| parse_key(&std::fs::read(file)?).ok_or_else(bad_key)).transpose()?;
        Ok(Self { store: Arc::new(PrefixStore::new(whole, store.prefix.as_str())), key, patience: Duration::ZERO })
    }

    /// The same, where a put or a get sits out an outage of some minutes.
    pub fn patient(&self) -> Self {
        Self { patience: OUTAGE, ..self.clone() }
    }

    /// Tells the key from any other, and from none.
    pub fn key_id(&self) -> String {
        self.key.map_or("plain".to_owned(), |key| keyed_digest(&key, b"id"))
    }

    /// Returns its size in storage.
    pub async fn put(&self, stem: &str, content: Vec<u8>) -> Result<u64, Failure> {
        let (stem, key) = (stem.to_owned(), self.key);
        let (name, stored) = off_thread(move || seal(&stem, &content, key)).await?;
        let (path, payload) = (Path::from(name), PutPayload::from(stored));
        self.persist(|| async { self.store.put(&path, payload.clone()).await }).await?;
        Ok(payload.content_length() as u64)
    }

    pub async fn get(&self, object: &Object) -> Result<Vec<u8>, Failure> {
        let path = Path::from(object.name.as_str());
        let stored = self.persist(|| async { self.store.get(&path).await?.bytes().await }).await?;
        let (object, key) = (object.clone(), self.key);
        off_thread(move || unseal(&object, stored.into(), key)).await
    }

    /// In no particular order.
    pub fn stream(&self, folder: &str) -> BoxStream<'static, Result<Object, Failure>> {
        let found = self.store.list(Some(&folder.into())).map_err(explain);
        found.map_ok(|meta| Object { name: meta.location.into(), written: meta.last_modified.timestamp() }).boxed()
    }

    pub async fn list(&self, folder: &str) -> Result<Vec<Object>, Failure> {
        let mut objects: Vec<Object> = self.stream(folder).try_collect().await?;
        objects.sort();
        Ok(objects)
    }

    /// The names of the folders directly in one.
    pub async fn folders(&self, folder: &str) -> Result<Vec<String>, Failure> {
        let found = self.store.list_with_delimiter(Some(&folder.into())).await.map_err(explain)?;
        Ok(found.common_prefixes.iter().filter_map(Path::filename).map(str::to_owned).collect())
    }

    pub async fn delete(&self, objects: impl IntoIterator<Item = Object>) -> Result<(), Failure> {
        let paths = Vec::from_iter(objects.into_iter().map(|object| Ok(Path::from(object.name))));
        let mut outcomes = self.store.delete_stream(futures::stream::iter(paths).boxed());
        while let Some(outcome) = outcomes.next().await {
            if !matches!(outcome, Err(object_store::Error::NotFound { .. })) {
                outcome.map_err(explain)?;
            }
        }
        Ok(())
    }

    async fn persist<T, F: Future<Output = object_store::Result<T>>>(
        &self,
        request: impl Fn() -> F,
    ) -> Result<T, Failure> {
        let began = Instant::now();
        loop {
            match request().await.map_err(explain) {
                Err(failure) if failure.reason == Reason::StorageDown && began.elapsed() < self.patience => {
                    tokio::time::sleep(RETRY_DELAY).await;
                }
                outcome => return outcome,
            }
        }
    }
}

pub const KEY_REMEDY: &str = "the key must be 32 bytes in base64, as `openssl rand -base64 32` prints";

pub fn parse_key(file: &[u8]) -> Option<[u8; 32]> {
    BASE64_STANDARD.decode(file.trim_ascii()).ok()?.try_into().ok()
}

/// A platform gives a workload its identity through the environment. A value from a file often ends in a newline.
fn options(store: &Store) -> Result<BTreeMap<String, String>, Failure> {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let mut options: BTreeMap<String, String> = variables.collect();
    for entry in store.credentials.iter().map(std::fs::read_dir).collect::<Result<Vec<_>, _>>()?.into_iter().flatten() {
        let entry = entry?;
        if let (Ok(name), Ok(value)) = (entry.file_name().into_string(), std::fs::read_to_string(entry.path())) {
            options.insert(name, value.trim().to_owned());
        }
    }
    options.extend(store.options.clone());
    options.retain(|name, _| ["AWS_", "GOOGLE_", "AZURE_"].iter().any(|provider| name.starts_with(provider)));
    // The client would panic on a header that it cannot send.
    match options.iter().find(|(name, value)| !name.starts_with("GOOGLE_") && value.contains(char::is_control)) {
        Some((name, _)) => Err(Failure::new(Reason::StorageRefused, format!("{name} has several lines; write one"))),
        None => Ok(options),
    }
}

/// The stem is authenticated too, so one encrypted object cannot pass for another.
fn seal(stem: &str, content: &[u8], key: Option<[u8; 32]>) -> Result<(String, Vec<u8>), Failure> {
    let mut gzip = GzEncoder::new(Vec::new(), Compression::new(2));
    gzip.write_all(content)?;
    let mut stored = gzip.finish()?;
    if let Some(key) = key {
        let seal = |key: RandomizedNonceKey| key.seal_in_place_append_tag(Aad::from(stem), &mut stored);
        let nonce = RandomizedNonceKey::new(&AES_256_GCM, &key).and_then(seal);
        stored.splice(..0, *nonce.map_err(|_| Failure::interrupted("an object could not be encrypted"))?.as_ref());
    }
    let ending = if key.is_some() { "gz.enc" } else { "gz" };
    Ok((format!("{stem}_{}.{ending}", hex::encode(Sha256::digest(&stored))), stored))
}

fn unseal(object: &Object, mut stored: Vec<u8>, key: Option<[u8; 32]>) -> Result<Vec<u8>, Failure> {
    let name = &object.name;
    let damaged = |how: &str| Failure::new(Reason::Damaged, format!("the object {name} {how}"));
    if !name.contains(&format!("_{}.", hex::encode(Sha256::digest(&stored)))) {
        return Err(damaged("does not have the checksum that is in its name"));
    }
    let compressed: &[u8] = match key {
        None => &stored,
        Some(key) => {
            let (nonce, sealed) = stored.split_first_chunk_mut::<NONCE_LEN>().ok_or_else(|| damaged("is too short"))?;
            let (nonce, stem) = (Nonce::assume_unique_for_key(*nonce), Aad::from(object.stem()));
            let opened =
                RandomizedNonceKey::new(&AES_256_GCM, &key).and_then(|key| key.open_in_place(nonce, stem, sealed));
            opened.map_err(|_| damaged("was not written under that name with this key"))?
        }
    };
    let mut content: Vec<u8> = Vec::new();
    let size = GzDecoder::new(compressed).take(MAX_OBJECT).read_to_end(&mut content).ok();
    size.filter(|size| (*size as u64) < MAX_OBJECT).map(|_| content).ok_or_else(|| damaged("cannot be decompressed"))
}

async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(work).await.map_err(std::io::Error::from)?
}

/// A builder's message can quote a credential that it could not read.
fn unusable(_: object_store::Error) -> Failure {
    Failure::new(Reason::StorageRefused, "the storage's credentials or its authority cannot be read; check their form")
}

/// A server's own words can repeat the request with its token, so only their code is kept.
fn explain(error: object_store::Error) -> Failure {
    let causes = || std::iter::successors(Some(&error as &dyn Error), |cause| (*cause).source());
    let reply = causes().find_map(|cause| cause.downcast_ref::<RetryError>());
    let code = reply.and_then(|reply| reply.body()?.split_once("<Code>")?.1.split_once('<')).map(|(code, _)| code);
    let code = code.filter(|code| code.len() < 64 && code.chars().all(char::is_alphanumeric)).unwrap_or_default();
    match (&error, reply.and_then(RetryError::status)) {
        (object_store::Error::NotFound { path, .. }, _) if code != "NoSuchBucket" => {
            Failure::new(Reason::Damaged, format!("the object {path} is missing"))
        }
        (_, Some(status)) if status.is_server_error() || [408, 429].contains(&status.as_u16()) => {
            Failure::new(Reason::StorageDown, format!("the storage answers {status}"))
        }
        (_, Some(status)) => {
            let answer = if code.is_empty() { status.to_string() } else { code.to_owned() };
            let remedy = "check the bucket's name and region, the credentials, and their rights";
            Failure::new(Reason::StorageRefused, format!("the storage answers {answer}; {remedy}"))
        }
        _ => {
            let cause = causes().last().map(ToString::to_string).unwrap_or_default();
            let message = match evenkeel::tls_refusal(&error) {
                Some(why) => format!("TLS with the storage failed: {why}"),
                None => format!("the storage cannot be reached: {cause}"),
            };
            Failure::new(Reason::StorageDown, message)
        }
    }
}
