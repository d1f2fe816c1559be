//! One host, one site. Gateways and Ingress controllers would merge two claims without a word.

use evenkeel::{Blocked, Kind, Operator};
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;

use super::{EXPOSES, Publication, mark};
use crate::json::{is_terminating, seniority, text};

const SAME_MOMENT: SignedDuration = SignedDuration::from_secs(30);

/// Only a route for the root claims its host. One for some path, such as an ACME challenge, shares it.
pub(super) fn is_root(path: &Value) -> bool {
    matches!(text(path), "" | "/")
}

impl<O: Operator> Publication<'_, O> {
    /// Refuses a host that an earlier route of one of `kinds` has, on a router that `shares_router` with us.
    pub(super) fn claim(
        &mut self,
        host: &str,
        kinds: &[Kind],
        shares_router: impl Fn(&Value) -> bool,
    ) -> Result<(), Blocked> {
        let is_ours = |route: &Value| {
            route["metadata"]["namespace"] == *self.site.namespace && mark(route, EXPOSES) == self.site.service
        };
        let claimants = kinds.iter().flat_map(|kind| self.observed.by_index(*kind, host).map(|route| (*kind, route)));
        let mut claimants: Vec<(Kind, &Value)> =
            claimants.filter(|(_, route)| !is_terminating(route) && (is_ours(route) || shares_router(route))).collect();
        // This is the order by which Gateway API settles a conflict.
        claimants.sort_by_key(|(_, route)| seniority(route));
        let Some((kind, first)) = claimants.first().filter(|(_, first)| !is_ours(first)) else { return Ok(()) };

        let holder: String = if first["metadata"]["namespace"] == *self.site.namespace {
            format!("{kind}/{}", text(&first["metadata"]["name"]))
        } else {
            format!("an earlier {kind} in another namespace")
        };
        let message: String = format!("the host {host} belongs to {holder}; choose another name or host");
        let Some((_, own)) = claimants.iter().find(|(_, route)| is_ours(route)) else {
            return Err(Blocked::stall("HostTaken", message));
        };
        // Two of ours were made in the same moment, and the later must not share the traffic. An old route that is
        // edited to look like one of ours must not get a working one deleted.
        let [first_made, own_made] = [first, own]
            .map(|route| text(&route["metadata"]["creationTimestamp"]).parse::<Timestamp>().unwrap_or_default());
        self.drops_route = !mark(first, EXPOSES).is_empty() && own_made.duration_since(first_made) <= SAME_MOMENT;
        Err(Blocked::stall("HostTaken", message))
    }
}
