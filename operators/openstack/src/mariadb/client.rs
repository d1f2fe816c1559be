//! How Keystone and Glance get a database.

use evenkeel::{Blocked, ChildId, Definition, Generate, GeneratedSecret, Kind, Observed, Operator, Plan, keyed_digest};
use evenkeel_blocks::json::text;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{DATABASE_LABEL, INSTANCE_LABEL, PASSWORD_KEY, service_labels};
use crate::checklist::{Outcome, ensure, named, password, readiness};
use crate::kinds::{ACCOUNT, DATABASE, GALERA};
use crate::pod::BUNDLE_FILE;

/// The name of the file with the login.
pub const OPTIONS: &str = "my.cnf";
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'_').remove(b'-');

/// Adds the kinds that [`want`] and [`Login::find`] touch.
pub fn declare(definition: Definition) -> Definition {
    definition.children([DATABASE, ACCOUNT, Kind::SECRET]).inputs([Kind::SECRET]).neighbours([
        DATABASE,
        ACCOUNT,
        GALERA,
        Kind::SERVICE,
    ])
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
    let body: Value = json!({"metadata": {"labels": {INSTANCE_LABEL: instance}}, "spec": {"name": service}});
    let database: ChildId = plan.want(DATABASE, service, body).ready_when(true).id();
    if observed.child(ACCOUNT, account).is_none() && observed.neighbour(ACCOUNT, account).is_some() {
        return database;
    }
    let secret: String = secret_name(account);
    let is_ours: bool = observed.child(Kind::SECRET, &secret).is_some() || !observed.exists(Kind::SECRET, &secret);
    let cost: &str = "A new password loses no data, and restarts the service";
    let password = GeneratedSecret::new(PASSWORD_KEY, Generate::Hex(16)).if_lost(cost);
    let generated = is_ours.then(|| plan.secret(&secret, password).holds_data().id());
    // Each account is another user, so that the old one works until the last pod has moved to the new.
    let user: String = format!("{service}_{}", &keyed_digest(b"", account.as_bytes())[..4]);
    let body: Value = json!({
        "metadata": {"labels": {DATABASE_LABEL: service}},
        "spec": {"userName": user, "secret": secret, "requireTLS": false},
    });
    generated
        .into_iter()
        .fold(plan.want(ACCOUNT, account, body).ready_when(true).after(database), |a, s| a.after(s))
        .id()
}

/// Keeps earlier accounts, for as long as a pod may still use one.
pub fn hold_former_accounts<O: Operator>(plan: &mut Plan<O>, observed: &Observed) {
    for (name, account) in observed.children(ACCOUNT) {
        plan.hold(ACCOUNT, name);
        plan.hold(Kind::SECRET, text(&account["spec"]["secret"]));
    }
}

pub fn hostname(observed: &Observed, namespace: &str, instance: &str) -> Outcome<String> {
    let labels: Value = service_labels(instance);
    let has_labels =
        |service: &&Value| ["app", "cr"].iter().all(|name| service["metadata"]["labels"][name] == labels[name]);
    let found: Option<&str> =
        observed.neighbours(Kind::SERVICE).find(has_labels).map(|service| text(&service["metadata"]["name"]));
    let missing = || {
        Blocked::pending(
            "InputMissing",
            format!("spec.databaseInstance: Galera/{instance} has no Service; see that it exists"),
        )
    };
    Ok(format!("{}.{namespace}.svc", found.or(observed.placeholder(|| instance)).ok_or_else(missing)?))
}

/// Whether the database `service` is ready. Returns what tells it from an earlier one, whose tables it may lack.
pub fn database(observed: &Observed, service: &str) -> Outcome<String> {
    let live: Option<&Value> = observed.neighbour(DATABASE, service);
    readiness(DATABASE, service, live)?;
    Ok(live.map_or("", |live| text(&live["metadata"]["uid"])).to_owned())
}

pub(super) fn schema_name(database: &Value) -> &str {
    Some(text(&database["spec"]["name"])).filter(|name| !name.is_empty()).unwrap_or(text(&database["metadata"]["name"]))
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
        let live: Option<&Value> = observed.neighbour(ACCOUNT, account);
        readiness(ACCOUNT, account, live)?;
        let (spec, database) =
            (&live.unwrap_or(&Value::Null)["spec"], named(observed, DATABASE, service, "the database")?);
        let has_tls: bool = database["status"]["tlsSupport"] == true;
        let galera: &str = text(&database["metadata"]["labels"][INSTANCE_LABEL]);
        if spec["requireTLS"] == true
            || observed.neighbour(GALERA, galera).is_some_and(|live| live["spec"]["disableNonTLSListeners"] == true)
        {
            let remedy: String = format!("the login needs TLS; give {GALERA}/{galera} a certificate");
            ensure(has_tls, "the account's spec.requireTLS", remedy)?;
            let remedy: &str = "the database takes only TLS; name the Secret with its authority";
            ensure(bundle.is_some(), "tls.caBundleSecretName", remedy)?;
        }
        Ok(Self {
            user: text(&spec["userName"]).to_owned(),
            password: password(observed, "the account's spec.secret", text(&spec["secret"]), PASSWORD_KEY)?,
            database: schema_name(database).to_owned(),
            tls: has_tls && bundle.is_some(),
        })
    }

    /// For SQLAlchemy, with [`options`](Self::options) in the folder `dir`.
    pub fn url(&self, host: &str, dir: &str) -> String {
        let database = utf8_percent_encode(&self.database, ESCAPED);
        let tls: String = if self.tls { format!("&ssl_ca={BUNDLE_FILE}") } else { String::new() };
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
