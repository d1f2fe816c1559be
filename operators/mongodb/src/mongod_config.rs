//! mongod's configuration file: ours, with `additionalMongodConfig` laid over it.

use evenkeel::Stall;
use evenkeel_blocks::json::merge;
use serde_json::{Value, json};

use crate::layout::Layout;
use crate::spec::Spec;
use crate::tls;

const FIELD: &str = "spec.additionalMongodConfig";
pub const KEYFILE_DIR: &str = "/var/lib/mongodb-mms-automation/authentication";
pub const DRAIN_PARAMETER: &str = "shutdownTimeoutMillisForSignaledShutdown";
const LARGEST: usize = 64 * 1024;
const DEEPEST_KEY: usize = 16;

/// Options that would cut the operator or the members off from each other, or open the set to anyone.
const RESERVED: [&str; 9] = [
    "net.ssl.mode",
    "net.tls.mode",
    "processManagement.fork",
    "replication.replSet",
    "replication.replSetName",
    "security.authorization",
    "security.clusterAuthMode",
    "security.keyFile",
    "security.transitionToAuth",
];

pub struct MongodConfig {
    /// JSON, which is YAML too, so no value can be taken for syntax.
    pub file: String,
    pub port: u16,
    pub db_path: String,
    /// How long mongod lets operations finish after SIGTERM.
    pub drain_millis: i64,
}

impl MongodConfig {
    pub fn new(layout: &Layout<'_>, spec: &Spec) -> Result<Self, Stall> {
        let ours: Value = json!({
            "net": {"bindIp": "0.0.0.0", "port": 27017},
            "replication": {"replSetName": layout.set},
            "security": {"authorization": "enabled", "keyFile": format!("{KEYFILE_DIR}/keyfile")},
            // Otherwise any process in a new pod could make itself the first administrator.
            "setParameter": {"enableLocalhostAuthBypass": false},
            "storage": {"dbPath": "/data"},
        });
        let mut config: Value = ours.clone();
        let files: Value = json!({
            "certificateKeyFile": format!("{}/{}", tls::DIR, tls::PEM),
            "CAFile": format!("{}/{}", tls::DIR, tls::AUTHORITIES),
            "allowConnectionsWithoutCertificates": true,
        });
        merge(
            &mut config,
            &json!({
                "net": {"tls": spec.security.tls.enabled.then_some(files)},
                // It is read only at the start, and a second arbiter should restart nothing.
                "setParameter": {"allowMultipleArbiters": true},
                "systemLog": spec.agent.system_log,
            }),
        );
        for (key, value) in spec.additional_mongod_config.iter().flatten() {
            if key.split('.').count() > DEEPEST_KEY {
                return Err(Stall::invalid(FIELD, format!("a key has more than {DEEPEST_KEY} parts; check its dots")));
            }
            merge(&mut config, &key.rsplit('.').fold(value.clone(), |inner, part| json!({part: inner})));
        }

        let option = |config: &Value, path: &str| path.split('.').fold(config, |value, part| &value[part]).clone();
        let refuse = |path: &str, remedy: &str| Stall::invalid(&format!("{FIELD}.{path}"), remedy);
        // Where we set nothing, saying that it is off changes nothing.
        let is_changed = |path: &&str| match (option(&ours, path), option(&config, path)) {
            (Value::Null, theirs) => !(theirs.is_null() || theirs == "disabled" || theirs == false),
            (ours, theirs) => ours != theirs,
        };
        if let Some(path) = RESERVED.into_iter().find(is_changed) {
            return Err(refuse(path, "the operator sets this option; remove it"));
        }
        if spec.security.tls.enabled && !config["net"]["tls"]["mode"].is_null() {
            return Err(refuse("net.tls.mode", "the operator sets this option; remove it"));
        }
        let port: Option<u16> =
            number(&config["net"]["port"]).and_then(|port| port.try_into().ok()).filter(|port| *port > 0);
        let port: u16 = port.ok_or_else(|| refuse("net.port", "write a number from 1 to 65535"))?;
        let db_path: Option<&str> =
            config["storage"]["dbPath"].as_str().filter(|path| path.starts_with('/') && path.len() > 1);
        let db_path: String =
            db_path.ok_or_else(|| refuse("storage.dbPath", "write an absolute path such as /data"))?.to_owned();
        let is_wildcard = |address: &str| ["0.0.0.0", "::", "*"].contains(&address.trim());
        if !config["net"]["bindIp"].as_str().is_some_and(|addresses| addresses.split(',').any(is_wildcard)) {
            return Err(refuse("net.bindIp", "a pod's address is not known ahead; include 0.0.0.0 or ::"));
        }
        if config["net"]["bindIpAll"] == true
            && let Some(net) = config["net"].as_object_mut()
        {
            // mongod refuses the two together.
            net.remove("bindIp");
        }

        let file: String = config.to_string();
        if file.len() > LARGEST {
            return Err(Stall::invalid(FIELD, format!("comes to more than {LARGEST} bytes; remove some of it")));
        }
        Ok(Self {
            file,
            port,
            db_path,
            drain_millis: number(&config["setParameter"][DRAIN_PARAMETER]).unwrap_or(15_000),
        })
    }
}

/// mongod reads `27017` and `"27017"` alike.
fn number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}
