//! Which collections, views and indexes there are, as the oplog changes them.
//!
//! Indexes are built last. A dump can break a unique index until its oplog has been replayed, a TTL index would delete
//! documents that the oplog has yet to change, and building is quicker in one go.

use std::collections::BTreeMap;

use mongodb::bson::{Document, doc};

use super::failure::Failure;
use super::mongo::{Mongo, split};
use super::oplog;
use super::selection::is_user_data;
use crate::driver::documents;

/// By namespace. The indexes are by name, and a view has `None`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Catalog(pub BTreeMap<String, Option<BTreeMap<String, Document>>>);

impl Catalog {
    /// It need not be of one moment, since the oplog from before it is replayed over it.
    pub async fn read(mongo: &Mongo) -> Result<Self, Failure> {
        let mut catalog = Self::default();
        for (namespace, is_view) in mongo.namespaces().await?.into_iter().filter(|(name, _)| is_user_data(name)) {
            catalog.0.insert(namespace.clone(), (!is_view).then(BTreeMap::new));
            let (database, collection) = split(&namespace);
            if !is_view {
                // One that is still being built then has no name at the top, and is left for the oplog to bring.
                let listed = mongo.all(database, doc! {"listIndexes": collection, "includeBuildUUIDs": true}).await?;
                catalog.add_indexes(&namespace, &listed);
            }
        }
        Ok(catalog)
    }

    /// As BSON, since the order of an index's keys matters.
    pub fn to_bytes(&self) -> Result<Vec<u8>, Failure> {
        let entry = |(namespace, indexes): (&String, &Option<BTreeMap<String, Document>>)| {
            doc! {"ns": namespace, "indexes": indexes.as_ref().map(|indexes| Vec::from_iter(indexes.values()))}.to_vec()
        };
        Ok(self.0.iter().map(entry).collect::<Result<Vec<_>, _>>()?.concat())
    }

    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Failure> {
        let mut catalog = Self::default();
        for entry in oplog::documents(bytes) {
            let entry = Document::try_from(entry?)?;
            catalog.0.insert(entry.get_str("ns")?.to_owned(), entry.get_array("indexes").is_ok().then(BTreeMap::new));
            catalog.add_indexes(entry.get_str("ns")?, documents(&entry, "indexes"));
        }
        Ok(catalog)
    }

    /// Those that come with their collection are left out.
    pub fn add_indexes<'a>(&mut self, namespace: &str, specs: impl IntoIterator<Item = &'a Document>) {
        let Some(Some(indexes)) = self.0.get_mut(namespace) else { return };
        let named = specs.into_iter().filter_map(|spec| Some((spec.get_str("name").ok()?, spec)));
        for (name, spec) in named.filter(|(name, spec)| *name != "_id_" && !spec.contains_key("clustered")) {
            let mut spec = spec.clone();
            ["ns", "createIndexes"].into_iter().for_each(|field| drop(spec.remove(field)));
            indexes.insert(name.to_owned(), spec);
        }
    }

    pub fn drop_index(&mut self, namespace: &str, name: &str) {
        self.0.get_mut(namespace).and_then(|indexes| indexes.as_mut()?.remove(name));
    }

    /// `change` is the field `index` of a `collMod`.
    pub fn change_index(&mut self, namespace: &str, change: &Document) {
        let is_meant = |spec: &&mut Document| {
            spec.get("name") == change.get("name") || spec.get("key") == change.get("keyPattern")
        };
        let Some(spec) = self.0.get_mut(namespace).and_then(|all| all.as_mut()?.values_mut().find(is_meant)) else {
            return;
        };
        let options =
            change.iter().filter(|(option, _)| !["name", "keyPattern", "forceNonUnique"].contains(&option.as_str()));
        spec.extend(options.map(|(option, value)| (option.clone(), value.clone())));
        if change.get_bool("forceNonUnique").unwrap_or(false) {
            spec.remove("unique");
        }
        if spec.get_bool("unique").unwrap_or(false) {
            spec.remove("prepareUnique");
        }
    }

    pub fn views_in(&self, database: &str) -> Vec<String> {
        let views = self.0.iter().filter(|(name, indexes)| indexes.is_none() && split(name).0 == database);
        views.map(|(name, _)| name.clone()).collect()
    }
}
