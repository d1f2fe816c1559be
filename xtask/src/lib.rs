//! The project's tooling: the local cluster, its images, and what runs on them.

pub mod bench;
pub mod chart;
pub mod checks;
pub mod crds;
pub mod demo;
pub mod edge;
pub mod fleet;
pub mod host;
pub mod images;
pub mod mongodb;
pub mod node;
pub mod openstack;
pub mod operator;
pub mod packaging;
mod pins;
pub mod process;
pub mod upgrade;

pub use pins::HELM;

/// An operator. A node is given the programs and images of those that it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[expect(missing_docs, reason = "each is the operator of its name")]
pub enum Subject {
    Mongodb,
    Kafka,
    Expose,
    Openstack,
    Upgrade,
    /// The releases that the tests upgrade from.
    #[value(hide = true)]
    OldMongodb,
    /// The tutorial's.
    #[value(hide = true)]
    Etcd,
}

impl Subject {
    /// Every one.
    pub fn all() -> &'static [Self] {
        clap::ValueEnum::value_variants()
    }
}
