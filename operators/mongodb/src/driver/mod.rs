//! Talks to each mongod over the network, as the members' own account.

mod accounts;
mod connection;
mod credentials;
mod endpoint;
mod error;
mod perform;
mod probe;
mod reconfigure;
mod reloads;
mod scram;
mod session;
#[cfg(test)]
mod tests;
mod tls_proxy;
mod verifier;

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::{Duration, Instant};

use evenkeel::{Dialer, Driver, Observed, Resource};
use futures::future::join_all;

use crate::certificates::Certificates;
use crate::keyfile::Keys;
use crate::layout::{Layout, ordinals};
use crate::mongod_config;
use crate::report::{Answer, ProbeFailure, Report};
use crate::spec::Spec;
use crate::step::Step;
use connection::Connection;
use endpoint::Endpoint;
pub use error::Error;
pub use probe::{documents, number};
use reloads::Reloads;
pub use session::Session;
pub use verifier::MemberVerifier;

/// A mongod that takes longer to describe itself counts as down.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);
const LAG_RECHECK_DELAY: Duration = Duration::from_millis(100);

/// Open connections to one set's pods, by ordinal.
#[derive(Default)]
pub struct MongoDriver {
    connections: BTreeMap<u32, Connection>,
    reloads: Reloads,
}

impl Driver<Spec> for MongoDriver {
    type Report = Report;
    type Step = Step;

    async fn observe(&mut self, resource: &Resource<Spec>, observed: &Observed, dialer: &Dialer) -> Report {
        let layout = Layout::new(resource, "");
        let mut connections = std::mem::take(&mut self.connections);
        let keys = Keys::live(&layout, observed);
        let (Some(_), Some(usual_port)) = (keys.newest(), layout.live_port(observed)) else { return Report::default() };
        let certificates = Certificates::live(&layout, observed);
        let pods =
            Vec::from_iter(ordinals().filter_map(|ordinal| Some((ordinal, layout.live_pod(observed, ordinal)?))));
        self.reloads.notice(&certificates.authorities, pods.iter().map(|(_, pod)| pod.uid.clone()), Instant::now());
        let probes = pods.into_iter().filter(|(_, pod)| pod.running && !pod.terminating).map(|(ordinal, pod)| {
            let port = mongod_config::port_of(&pod).unwrap_or(usual_port);
            let endpoint = Endpoint::new(resource, &certificates, pod, port, keys.clone());
            let probe = probe_member(connections.remove(&ordinal), endpoint, layout.namespace, dialer);
            async move { (ordinal, tokio::time::timeout(PROBE_TIMEOUT, probe).await) }
        });

        let mut report = Report { just_reloaded: self.reloads.is_recent(Instant::now()), ..Report::default() };
        for (ordinal, outcome) in join_all(probes).await {
            let outcome =
                outcome.map_or(Err(ProbeFailure::Unreachable), |done| done.map_err(|error| error.probe_failure()));
            let node = outcome.map(|(conn, answer)| {
                self.connections.insert(ordinal, conn);
                answer
            });
            report.nodes.insert(ordinal, node);
        }
        let _ = tokio::time::timeout(PROBE_TIMEOUT, self.complete(&mut report)).await;
        for (ordinal, conn) in &self.connections {
            if let Some(Ok(answer)) = report.nodes.get_mut(ordinal) {
                answer.loaded_authorities = self.reloads.loaded_authorities(&conn.endpoint.pod.uid).to_vec();
            }
        }
        report
    }

    async fn perform(&mut self, step: &Step) -> Result<(), impl Display> {
        self.take(step).await
    }
}

impl MongoDriver {
    /// Adds what only the primary knows, and asks lagging members again.
    async fn complete(&self, report: &mut Report) {
        let Some(primary) = report.primary().and_then(|(ordinal, _)| self.connections.get(&ordinal)) else { return };
        report.users = probe::accounts(primary).await.ok();
        report.write_concern = probe::write_concern(primary).await.ok().flatten();
        report.roles = probe::roles(primary).await.ok();
        report.compatibility = probe::compatibility(primary).await.ok().flatten();

        // For a moment after an idle set's first write, its secondaries seem as far behind as it was idle.
        let lagging: Vec<u32> =
            report.answers().filter(|(_, answer)| report.lags(answer)).map(|(ordinal, _)| ordinal).collect();
        if !lagging.is_empty() {
            tokio::time::sleep(LAG_RECHECK_DELAY).await;
        }
        for (ordinal, conn) in self.connections.iter().filter(|(ordinal, _)| lagging.contains(ordinal)) {
            if let Ok(answer) = probe::answer(conn).await {
                report.nodes.insert(*ordinal, Ok(answer));
            }
        }
    }
}

/// An old connection may have been closed, which says nothing about the mongod. So only a new one's failure counts.
async fn probe_member(
    conn: Option<Connection>,
    endpoint: Endpoint,
    namespace: &str,
    dialer: &Dialer,
) -> Result<(Connection, Answer), Error> {
    if let Some(conn) = conn.filter(|conn| conn.is_to(&endpoint))
        && let Ok(answer) = probe::answer(&conn).await
    {
        return Ok((conn, answer));
    }
    let conn = Connection::open(endpoint, namespace, dialer).await?;
    let answer = probe::answer(&conn).await?;
    Ok((conn, answer))
}
