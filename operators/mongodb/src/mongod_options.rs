//! Reads `additionalMongodConfig`, and refuses options that mongod would not start with or that would lock someone out.

use evenkeel::Stall;
use evenkeel_blocks::json::{merge, text};
use serde_json::{Map, Value, json};

use crate::series::Series;
use crate::spec::{AuthMode, Spec};

pub const FIELD: &str = "spec.additionalMongodConfig";
pub const DB_PATH: &str = "/data";
const MAX_KEY_DEPTH: usize = 16;
const SECTIONS: [&str; 12] = [
    "auditLog",
    "cloud",
    "net",
    "operationProfiling",
    "processManagement",
    "replication",
    "security",
    "setParameter",
    "sharding",
    "snmp",
    "storage",
    "systemLog",
];
/// Each with the first series that does not know it.
const REMOVED: [(&str, Series); 6] = [
    ("net.http", Series(3, 6)),
    ("storage.mmapv1", Series(4, 2)),
    ("storage.indexBuildRetry", Series(4, 4)),
    ("net.serviceExecutor", Series(5, 0)),
    ("storage.journal.enabled", Series(6, 1)),
    ("cloud", Series(8, 0)),
];
/// The operator checks the certificate in these files, and has no other.
const TLS_FILES: [&str; 3] = ["certificateKeyFile", "PEMKeyFile", "CAFile"];

/// Where the spec puts the data, whether or not the rest of it is valid.
pub fn db_path(spec: &Spec) -> String {
    additional(spec).unwrap_or_default()["storage"]["dbPath"].as_str().unwrap_or(DB_PATH).to_owned()
}

/// `additionalMongodConfig`, with its dotted keys turned into nested objects.
pub fn additional(spec: &Spec) -> Result<Value, Stall> {
    spec.additional_mongod_config.as_ref().map_or(Ok(Value::Null), |options| nested(options, 0))
}

/// mongod reads a dotted key at any depth as a path, except for a parameter's name.
fn nested(options: &Map<String, Value>, depth: usize) -> Result<Value, Stall> {
    let mut all = json!({});
    for (key, value) in options.iter().filter(|(_, value)| !value.is_null()) {
        let depth = depth + key.split('.').count();
        if depth > MAX_KEY_DEPTH {
            return Err(Stall::invalid(FIELD, format!("a key has more than {MAX_KEY_DEPTH} parts; check its dots")));
        }
        let value = match value {
            Value::Object(inner) if !key.starts_with("setParameter") => nested(inner, depth)?,
            _ => value.clone(),
        };
        merge(&mut all, &key.rsplit('.').fold(value, |inner, part| json!({part: inner})));
    }
    Ok(all)
}

pub fn option<'a>(config: &'a Value, path: &str) -> &'a Value {
    path.split('.').fold(config, |value, part| &value[part])
}

pub fn refuse(path: &str, remedy: impl AsRef<str>) -> Stall {
    Stall::invalid(&format!("{FIELD}.{path}"), remedy.as_ref())
}

/// `theirs` is `additionalMongodConfig`, nested.
pub fn check(theirs: &Value, spec: &Spec, series: Series) -> Result<(), Stall> {
    if let Some(unknown) = names(theirs).find(|name| !SECTIONS.contains(name)) {
        return Err(refuse(unknown, "mongod has no such section; write the option in full, as in net.port"));
    }
    let is_gone = |(path, since): &(&str, Series)| series >= *since && !option(theirs, path).is_null();
    if let Some((path, _)) = REMOVED.into_iter().find(is_gone) {
        return Err(refuse(path, format!("MongoDB {series} does not have this option; remove it")));
    }
    let majority = (series >= Series(5, 0)).then_some("replication.enableMajorityReadConcern");
    if let Some(path) = majority.into_iter().chain(["storage.journal.enabled"]).find(|p| is_off(option(theirs, p))) {
        return Err(refuse(path, "a member cannot run without it; remove the option"));
    }
    if cache_gb(theirs).is_some_and(|cache| !(0.25..=10_000.0).contains(&cache)) {
        return Err(refuse("storage.wiredTiger.engineConfig.cacheSizeGB", "write a number from 0.25 to 10000"));
    }
    ["net.tls", "net.ssl"].into_iter().try_for_each(|section| tls(section, option(theirs, section), spec))?;
    mechanisms(&theirs["setParameter"]["authenticationMechanisms"], spec)
}

pub fn cache_gb(config: &Value) -> Option<f64> {
    let cache = option(config, "storage.wiredTiger.engineConfig.cacheSizeGB");
    cache.as_f64().or_else(|| cache.as_str()?.parse().ok())
}

/// What clients may log in with. mongod takes the members' own login whatever this says.
pub fn mechanisms_of(spec: &Spec) -> Vec<&'static str> {
    let modes: &[AuthMode] = &spec.security.authentication.modes;
    let mut names: Vec<&str> = modes.iter().map(|mode| mode.mechanism()).collect();
    names.extend(modes.is_empty().then_some(AuthMode::Scram.mechanism()));
    names.sort_unstable();
    names.dedup();
    names
}

fn mechanisms(theirs: &Value, spec: &Spec) -> Result<(), Stall> {
    let is_listed = |name: &&str| theirs.is_null() || text(theirs).split(',').any(|listed| listed == *name);
    mechanisms_of(spec).into_iter().find(|name| !is_listed(name)).map_or(Ok(()), |missing| {
        let remedy = format!(
            "spec.security.authentication.modes needs {missing}; list it, with commas and no spaces, or remove the \
             option and it follows the modes"
        );
        Err(refuse("setParameter.authenticationMechanisms", remedy))
    })
}

fn tls(section: &str, theirs: &Value, spec: &Spec) -> Result<(), Stall> {
    for name in names(theirs).filter(|name| *name != "mode") {
        let remedy = match name {
            _ if !spec.security.tls.enabled && is_off(&theirs[name]) => continue,
            _ if !spec.security.tls.enabled => "it needs spec.security.tls.enabled",
            _ if TLS_FILES.contains(&name) => "name the certificate and its authority in spec.security.tls instead",
            "allowConnectionsWithoutCertificates" if is_off(&theirs[name]) => {
                "the operator has no client certificate, and would be locked out; remove the option. To make users \
                 show one, set spec.security.authentication.modes to [X509]"
            }
            _ => continue,
        };
        return Err(refuse(&format!("{section}.{name}"), remedy));
    }
    Ok(())
}

fn names(section: &Value) -> impl Iterator<Item = &str> {
    section.as_object().into_iter().flatten().map(|(name, _)| name.as_str())
}

/// mongod reads `false` and `"false"` alike.
fn is_off(value: &Value) -> bool {
    *value == false || *value == "false"
}
