//! What is refused before anything is changed.

use std::collections::{BTreeMap, BTreeSet};

use evenkeel::{Observed, Plan, Resource, Stall};
use serde_json::{Map, Value};

use crate::MongoDb;
use crate::layout::{Layout, MOST_MEMBERS, is_dns_name};
use crate::mongod_config::MongodConfig;
use crate::report::Report;
use crate::spec::{Mode, Spec, Topology, User, given};

/// A pod's `controller-revision-hash` label is the name, a hyphen and 10 characters, and a label holds 63.
pub const LONGEST_NAME: usize = 52;
pub const MEMBERS_REMEDY: &str =
    "write a number from 1 to 50; to stop the set, delete the resource, which keeps its volumes";
const MOST_USERS: usize = 500;
const MOST_ROLES: usize = 500;
const LONGEST_TEXT: usize = 256;
/// Older servers cannot say whether a configuration is committed, or do not count their collections.
const OLDEST_SERIES: (u32, u32) = (6, 0);

pub fn name_remedy() -> String {
    format!(
        "pods cannot be made from it; choose at most {LONGEST_NAME} lower-case letters, digits and hyphens, \
         starting with a letter"
    )
}

pub fn spec(resource: &Resource<Spec>, plan: &mut Plan<MongoDb>) -> Result<(), Stall> {
    let (name, spec) = (&resource.name, &resource.spec);
    let Topology::ReplicaSet = spec.topology;
    unsupported(spec, plan)?;
    let name_fits: bool = name.len() <= LONGEST_NAME && name.starts_with(char::is_alphabetic) && !name.contains('.');
    require(name_fits && is_dns_name(name), "metadata.name", &name_remedy())?;
    require((1..=MOST_MEMBERS.into()).contains(&spec.members), "spec.members", MEMBERS_REMEDY)?;
    require(series(&spec.version).is_some(), "spec.version", "write the version in full, such as 8.0.23")?;
    require(
        given(&spec.cluster_domain).is_none_or(is_dns_name),
        "spec.clusterDomain",
        "write a DNS name such as cluster.local",
    )?;
    require(spec.users.len() <= MOST_USERS, "spec.users", &format!("list at most {MOST_USERS}"))?;

    let mut seen: BTreeMap<(&str, &str), usize> = BTreeMap::new();
    for (index, user) in spec.users.iter().enumerate() {
        let field: String = format!("spec.users[{index}]");
        self::user(&field, user)?;
        if let Some(first) = seen.insert((user.db(), &user.name), index) {
            return Err(Stall::invalid(
                &field,
                format!("has the name and db of spec.users[{first}]; remove one of them"),
            ));
        }
    }
    Ok(())
}

fn user(field: &str, user: &User) -> Result<(), Stall> {
    let text = |part: &str, text: &str| {
        let fits: bool = (1..=LONGEST_TEXT).contains(&text.len()) && !text.contains(char::is_control);
        require(
            fits,
            &format!("{field}.{part}"),
            &format!("write 1 to {LONGEST_TEXT} bytes, with no control character"),
        )
    };
    text("name", &user.name)?;
    let db_fits: bool =
        user.db().len() < 64 && user.db() != "local" && !user.db().contains(['/', '\\', '.', ' ', '"', '$', '\0']);
    let db_remedy: &str = "name a database other than local, in under 64 bytes and without any of /\\. \"$ \
                           (X.509 users are not supported)";
    require(db_fits, &format!("{field}.db"), db_remedy)?;
    require(user.roles.len() <= MOST_ROLES, &format!("{field}.roles"), &format!("list at most {MOST_ROLES}"))?;
    for (index, role) in user.roles.iter().enumerate() {
        text(&format!("roles[{index}].name"), &role.name)?;
        text(&format!("roles[{index}].db"), &role.db)?;
    }
    let names_secret: bool = user.password_secret_ref.as_ref().is_some_and(|secret| is_dns_name(&secret.name));
    require(names_secret, &format!("{field}.passwordSecretRef.name"), "name the Secret that holds the password")?;
    let output_fits: bool = given(&user.connection_string_secret_name).is_none_or(is_dns_name);
    require(
        output_fits,
        &format!("{field}.connectionStringSecretName"),
        "use at most 253 lower-case letters, digits, '-' and '.'",
    )
}

/// Reports the typed fields that have no effect, and refuses those that it would be unsafe to go on without.
fn unsupported(spec: &Spec, plan: &mut Plan<MongoDb>) -> Result<(), Stall> {
    let has = |object: &Option<Map<String, Value>>, outer: &str, inner: &str| {
        object.as_ref().and_then(|object| object.get(outer)).is_some_and(|outer| !outer[inner].is_null())
    };
    let authentication = &spec.security.authentication;
    let (exposure, loss) = ("the set would be less secure than the spec asks", "data could end up in the wrong place");
    let fields: [(&str, bool, Option<&str>); 9] = [
        ("spec.security.tls", spec.security.tls.as_ref().is_some_and(|tls| tls.enabled), Some(exposure)),
        ("spec.security.authentication.modes[X509]", authentication.modes.contains(&Mode::X509), Some(exposure)),
        (
            "spec.security.authentication.ignoreUnknownUsers",
            authentication.ignore_unknown_users == Some(false),
            Some(exposure),
        ),
        (
            "spec.statefulSet.spec.volumeClaimTemplates",
            has(&spec.stateful_set, "spec", "volumeClaimTemplates"),
            Some(loss),
        ),
        ("spec.statefulSet.spec.serviceName", has(&spec.stateful_set, "spec", "serviceName"), Some(loss)),
        ("spec.automationConfig.replicaSet.id", has(&spec.automation_config, "replicaSet", "id"), Some(loss)),
        ("spec.statefulSet", spec.stateful_set.as_ref().is_some_and(|object| !object.is_empty()), None),
        ("spec.automationConfig", spec.automation_config.as_ref().is_some_and(|object| !object.is_empty()), None),
        ("spec.arbiters", spec.arbiters != 0, None),
    ];
    let mut refusal: Option<Stall> = None;
    for (field, _, risk) in fields.into_iter().filter(|(_, set, _)| *set) {
        plan.unsupported(field);
        let refuse = |risk| {
            Stall::new("Unsupported", format!("{field}: is not supported, and without it {risk}; remove it to go on"))
        };
        refusal = refusal.or(risk.map(refuse));
    }
    refusal.map_or(Ok(()), Err)
}

/// While no pod answers, the version that they were last seen to run stands in for theirs.
pub fn series_is_kept(spec: &Spec, report: &Report, last_seen: Option<&str>) -> Result<(), Stall> {
    let mut running: BTreeSet<(u32, u32)> =
        report.answers().filter_map(|(_, answer)| series(&answer.version)).collect();
    if running.is_empty() {
        running.extend(last_seen.and_then(series));
    }
    let Some(&(major, minor)) = running.first() else { return Ok(()) };
    let moving: String = format!("moving to another release series is not supported; choose a {major}.{minor} release");
    require(series(&spec.version).is_some_and(|wanted| running.contains(&wanted)), "spec.version", &moving)?;
    let too_old: &str = "only 6.0 and later are supported; delete this resource and apply it again with one of those";
    require((major, minor) >= OLDEST_SERIES, "spec.version", too_old)
}

/// The members know each other by host and port, so neither can change under them.
pub fn hosts_are_kept(
    layout: &Layout<'_>,
    config: &MongodConfig,
    observed: &Observed,
    report: &Report,
) -> Result<(), Stall> {
    if let Some(port) = layout.live_port(observed).filter(|port| *port != config.port) {
        let remedy: String = format!("the port of an existing set cannot change; set it back to {port}");
        return Err(Stall::invalid("spec.additionalMongodConfig.net.port", remedy));
    }
    let mut hosts = report.config().into_iter().flat_map(|config| &config.members).map(|member| &member.host);
    match hosts.find(|host| layout.ordinal(host).is_none_or(|ordinal| layout.host(ordinal, config.port) != **host)) {
        None => Ok(()),
        Some(host) => Err(Stall::new(
            "UnknownMember",
            format!(
                "the replica set has the member {host}, where its pods are named like {}; restore the \
                 spec.clusterDomain and port that it was made with, or remove that member by hand",
                layout.host(0, config.port)
            ),
        )),
    }
}

/// `(8, 0)` for `8.0.23` or `8.0.23-ent`. Nothing else may reach an image's tag.
fn series(version: &str) -> Option<(u32, u32)> {
    let (release, suffix) = version.split_once('-').unwrap_or((version, ""));
    let numbers: Option<Vec<u32>> = release.split('.').map(|number| number.parse().ok()).collect();
    let plain: bool =
        version.len() <= 64 && !version.contains('+') && suffix.chars().all(|c| c.is_ascii_alphanumeric());
    match numbers?.as_slice() {
        [major, minor, _] if plain => Some((*major, *minor)),
        _ => None,
    }
}

fn require(met: bool, field: &str, remedy: &str) -> Result<(), Stall> {
    if met { Ok(()) } else { Err(Stall::invalid(field, remedy)) }
}
