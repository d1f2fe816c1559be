//! The operators that a task can be for.

use clap::ValueEnum;

/// An operator. A node is given the programs and images of those that it is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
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
    /// The example of an operator with members.
    #[value(hide = true)]
    Etcd,
    /// The tools that only tests use.
    #[value(hide = true)]
    Tests,
}

impl Subject {
    /// Every one.
    pub fn all() -> &'static [Self] {
        Self::value_variants()
    }

    /// As it is written on the command line.
    pub fn name(self) -> String {
        self.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use clap::ValueEnum;

    #[test]
    fn the_launcher_knows_every_demo() {
        let shown =
            super::Subject::all().iter().filter_map(ValueEnum::to_possible_value).filter(|it| !it.is_hide_set());
        assert_eq!(shown.map(|it| it.get_name().to_owned()).collect::<Vec<_>>(), xtask_start::DEMOS.map(|demo| demo.0));
    }
}
