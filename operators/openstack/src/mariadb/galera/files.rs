//! A member's configuration. `member.sh` says which file is for what.

use evenkeel::Blocked;
use evenkeel_blocks::build::{Strings, strings};
use evenkeel_blocks::spec::given;

use super::spec::Spec;
use crate::checks::{Outcome, ensure};
use crate::mariadb::PORT;

pub const CONFIG_DIR: &str = "/etc/mysql/evenkeel";
pub const TLS_DIR: &str = "/etc/pki/tls";
pub const REPLICATION_DIR: &str = "/etc/pki/replication";
/// The user that the driver is. Root's password can change, and members learn of that one at a time.
pub const OPERATOR_USER: &str = "evenkeel";
const FIELD: &str = "spec.customServiceConfig";

/// The pod, its probe or its clients rely on these.
const FIXED_OPTIONS: [&str; 5] = ["datadir", "socket", "port", "pid_file", "init_file"];
/// Replication relies on these. The first would keep the operator's orders out.
const FIXED_FOR_SEVERAL: [&str; 11] = [
    "secure_file_priv",
    "wsrep_on",
    "wsrep_provider",
    "wsrep_cluster_address",
    "wsrep_cluster_name",
    "wsrep_node_address",
    "wsrep_node_incoming_address",
    "wsrep_node_name",
    "wsrep_new_cluster",
    "wsrep_sst_method",
    "wsrep_sst_auth",
];

/// The files that a server reads as it starts.
pub fn config(spec: &Spec, name: &str) -> Outcome<Strings> {
    let (ours, mut provider_options) = (server(&Spec::default()), "");
    for (number, option, value) in server_options(&spec.custom_service_config)? {
        let setting = format!("{option} = {value}");
        let is_same = ours.lines().any(|own| own == setting) || setting == format!("port = {PORT}");
        let remedy = format!("line {number}: {option} cannot change; remove it");
        let is_fixed =
            FIXED_OPTIONS.contains(&&*option) || (spec.members() > 1 && FIXED_FOR_SEVERAL.contains(&&*option));
        ensure(is_same || !is_fixed, FIELD, remedy)?;
        if option == "wsrep_provider_options" {
            provider_options = value.trim_matches(['"', '\'']).trim_end_matches(';');
            let remedy = format!("line {number}: write OPTION=VALUE;OPTION=VALUE, with no quotes or comment inside");
            ensure(!provider_options.contains(['"', '\'', '#', '\\']), FIELD, remedy)?;
        }
    }
    let member = member(name, provider_options);
    Ok(strings([("my.cnf", server(spec)), ("member.cnf", member), ("standby.cnf", standby(spec))]))
}

/// The server runs this as it starts, and for itself alone. So a new password needs no knowledge of the old one.
///
/// `local` is for the probe and for state transfers, and can log in only through the socket.
pub fn users(root_hash: &str, operator_hash: &str) -> String {
    format!(
        "CREATE OR REPLACE USER root@'%' IDENTIFIED BY PASSWORD '{root_hash}';
GRANT ALL ON *.* TO root@'%' WITH GRANT OPTION;
CREATE OR REPLACE USER {OPERATOR_USER}@'%' IDENTIFIED BY PASSWORD '{operator_hash}';
GRANT PROCESS, FILE, CONNECTION ADMIN ON *.* TO {OPERATOR_USER}@'%';
CREATE OR REPLACE USER `local`@localhost;
GRANT RELOAD, PROCESS, LOCK TABLES, BINLOG MONITOR, SLAVE MONITOR ON *.* TO `local`@localhost;
"
    )
}

/// The line's number, the option and the value of each setting that the server would read.
fn server_options(custom: &str) -> Outcome<Vec<(usize, String, &str)>> {
    let (mut options, mut is_for_server) = (Vec::new(), true);
    for (line, number) in custom.lines().map(str::trim).zip(1..) {
        if let Some(group) = line.strip_prefix('[') {
            let unclosed = || Blocked::invalid(FIELD, format!("line {number}: end the group's name with ]"));
            let (group, _) = group.split_once(']').ok_or_else(unclosed)?;
            is_for_server = ["mysqld", "server", "mariadb", "mariadbd", "client-server", "galera"].contains(&group);
        } else if is_for_server {
            let (option, value) = line.split_once('=').unwrap_or((line, ""));
            options.push((number, option.trim().replace('-', "_"), value.trim()));
        }
    }
    Ok(options)
}

fn server(spec: &Spec) -> String {
    format!(
        "[mysqld]
datadir = /var/lib/mysql/data
socket = /tmp/mysql.sock
pid_file = /tmp/mysql.pid
init_file = {CONFIG_DIR}/init.sql
skip_name_resolve
log_warnings = 1
max_connections = 4096
{}{}",
        tls(spec),
        spec.custom_service_config,
    )
}

/// The user's settings come after those that they may change, and before the rest.
///
/// With `wsrep_sync_wait`, a client that has moved to another member reads what it wrote. `pc.recovery` is off since
/// the operator decides who starts again, and Galera must not do so beside it.
fn member(name: &str, provider_options: &str) -> String {
    let [ca, certificate, key] = ["ca.crt", "tls.crt", "tls.key"].map(|file| format!("{REPLICATION_DIR}/{file}"));
    let fixed = format!("pc.recovery=false;socket.ssl_ca={ca};socket.ssl_cert={certificate};socket.ssl_key={key}");
    let options = ["gcache.size=64M;pc.wait_prim_timeout=PT15S", provider_options, &fixed];
    let options = Vec::from_iter(options.into_iter().filter(|part| !part.is_empty())).join(";");
    format!(
        "[mysqld]
wsrep_sync_wait = 1
wsrep_slave_threads = 4
innodb_autoinc_lock_mode = 2
!include {CONFIG_DIR}/my.cnf
[mysqld]
binlog_format = ROW
wsrep_on = ON
wsrep_provider = /usr/lib/galera/libgalera_smm.so
wsrep_provider_options = \"{options}\"
wsrep_cluster_name = {name:.32}
wsrep_sst_method = mariabackup
wsrep_sst_auth = local:
[sst]
ssl-mode = VERIFY_CA
tca = {ca}
tcert = {certificate}
tkey = {key}
"
    )
}

fn standby(spec: &Spec) -> String {
    format!(
        "[mysqld]
datadir = /tmp/standby
socket = /tmp/standby.sock
pid_file = /tmp/standby.pid
init_file = {CONFIG_DIR}/init.sql
skip_name_resolve
skip_innodb
default_storage_engine = Aria
log_warnings = 0
{}",
        tls(spec)
    )
}

fn tls(spec: &Spec) -> String {
    let files =
        given(&spec.tls.secret_name).map(|_| format!("ssl_cert = {TLS_DIR}/tls.crt\nssl_key = {TLS_DIR}/tls.key\n"));
    format!("require_secure_transport = {}\n{}", u8::from(spec.disable_non_tls_listeners), files.unwrap_or_default())
}
