//! Short ways to write k8s-openapi's types. Add to one with `..`: `VolumeMount { read_only, ..mount(name, path) }`.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::{
    ConfigMap, ConfigMapVolumeSource, ContainerPort, EnvVar, EnvVarSource, ObjectFieldSelector, PersistentVolumeClaim,
    PersistentVolumeClaimSpec, Secret, SecretKeySelector, SecretVolumeSource, Service, ServicePort, ServiceSpec,
    Volume, VolumeMount, VolumeResourceRequirements,
};
use k8s_openapi::apimachinery::pkg::api::resource::Quantity;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};

/// Labels, annotations, or the entries of a ConfigMap.
pub type Strings = BTreeMap<String, String>;

/// Short for `Default::default()`, which ends nearly every one of these types.
pub fn default<T: Default>() -> T {
    T::default()
}

/// A map from pairs.
pub fn strings(pairs: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Strings {
    pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect()
}

/// `requests` or `limits`.
pub fn amounts<const N: usize>(pairs: [(&str, &str); N]) -> Option<BTreeMap<String, Quantity>> {
    Some(pairs.map(|(resource, amount)| (resource.to_owned(), Quantity(amount.to_owned()))).into())
}

/// Metadata with these labels.
pub fn labelled(labels: &Strings) -> ObjectMeta {
    ObjectMeta { labels: Some(labels.clone()), ..default() }
}

/// Selects what has these labels.
pub fn selector(labels: &Strings) -> LabelSelector {
    LabelSelector { match_labels: Some(labels.clone()), ..default() }
}

/// A ConfigMap with these entries.
pub fn config_map(entries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> ConfigMap {
    ConfigMap { data: Some(strings(entries)), ..default() }
}

/// A Secret with these entries.
pub fn secret(entries: impl IntoIterator<Item = (impl Into<String>, impl Into<String>)>) -> Secret {
    Secret { string_data: Some(strings(entries)), ..default() }
}

/// A Secret of the TLS type, from PEM.
pub fn tls_secret(chain: &str, key: &str) -> Secret {
    Secret { type_: Some("kubernetes.io/tls".to_owned()), ..secret([("tls.crt", chain), ("tls.key", key)]) }
}

/// A Service with no metadata.
pub fn service(spec: ServiceSpec) -> Service {
    Service { spec: Some(spec), ..default() }
}

/// One of a Service's ports.
pub fn service_port(name: &str, port: u16) -> ServicePort {
    ServicePort { name: Some(name.to_owned()), port: port.into(), ..default() }
}

/// One of a container's ports.
pub fn container_port(name: &str, port: u16) -> ContainerPort {
    ContainerPort { name: Some(name.to_owned()), container_port: port.into(), ..default() }
}

/// `text` as a variable's value or a word of a command. The kubelet would expand `$(NAME)`, and reads `$$` as `$`.
pub fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

/// A variable with exactly this value.
pub fn env(name: &str, value: &str) -> EnvVar {
    EnvVar { name: name.to_owned(), value: Some(literal(value)), ..default() }
}

/// A variable with a field of its pod, such as `metadata.name`.
pub fn env_from_field(name: &str, path: &str) -> EnvVar {
    let source = EnvVarSource { field_ref: Some(field(path)), ..default() };
    EnvVar { name: name.to_owned(), value_from: Some(source), ..default() }
}

/// A variable with one value of a Secret.
pub fn env_from_secret(name: &str, secret: &str, key: &str) -> EnvVar {
    let key = SecretKeySelector { name: secret.to_owned(), key: key.to_owned(), ..default() };
    let source = EnvVarSource { secret_key_ref: Some(key), ..default() };
    EnvVar { name: name.to_owned(), value_from: Some(source), ..default() }
}

/// A field of a pod.
pub fn field(path: &str) -> ObjectFieldSelector {
    ObjectFieldSelector { field_path: path.to_owned(), ..default() }
}

/// Mounts a whole volume.
pub fn mount(volume: &str, path: &str) -> VolumeMount {
    VolumeMount { name: volume.to_owned(), mount_path: path.to_owned(), ..default() }
}

/// A volume that lasts as long as its pod.
pub fn empty_dir(name: &str) -> Volume {
    Volume { name: name.to_owned(), empty_dir: Some(default()), ..default() }
}

/// A volume with a ConfigMap's entries.
pub fn config_map_volume(name: &str, config_map: &str) -> Volume {
    let source = ConfigMapVolumeSource { name: config_map.to_owned(), ..default() };
    Volume { name: name.to_owned(), config_map: Some(source), ..default() }
}

/// A volume with a Secret's entries, which only the pod's user and group can read.
pub fn secret_volume(name: &str, secret: &str) -> Volume {
    let source = SecretVolumeSource { secret_name: Some(secret.to_owned()), default_mode: Some(0o440), ..default() };
    Volume { name: name.to_owned(), secret: Some(source), ..default() }
}

/// A claim that one node mounts.
pub fn claim(name: &str, class: Option<&str>, size: &str) -> PersistentVolumeClaim {
    let spec = PersistentVolumeClaimSpec {
        access_modes: Some(vec!["ReadWriteOnce".to_owned()]),
        storage_class_name: class.map(str::to_owned),
        resources: Some(VolumeResourceRequirements { requests: amounts([("storage", size)]), ..default() }),
        ..default()
    };
    PersistentVolumeClaim {
        metadata: ObjectMeta { name: Some(name.to_owned()), ..default() },
        spec: Some(spec),
        ..default()
    }
}
