//! Who may do what. Strimzi gives the administrator its rights, and the canary gives everyone else theirs.

use std::collections::BTreeSet;

use evenkeel::{Kind, Observed, Stall, is_object_name};
use evenkeel_blocks::json::{items, label};
use evenkeel_blocks::spec::{given, require};
use serde_json::{Value, json};

use crate::canary::{OWNER_RIGHTS, STRIMZIS_OWN};
use crate::layout::{CLUSTER_LABEL, KAFKA, Layout, USER};
use crate::spec::{OAuth, Spec};
use crate::{Instance, canary_pod, jaas, scram};

/// With these limits, the canary's task fits in an argument.
const MAX_OWNERS: usize = 256;
const MAX_PRINCIPAL: usize = 256;

pub fn owners(spec: &Spec, layout: &Layout<'_>) -> Result<BTreeSet<String>, Stall> {
    require(
        spec.owners.len() <= MAX_OWNERS,
        "spec.owners",
        &format!("give at most {MAX_OWNERS}, and grant the rest by ACLs"),
    )?;
    let owner = |(index, owner): (usize, &String)| {
        let owner = owner.trim().strip_prefix("User:").unwrap_or(owner.trim());
        check_principal(&format!("spec.owners[{index}]"), owner, layout).map(|()| owner.to_owned())
    };
    spec.owners.iter().enumerate().map(owner).collect()
}

/// Kafka parts its super users at semicolons, and replaces each `${…}`.
pub fn check_principal(field: &str, name: &str, layout: &Layout<'_>) -> Result<(), Stall> {
    let is_text = !name.contains(|c: char| c.is_control() || c == ';') && !name.contains("${");
    let remedy = format!("write a name of 1 to {MAX_PRINCIPAL} bytes on one line, without ; and without ${{");
    require(is_text && (1..=MAX_PRINCIPAL).contains(&name.len()), field, &remedy)?;
    let is_reserved = name.ends_with(STRIMZIS_OWN) || generated(layout).iter().any(|user| user == name);
    require(!is_reserved, field, "that is the name of a user of evenkeel's or Strimzi's; choose another")
}

/// Strimzi and the canary would take turns to undo each other's work.
pub fn refuse_kafka_users<'a>(
    mut names: impl Iterator<Item = &'a String>,
    layout: &Layout<'_>,
    observed: &Observed,
) -> Result<(), Stall> {
    let is_here = |user: &Value| label(user, CLUSTER_LABEL) == Some(layout.name);
    let Some(name) = names.find(|name| is_object_name(name) && observed.input(USER, name).is_some_and(is_here)) else {
        return Ok(());
    };
    let remedy = format!("KafkaUser/{name} decides that user's login and rights; delete it, or remove the name here");
    Err(Stall::invalid("spec.owners or spec.serviceAccounts", remedy))
}

/// A running cluster that had no authorization can have no ACL until it has restarted. So that its owners are not shut out
/// meanwhile, they are super users until their ACLs are there.
pub fn is_starting(layout: &Layout<'_>, needs_canary: bool, observed: &Observed) -> bool {
    let Some(kafka) = observed.child(KAFKA, layout.name) else { return false };
    let live = &kafka["spec"]["kafka"]["authorization"];
    let has_begun = items(&live["superUsers"]).contains(&layout.child(scram::ADMINISTRATOR).into());
    let are_there = observed.is_ready(KAFKA, layout.name)
        && (!needs_canary || observed.is_ready(Kind::DEPLOYMENT, &layout.child(canary_pod::SUFFIX)));
    live.is_null() || (has_begun && !are_there)
}

/// The parts of the Kafka's spec that turn it on.
pub fn settings(instance: &Instance<'_>) -> Value {
    if !instance.has_logins() {
        return json!({});
    }
    let [administrator, canary] = generated(&instance.layout);
    let early =
        instance.owners.iter().filter(|owner| *owner != "*").map(|owner| jaas::property(owner)).chain([administrator]);
    let super_users =
        Vec::from_iter([canary.clone()].into_iter().chain(early.filter(|_| instance.starts_authorization)));
    let is_open = (instance.starts_authorization && instance.owners.contains("*")).then_some(true);
    let resources = json!({"requests": {"cpu": "100m", "memory": "256Mi"}, "limits": {"memory": "512Mi"}});
    // Otherwise Strimzi removes the ACLs and the login of whoever has no KafkaUser.
    let ignored = json!({"name": "STRIMZI_IGNORED_USERS_PATTERN", "value": ".*"});
    json!({
        "kafka": {
            "authorization": {"type": "simple", "superUsers": super_users},
            "config": {"allow.everyone.if.no.acl.found": is_open},
            "quotas": {"excludedPrincipals": [format!("User:{canary}")]},
        },
        "entityOperator": {"userOperator": {"resources": resources}, "template": {"userOperatorContainer": {"env": [ignored]}}},
    })
}

/// An owner's rights, as a KafkaUser has them.
pub fn of_administrator() -> Value {
    let rule = |(resource, operation)| {
        let kind = json!(resource);
        json!({"resource": {"name": (kind != "cluster").then_some("*"), "type": kind}, "operations": [operation]})
    };
    json!({"type": "simple", "acls": OWNER_RIGHTS.map(rule)})
}

/// The JSONPath filter that a token must pass. Tokens, SCRAM and certificates share one space of names, so it refuses a
/// token that would be taken for a user of ours or Strimzi's.
pub fn claim_check(oauth: &OAuth, layout: &Layout<'_>) -> String {
    // The brokers trim spaces and control characters from a name.
    let reserved = format!(r"/\P{{Graph}}*(.*{STRIMZIS_OWN}|{})\P{{Graph}}*/s", generated(layout).join("|"));
    let name = given(&oauth.user_name_claim).unwrap_or("sub");
    let refusal = |claim: &str| match claim.trim() {
        path if path.starts_with('[') => format!("!(@.{path} =~ {reserved})"),
        claim => format!("!(@.['{claim}'] =~ {reserved})"),
    };
    let audience = given(&oauth.audience).map(|audience| format!("(@.aud == '{audience}' || '{audience}' in @.aud)"));
    let names = [name].into_iter().chain(given(&oauth.fallback_user_name_claim)).map(refusal);
    let theirs = given(&oauth.custom_claim_check).map(|check| format!("({check})"));
    Vec::from_iter(names.chain(audience).chain(theirs)).join(" && ")
}

fn generated(layout: &Layout<'_>) -> [String; 2] {
    [scram::ADMINISTRATOR, scram::CANARY].map(|suffix| layout.child(suffix))
}
