//! What is refused before anything is changed.

use std::collections::{BTreeMap, BTreeSet};

use evenkeel::{Observed, Plan, Resource, Stall, is_object_name};
use evenkeel_blocks::dns;
use evenkeel_blocks::spec::{given, require};

use crate::layout::{Layout, MAX_MEMBERS, ordinals, without_port};
use crate::mongod_config::{MongodConfig, port_of};
use crate::replica_config;
use crate::report::Report;
use crate::spec::{AuthMode, MEMBERS_REMEDY, Spec, Topology, User};
use crate::{MongoDb, outside};

/// A pod's `controller-revision-hash` label is the name, a hyphen and 10 characters, and a label holds 63.
pub const MAX_NAME: usize = 52;
const MAX_USERS: usize = 500;
const MAX_ROLES: usize = 500;
const MAX_TEXT: usize = 256;
const DATABASE_REMEDY: &str = "name a database other than local, in under 64 bytes and without any of /\\. \"$";

pub fn name_remedy() -> String {
    format!(
        "pods cannot be made from it; choose at most {MAX_NAME} lower-case letters, digits and hyphens, \
         starting with a letter"
    )
}

pub fn spec(resource: &Resource<Spec>) -> Result<(), Stall> {
    let (name, spec) = (&resource.name, &resource.spec);
    let Topology::ReplicaSet = spec.topology;

    let name_fits = name.len() <= MAX_NAME && name.starts_with(char::is_alphabetic) && !name.contains('.');
    require(name_fits && is_object_name(name), "metadata.name", &name_remedy())?;
    require((1..=MAX_MEMBERS.into()).contains(&spec.members), "spec.members", MEMBERS_REMEDY)?;
    replica_config::check(spec)?;
    outside::check(spec)?;
    roles(spec)?;
    let remedy = "the resource's name is too long for their pods";
    require(spec.arbiters == 0 || name.len() + 4 <= MAX_NAME, "spec.arbiters", remedy)?;
    let layout = Layout::new(resource, "");
    require(dns::is_label(&layout.service()), "spec.statefulSet.spec.serviceName", "write a DNS label")?;
    let remedy = "write a name with no slash";
    require(is_text(layout.set) && !layout.set.contains('/'), "spec.automationConfig.replicaSet.id", remedy)?;
    majority_runs(&layout, spec)?;
    let modes: &[AuthMode] = &spec.security.authentication.modes;
    let x509 = modes.contains(&AuthMode::X509);
    let scram = modes.is_empty() || modes.iter().any(|mode| *mode != AuthMode::X509);
    let remedy = "X509 needs spec.security.tls.enabled";
    require(!x509 || spec.security.tls.enabled, "spec.security.authentication.modes", remedy)?;
    let remedy = "write a DNS name such as cluster.local";
    require(given(&spec.cluster_domain).is_none_or(is_object_name), "spec.clusterDomain", remedy)?;
    require(spec.users.len() <= MAX_USERS, "spec.users", &format!("list at most {MAX_USERS}"))?;

    let mut seen: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for (index, user) in spec.users.iter().enumerate() {
        let field = format!("spec.users[{index}]");
        self::user(&field, user)?;
        let remedy = "add its kind of login to spec.security.authentication.modes";
        require(if user.is_x509() { x509 } else { scram }, &field, remedy)?;
        if let Some(first) = seen.insert((user.db(), &user.name), index) {
            let remedy = format!("has the name and db of spec.users[{first}]; remove one of them");
            return Err(Stall::invalid(&field, remedy));
        }
    }
    Ok(())
}

/// A misspelt name would otherwise leave running what its author believes to be stopped.
pub fn report_unknown_processes(layout: &Layout<'_>, spec: &Spec, plan: &mut Plan<MongoDb>) {
    for (index, process) in spec.automation_config.processes.iter().enumerate() {
        if !ordinals().any(|ordinal| layout.pod(ordinal) == process.name) {
            let example = layout.pod(0);
            plan.unsupported(format!("spec.automationConfig.processes[{index}] (name a pod, such as {example})"));
        }
    }
}

/// A disabled process stops at its next restart, whoever causes that.
fn majority_runs(layout: &Layout<'_>, spec: &Spec) -> Result<(), Stall> {
    let processes = &spec.automation_config.processes;
    let runs =
        |ordinal: &u32| !processes.iter().any(|process| process.disabled && process.name == layout.pod(*ordinal));
    let has_majority = 2 * replica_config::voters(spec).filter(runs).count() > replica_config::voters(spec).count();
    let remedy = "leave a majority of the voters enabled; to stop them all, set evenkeel.dev/hibernate=true";
    require(has_majority, "spec.automationConfig.processes", remedy)
}

fn user(field: &str, user: &User) -> Result<(), Stall> {
    let text = |part: &str, text: &str| require(is_text(text), &format!("{field}.{part}"), &text_remedy());
    text("name", &user.name)?;
    require(user.is_x509() || is_database(user.db()), &format!("{field}.db"), DATABASE_REMEDY)?;
    let namespace_fits = given(&user.connection_string_secret_namespace).is_none_or(dns::is_label);
    require(namespace_fits, &format!("{field}.connectionStringSecretNamespace"), "write the name of a namespace")?;
    require(user.roles.len() <= MAX_ROLES, &format!("{field}.roles"), &format!("list at most {MAX_ROLES}"))?;
    for (index, role) in user.roles.iter().enumerate() {
        text(&format!("roles[{index}].name"), &role.name)?;
        text(&format!("roles[{index}].db"), &role.db)?;
    }
    let names_secret = user.password_secret_ref.as_ref().is_some_and(|secret| is_object_name(&secret.name));
    let remedy = "name the Secret that holds the password";
    require(names_secret || user.is_x509(), &format!("{field}.passwordSecretRef.name"), remedy)?;
    let output_fits = given(&user.connection_string_secret_name).is_none_or(is_object_name);
    let remedy = "use at most 253 lower-case letters, digits, '-' and '.'";
    require(output_fits, &format!("{field}.connectionStringSecretName"), remedy)
}

fn roles(spec: &Spec) -> Result<(), Stall> {
    require(spec.security.roles.len() <= MAX_ROLES, "spec.security.roles", &format!("list at most {MAX_ROLES}"))?;
    let mut seen: BTreeSet<(&str, &str)> = BTreeSet::new();
    for (index, role) in spec.security.roles.iter().enumerate() {
        let field = format!("spec.security.roles[{index}]");
        require(is_text(&role.role), &format!("{field}.role"), &text_remedy())?;
        require(is_database(&role.db), &format!("{field}.db"), DATABASE_REMEDY)?;
        let remedy = "has the name and db of an earlier one; remove one of them";
        require(seen.insert((&role.db, &role.role)), &field, remedy)?;
        // mongod would store a role without it, and so never match the spec.
        let has_actions = role.privileges.iter().all(|privilege| !privilege.actions.is_empty());
        require(has_actions, &format!("{field}.privileges"), "give each an action")?;
    }
    Ok(())
}

fn is_text(text: &str) -> bool {
    (1..=MAX_TEXT).contains(&text.len()) && !text.contains(char::is_control)
}

fn text_remedy() -> String {
    format!("write 1 to {MAX_TEXT} bytes, with no control character")
}

pub fn is_database(name: &str) -> bool {
    (1..64).contains(&name.len()) && name != "local" && !name.contains(['/', '\\', '.', ' ', '"', '$', '\0'])
}

/// The members know each other by their names, so those cannot change under them.
pub fn hosts_are_unchanged(
    layout: &Layout<'_>,
    config: &MongodConfig,
    observed: &Observed,
    report: &Report,
) -> Result<(), Stall> {
    // A pod of upstream's does not say where it listens.
    let has_upstreams_pod =
        || ordinals().filter_map(|ordinal| layout.live_pod(observed, ordinal)).any(|pod| port_of(&pod).is_none());
    if let Some(port) = layout.live_port(observed).filter(|port| *port != config.port && has_upstreams_pod()) {
        let remedy =
            format!("the port cannot change while the set is being taken over; set it back to {port} until then");
        return Err(Stall::invalid("spec.additionalMongodConfig.net.port", remedy));
    }
    let is_ours = |host: &str| {
        layout
            .ordinal(host)
            .is_some_and(|ordinal| without_port(&layout.host(ordinal, config.port)) == without_port(host))
    };
    match report.members().iter().map(|member| &member.host).find(|host| !is_ours(host)) {
        None => Ok(()),
        Some(host) => Err(Stall::new(
            "UnknownMember",
            format!(
                "the replica set has the member {host}, where its pods are named like {}; restore the \
                 spec.clusterDomain that it was made with, or remove that member by hand",
                layout.host(0, config.port)
            ),
        )),
    }
}
