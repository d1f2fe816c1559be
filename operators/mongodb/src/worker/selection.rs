//! Which namespaces a restore takes, and what they are then called.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::mongo::split;

/// A time series keeps its data in a collection whose name is this and then its own.
pub const BUCKETS: &str = "system.buckets.";
pub const VIEWS: &str = "system.views";
/// Older releases cannot drop it.
pub const SCRIPTS: &str = "system.js";
/// A collection that is only going to be renamed to the chosen one has this before its name meanwhile.
const BORROWED: &str = "evenkeel.borrowed.";

/// All of a set's data, one database, or one collection.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Scope {
    pub database: Option<String>,
    pub collection: Option<String>,
}

/// `into` is of the same breadth as `from`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Selection {
    pub from: Scope,
    pub into: Scope,
    #[serde(skip)]
    pub borrowed: BTreeSet<String>,
}

/// A set keeps its own users, roles and sessions, and its own record of restores.
pub fn is_user_data(namespace: &str) -> bool {
    let is_internal =
        ["local.", "config.", "admin.system.", "admin.evenkeel."].iter().any(|own| namespace.starts_with(own));
    !is_internal && split(namespace).1 != "system.profile"
}

impl Scope {
    pub fn holds(&self, namespace: &str) -> bool {
        let (database, collection) = split(namespace);
        is_user_data(namespace)
            && self.database.as_ref().is_none_or(|own| own == database)
            && self.collection.as_ref().is_none_or(|own| own == logical(collection))
    }

    /// Whether a restore into this scope made it, on its way.
    pub fn has_borrowed(&self, namespace: &str) -> bool {
        let (database, collection) = split(namespace);
        self.database.as_deref() == Some(database) && logical(collection).starts_with(BORROWED)
    }

    pub fn title(&self) -> String {
        match (&self.database, &self.collection) {
            (Some(database), Some(collection)) => format!("the collection {database}.{collection}"),
            (Some(database), None) => format!("the database {database}"),
            (None, _) => "the set".to_owned(),
        }
    }
}

impl Selection {
    /// What a namespace of the backup is called in the target, if it is restored.
    pub fn map(&self, namespace: &str) -> Option<String> {
        let (database, collection) = split(namespace);
        let (kind, name) = collection.split_at(collection.len() - logical(collection).len());
        let name = match self.from.holds(namespace) {
            true => self.into.collection.as_deref().unwrap_or(name).to_owned(),
            false => self.borrowed.contains(namespace).then(|| format!("{BORROWED}{name}"))?,
        };
        Some(format!("{}.{kind}{name}", self.into.database.as_deref().unwrap_or(database)))
    }

    /// Takes in each collection whose data comes to be in the chosen one. `renames` are in the order of the oplog.
    pub fn borrow(&mut self, renames: &[(String, String)]) {
        for (from, to) in renames.iter().rev() {
            if self.map(to).is_some() && self.map(from).is_none() {
                self.borrowed.insert(from.clone());
            }
        }
    }

    /// The same choice, for `mongorestore`.
    pub fn flags(&self) -> Vec<String> {
        let escaped = |name: &str| name.replace('\\', "\\\\").replace('*', "\\*");
        let mut flags =
            Vec::from(["config.*", "admin.system.*", "admin.evenkeel.*"].map(|own| format!("--nsExclude={own}")));
        let mut take = |from: String, to: String| {
            flags.extend([format!("--nsInclude={from}"), format!("--nsFrom={from}"), format!("--nsTo={to}")]);
        };
        match (&self.from.database, &self.from.collection, &self.into.database) {
            (Some(database), Some(collection), _) => {
                let chosen = [format!("{database}.{collection}"), format!("{database}.{BUCKETS}{collection}")];
                for from in chosen.iter().chain(&self.borrowed) {
                    take(escaped(from), escaped(&self.map(from).unwrap_or_default()));
                }
            }
            (Some(from), None, Some(to)) => take(format!("{}.*", escaped(from)), format!("{}.*", escaped(to))),
            _ => {}
        }
        flags
    }
}

fn logical(collection: &str) -> &str {
    collection.strip_prefix(BUCKETS).unwrap_or(collection)
}
