//! Custom roles. mongod has no place to mark one as ours, so status lists them.

use std::collections::{BTreeMap, BTreeSet};

use evenkeel::Plan;
use serde_json::{Value, json};

use crate::MongoDb;
use crate::report::Report;
use crate::spec::{CustomRole, Privilege, Restriction, Role, Spec};
use crate::step::Step;

/// A role in the form in which two that mean the same are equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub name: String,
    pub db: String,
    /// Actions by what they are on.
    privileges: BTreeMap<Scope, BTreeSet<String>>,
    inherits: BTreeSet<Role>,
    restrictions: Vec<Restriction>,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Scope {
    Anything,
    Cluster,
    Collections(String, String),
}

impl Definition {
    pub fn new(role: &CustomRole) -> Self {
        let mut privileges: BTreeMap<Scope, BTreeSet<String>> = BTreeMap::new();
        for Privilege { resource, actions } in &role.privileges {
            let scope: Scope = match resource {
                _ if resource.any_resource => Scope::Anything,
                _ if resource.cluster => Scope::Cluster,
                _ => Scope::Collections(
                    resource.db.clone().unwrap_or_default(),
                    resource.collection.clone().unwrap_or_default(),
                ),
            };
            privileges.entry(scope).or_default().extend(actions.iter().cloned());
        }
        let (inherits, restrictions) = (role.roles.iter().cloned().collect(), role.authentication_restrictions.clone());
        Self { name: role.role.clone(), db: role.db.clone(), privileges, inherits, restrictions }
    }

    /// As `createRole` and `updateRole` take them.
    pub fn fields(&self) -> Value {
        let privilege = |(scope, actions): (&Scope, &BTreeSet<String>)| {
            let resource: Value = match scope {
                Scope::Anything => json!({"anyResource": true}),
                Scope::Cluster => json!({"cluster": true}),
                Scope::Collections(db, collection) => json!({"db": db, "collection": collection}),
            };
            json!({"resource": resource, "actions": actions})
        };
        // An empty list would admit nobody.
        let restriction = |limits: &Restriction| {
            let lists = [("clientSource", &limits.client_source), ("serverAddress", &limits.server_address)];
            lists
                .into_iter()
                .filter(|(_, ranges)| !ranges.is_empty())
                .map(|(name, ranges)| (name, json!(ranges)))
                .collect::<Value>()
        };
        json!({
            "privileges": self.privileges.iter().map(privilege).collect::<Value>(),
            "roles": self.inherits.iter().map(|role| json!({"role": role.name, "db": role.db})).collect::<Value>(),
            "authenticationRestrictions": self.restrictions.iter().map(restriction).collect::<Value>(),
        })
    }

    fn id(&self) -> String {
        format!("{}.{}", self.db, self.name)
    }
}

/// The steps that the roles need. Status is written before a step is taken, so no role of ours goes unlisted.
pub fn steps(plan: &mut Plan<MongoDb>, spec: &Spec, report: &Report) -> Vec<Step> {
    let Some(((primary, _), live)) = report.primary().zip(report.roles.as_ref()) else { return Vec::new() };
    let wanted: Vec<Definition> = spec.security.roles.iter().map(Definition::new).collect();
    let ids: BTreeSet<String> = wanted.iter().map(Definition::id).collect();
    let dropped: Vec<&Definition> =
        live.iter().filter(|role| plan.status.roles.contains(&role.id()) && !ids.contains(&role.id())).collect();
    plan.status.roles = dropped.iter().map(|role| role.id()).chain(ids).collect();

    let put =
        |role: Definition| Step::PutRole { primary, exists: live.iter().any(|known| known.id() == role.id()), role };
    let puts = wanted.into_iter().filter(|role| !live.contains(role)).map(put);
    puts.chain(dropped.into_iter().map(|role| Step::DropRole { primary, role: role.clone() })).collect()
}
