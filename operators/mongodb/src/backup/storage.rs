//! `spec.storage`, as a worker is told of it and as its pod mounts it.

use evenkeel::{Blocked, Observed, Stall, is_object_name};
use evenkeel_blocks::build::{self, default, strings};
use evenkeel_blocks::spec::{given, require};
use k8s_openapi::api::core::v1::{PersistentVolumeClaimVolumeSource, Volume};
use reqwest::Url;

use super::pod::Mounts;
use super::spec::{SecretName, Storage};
use crate::certificates::from_pem;
use crate::layout::AUTHORITIES;
use crate::worker::{KEY_REMEDY, Provider, Store, parse_key};

const FIELD: &str = "spec.storage";
const MAX_PREFIX: usize = 512;

/// One provider's fields, under common names.
struct Place<'a> {
    field: String,
    provider: Provider,
    bucket: (&'static str, &'a str),
    prefix: &'a Option<String>,
    /// Each is a field, the variable that it stands for, and its value.
    options: Vec<(&'static str, &'static str, Option<&'a str>)>,
    credentials: Option<&'a SecretName>,
    /// What the credentials must have.
    keys: &'static [&'static str],
}

impl Storage {
    /// A Secret that is missing or wrong is named before any pod would wait for it.
    pub fn store(&self, observed: &Observed, mounts: &mut Mounts) -> Result<Store, Stall> {
        let Place { field, provider, bucket: (bucket_field, bucket), prefix, options, credentials, keys } =
            self.place()?;
        let is_plain = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.=".contains(c));
        let is_name = |word: &str| is_plain(word) && (1..=253).contains(&word.len()) && !word.starts_with('.');
        require(
            is_name(bucket),
            &format!("{field}.{bucket_field}"),
            "write its name alone, with no scheme and no slash",
        )?;
        let prefix = given(prefix).unwrap_or_default().trim_matches('/');
        let fits = prefix.is_empty() || (prefix.len() <= MAX_PREFIX && prefix.split('/').all(is_name));
        require(fits, &format!("{field}.prefix"), "write folders of letters, digits and -_.=, such as shop/orders")?;
        for (name, value) in options.iter().filter_map(|(name, _, value)| Some((*name, (*value)?))) {
            let (fits, remedy) = match name {
                "endpoint" => (is_endpoint(value), "write a URL such as https://s3.example.com, with no login in it"),
                _ => (is_name(value), "write its name alone"),
            };
            require(fits, &format!("{field}.{name}"), remedy)?;
        }

        let mut store = Store { provider, bucket: bucket.to_owned(), prefix: prefix.to_owned(), ..default() };
        store.options =
            strings(options.iter().filter_map(|(_, name, value)| Some((*name, (*value)?.trim_end_matches('/')))));
        if let Some(volume) = &self.volume {
            let claim = PersistentVolumeClaimVolumeSource { claim_name: volume.claim_name.clone(), read_only: None };
            let volume = Volume { name: "backups".to_owned(), persistent_volume_claim: Some(claim), ..default() };
            store.bucket = mounts.add(volume).display().to_string();
        }
        let mut mount = |volume: &str, secret: &SecretName| mounts.add(build::secret_volume(volume, &secret.name));
        if let Some(secret) = credentials {
            let field = format!("{field}.credentialsSecretRef");
            keys.iter().try_for_each(|key| check(observed, &field, secret, key, |_| None))?;
            store.credentials = Some(mount("credentials", secret));
        }
        if let Some(secret) = &self.ca_secret_ref {
            let fault = |pem: &[u8]| from_pem(pem).is_none().then_some("put each certificate there whole, as PEM");
            check(observed, &format!("{FIELD}.caSecretRef"), secret, AUTHORITIES, fault)?;
            store.authorities = Some(mount("storage-ca", secret).join(AUTHORITIES));
        }
        if let Some(secret) = &self.encryption_key_secret_ref {
            let fault = |key: &[u8]| parse_key(key).is_none().then_some(KEY_REMEDY);
            check(observed, &format!("{FIELD}.encryptionKeySecretRef"), secret, "key", fault)?;
            store.key = Some(mount("encryption", secret).join("key"));
        }
        Ok(store)
    }

    /// The bucket and the prefix, however they are reached.
    pub fn location(&self) -> Option<[&str; 2]> {
        self.place().ok().map(|place| [place.bucket.1, given(place.prefix).unwrap_or_default().trim_matches('/')])
    }

    pub fn is_same_place(&self, other: &Self) -> bool {
        let endpoint = |storage: &Self| {
            let Place { provider, options, .. } = storage.place().ok()?;
            let places = options.into_iter().filter(|(field, ..)| *field != "region");
            Some((provider, Vec::from_iter(places.map(|(.., value)| Some(value?.trim_end_matches('/').to_owned())))))
        };
        self.location() == other.location() && endpoint(self) == endpoint(other)
    }

    fn place(&self) -> Result<Place<'_>, Stall> {
        let place = |name: &str, provider, bucket, prefix| Place {
            field: format!("{FIELD}.{name}"),
            provider,
            bucket,
            prefix,
            options: Vec::new(),
            credentials: None,
            keys: &[],
        };
        Ok(match (&self.s3, &self.gcs, &self.azure, &self.volume) {
            (Some(s3), None, None, None) => Place {
                options: vec![
                    ("endpoint", "AWS_ENDPOINT_URL", given(&s3.endpoint)),
                    ("region", "AWS_REGION", given(&s3.region)),
                ],
                credentials: s3.credentials_secret_ref.as_ref(),
                keys: &["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"],
                ..place("s3", Provider::S3, ("bucket", &s3.bucket), &s3.prefix)
            },
            (None, Some(gcs), None, None) => Place {
                credentials: gcs.credentials_secret_ref.as_ref(),
                keys: &["GOOGLE_SERVICE_ACCOUNT_KEY"],
                ..place("gcs", Provider::Gcs, ("bucket", &gcs.bucket), &gcs.prefix)
            },
            (None, None, Some(azure), None) => Place {
                options: vec![
                    ("endpoint", "AZURE_STORAGE_ENDPOINT", given(&azure.endpoint)),
                    ("account", "AZURE_STORAGE_ACCOUNT_NAME", Some(&azure.account)),
                ],
                credentials: azure.credentials_secret_ref.as_ref(),
                keys: &["AZURE_STORAGE_ACCOUNT_KEY"],
                ..place("azure", Provider::Azure, ("container", &azure.container), &azure.prefix)
            },
            (None, None, None, Some(volume)) => {
                place("volume", Provider::Folder, ("claimName", &volume.claim_name), &volume.prefix)
            }
            _ => return Err(Stall::invalid(FIELD, "give exactly one of s3, gcs, azure and volume")),
        })
    }
}

fn is_endpoint(text: &str) -> bool {
    let is_bare = |url: Url| url.username().is_empty() && url.password().is_none() && url.query().is_none();
    let has_scheme = ["http://", "https://"].iter().any(|scheme| text.starts_with(scheme));
    has_scheme
        && text.len() <= MAX_PREFIX
        && text.chars().all(|c| c.is_ascii_graphic())
        && Url::parse(text).is_ok_and(is_bare)
}

fn check(
    observed: &Observed,
    field: &str,
    SecretName { name }: &SecretName,
    key: &str,
    fault: impl Fn(&[u8]) -> Option<&'static str>,
) -> Result<(), Stall> {
    require(is_object_name(name), &format!("{field}.name"), "write the name of a Secret")?;
    let missing = |missing| Blocked::pending("InputMissing", format!("{field}: {missing}; provide it"));
    let value = observed.secret(name, key).map_err(missing)?;
    let fault = if value.trim_ascii().is_empty() { Some("it is empty") } else { fault(&value) };
    match fault.filter(|_| !observed.is_placeholder(&value)) {
        Some(fault) => Err(Stall::invalid(field, format!("{key:?} in Secret {name:?} cannot be used: {fault}"))),
        None => Ok(()),
    }
}
