//! A model of Keystone: collections of entries with ids, and the grants of roles.

use std::collections::{BTreeMap, BTreeSet};

use evenkeel::{Observed, Resource};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::model::{Cloud, Modelled};
use crate::keystone::catalog::session::{Access, Entry, Step};
use crate::keystone::catalog::{Endpoints, Report, Services, endpoint, former_users, service, service::user_password};

#[derive(Default)]
pub struct Catalog {
    entries: BTreeMap<String, Vec<Value>>,
    /// The ids of a user and of a role.
    grants: BTreeSet<(String, String)>,
}

fn id(entry: &Value) -> &str {
    entry["id"].as_str().unwrap_or_default()
}

/// Between the model's JSON and the driver's types.
fn convert<T: DeserializeOwned>(from: impl Serialize) -> T {
    serde_json::from_value(json!(from)).expect("both have the same fields")
}

/// Less all ids, and sorted.
fn plain(entries: impl Serialize) -> Value {
    let fields = ["name", "type", "description", "enabled", "region_id", "interface", "url"];
    let line = |entry: &Value| fields.map(|field| entry[field].to_string()).join(" ");
    let mut lines: Vec<String> = convert::<Vec<Value>>(entries).iter().map(line).collect();
    lines.sort();
    lines.into()
}

impl Catalog {
    pub fn state(&self) -> Value {
        let entries: BTreeMap<_, _> =
            self.entries.iter().map(|(collection, entries)| (collection, plain(entries))).collect();
        // By name, because a fault changes the order in which users are made.
        let passwords =
            BTreeMap::from_iter(self.all("users").map(|user| (user["name"].to_string(), &user["password"])));
        json!({"entries": entries, "grants": self.grants.len(), "passwords": passwords})
    }

    fn all(&self, collection: &str) -> impl Iterator<Item = &Value> {
        self.entries.get(collection).into_iter().flatten()
    }

    fn named(&self, collection: &str, name: &str) -> Option<Value> {
        self.all(collection).find(|entry| entry["name"] == name).cloned()
    }

    fn send(&mut self, step: &Step) -> Result<(), String> {
        let (collection, path) = (&step.path[0], step.path.iter().map(String::as_str).collect::<Vec<_>>());
        let mut fields =
            step.body.as_ref().map(|body| body[collection.trim_end_matches('s')].clone()).unwrap_or_default();
        let entries = self.entries.entry(collection.clone()).or_default();
        let found = entries.iter().position(|entry| path.get(1) == Some(&id(entry))).ok_or("it answered 404 Not Found");
        match (step.method.as_str(), &path[..]) {
            // Two services can have one name, and two endpoints one interface.
            ("POST", ["users" | "projects" | "roles"])
                if entries.iter().any(|entry| entry["name"] == fields["name"]) =>
            {
                return Err("it answered 409 Conflict".to_owned());
            }
            ("POST", _) => {
                fields["id"] = format!(
                    "{collection}-{}",
                    fields["name"].as_str().or(fields["interface"].as_str()).unwrap_or_default()
                )
                .into();
                fields["enabled"] = fields["enabled"].as_bool().unwrap_or(true).into();
                entries.push(fields);
            }
            ("PUT", [.., user, _, role]) => drop(self.grants.insert(((*user).to_owned(), (*role).to_owned()))),
            ("PATCH", _) => evenkeel_blocks::json::merge(&mut entries[found?], &fields),
            _ => {
                let gone = entries.remove(found?);
                self.grants.retain(|(user, _)| user != id(&gone));
                self.entries
                    .entry("endpoints".to_owned())
                    .or_default()
                    .retain(|endpoint| endpoint["service_id"] != gone["id"]);
            }
        }
        Ok(())
    }
}

impl Modelled for Services {
    fn report(cloud: &Cloud, resource: &Resource<service::Spec>, observed: &Observed) -> Report<service::Entries> {
        let (catalog, spec, _) = (&cloud.catalog, &resource.spec, Access::find(observed).ok()?);
        let user = catalog.named("users", &spec.service_user);
        let is_granted = |role: &&Value| {
            user.iter().any(|user| catalog.grants.contains(&(id(user).to_owned(), id(role).to_owned())))
        };
        let granted: Vec<Value> = catalog.all("roles").filter(is_granted).cloned().collect();
        let is_wrong = |password: String| {
            granted.len() >= 2 && user.iter().any(|user| user["password"] != password || user["enabled"] == false)
        };
        Some(Ok(service::Entries {
            service: convert(catalog.named("services", &spec.service_name)),
            project: convert(catalog.named("projects", "service")),
            roles: catalog.all("roles").map(convert).collect(),
            wrong_password: user_password(spec, observed).is_ok_and(is_wrong),
            former: former_users::names(resource)
                .filter_map(|name| catalog.named("users", name))
                .map(convert)
                .collect(),
            granted: convert(granted),
            user: convert(user),
        }))
    }

    fn apply(cloud: &mut Cloud, step: &Step) -> Result<(), String> {
        cloud.catalog.send(step)
    }

    fn learn(
        report: &Report<service::Entries>,
        resource: &Resource<service::Spec>,
        observed: &Observed,
    ) -> Option<(Cloud, Value)> {
        let (found, mut cloud) = (report.as_ref()?.as_ref().ok()?, Cloud::default());
        let Catalog { entries, grants } = &mut cloud.catalog;
        let (service, project) = (found.service.as_slice(), found.project.as_slice());
        let lists =
            json!({"services": service, "projects": project, "users": found.user.as_slice(), "roles": found.roles});
        *entries = convert(lists);
        for user in entries.get_mut("users")? {
            user["password"] = json!(user_password(&resource.spec, observed).ok().filter(|_| !found.wrong_password));
            grants.extend(found.granted.iter().map(|role| (id(user).to_owned(), role.id.clone())));
        }
        let names = |entries: &[Entry]| entries.iter().map(|entry| entry.name.clone()).collect::<BTreeSet<_>>();
        let presence = (found.project.is_some(), found.user.is_some(), found.wrong_password);
        Some((cloud, json!([plain(service), names(&found.roles), names(&found.granted), presence])))
    }
}

impl Modelled for Endpoints {
    fn report(cloud: &Cloud, resource: &Resource<endpoint::Spec>, observed: &Observed) -> Report<endpoint::Entries> {
        let region = Access::find(observed).ok()?.region;
        let service_id =
            cloud.catalog.named("services", &resource.spec.service_name).map(|service| id(&service).to_owned());
        let is_its = |endpoint: &&Value| endpoint["service_id"].as_str() == service_id.as_deref();
        let mut endpoints: Vec<Value> = cloud.catalog.all("endpoints").filter(is_its).cloned().collect();
        endpoints.sort_by_key(|endpoint| endpoint["interface"].to_string());
        Some(Ok(endpoint::Entries { service_id, region, endpoints: convert(endpoints) }))
    }

    fn apply(cloud: &mut Cloud, step: &Step) -> Result<(), String> {
        cloud.catalog.send(step)
    }

    fn learn(
        report: &Report<endpoint::Entries>,
        resource: &Resource<endpoint::Spec>,
        _: &Observed,
    ) -> Option<(Cloud, Value)> {
        let (found, mut cloud) = (report.as_ref()?.as_ref().ok()?, Cloud::default());
        let service = found.service_id.as_ref().map(|id| json!({"id": id, "name": resource.spec.service_name}));
        cloud.catalog.entries = convert(json!({"services": service.as_slice(), "endpoints": found.endpoints}));
        Some((cloud, plain(&found.endpoints)))
    }
}
