//! mongod's configuration file: ours, with `additionalMongodConfig` laid over it.

use std::path::Path;

use evenkeel::{Pod, Stall};
use evenkeel_blocks::json::{merge, text};
use serde_json::{Value, json};

use crate::layout::{
    AUTHORITIES, CONFIG_ANNOTATION, DEFAULT_PORT, KEYFILE_DIR, LOGS_DIR, Layout, OUR_FOLDERS, PEM, TLS_DIR,
};
use crate::logs::LogFile;
use crate::mongod_options::{self, DB_PATH, FIELD, additional, option, refuse};
use crate::series::Series;
use crate::spec::Spec;
use crate::tls_mode::TlsMode;

pub const DRAIN_PARAMETER: &str = "shutdownTimeoutMillisForSignaledShutdown";
const MAX_BYTES: usize = 64 * 1024;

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
    pub log: Option<LogFile>,
    /// Whether its log or its audit log is under `/var/log`.
    pub writes_logs: bool,
    pub pid_file: Option<String>,
    pub cache_gb: Option<f64>,
    pub has_search: bool,
}

impl MongodConfig {
    pub fn new(layout: &Layout<'_>, spec: &Spec) -> Result<Self, Stall> {
        let series = Series::of_spec(spec)?;
        let ours = json!({
            "net": {"bindIp": "*", "port": DEFAULT_PORT},
            "replication": {"replSetName": layout.set},
            "security": {"authorization": "enabled", "keyFile": format!("{KEYFILE_DIR}/keyfile")},
            "setParameter": {
                "authenticationMechanisms": mongod_options::mechanisms_of(spec).join(","),
                // Otherwise any process in a new pod could make itself the first administrator.
                "enableLocalhostAuthBypass": false,
            },
            "storage": {"dbPath": DB_PATH},
        });
        let mut config = ours.clone();
        let files = json!({
            "certificateKeyFile": format!("{TLS_DIR}/{PEM}"),
            "CAFile": format!("{TLS_DIR}/{AUTHORITIES}"),
            "allowConnectionsWithoutCertificates": true,
        });
        merge(
            &mut config,
            &json!({
                "net": {"tls": spec.security.tls.enabled.then_some(files)},
                // It is read only at the start, and a second arbiter should restart nothing.
                "setParameter": {"allowMultipleArbiters": (series >= Series(5, 3)).then_some(true)},
                "systemLog": spec.agent.system_log,
            }),
        );
        let mut theirs = additional(spec)?;
        drop_redundant(&mut theirs, spec, series);
        merge(&mut config, &theirs);
        if config.to_string().len() > MAX_BYTES {
            return Err(Stall::invalid(FIELD, format!("comes to more than {MAX_BYTES} bytes; remove some of it")));
        }
        check_reserved(&ours, &config, spec)?;
        mongod_options::check(&theirs, spec, series)?;

        let port = port(&config).ok_or_else(|| refuse("net.port", "write a number from 1 to 65535"))?;
        let db_path = config["storage"]["dbPath"].as_str().filter(|path| is_free(path));
        let remedy = "write an absolute path that nothing else uses, such as /data";
        let db_path = db_path.ok_or_else(|| refuse("storage.dbPath", remedy))?.to_owned();
        bind_to_all(&mut config["net"])?;
        let log = config.get_mut("systemLog").map(|section| LogFile::new(spec, section)).transpose()?.flatten();
        Ok(Self {
            file: config.to_string(),
            port,
            db_path,
            drain_millis: number(&config["setParameter"][DRAIN_PARAMETER]).unwrap_or(15_000),
            log,
            writes_logs: ["systemLog", "auditLog"]
                .iter()
                .any(|log| text(&config[log]["path"]).starts_with("/var/log/")),
            pid_file: config["processManagement"]["pidFilePath"].as_str().map(str::to_owned),
            cache_gb: mongod_options::cache_gb(&config),
            has_search: config["setParameter"]["mongotHost"].is_string(),
        })
    }
}

/// The configuration that a pod was made with. One of upstream's has none.
pub fn of_pod(pod: &Pod) -> Option<Value> {
    serde_json::from_str(pod.annotations.get(CONFIG_ANNOTATION)?).ok()
}

pub fn port_of(pod: &Pod) -> Option<u16> {
    port(&of_pod(pod)?)
}

fn port(config: &Value) -> Option<u16> {
    number(&config["net"]["port"])?.try_into().ok().filter(|port| *port > 0)
}

/// Options that ask for what happens anyway, and that mongod would refuse to be given.
fn drop_redundant(theirs: &mut Value, spec: &Spec, series: Series) {
    if let Some(Value::Object(journal)) = theirs.pointer_mut("/storage/journal") {
        journal.retain(|name, value| name != "enabled" || *value != true || series < Series(6, 1));
    }
    let mode = TlsMode::target(&spec.security.tls).name();
    for section in ["/net/tls", "/net/ssl"] {
        if let Some(Value::Object(options)) = theirs.pointer_mut(section) {
            options.retain(|name, value| name != "mode" || text(value).replace("SSL", "TLS") != mode);
        }
    }
}

fn check_reserved(ours: &Value, config: &Value, spec: &Spec) -> Result<(), Stall> {
    // Where we set nothing, saying that it is off changes nothing. The TLS mode is on mongod's command line.
    let is_changed = |path: &&str| match (option(ours, path), option(config, path)) {
        (Value::Null, Value::Null) => false,
        (Value::Null, _) if path.starts_with("net.") && spec.security.tls.enabled => true,
        (Value::Null, theirs) => !(*theirs == "disabled" || *theirs == false || *theirs == "keyFile"),
        (ours, theirs) => ours != theirs,
    };
    let changed = RESERVED.into_iter().find(is_changed);
    changed.map_or(Ok(()), |path| Err(refuse(path, "the operator sets this option; remove it")))
}

fn bind_to_all(net: &mut Value) -> Result<(), Stall> {
    let is_wildcard = |address: &str| ["0.0.0.0", "::", "*"].contains(&address.trim());
    if net["bindIpAll"] == true {
        // mongod refuses the two together.
        net.as_object_mut().map(|net| net.remove("bindIp"));
    } else if net["bindIp"].as_str().is_some_and(|addresses| addresses.split(',').any(is_wildcard)) {
        net.as_object_mut().map(|net| net.remove("bindIpAll"));
    } else {
        return Err(refuse("net.bindIp", "a pod's address is not known ahead; include 0.0.0.0 or ::"));
    }
    // mongod passes over `::` on a kernel without IPv6, but not over any other address.
    let is_everywhere = net["bindIpAll"] == true || text(&net["bindIp"]).contains(['*', ':']);
    if is_everywhere && net["ipv6"].is_null() {
        net["ipv6"] = true.into();
    }
    Ok(())
}

/// Whether the data's volume can be mounted there.
fn is_free(path: &str) -> bool {
    let folder = Path::new(path);
    let is_taken = OUR_FOLDERS.iter().any(|ours| folder.starts_with(ours))
        || ["/", "/tmp", LOGS_DIR].iter().any(|ours| folder == Path::new(ours));
    folder.is_absolute() && !is_taken
}

/// mongod reads `27017` and `"27017"` alike.
fn number(value: &Value) -> Option<i64> {
    value.as_i64().or_else(|| value.as_str()?.parse().ok())
}
