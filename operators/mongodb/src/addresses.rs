//! Connection strings.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Map, Value, json};

use crate::layout::Layout;
use crate::spec::{Spec, User};
use crate::step::Password;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Drivers split some values at these, and not all of them decode first.
const ESCAPED_IN_VALUES: &AsciiSet = &ESCAPED.remove(b',').remove(b':').remove(b'/');
const OURS: [&str; 3] = ["replicaset", "ssl", "tls"];

pub struct Addresses<'a> {
    pub layout: &'a Layout<'a>,
    pub spec: &'a Spec,
    pub members: u32,
    pub port: u16,
    /// Whether every member speaks it.
    pub tls: bool,
}

impl Addresses<'_> {
    pub fn plain_uri(&self) -> String {
        format!("mongodb://{}/?{}{}", self.layout.hosts(self.members, self.port), self.set(), self.options(None))
    }

    /// The entries of a user's Secret. An X.509 user has no password.
    pub fn entries(&self, user: &User, password: Option<&Password>) -> Value {
        let login: Option<String> =
            password.map(|Password(password)| format!("{}:{}@", escaped(&user.name), escaped(password)));
        // Some drivers refuse `$external` as the default database.
        let (db, mechanism) = if user.is_x509() {
            ("admin", "&authSource=%24external&authMechanism=MONGODB-X509")
        } else {
            (user.db(), "")
        };
        let query: String = format!(
            "{}&ssl={}{mechanism}{}",
            self.set(),
            self.tls,
            self.options(user.additional_connection_string_config.as_ref())
        );
        let uri = |scheme: &str, hosts: String| {
            format!("{scheme}://{}{hosts}/{}?{query}", login.as_deref().unwrap_or_default(), escaped(db))
        };
        json!({
            "connectionString.standard": uri("mongodb", self.layout.hosts(self.members, self.port)),
            "connectionString.standardSrv": uri("mongodb+srv", self.layout.service_host()),
            "username": user.name,
            "password": password.map(|Password(password)| password),
        })
    }

    fn set(&self) -> String {
        format!("replicaSet={}", escaped(self.layout.set))
    }

    fn options(&self, own: Option<&Map<String, Value>>) -> String {
        let all: BTreeMap<&String, &Value> =
            self.spec.additional_connection_string_config.iter().chain(own).flatten().collect();
        let option = |(name, value): (&String, &Value)| {
            let text: String = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            format!("&{}={}", escaped(name), utf8_percent_encode(&text, ESCAPED_IN_VALUES))
        };
        all.into_iter()
            .filter(|(name, value)| !value.is_null() && !OURS.contains(&&*name.to_lowercase()))
            .map(option)
            .collect()
    }
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}
