//! `MariaDBAccount`: a user with all rights to one database. Deleting it drops the user, once no service holds it.

use std::fmt::Display;

use evenkeel::{Blocked, Definition, Dialer, Driver, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::json::{self, is_terminating};
use evenkeel_blocks::partial::{spec_of, status_of};
use evenkeel_blocks::spec::given;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::client::{AccountSpec, galera_name, schema_name};
use super::sql::{self, Report, Row, Server, Session, Step, identifier};
use super::{DATABASE_LABEL, PASSWORD_KEY, database};
use crate::checks::{Conditions, Outcome, ensure, password, readiness, referenced, reply, wait_for_step};
use crate::deletion;
use crate::kinds::{ACCOUNT, CONTROL_PLANE, DATABASE, GALERA};

const READY: &str = "MariaDBAccountReady";
/// One row for each database that the user has rights to, or one with no database.
const QUERY: &str = "SELECT u.authentication_string, u.ssl_type, COALESCE(d.db, '') FROM mysql.user u \
                     LEFT JOIN mysql.db d ON d.user = u.user AND d.host = u.host WHERE u.user = ? AND u.host = '%'";

pub struct Accounts;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Spec {
    #[schemars(extend("x-kubernetes-validations" = [
        {"rule": "self == oldSelf", "message": "this cannot change; make another MariaDBAccount"},
    ]))]
    pub user_name: String,
    /// The Secret with DatabasePassword.
    secret: String,
    #[serde(default, rename = "requireTLS")]
    require_tls: bool,
    account_type: Option<String>,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Status {
    /// The Galera that has the user.
    galera: Option<String>,
}

impl Operator for Accounts {
    type Spec = Spec;
    type Status = Status;
    type Driver = Session;

    fn definition(&self) -> Definition {
        Definition::new(ACCOUNT)
            .inputs([Kind::SECRET, Kind::SERVICE])
            .neighbours([GALERA, DATABASE, ACCOUNT, CONTROL_PLANE])
            .conditions([READY])
            .severities()
            .finalizes()
    }

    fn plan(
        &self,
        resource: &Resource<Spec>,
        observed: &Observed,
        report: &Report,
        plan: &mut Plan<Self>,
    ) -> Result<(), Stall> {
        let outcome = converge(resource, observed, report, plan);
        plan.check(READY, outcome);
        Ok(())
    }

    fn finalize(&self, resource: &Resource<Spec>, observed: &Observed, report: &Report, plan: &mut Plan<Self>) {
        if let Err(blocked) = drop_user(resource, observed, report, plan) {
            plan.block(blocked);
        }
    }
}

fn converge(resource: &Resource<Spec>, observed: &Observed, report: &Report, plan: &mut Plan<Accounts>) -> Outcome {
    let spec = &resource.spec;
    check(spec)?;
    let hash = sql::password_hash(&password(observed, "spec.secret", &spec.secret, PASSWORD_KEY)?);
    let database = database(resource, observed)?;
    readiness(DATABASE, json::name(database), Some(database))?;
    let name = &schema_name(database);
    database::check_name(name)?;
    server(resource, observed)?;

    let pattern = sql::pattern(name);
    let is_right =
        |(stored, tls, granted): &Row| *stored == hash && tls.is_empty() != spec.require_tls && *granted == pattern;
    let rows = reply(plan, "the database", report)?;
    plan.status.galera = Some(galera_name(database).to_owned());
    if rows.iter().any(is_right) {
        return Ok(());
    }
    let (user, tls) = (identifier(&spec.user_name), if spec.require_tls { "SSL" } else { "NONE" });
    let description = format!("set the password and rights of the user {:?}", spec.user_name);
    let grant =
        format!("GRANT ALL ON {}.* TO {user}@'%' IDENTIFIED BY PASSWORD '{hash}' REQUIRE {tls}", identifier(&pattern));
    Err(wait_for_step(plan, Step { description, statement: grant }))
}

/// A user that is left behind could still log in, so this waits for a server that is down.
fn drop_user(resource: &Resource<Spec>, observed: &Observed, report: &Report, plan: &mut Plan<Accounts>) -> Outcome {
    let (user, Ok(galera)) = (&resource.spec.user_name, galera(resource, observed)) else { return Ok(()) };
    if observed.neighbour(GALERA, galera).is_none_or(is_terminating) || check(&resource.spec).is_err() {
        return Ok(());
    }
    deletion::wait_for_finalizers(observed, ACCOUNT, &resource.name)?;
    let is_shared = deletion::others_in_use(observed, ACCOUNT, &resource.name).any(|other| {
        spec_of::<AccountSpec>(other).user_name == *user
            && status_of::<Status>(other).galera.is_none_or(|its| its == galera)
    });
    if is_shared {
        return Ok(());
    }
    match server(resource, observed).and_then(|_| reply(plan, "the database", report)) {
        Ok(rows) if rows.is_empty() => Ok(()),
        Ok(_) => {
            let statement = format!("DROP USER IF EXISTS {}@'%'", identifier(user));
            plan.step(Step { description: format!("drop the user {user:?}"), statement });
            Ok(())
        }
        Err(unreachable) if unreachable.reason() == "Unreachable" => Err(unreachable),
        // Either there never was a user, or the server goes next.
        Err(_) if plan.status.galera.is_none() || deletion::is_teardown(observed) => Ok(()),
        Err(blocked) => {
            let message = format!("the user must be dropped first, so start the server: {}", blocked.message());
            Err(Blocked::pending("Unreachable", message))
        }
    }
}

fn check(spec: &Spec) -> Outcome {
    let user: &str = &spec.user_name;
    let fits = (1..=64).contains(&user.chars().count()) && !user.contains(char::is_control) && user.trim() == user;
    ensure(fits && user != "root", "spec.userName", "write 1 to 64 characters, and not root")?;
    ensure(matches!(given(&spec.account_type), None | Some("User")), "spec.accountType", "only User is supported")
}

fn database<'a>(resource: &Resource<Spec>, observed: &'a Observed) -> Outcome<&'a Value> {
    let field = format!("metadata.labels.{DATABASE_LABEL}");
    let name = resource.labels.get(DATABASE_LABEL).ok_or_else(|| Blocked::invalid(&field, "name a MariaDBDatabase"))?;
    referenced(observed, DATABASE, name, &field)
}

/// A deleted account's MariaDBDatabase may have gone before it.
fn galera<'a>(resource: &'a Resource<Spec>, observed: &'a Observed) -> Outcome<&'a str> {
    let recorded = resource.status["galera"].as_str().filter(|_| resource.deleted.is_some());
    recorded.map_or_else(|| database(resource, observed).map(galera_name), Ok)
}

pub fn server(resource: &Resource<Spec>, observed: &Observed) -> Outcome<Server> {
    Server::find(observed, galera(resource, observed)?, "the database's label dbName")
}

impl Driver<Spec> for Session {
    type Report = Report;
    type Step = Step;

    async fn observe(&mut self, resource: &Resource<Spec>, observed: &Observed, dialer: &Dialer) -> Report {
        let server = server(resource, observed).ok()?;
        Some(self.query(dialer, observed, &resource.namespace, server, QUERY, &resource.spec.user_name).await)
    }

    async fn perform(&mut self, step: &Step) -> Result<(), impl Display> {
        Session::perform(self, step).await
    }
}
