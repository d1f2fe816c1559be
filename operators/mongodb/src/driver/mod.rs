//! Talks to each mongod over the network, as the members' own account.

mod link;
mod perform;
mod probe;
mod reconfigure;
mod relay;
mod scram;

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use evenkeel::{Dialer, Driver, Kind, Observed, Pod, Resource};
use futures::future::join_all;

use crate::layout::{Layout, ordinals};
use crate::members::CONTAINER;
use crate::report::{Answer, Report, Silence};
use crate::spec::Spec;
use crate::step::Step;
use link::{Endpoint, Link};

/// A mongod that takes longer to describe itself counts as down.
const PROBE_LIMIT: Duration = Duration::from_secs(5);
const SECOND_LOOK: Duration = Duration::from_millis(100);
/// The kubelet takes up to a minute or so to deliver a new certificate, and nothing says when it has.
const RELOAD_PAUSE: Duration = Duration::from_secs(15);

/// Open connections to one set's pods, by ordinal.
#[derive(Default)]
pub struct Mongods {
    links: BTreeMap<u32, Link>,
    last_reload: Option<Instant>,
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
        let tls: bool =
            resource.spec.security.tls.enabled || observed.child(Kind::SECRET, &layout.tls_secret()).is_some();
        let pods = ordinals().filter_map(|ordinal| Some((ordinal, observed.pod(&layout.pod(ordinal), CONTAINER)?)));
        let visits = pods.filter(|(_, pod)| pod.running && !pod.terminating).map(|(ordinal, pod): (u32, Pod)| {
            let (link, endpoint) = (links.remove(&ordinal), Endpoint { pod, port, key: key.clone(), tls });
            async move {
                (ordinal, tokio::time::timeout(PROBE_LIMIT, visit(link, endpoint, layout.namespace, dialer)).await)
            }
        });

        let mut report = Report {
            just_reloaded: self.last_reload.is_some_and(|at| at.elapsed() < RELOAD_PAUSE),
            ..Report::default()
        };
        for (ordinal, outcome) in join_all(visits).await {
            let node: Result<Answer, Silence> = outcome.unwrap_or(Err(Silence::Unreachable)).map(|(link, answer)| {
                self.links.insert(ordinal, link);
                answer
            });
            report.nodes.insert(ordinal, node);
        }
        let _ = tokio::time::timeout(PROBE_LIMIT, self.complete(&mut report)).await;
        report
    }

    async fn perform(&mut self, step: &Step) -> Result<(), String> {
        let outcome: Result<(), String> =
            perform::perform(&self.links, step).await.map_err(|failure| failure.to_string());
        if let Step::ReloadCertificates { ordinals } = step {
            // Only a new connection is shown the new certificate.
            self.links.retain(|ordinal, _| !ordinals.contains(ordinal));
            self.last_reload = Some(Instant::now());
        }
        outcome
    }
}

impl Mongods {
    /// Adds what can be asked only once the primary is known.
    async fn complete(&self, report: &mut Report) {
        let Some(primary) = report.primary().and_then(|(ordinal, _)| self.links.get(&ordinal)) else { return };
        report.users = probe::accounts(primary).await.ok();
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
    let link: Link = Link::open(endpoint, namespace, dialer).await.map_err(|failure| failure.silence())?;
    let answer: Answer = probe::answer(&link).await.map_err(|failure| failure.silence())?;
    Ok((link, answer))
}
