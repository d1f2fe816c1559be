//! Flags that several commands share.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};
use evenkeel::Engine;
use evenkeel_kafka::{Exposure, KafkaFleet};
use evenkeel_mongodb::MongoDb;
use kube::config::{KubeConfigOptions, Kubeconfig};

#[derive(Args)]
pub struct Connection {
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

impl Connection {
    pub async fn config(&self) -> Result<kube::Config> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let config: Result<kube::Config> = match (&self.kubeconfig, &self.context) {
            (Some(file), _) => {
                async { Ok(kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(file)?, &options).await?) }.await
            }
            (None, Some(_)) => kube::Config::from_kubeconfig(&options).await.map_err(Into::into),
            (None, None) => kube::Config::infer().await.map_err(Into::into),
        };
        // The causes below the first can quote the kubeconfig, credentials and all.
        let first_line =
            |error: anyhow::Error| anyhow::anyhow!("{}", error.to_string().lines().next().unwrap_or_default());
        config.map_err(first_line).context("no cluster to talk to; check --kubeconfig, --context and $KUBECONFIG")
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
enum OperatorName {
    Kafka,
    Mongodb,
}

/// Which operators there are, and how they are set up.
#[derive(Args)]
pub struct Operators {
    /// The operators to use, separated by commas [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    operators: Vec<OperatorName>,
    /// The cluster's DNS domain [default: cluster.local]
    #[arg(long, value_name = "DOMAIN", value_parser = dns_name)]
    cluster_domain: Option<String>,
    /// Publish through this Gateway
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = gateway, conflicts_with = "ingress_class")]
    gateway: Option<(String, String)>,
    /// Publish through Ingresses of this class
    #[arg(long, value_name = "CLASS", value_parser = dns_name)]
    ingress_class: Option<String>,
    /// The cluster is OpenShift. `run` finds that out by itself
    #[arg(long)]
    pub openshift: bool,
    /// Give each ManagedKafka a canary with this image
    #[arg(long, value_name = "REF", value_parser = image_reference)]
    kafka_canary_image: Option<String>,
    /// Give each ManagedKafka an admin server with this image
    #[arg(long, value_name = "REF", value_parser = image_reference)]
    kafka_admin_image: Option<String>,
}

impl Operators {
    pub fn engine(&self) -> Engine {
        let names: &[OperatorName] =
            if self.operators.is_empty() { OperatorName::value_variants() } else { &self.operators };
        names.iter().collect::<BTreeSet<&OperatorName>>().into_iter().fold(Engine::default(), |engine, name| match name
        {
            OperatorName::Kafka => engine.with(self.kafka()),
            OperatorName::Mongodb => {
                let mut mongodb = MongoDb::default();
                mongodb.cluster_domain = self.cluster_domain.clone().unwrap_or(mongodb.cluster_domain);
                engine.with(mongodb)
            }
        })
    }

    fn kafka(&self) -> KafkaFleet {
        let mut fleet = KafkaFleet::default();
        fleet.exposure = match (self.gateway.clone(), self.ingress_class.clone()) {
            (Some((namespace, name)), _) => Exposure::TlsRoute { namespace, name },
            (_, Some(class)) => Exposure::Ingress { class },
            _ if self.openshift => Exposure::Route,
            _ => Exposure::LoadBalancer,
        };
        (fleet.canary_image, fleet.admin_image) = (self.kafka_canary_image.clone(), self.kafka_admin_image.clone());
        fleet
    }

    /// The value of `--operators` in one spelling, if it was given.
    pub fn chosen(&self) -> Option<String> {
        let names: BTreeSet<String> =
            self.operators.iter().filter_map(ValueEnum::to_possible_value).map(|v| v.get_name().to_owned()).collect();
        (!names.is_empty()).then(|| Vec::from_iter(names).join(","))
    }

    /// These flags again, for `run`.
    pub fn flags(&self) -> Vec<String> {
        let values: [(&str, Option<String>); 6] = [
            ("operators", self.chosen()),
            ("cluster-domain", self.cluster_domain.clone()),
            ("gateway", self.gateway.as_ref().map(|(namespace, name)| format!("{namespace}/{name}"))),
            ("ingress-class", self.ingress_class.clone()),
            ("kafka-canary-image", self.kafka_canary_image.clone()),
            ("kafka-admin-image", self.kafka_admin_image.clone()),
        ];
        let flags = values.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value?)));
        flags.chain(self.openshift.then(|| "--openshift".to_owned())).collect()
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Yaml,
    Json,
}

pub fn dns_name(text: &str) -> Result<String, &'static str> {
    let fits: bool = text.len() <= 253 && text.split('.').all(|label| dns_label(label).is_ok());
    fits.then(|| text.to_owned()).ok_or("write lower-case letters, digits, hyphens and dots")
}

pub fn dns_label(text: &str) -> Result<String, &'static str> {
    let plain: bool = text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    let fits: bool = plain && (1..=63).contains(&text.len()) && text.trim_matches('-') == text;
    fits.then(|| text.to_owned()).ok_or("write at most 63 lower-case letters, digits and hyphens")
}

pub fn image_reference(text: &str) -> Result<String, &'static str> {
    let fits: bool =
        (1..=512).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c));
    fits.then(|| text.to_owned()).ok_or("write a reference such as registry.example.com/evenkeel:0.1.0")
}

fn gateway(text: &str) -> Result<(String, String), &'static str> {
    let (namespace, name) = text.split_once('/').ok_or("write NAMESPACE/NAME")?;
    Ok((dns_label(namespace)?, dns_name(name)?))
}
