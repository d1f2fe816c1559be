//! How a service gets a database.

use evenkeel::{Blocked, ChildId, Definition, Generate, GeneratedSecret, Kind, Observed, Operator, Plan, keyed_digest};
use evenkeel_blocks::json::{label, name, text};
use evenkeel_blocks::partial::{spec_of, status_of};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{DATABASE_LABEL, INSTANCE_LABEL, PASSWORD_KEY, database, galera, service_labels};
use crate::checks::{Outcome, ensure, password, readiness, referenced};
use crate::kinds::{ACCOUNT, DATABASE, GALERA};
use crate::pod::BUNDLE_FILE;

/// The name of the file with the login.
pub const OPTIONS: &str = "my.cnf";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

/// What is read of someone else's MariaDBAccount.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct AccountSpec {
    pub user_name: String,
    secret: String,
    #[serde(rename = "requireTLS")]
    require_tls: bool,
}

/// Adds the kinds that [`want`] and [`Login::find`] touch.
pub fn declare(definition: Definition) -> Definition {
    let neighbours = [DATABASE, ACCOUNT, GALERA, Kind::SERVICE];
    definition.children([DATABASE, ACCOUNT, Kind::SECRET]).inputs([Kind::SECRET]).neighbours(neighbours)
}

pub fn secret_name(account: &str) -> String {
    format!("{account}-db-secret")
}

/// Wants the database `service` and its account, and returns the child that its users come after.
/// An account or a password that the user made is used as it is.
pub fn want<O: Operator>(
    plan: &mut Plan<O>,
    observed: &Observed,
    service: &str,
    instance: &str,
    account: &str,
) -> ChildId {
    let body = json!({"metadata": {"labels": {INSTANCE_LABEL: instance}}, "spec": {"name": service}});
    let database = plan.want(DATABASE, service, body).ready_when(true).id();
    if observed.child(ACCOUNT, account).is_none() && observed.neighbour(ACCOUNT, account).is_some() {
        return database;
    }
    let secret = secret_name(account);
    let is_ours = observed.child(Kind::SECRET, &secret).is_some() || !observed.exists(Kind::SECRET, &secret);
    let cost = "A new password loses no data, and restarts the service";
    let password = GeneratedSecret::new(PASSWORD_KEY, Generate::Hex(16)).if_lost(cost);
    let generated = is_ours.then(|| plan.secret(&secret, password).holds_data().id());
    // Each account is another user, so that the old one works until the last pod has moved to the new.
    let user = format!("{service}_{}", &keyed_digest(b"", account.as_bytes())[..4]);
    let body = json!({
        "metadata": {"labels": {DATABASE_LABEL: service}},
        "spec": {"userName": user, "secret": secret, "requireTLS": false},
    });
    let account = plan.want(ACCOUNT, account, body).ready_when(true).after(database);
    generated.into_iter().fold(account, |account, secret| account.after(secret)).id()
}

/// Keeps earlier accounts, for as long as a pod may still use one.
pub fn hold_former_accounts<O: Operator>(plan: &mut Plan<O>, observed: &Observed) {
    for (name, account) in observed.children(ACCOUNT) {
        plan.hold(ACCOUNT, name);
        plan.hold(Kind::SECRET, &spec_of::<AccountSpec>(account).secret);
    }
}

pub fn hostname(observed: &Observed, namespace: &str, instance: &str) -> Outcome<String> {
    let labels = service_labels(instance);
    let has_labels = |service: &&Value| labels.iter().all(|(key, value)| label(service, key) == Some(value));
    let found = observed.neighbours(Kind::SERVICE).find(has_labels).map(name);
    let remedy = format!("spec.databaseInstance: Galera/{instance} has no Service; see that it exists");
    let missing = || Blocked::pending("InputMissing", remedy);
    Ok(format!("{}.{namespace}.svc", found.or(observed.placeholder(|| instance)).ok_or_else(missing)?))
}

/// The uid of the database `service`, once it is ready. It tells it from an earlier one, whose tables it may lack.
pub fn ready_uid(observed: &Observed, service: &str) -> Outcome<String> {
    let live = observed.neighbour(DATABASE, service);
    readiness(DATABASE, service, live)?;
    Ok(live.map_or("", |live| text(&live["metadata"]["uid"])).to_owned())
}

pub(super) fn schema_name(live: &Value) -> String {
    spec_of::<database::Spec>(live).name.filter(|name| !name.is_empty()).unwrap_or_else(|| name(live).to_owned())
}

pub(super) fn galera_name(database: &Value) -> &str {
    label(database, INSTANCE_LABEL).unwrap_or_default()
}

/// An account that is ready.
pub struct Login {
    user: String,
    password: String,
    database: String,
    /// The server has TLS, and the pod has a bundle to verify it by.
    tls: bool,
}

impl Login {
    pub fn find(observed: &Observed, service: &str, account: &str, bundle: Option<&str>) -> Outcome<Self> {
        let live = observed.neighbour(ACCOUNT, account);
        readiness(ACCOUNT, account, live)?;
        let spec = live.map(spec_of::<AccountSpec>).unwrap_or_default();
        let database = referenced(observed, DATABASE, service, "the database")?;
        let (has_tls, galera) = (status_of::<database::Status>(database).tls_support, galera_name(database));
        let is_tls_only = |live| spec_of::<galera::spec::Spec>(live).disable_non_tls_listeners;
        if spec.require_tls || observed.neighbour(GALERA, galera).is_some_and(is_tls_only) {
            let remedy = format!("the login needs TLS; give {GALERA}/{galera} a certificate");
            ensure(has_tls, "the account's spec.requireTLS", remedy)?;
            let remedy = "the database takes only TLS; name the Secret with its authority";
            ensure(bundle.is_some(), "tls.caBundleSecretName", remedy)?;
        }
        let password = password(observed, "the account's spec.secret", &spec.secret, PASSWORD_KEY)?;
        Ok(Self { user: spec.user_name, password, database: schema_name(database), tls: has_tls && bundle.is_some() })
    }

    /// For `render`, if the account or the database is not among the manifests.
    pub fn placeholder(observed: &Observed, service: &str, account: &str) -> Option<Self> {
        let [user, password] = ["user", "password"].map(|what| format!("<the {what} of {ACCOUNT}/{account}>"));
        let is_missing = observed.neighbour(ACCOUNT, account).and(observed.neighbour(DATABASE, service)).is_none();
        observed
            .placeholder(|| Self { user, password, database: service.to_owned(), tls: false })
            .filter(|_| is_missing)
    }

    /// For SQLAlchemy, with [`options`](Self::options) in the folder `dir`.
    pub fn url(&self, host: &str, dir: &str) -> String {
        let database = utf8_percent_encode(&self.database, ESCAPED);
        let tls = if self.tls { format!("&ssl_ca={BUNDLE_FILE}") } else { String::new() };
        format!("mysql+pymysql://{host}/{database}?charset=utf8&read_default_file={dir}/{OPTIONS}{tls}")
    }

    /// The login stays out of the URL, where Keystone's db_sync takes an escape for a placeholder and logs it all.
    pub fn options(&self) -> String {
        // PyMySQL sends a password as Latin-1, so each of its bytes goes in as the character of that number.
        // It takes one pair of quotes off, and knows no escapes.
        let password: String = self.password.bytes().map(char::from).collect();
        format!("[client]\nuser = \"{}\"\npassword = \"{password}\"\n", self.user.replace(['\n', '\r'], " "))
    }
}
