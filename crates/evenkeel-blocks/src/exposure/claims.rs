//! One host, one site. Gateways and Ingress controllers would merge two claims without a word.

use evenkeel::{Blocked, Kind, Operator};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{EXPOSES, Publication};
use crate::json::{annotation, is_terminating, name, namespace, seniority, text};

const SAME_MOMENT: SignedDuration = SignedDuration::from_secs(30);

/// Only a route for the root claims its host. One for some path, such as an ACME challenge, shares it.
pub(super) fn is_root(path: &str) -> bool {
    matches!(path, "" | "/")
}

impl<O: Operator> Publication<'_, O> {
    /// Refuses a host that an earlier route of one of `kinds` has, on a router that `shares_router` with us.
    pub(super) fn claim(
        &mut self,
        host: &str,
        kinds: &[Kind],
        shares_router: impl Fn(&Value) -> bool,
    ) -> Result<(), Blocked> {
        let (site, observed) = (self.site, self.observed);
        let is_ours = |r: &Value| namespace(r) == site.namespace && annotation(r, EXPOSES) == Some(&site.service);
        let of_kind = |kind: &Kind| std::iter::repeat(*kind).zip(observed.by_index(*kind, host));
        let mut routes = Vec::from_iter(kinds.iter().flat_map(of_kind));
        routes.retain(|(_, route)| !is_terminating(route) && (is_ours(route) || shares_router(route)));
        // This is the order by which Gateway API settles a conflict.
        routes.sort_by_key(|(_, route)| seniority(route));
        let Some((kind, first)) = routes.first().filter(|(_, first)| !is_ours(first)) else { return Ok(()) };

        let holder = match namespace(first) == site.namespace {
            true => format!("{kind}/{}", name(first)),
            false => format!("an earlier {kind} in another namespace"),
        };
        let taken =
            Blocked::stall("HostTaken", format!("the host {host} belongs to {holder}; choose another name or host"));
        let Some((_, own)) = routes.iter().find(|(_, route)| is_ours(route)) else { return Err(taken) };
        // Two of ours were made in the same moment, and the later must not share the traffic. An old route that is
        // edited to look like one of ours must not get a working one deleted.
        let made = |r: &Value| text(&r["metadata"]["creationTimestamp"]).parse::<Timestamp>().unwrap_or_default();
        let is_evenkeels = annotation(first, EXPOSES).is_some_and(|service| !service.is_empty());
        self.drops_route = is_evenkeels && made(own).duration_since(made(first)) <= SAME_MOMENT;
        Err(taken)
    }
}
