//! What each of a policy's sources wants.

use evenkeel::Observed;
use evenkeel_blocks::json::{items, text};
use serde_json::Value;

use super::spec::Sources;
use crate::STORAGE_CLIENT;
use crate::client::{GARBLED, HEARD};
use crate::decision::Wish;
use crate::version::{Version, quoted};

/// Where today's client operator keeps its provider's channel.
pub const CHANNEL_ANNOTATION: &str = "ocs.openshift.io/subscription.channel";

pub fn all(sources: &Sources, observed: &Observed) -> Vec<Wish> {
    let mut wishes: Vec<Wish> = Vec::new();
    wishes.extend(sources.version.as_ref().map(|version| wish("spec.desired.version".to_owned(), Ok(version), false)));
    if let Some(reference) = &sources.config_map_key_ref {
        let value: Result<String, String> =
            observed.config_map(&reference.name, &reference.key).map_err(|missing| missing.to_string());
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
    let (source, status) = (format!("{STORAGE_CLIENT}/{}", text(&client["metadata"]["name"])), &client["status"]);
    // Only our own operator writes this condition. Under it, an annotation is a leftover from the other one.
    let heard: Option<&Value> = items(&status["conditions"]).iter().find(|condition| condition["type"] == HEARD);
    let annotation: Option<&Value> = heard.is_none().then(|| &client["metadata"]["annotations"][CHANNEL_ANNOTATION]);
    let said: Option<&str> =
        annotation.into_iter().chain([&status["operator"]["desiredVersion"]]).map(text).find(|said| !said.is_empty());
    match (heard.filter(|heard| heard["status"] != "True"), said) {
        (Some(heard), _) if heard["reason"] == GARBLED => {
            Some(wish(source, Err(text(&heard["message"]).to_owned()), false))
        }
        (silence, Some(said)) => Some(wish(source, Ok(said), silence.is_some())),
        (Some(_), None) if status["id"].is_string() => {
            Some(wish(source, Err("its provider has not been heard yet".to_owned()), true))
        }
        (_, None) => None,
    }
}
