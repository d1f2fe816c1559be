//! The flags `-n` and `-A`.

use clap::Args;

use crate::cluster::Cluster;
use crate::options::dns_label;

#[derive(Args)]
pub struct Scope {
    /// The namespace [default: the context's]
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,
    /// Look in every namespace
    #[arg(short = 'A', long, conflicts_with = "namespace")]
    all_namespaces: bool,
}

impl Scope {
    pub fn given(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    /// `None` is all.
    pub fn namespace<'a>(&'a self, cluster: &'a Cluster) -> Option<&'a str> {
        (!self.all_namespaces).then(|| self.namespace.as_deref().unwrap_or(&cluster.config.default_namespace))
    }
}
