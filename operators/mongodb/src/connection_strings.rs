//! Connection strings.

use std::collections::BTreeMap;

use evenkeel::{Kind, Observed};
use evenkeel_blocks::build::{Strings, strings};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value};

use crate::layout::{AUTHORITIES, Layout};
use crate::spec::{Spec, User};
use crate::step::Password;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Drivers split some values at these, and not all of them decode first.
const ESCAPED_IN_VALUES: &AsciiSet = &ESCAPED.remove(b',').remove(b':').remove(b'/');
const STANDARD: &str = "connectionString.standard";
const OURS: [&str; 3] = ["replicaset", "ssl", "tls"];
/// A write to a primary that has lost power hangs until the driver gives up on that server, which takes the sum of these.
/// With drivers' own defaults that is 20 to 40 seconds, and the election takes ten.
const FAILOVER_OPTIONS: [(&str, u32); 2] = [("connectTimeoutMS", 5000), ("heartbeatFrequencyMS", 5000)];

pub struct ConnectionStrings<'a> {
    pub layout: &'a Layout<'a>,
    pub spec: &'a Spec,
    /// The members with data, joined by commas.
    pub hosts: String,
    /// The same from outside the cluster, if they are published.
    pub external_hosts: Option<String>,
    /// Whether every member speaks it.
    pub tls: bool,
    /// As PEM, if the members have any.
    pub authorities: Option<String>,
}

impl ConnectionStrings<'_> {
    pub fn plain_uri(&self) -> String {
        format!("mongodb://{}/?{}{}", self.hosts, self.set(), self.options(None, &[]))
    }

    /// Whether the usual strings of a user ask for TLS. `earlier` is the Secret that has them now.
    ///
    /// A client that was given no authority cannot verify the members. So where TLS came later, the strings stay plain
    /// for as long as it is optional. One that asks for TLS never goes back.
    pub fn asks_for_tls(&self, user: &User, earlier: Option<&str>, observed: &Observed) -> bool {
        let says = |secret: &str, option: &str| {
            observed
                .child_secret(secret, STANDARD)
                .is_some_and(|uri| uri.split(|byte| *byte == b'&').any(|own| own == option.as_bytes()))
        };
        let has_plain_clients = || observed.children(Kind::SECRET).any(|(secret, _)| says(secret, "ssl=false"));
        let is_optional = self.spec.security.tls.optional && !user.is_x509();
        let did = self.spec.security.tls.enabled && earlier.is_some_and(|secret| says(secret, "ssl=true"));
        did || (self.tls && !(is_optional && has_plain_clients()))
    }

    /// The entries of a user's Secret. An X.509 user has no password.
    pub fn entries(&self, user: &User, password: Option<&Password>, asks_for_tls: bool) -> Strings {
        let login = password.map(|Password(password)| format!("{}:{}@", escaped(&user.name), escaped(password)));
        // Some drivers refuse `$external` as the default database.
        let (db, mechanism) = if user.is_x509() {
            ("admin".to_owned(), "&authSource=%24external&authMechanism=MONGODB-X509")
        } else {
            (escaped(user.db()), "")
        };
        let own = user.additional_connection_string_config.as_ref();
        let options = mechanism.to_owned() + &self.options(own, &FAILOVER_OPTIONS);
        let uri = |scheme: &str, hosts: &str, db: &str, tls: bool| {
            format!("{scheme}://{}{hosts}/{db}?{}&ssl={tls}{options}", login.as_deref().unwrap_or_default(), self.set())
        };
        let hosts = &self.hosts;
        // mongodump and its kin take a database in the path for the only one to work on.
        let has_source = options.to_lowercase().contains("&authsource=");
        let source = if has_source { String::new() } else { format!("&authSource={db}") };
        let always = [
            (STANDARD, uri("mongodb", hosts, &db, asks_for_tls)),
            ("connectionString.standardSrv", uri("mongodb+srv", &self.layout.service_host(), &db, asks_for_tls)),
            ("connectionString.tools", uri("mongodb", hosts, "", asks_for_tls) + &source),
            ("username", user.name.clone()),
        ];
        let tls = (self.tls || asks_for_tls).then(|| ("connectionString.tls", uri("mongodb", hosts, &db, true)));
        let external =
            self.external_hosts.iter().map(|hosts| ("connectionString.external", uri("mongodb", hosts, &db, true)));
        let authorities = self.authorities.clone().map(|pem| (AUTHORITIES, pem));
        let password = password.map(|Password(password)| ("password", password.clone()));
        strings(always.into_iter().chain(tls).chain(external).chain(authorities).chain(password))
    }

    fn set(&self) -> String {
        format!("replicaSet={}", escaped(self.layout.set))
    }

    fn options(&self, own: Option<&Map<String, Value>>, defaults: &[(&str, u32)]) -> String {
        let all: BTreeMap<&String, &Value> =
            self.spec.additional_connection_string_config.iter().chain(own).flatten().collect();
        let option = |(name, value): (&String, &Value)| {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            format!("&{}={}", escaped(name), utf8_percent_encode(&text, ESCAPED_IN_VALUES))
        };
        let given = all.into_iter().filter(|(name, value)| !value.is_null() && !OURS.contains(&&*name.to_lowercase()));
        let given = Vec::from_iter(given);
        let unset = defaults.iter().filter(|(name, _)| given.iter().all(|(own, _)| !own.eq_ignore_ascii_case(name)));
        given.iter().copied().map(option).chain(unset.map(|(name, value)| format!("&{name}={value}"))).collect()
    }
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}
