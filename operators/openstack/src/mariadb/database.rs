//! `MariaDBDatabase`. Deleting one drops nothing: data is never removed unless a person does it.

use std::fmt::Display;

use evenkeel::{Blocked, Definition, Dialer, Driver, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::spec::given;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::INSTANCE_LABEL;
use super::sql::{Report, Server, Session, Step, identifier};
use crate::checks::{Conditions, Outcome, ensure, reply, wait_for_step};
use crate::kinds::{DATABASE, GALERA};

const READY: &str = "MariaDBDatabaseReady";
const QUERY: &str = "SELECT schema_name, default_character_set_name, default_collation_name \
                     FROM information_schema.schemata WHERE BINARY schema_name = ?";

pub struct Databases;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Spec {
    /// Its name in MariaDB. The default is the resource's.
    pub name: Option<String>,
    default_character_set: Option<String>,
    default_collation: Option<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Status {
    completed: bool,
    pub tls_support: bool,
}

impl Operator for Databases {
    type Spec = Spec;
    type Status = Status;
    type Driver = Session;

    fn definition(&self) -> Definition {
        Definition::new(DATABASE)
            .inputs([Kind::SECRET, Kind::SERVICE])
            .neighbours([GALERA])
            .conditions([READY])
            .severities()
    }

    fn plan(
        &self,
        resource: &Resource<Spec>,
        observed: &Observed,
        report: &Report,
        plan: &mut Plan<Self>,
    ) -> Result<(), Stall> {
        let outcome = converge(resource, observed, report, plan);
        plan.status.completed = plan.check(READY, outcome);
        Ok(())
    }
}

fn converge(resource: &Resource<Spec>, observed: &Observed, report: &Report, plan: &mut Plan<Databases>) -> Outcome {
    let name = name(resource);
    check_name(name)?;
    let plain = |word: &str| word.replace("utf8mb3", "utf8");
    let word = |field: &str, value: &Option<String>, default: &str| {
        let value = given(value).unwrap_or(default).to_lowercase();
        let is_word = value.len() <= 64 && value.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_');
        ensure(is_word, field, format!("write a name such as {default}")).map(|()| plain(&value))
    };
    let set = word("spec.defaultCharacterSet", &resource.spec.default_character_set, "utf8")?;
    let collation = word("spec.defaultCollation", &resource.spec.default_collation, "utf8_general_ci")?;
    plan.status.tls_support = server(resource, observed)?.authorities.is_some();

    let verb = match reply(plan, "the database", report)?.first() {
        Some((_, has_set, has_collation)) if plain(has_set) == set && plain(has_collation) == collation => {
            return Ok(());
        }
        Some(_) => "alter",
        None => "create",
    };
    let description = format!("{verb} the database {name:?}");
    let statement = format!("{verb} DATABASE {} CHARACTER SET {set} COLLATE {collation}", identifier(name));
    Err(wait_for_step(plan, Step { description, statement }))
}

pub(super) fn check_name(name: &str) -> Outcome {
    let is_system = ["mysql", "sys", "information_schema", "performance_schema"].contains(&&*name.to_lowercase());
    let fits = name.chars().count() <= 64 && !name.contains(char::is_control) && !is_system;
    ensure(fits, "the database's spec.name", "write at most 64 characters, and not the name of one of the server's own")
}

pub fn name(resource: &Resource<Spec>) -> &str {
    given(&resource.spec.name).unwrap_or(&resource.name)
}

pub fn server(resource: &Resource<Spec>, observed: &Observed) -> Outcome<Server> {
    let field = format!("metadata.labels.{INSTANCE_LABEL}");
    let instance = resource.labels.get(INSTANCE_LABEL).ok_or_else(|| Blocked::invalid(&field, "name a Galera"))?;
    Server::find(observed, instance, &field)
}

impl Driver<Spec> for Session {
    type Report = Report;
    type Step = Step;

    async fn observe(&mut self, resource: &Resource<Spec>, observed: &Observed, dialer: &Dialer) -> Report {
        let server = server(resource, observed).ok()?;
        Some(self.query(dialer, observed, &resource.namespace, server, QUERY, name(resource)).await)
    }

    async fn perform(&mut self, step: &Step) -> Result<(), impl Display> {
        Session::perform(self, step).await
    }
}
