//! A model of the server, which knows the three statements that it is sent.

use std::collections::BTreeMap;

use evenkeel::{Observed, Resource};
use serde_json::{Value, json};

use super::model::{Cloud, Modelled};
use crate::mariadb::sql::{Report, Row, Step};
use crate::mariadb::{Accounts, Databases, account, database};

/// The rows that each name's query gives.
#[derive(Default)]
pub struct Tables {
    databases: BTreeMap<String, Row>,
    users: BTreeMap<String, Row>,
}

impl Tables {
    /// Users have names and passwords that are made up, so they are told apart by their database.
    pub fn state(&self) -> Value {
        let mut grants: Vec<_> = self.users.values().map(|(_, tls, database)| (database, tls)).collect();
        grants.sort();
        json!({"databases": self.databases, "grants": grants})
    }

    fn run(&mut self, step: &Step) -> Result<(), String> {
        let words: Vec<String> = step
            .statement
            .split(' ')
            .map(|word| word.trim_end_matches("@'%'").trim_end_matches(".*").replace(['`', '\''], ""))
            .collect();
        match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            [verb, "DATABASE", name, ..] if (verb == "create") == self.databases.contains_key(name) => {
                return Err("the database exists, or does not".to_owned());
            }
            [_, "DATABASE", name, _, _, set, _, collation] => {
                drop(self.databases.insert(name.into(), (name.into(), set.into(), collation.into())))
            }
            ["GRANT", _, _, database, _, user, _, _, _, hash, _, tls] => {
                self.users
                    .insert(user.into(), (hash.into(), if tls == "SSL" { "ANY" } else { "" }.into(), database.into()));
            }
            ["DROP", "USER", .., user] => drop(self.users.remove(user)),
            _ => return Err("the model does not know this statement".to_owned()),
        }
        Ok(())
    }
}

fn learn(report: &Report, name: &str, table: fn(&mut Tables) -> &mut BTreeMap<String, Row>) -> Option<(Cloud, Value)> {
    let (rows, mut cloud) = (report.as_ref()?.as_ref().ok()?, Cloud::default());
    table(&mut cloud.tables).extend(rows.first().map(|row| (name.to_owned(), row.clone())));
    Some((cloud, format!("{rows:?}").replace("utf8mb3", "utf8").into()))
}

impl Modelled for Databases {
    fn report(cloud: &Cloud, resource: &Resource<database::Spec>, observed: &Observed) -> Report {
        database::server(resource, observed).ok()?;
        Some(Ok(Vec::from_iter(cloud.tables.databases.get(database::name(resource)).cloned())))
    }

    fn apply(cloud: &mut Cloud, step: &Step) -> Result<(), String> {
        cloud.tables.run(step)
    }

    fn learn(report: &Report, resource: &Resource<database::Spec>, _: &Observed) -> Option<(Cloud, Value)> {
        learn(report, database::name(resource), |tables| &mut tables.databases)
    }
}

impl Modelled for Accounts {
    fn report(cloud: &Cloud, resource: &Resource<account::Spec>, observed: &Observed) -> Report {
        account::server(resource, observed).ok()?;
        Some(Ok(Vec::from_iter(cloud.tables.users.get(&resource.spec.user_name).cloned())))
    }

    fn apply(cloud: &mut Cloud, step: &Step) -> Result<(), String> {
        cloud.tables.run(step)
    }

    fn learn(report: &Report, resource: &Resource<account::Spec>, _: &Observed) -> Option<(Cloud, Value)> {
        learn(report, &resource.spec.user_name, |tables| &mut tables.users)
    }
}
