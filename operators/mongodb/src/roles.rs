//! Custom roles.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::spec::{CustomRole, Privilege, Restriction, Role};

/// A role in the form in which two that mean the same are equal.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RoleDefinition {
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

impl RoleDefinition {
    pub fn new(role: &CustomRole) -> Self {
        let mut privileges: BTreeMap<Scope, BTreeSet<String>> = BTreeMap::new();
        for Privilege { resource, actions } in &role.privileges {
            let scope = match resource {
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
            let resource = match scope {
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

    pub fn id(&self) -> String {
        format!("{}.{}", self.db, self.name)
    }
}
