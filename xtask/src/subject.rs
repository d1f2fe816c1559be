//! The operators that a task can be for.

/// An operator. A node is given the programs and images of those that it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
#[expect(missing_docs, reason = "each is the operator of its name")]
pub enum Subject {
    Mongodb,
    /// MongoDB's backups.
    Backup,
    Kafka,
    Expose,
    Openstack,
    Upgrade,
    /// The releases that the tests upgrade from.
    #[value(hide = true)]
    OldMongodb,
    /// The tutorial's operator.
    #[value(hide = true)]
    Etcd,
}

impl Subject {
    /// Every one.
    pub fn all() -> &'static [Self] {
        clap::ValueEnum::value_variants()
    }
}
