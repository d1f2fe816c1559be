//! Talks to each mongod over the network, as the members' own account.

mod accounts;
mod credentials;
mod endpoint;
mod error;
mod link;
mod perform;
mod probe;
mod reconfigure;
mod relay;
mod reloads;
mod scram;
#[cfg(test)]
mod tests;
mod trust;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::{Duration, Instant};

use evenkeel::{Dialer, Driver, Observed, Pod, Resource};
use futures::future::join_all;

use crate::certificates::Certificates;
use crate::layout::{Layout, ordinals};
use crate::report::{Answer, Report, Silence};
use crate::spec::Spec;
use crate::step::Step;
use endpoint::Endpoint;
use link::Link;
use reloads::Reloads;

/// A mongod that takes longer to describe itself counts as down.
const PROBE_LIMIT: Duration = Duration::from_secs(5);
const SECOND_LOOK: Duration = Duration::from_millis(100);

/// Open connections to one set's pods, by ordinal.
#[derive(Default)]
pub struct Mongods {
    links: BTreeMap<u32, Link>,
    reloads: Reloads,
}

impl Driver<Spec> for Mongods {
    type Report = Report;
    type Step = Step;

    async fn observe(&mut self, resource: &Resource<Spec>, observed: &Observed, dialer: &Dialer) -> Report {
        let layout = Layout::new(resource, "");
        let mut links: BTreeMap<u32, Link> = std::mem::take(&mut self.links);
        let (Some(key), Some(port)) = (layout.key(observed), layout.live_port(observed)) else {
            return Report::default();
        };
        let certificates = Certificates::live(&layout, observed);
        let pods: Vec<(u32, Pod)> =
            ordinals().filter_map(|ordinal| Some((ordinal, layout.live_pod(observed, ordinal)?))).collect();
        self.reloads.notice(&certificates.authorities, pods.iter().map(|(_, pod)| pod.uid.clone()), Instant::now());
        let visits = pods.into_iter().filter(|(_, pod)| pod.running && !pod.terminating).map(|(ordinal, pod)| {
            let (link, endpoint) =
                (links.remove(&ordinal), Endpoint::new(resource, &certificates, pod, port, key.clone()));
            async move {
                (ordinal, tokio::time::timeout(PROBE_LIMIT, visit(link, endpoint, layout.namespace, dialer)).await)
            }
        });

        let mut report = Report { just_reloaded: self.reloads.is_recent(Instant::now()), ..Report::default() };
        for (ordinal, outcome) in join_all(visits).await {
            let node: Result<Answer, Silence> = outcome.unwrap_or(Err(Silence::Unreachable)).map(|(link, answer)| {
                self.links.insert(ordinal, link);
                answer
            });
            report.nodes.insert(ordinal, node);
        }
        let _ = tokio::time::timeout(PROBE_LIMIT, self.complete(&mut report)).await;
        for (ordinal, link) in &self.links {
            if let Some(Ok(answer)) = report.nodes.get_mut(ordinal) {
                answer.surely_loaded = self.reloads.surely_loaded(&link.endpoint.pod.uid).to_vec();
            }
        }
        report
    }

    async fn perform(&mut self, step: &Step) -> Result<(), impl Display> {
        self.take(step).await
    }
}

impl Mongods {
    /// Adds what can be asked only once the primary is known.
    async fn complete(&self, report: &mut Report) {
        let Some(primary) = report.primary().and_then(|(ordinal, _)| self.links.get(&ordinal)) else { return };
        report.users = probe::accounts(primary).await.ok();
        report.write_concern = probe::write_concern(primary).await.ok().flatten();
        report.roles = probe::roles(primary).await.ok();
        report.compatibility = probe::compatibility(primary).await.ok().flatten();

        // For a moment after an idle set's first write, its secondaries seem as far behind as it was idle.
        let lagging: Vec<u32> =
            report.answers().filter(|(_, answer)| report.lags(answer)).map(|(ordinal, _)| ordinal).collect();
        if !lagging.is_empty() {
            tokio::time::sleep(SECOND_LOOK).await;
        }
        for (ordinal, link) in self.links.iter().filter(|(ordinal, _)| lagging.contains(ordinal)) {
            if let Ok(answer) = probe::answer(link).await {
                report.nodes.insert(*ordinal, Ok(answer));
            }
        }
    }
}

/// An old connection may have been closed, which says nothing about the mongod. So only a new one's failure counts.
async fn visit(
    link: Option<Link>,
    endpoint: Endpoint,
    namespace: &str,
    dialer: &Dialer,
) -> Result<(Link, Answer), Silence> {
    if let Some(link) = link.filter(|link| link.leads_to(&endpoint))
        && let Ok(answer) = probe::answer(&link).await
    {
        return Ok((link, answer));
    }
    let link: Link = Link::open(endpoint, namespace, dialer).await.map_err(|error| error.silence())?;
    let answer: Answer = probe::answer(&link).await.map_err(|error| error.silence())?;
    Ok((link, answer))
}
