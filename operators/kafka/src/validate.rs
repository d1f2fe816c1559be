//! What is refused before anything is changed. Capacity and credentials are judged where they are read.

use evenkeel::{Observed, Plan, Resource, Stall};
use evenkeel_blocks::dns::is_label;
use evenkeel_blocks::json::annotation;
use evenkeel_blocks::spec::{given, require};

use crate::KafkaFleet;
use crate::layout::{KAFKA, Layout, MAX_NAME};
use crate::spec::{Login, OAuth, Spec};

/// A broker's host has `broker-999-` in front, and a DNS label holds 63 characters.
const HOST_PREFIX: usize = 11;
const MAX_TEXT: usize = 4096;

pub fn name_remedy() -> String {
    format!(
        "Strimzi's names cannot be made from it; choose at most {MAX_NAME} lower-case letters, digits and \
         hyphens, starting with a letter"
    )
}

pub fn report_unsupported(resource: &Resource<Spec>, plan: &mut Plan<KafkaFleet>) {
    let (spec, is_open) = (&resource.spec, matches!(resource.spec.login(), Login::Anonymous));
    let fields = [
        ("spec.versions.strimzi", given(&spec.versions.strimzi).is_some()),
        ("spec.owners", is_open && !spec.owners.is_empty()),
        ("spec.serviceAccounts", is_open && !spec.service_accounts.is_empty()),
    ];
    fields.into_iter().filter(|(_, set)| *set).for_each(|(field, _)| plan.unsupported(field));
}

pub fn resource(resource: &Resource<Spec>) -> Result<(), Stall> {
    let (name, spec) = (&resource.name, &resource.spec);
    if !(is_label(name) && name.len() <= MAX_NAME && name.starts_with(char::is_alphabetic)) {
        return Err(Stall::invalid("metadata.name", name_remedy()));
    }

    let host = "b".repeat(HOST_PREFIX) + &spec.endpoint.bootstrap_server_host;
    let host_fits =
        host.len() <= 253 && host.split('.').all(is_label) && host[HOST_PREFIX..].starts_with(char::is_alphanumeric);
    let host_remedy = "write a DNS name in lower case, with no port, whose first label has at most 52 characters";
    require(host_fits, "spec.endpoint.bootstrapServerHost", host_remedy)?;

    let is_version = |text: &str| {
        (1..=64).contains(&text.len()) && text.chars().all(|c| c.is_ascii_alphanumeric() || ".-_".contains(c))
    };
    require(is_version(&spec.versions.kafka), "spec.versions.kafka", "write a version such as 4.3.1")?;
    let ibp = given(&spec.versions.kafka_ibp);
    require(ibp.is_none_or(is_version), "spec.versions.kafkaIbp", "write a version such as 4.3-IV0")?;
    let has_both = spec.allow_anonymous && spec.oauth.is_some();
    require(!has_both, "spec.allowAnonymous", "spec.oauth asks for a login; remove one of the two")?;
    spec.oauth.as_ref().map_or(Ok(()), oauth)
}

/// Pools join whichever Kafka has the name, so none is made beside one that is someone else's.
pub fn name_is_free(layout: &Layout<'_>, observed: &Observed) -> Result<(), Stall> {
    let is_foreign = |kafka| annotation(kafka, "evenkeel.dev/owner").is_none();
    if observed.child(KAFKA, layout.name).is_none() && observed.input(KAFKA, layout.name).is_some_and(is_foreign) {
        let message =
            format!("Kafka/{} exists, and evenkeel did not make it; give this resource another name", layout.name);
        return Err(Stall::new("NameTaken", message));
    }
    Ok(())
}

fn oauth(oauth: &OAuth) -> Result<(), Stall> {
    let (keys, issuer) = (given(&oauth.jwks_endpoint_uri), given(&oauth.valid_issuer_endpoint_uri));
    require(keys.is_some(), "spec.oauth.jwksEndpointURI", "give the URL of the issuer's keys")?;
    require(issuer.is_some(), "spec.oauth.validIssuerEndpointURI", "give the issuer's URL")?;
    let is_encrypted = |url: &str| url.get(..8).is_some_and(|scheme| scheme.eq_ignore_ascii_case("https://"));
    let remedy = "write an https URL, since whoever can change the keys on their way can log in as anyone";
    require(keys.is_none_or(is_encrypted), "spec.oauth.jwksEndpointURI", remedy)?;
    let remedy = "write an https URL, since clients' passwords are sent there";
    require(given(&oauth.token_endpoint_uri).is_none_or(is_encrypted), "spec.oauth.tokenEndpointURI", remedy)?;
    let lifetime_fits = oauth.maximum_session_lifetime.is_none_or(|millis| millis >= 0);
    require(lifetime_fits, "spec.oauth.maximumSessionLifetime", "write milliseconds, or 0 for no limit")?;
    // They go between quotes in a JSONPath filter.
    let is_plain = |text: &str| !text.contains(|c: char| c.is_control() || "'\"\\".contains(c));
    let is_claim = |claim: &str| is_plain(claim) || (claim.trim().starts_with('[') && claim.trim().ends_with(']'));
    let remedy = "write a claim's name without quotes or backslashes, or a path such as ['user'].['name']";
    require(given(&oauth.user_name_claim).is_none_or(is_claim), "spec.oauth.userNameClaim", remedy)?;
    require(given(&oauth.fallback_user_name_claim).is_none_or(is_claim), "spec.oauth.fallbackUserNameClaim", remedy)?;
    require(
        given(&oauth.audience).is_none_or(is_plain),
        "spec.oauth.audience",
        "write it without quotes or backslashes",
    )?;
    let texts = [
        ("audience", &oauth.audience),
        ("tokenEndpointURI", &oauth.token_endpoint_uri),
        ("jwksEndpointURI", &oauth.jwks_endpoint_uri),
        ("validIssuerEndpointURI", &oauth.valid_issuer_endpoint_uri),
        ("userNameClaim", &oauth.user_name_claim),
        ("fallbackUserNameClaim", &oauth.fallback_user_name_claim),
        ("customClaimCheck", &oauth.custom_claim_check),
    ];
    let too_long = texts.into_iter().find(|(_, text)| given(text).is_some_and(|text| text.len() > MAX_TEXT));
    let Some((field, _)) = too_long else { return Ok(()) };
    Err(Stall::invalid(&format!("spec.oauth.{field}"), format!("write at most {MAX_TEXT} bytes")))
}
