//! Status for a resource of someone else's kind. Its own status is not ours to write, so annotations stand in.

use std::borrow::Cow;

use serde_json::{Map, Value};

use crate::api::{Definition, State, Verdict};
use crate::object::{Live, listed, names};

/// The operator's status fields, and `children`, as they were last written.
pub fn status_of<'a>(definition: &Definition, resource: &'a Live) -> Cow<'a, Value> {
    if !definition.is_external {
        return Cow::Borrowed(&resource.json()["status"]);
    }
    let annotations = resource.metadata()["annotations"].as_object().into_iter().flatten();
    let mut status: Map<String, Value> = annotations
        .filter_map(|(name, value)| Some((name.strip_prefix(names::PREFIX)?.to_owned(), value.clone())))
        .collect();
    let children = resource.annotation(names::CHILDREN).into_iter().flat_map(|children| children.split(','));
    status.insert("children".to_owned(), children.collect());
    Cow::Owned(status.into())
}

/// Whether the resource's annotation already has this state and reason.
pub fn shows(resource: &Live, verdict: &Verdict) -> bool {
    resource.annotation(names::STATUS).is_some_and(|line| line.starts_with(&headline(verdict)))
}

fn headline(verdict: &Verdict) -> String {
    match verdict.state {
        State::Ready => "Ready".to_owned(),
        state => format!("{state:?} ({}): ", verdict.reason()),
    }
}

/// All of the resource's annotations, with ours brought up to date. Once it is torn down, none of ours is left.
pub fn annotations(
    resource: &Live,
    own_fields: Value,
    verdict: &Verdict,
    unsupported: &[String],
    children: &[String],
) -> Map<String, Value> {
    let mut line = headline(verdict) + verdict.message();
    if !unsupported.is_empty() {
        line = format!("{line}; these have no effect: {}", listed(unsupported, 30));
    }
    let own = own_fields.as_object().into_iter().flatten();
    let ours = own.map(|(field, value)| ([names::PREFIX, field].concat(), value.as_str().unwrap_or_default().into()));
    let ours = ours.chain([(names::STATUS.to_owned(), line), (names::CHILDREN.to_owned(), children.join(","))]);

    let mut annotations: Map<String, Value> =
        resource.metadata()["annotations"].as_object().cloned().unwrap_or_default();
    for (name, value) in ours {
        if value.is_empty() || verdict.is_torn_down() {
            annotations.remove(&name);
        } else {
            annotations.insert(name, value.into());
        }
    }
    annotations
}
