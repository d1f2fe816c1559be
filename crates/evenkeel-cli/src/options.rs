//! The flags that choose the operators and set them up.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use evenkeel::{Engine, Kind, is_object_name};
use evenkeel_blocks::dns;
use evenkeel_blocks::exposure::{Backend, Exposure, RouteKeys};
use evenkeel_expose::Expose;
use evenkeel_kafka::KafkaFleet;
use evenkeel_mongodb::{MongoDb, MongodImage};
use evenkeel_openstack::OpenStack;
use evenkeel_upgrade::{StorageClients, UpgradePolicies};

use crate::cluster::{Cluster, explain};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
enum OperatorName {
    Expose,
    Kafka,
    Mongodb,
    Openstack,
    Upgrade,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum KeysFlag {
    /// It names a Secret
    Referenced,
    /// It holds a copy, which anyone who can read Routes can see
    Inline,
}

/// OpenShift 4.19, from which a Route can name a Secret, is this minor version of Kubernetes.
const FIRST_WITH_REFERENCED_KEYS: u32 = 32;

/// Which operators there are, and how they are set up.
#[derive(Args, Default)]
#[command(next_help_heading = "Operators")]
pub struct Operators {
    /// The operators to use, separated by commas [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    operators: Vec<OperatorName>,
    /// Kinds to leave to another operator, separated by commas
    #[arg(long, value_name = "KINDS", value_delimiter = ',', value_parser = served_kind)]
    without: Vec<Kind>,
    /// The cluster's DNS domain [default: cluster.local]
    #[arg(long, value_name = "DOMAIN", value_parser = cluster_domain)]
    cluster_domain: Option<String>,
    /// Published hosts are NAME-NAMESPACE.DOMAIN [default on OpenShift: the router's]
    #[arg(long, value_parser = domain)]
    domain: Option<String>,
    /// Publish through this Gateway
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = gateway, conflicts_with = "ingress_class")]
    gateway: Option<(String, String)>,
    /// Publish through Ingresses of this class
    #[arg(long, value_name = "CLASS", value_parser = dns_name)]
    ingress_class: Option<String>,
    /// The annotations, or their beginnings, that anyone may have put on an Ingress, separated by commas [default: none]
    #[arg(long, value_name = "PREFIXES", value_delimiter = ',')]
    allow_ingress_annotations: Vec<String>,
    /// The hosts that any KeystoneAPI may name as an external Keystone, separated by commas [default: none]
    #[arg(long, value_name = "HOSTS", value_delimiter = ',', value_parser = dns_name)]
    allow_keystone_hosts: Vec<String>,
    /// The cluster is OpenShift. Commands that talk to it find that out by themselves
    #[arg(long)]
    openshift: bool,
    /// How a Route gets its private key [default: referenced from OpenShift 4.19 on]
    #[arg(long, value_name = "HOW")]
    route_keys: Option<KeysFlag>,
    /// Namespaces where any MongoDBCommunity may put its connection Secrets, separated by commas
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = dns_label)]
    pub allow_secret_namespaces: Vec<String>,
    /// evenkeel's own image, which backups, exporters and canaries run too. docs/install.md says where to get one
    #[arg(long, value_name = "REF", value_parser = image_reference)]
    pub image: Option<String>,
    /// Take mongod's images from here [default: docker.io/mongodb/mongodb-community-server]
    #[arg(long, value_name = "REPOSITORY", value_parser = image_repository)]
    mongodb_repository: Option<String>,
    /// What follows the version in their tags, or none [default: ubi8 for MongoDB's own images]
    #[arg(long, value_name = "FLAVOUR", value_parser = dns_label)]
    mongodb_flavour: Option<String>,
    /// Serve StorageClient too, where the real client operator does not
    #[arg(long)]
    serve_storage_clients: bool,
    /// Give each ManagedKafka a second canary, with this image
    #[arg(long, value_name = "REF", value_parser = image_reference)]
    kafka_canary_image: Option<String>,
    /// Give each ManagedKafka an admin server with this image
    #[arg(long, value_name = "REF", value_parser = image_reference)]
    kafka_admin_image: Option<String>,
    /// In place of this process's own [`related_images`].
    #[arg(skip)]
    pub images: Option<BTreeMap<String, String>>,
}

impl Operators {
    pub fn engine(&self) -> Engine {
        self.without.iter().fold(self.whole_engine(), |engine, kind| engine.without(*kind))
    }

    /// As `--without` does.
    pub fn leave_out(&mut self, kind: Kind) {
        self.without.push(kind);
    }

    /// Every operator that any flags could choose.
    pub fn all() -> Self {
        Self { serve_storage_clients: true, ..Self::default() }
    }

    /// Every kind that they serve.
    pub fn all_kinds() -> Vec<Kind> {
        Self::all().engine().kinds().collect()
    }

    fn whole_engine(&self) -> Engine {
        let names = if self.operators.is_empty() { OperatorName::value_variants() } else { &self.operators };
        names.iter().collect::<BTreeSet<&OperatorName>>().into_iter().fold(Engine::default(), |engine, name| match name
        {
            OperatorName::Expose => {
                let mut expose = Expose::default();
                expose.exposure = self.exposure();
                engine.with(expose)
            }
            OperatorName::Kafka => engine.with(self.kafka()),
            OperatorName::Openstack => self.openstack().add_to(engine),
            OperatorName::Upgrade if self.serve_storage_clients => {
                engine.with(UpgradePolicies::default()).with(StorageClients::default())
            }
            OperatorName::Upgrade => engine.with(UpgradePolicies::default()),
            OperatorName::Mongodb => {
                let mut mongodb = MongoDb::default();
                mongodb.cluster_domain = self.cluster_domain.clone().unwrap_or(mongodb.cluster_domain);
                (mongodb.secret_namespaces, mongodb.openshift) = (self.allow_secret_namespaces.clone(), self.openshift);
                (mongodb.image, mongodb.exposure) = (self.mongod_image(), self.exposure());
                mongodb.own_image = self.image.clone();
                mongodb.add_to(engine)
            }
        })
    }

    /// Fills in what the cluster can say of itself. A wrong guess would rewrite every route, so no answer is an error.
    pub async fn adapt_to(&mut self, cluster: &Cluster) -> Result<()> {
        self.openshift |= cluster.kind("route.openshift.io/v1", "Route").is_some();
        if self.openshift && self.route_keys.is_none() {
            let minor = cluster
                .client
                .apiserver_version()
                .await
                .map_err(explain)
                .context("cannot ask the API server for its version")?
                .minor;
            let is_old: bool =
                minor.trim_end_matches('+').parse().is_ok_and(|minor: u32| minor < FIRST_WITH_REFERENCED_KEYS);
            self.route_keys = is_old.then_some(KeysFlag::Inline);
        }
        Ok(())
    }

    fn exposure(&self) -> Exposure {
        let keys = if self.route_keys == Some(KeysFlag::Inline) { RouteKeys::Inline } else { RouteKeys::Referenced };
        let mut exposure = Exposure::default();
        exposure.domain = self.domain.clone();
        exposure.ingress_annotations = self.allow_ingress_annotations.clone();
        exposure.backend = match (self.gateway.clone(), self.ingress_class.clone()) {
            (Some((namespace, name)), _) => Some(Backend::Gateway { namespace, name }),
            (_, Some(class)) => Some(Backend::Ingress { class }),
            _ => self.openshift.then_some(Backend::Route(keys)),
        };
        exposure
    }

    fn images(&self) -> BTreeMap<String, String> {
        self.images.clone().unwrap_or_else(related_images)
    }

    fn mongod_image(&self) -> MongodImage {
        let mut image = match &self.mongodb_repository {
            Some(repository) => MongodImage::in_repository(repository),
            None => MongodImage::from_variables(&self.images()),
        };
        if let Some(flavour) = &self.mongodb_flavour {
            image.flavour = Some(flavour.clone()).filter(|flavour| flavour != "none");
        }
        image
    }

    fn openstack(&self) -> OpenStack {
        let mut openstack = OpenStack::default();
        (openstack.exposure, openstack.openshift, openstack.images) = (self.exposure(), self.openshift, self.images());
        openstack.keystone_hosts = self.allow_keystone_hosts.clone();
        openstack.cluster_domain = self.cluster_domain.clone().unwrap_or(openstack.cluster_domain);
        openstack
    }

    fn kafka(&self) -> KafkaFleet {
        let mut fleet = KafkaFleet::default();
        (fleet.exposure, fleet.openshift, fleet.own_image) = (self.exposure(), self.openshift, self.image.clone());
        (fleet.canary_image, fleet.admin_image) = (self.kafka_canary_image.clone(), self.kafka_admin_image.clone());
        fleet
    }

    /// The value of `--operators` in one spelling, if it was given.
    pub fn chosen(&self) -> Option<String> {
        let names: BTreeSet<String> =
            self.operators.iter().filter_map(ValueEnum::to_possible_value).map(|v| v.get_name().to_owned()).collect();
        (!names.is_empty()).then(|| Vec::from_iter(names).join(","))
    }

    /// The value of `--without` in one spelling, if it was given.
    pub fn left_out(&self) -> Option<String> {
        let kinds: BTreeSet<String> = self.without.iter().map(Kind::to_string).collect();
        (!kinds.is_empty()).then(|| Vec::from_iter(kinds).join(","))
    }

    /// These flags again, for `run`.
    pub fn flags(&self) -> Vec<String> {
        let list = |names: &[String]| Some(names.join(",")).filter(|names| !names.is_empty());
        let values = [
            ("allow-secret-namespaces", list(&self.allow_secret_namespaces)),
            ("allow-ingress-annotations", list(&self.allow_ingress_annotations)),
            ("allow-keystone-hosts", list(&self.allow_keystone_hosts)),
            ("without", self.left_out()),
            ("operators", self.chosen()),
            ("cluster-domain", self.cluster_domain.clone()),
            ("domain", self.domain.clone()),
            ("route-keys", self.route_keys.and_then(|keys| Some(keys.to_possible_value()?.get_name().to_owned()))),
            ("gateway", self.gateway.as_ref().map(|(namespace, name)| format!("{namespace}/{name}"))),
            ("ingress-class", self.ingress_class.clone()),
            ("image", self.image.clone()),
            ("mongodb-repository", self.mongodb_repository.clone()),
            ("mongodb-flavour", self.mongodb_flavour.clone()),
            ("kafka-canary-image", self.kafka_canary_image.clone()),
            ("kafka-admin-image", self.kafka_admin_image.clone()),
        ];
        let flags = values.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value?)));
        let switches = [("--openshift", self.openshift), ("--serve-storage-clients", self.serve_storage_clients)];
        flags.chain(switches.into_iter().filter(|(_, given)| *given).map(|(flag, _)| flag.to_owned())).collect()
    }
}

/// The environment's variables by which OLM and upstream replace default images: `RELATED_IMAGE_*`, and MongoDB's.
pub fn related_images() -> BTreeMap<String, String> {
    let variables =
        std::env::vars_os().filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    let names_image = |name: &str| name.starts_with("RELATED_IMAGE_") || MongodImage::is_variable(name);
    variables.filter(|(name, value)| names_image(name) && !value.is_empty()).collect()
}

fn served_kind(text: &str) -> Result<Kind, String> {
    let kinds = Operators::all_kinds();
    let names = || kinds.iter().map(Kind::to_string).collect::<Vec<String>>().join(", ");
    kinds
        .iter()
        .copied()
        .find(|kind| kind.to_string().eq_ignore_ascii_case(text))
        .ok_or_else(|| format!("write some of {}", names()))
}

pub fn dns_name(text: &str) -> Result<String, &'static str> {
    is_object_name(text).then(|| text.to_owned()).ok_or("write lower-case letters, digits, hyphens and dots")
}

/// Unlike an object's name, it has a limit for each label.
fn cluster_domain(text: &str) -> Result<String, &'static str> {
    text.split('.').try_for_each(|label| dns_label(label).map(drop))?;
    dns_name(text)
}

pub fn dns_label(text: &str) -> Result<String, &'static str> {
    dns::is_label(text).then(|| text.to_owned()).ok_or("write at most 63 lower-case letters, digits and hyphens")
}

fn domain(text: &str) -> Result<String, &'static str> {
    let fits = dns::is_host(text) && text.len() <= dns::MAX_DOMAIN;
    fits.then(|| text.to_owned()).ok_or("write a domain such as apps.example.com, of at most 189 characters")
}

pub fn image_reference(text: &str) -> Result<String, &'static str> {
    let fits =
        (1..=512).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c));
    fits.then(|| text.to_owned()).ok_or("write a reference such as registry.example.com/evenkeel:0.1.0")
}

fn image_repository(text: &str) -> Result<String, &'static str> {
    let is_untagged = text.rsplit('/').next().is_some_and(|name| !name.is_empty() && !name.contains([':', '@']));
    image_reference(text)
        .ok()
        .filter(|_| is_untagged)
        .ok_or("write one such as registry.example.com/mongo, with no tag")
}

fn gateway(text: &str) -> Result<(String, String), &'static str> {
    let (namespace, name) = text.split_once('/').ok_or("write NAMESPACE/NAME")?;
    Ok((dns_label(namespace)?, dns_name(name)?))
}
