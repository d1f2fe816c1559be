//! What each of a policy's sources wants.

use evenkeel::Observed;
use evenkeel_blocks::json::{annotation, name};
use evenkeel_blocks::partial::{Conditions, status_of};
use serde_json::Value;

use super::spec::Sources;
use crate::STORAGE_CLIENT;
use crate::client::{GARBLED, HEARD};
use crate::decision::Wish;
use crate::version::{Version, quoted};

/// Where today's client operator keeps its provider's channel.
pub const CHANNEL_ANNOTATION: &str = "ocs.openshift.io/subscription.channel";

evenkeel_blocks::partial! {
    struct ClientStatus { id: Option<String>, operator: Versions, conditions: Conditions }
    struct Versions { desired_version: String }
}

pub fn all(sources: &Sources, observed: &Observed) -> Vec<Wish> {
    let mut wishes: Vec<Wish> = Vec::new();
    wishes.extend(sources.version.as_ref().map(|version| wish("spec.desired.version".to_owned(), Ok(version), false)));
    if let Some(reference) = &sources.config_map_key_ref {
        let value = observed.config_map(&reference.name, &reference.key).map_err(|missing| missing.to_string());
        wishes.push(wish(format!("ConfigMap/{}", reference.name), value.as_deref().map_err(String::clone), false));
    }
    if sources.storage_clients.is_some() {
        wishes.extend(observed.neighbours(STORAGE_CLIENT).filter_map(of_client));
    }
    wishes
}

fn wish(source: String, text: Result<&str, String>, stale: bool) -> Wish {
    let parse = |text: &str| Version::parse(text).ok_or_else(|| format!("{} is not a version", quoted(text)));
    Wish { version: text.and_then(parse).map_err(|why| format!("{source}: {why}")), source, stale }
}

/// A client that is not onboarded has no provider to overtake, and one whose provider names nothing has no opinion.
fn of_client(client: &Value) -> Option<Wish> {
    let (source, status) = (format!("{STORAGE_CLIENT}/{}", name(client)), status_of::<ClientStatus>(client));
    // Only our own operator writes this condition. Under it, an annotation is a leftover from the other one.
    let heard = status.conditions.get(HEARD);
    let channel = annotation(client, CHANNEL_ANNOTATION).filter(|_| heard.is_none());
    let said = channel.into_iter().chain([status.operator.desired_version.as_str()]).find(|said| !said.is_empty());
    match (heard.filter(|heard| heard.status != "True"), said) {
        (Some(heard), _) if heard.reason == GARBLED => Some(wish(source, Err(heard.message.clone()), false)),
        (silence, Some(said)) => Some(wish(source, Ok(said), silence.is_some())),
        (Some(_), None) => status.id.map(|_| wish(source, Err("its provider has not been heard yet".to_owned()), true)),
        (None, None) => None,
    }
}
