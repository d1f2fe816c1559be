//! Asks a worker for its report.

use std::convert::Infallible;
use std::fmt::Display;
use std::time::Duration;

use evenkeel::{Dialer, Driver, Observed, Resource, Tunnel};
use reqwest::Client;
use reqwest::redirect::Policy;

use crate::worker::{PORT, Report};

const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPORT: u64 = 1 << 20;

/// It keeps its way to the pod with this uid open.
#[derive(Default)]
pub struct WorkerDriver(Option<(String, Tunnel, Client)>);

impl<Spec: Sync> Driver<Spec> for WorkerDriver {
    type Report = Option<Report>;
    type Step = Infallible;

    async fn observe(&mut self, resource: &Resource<Spec>, observed: &Observed, dialer: &Dialer) -> Option<Report> {
        let kept = self.0.take();
        let pod = observed.pods().find(|pod| pod.running && !pod.terminating)?;
        let (uid, tunnel, client) = match kept.filter(|(uid, ..)| *uid == pod.uid) {
            Some(kept) => kept,
            None => {
                let client = Client::builder().no_proxy().redirect(Policy::none()).timeout(TIMEOUT).tls_certs_only([]);
                (pod.uid.clone(), dialer.tunnel(&resource.namespace, &pod, PORT).await.ok()?, client.build().ok()?)
            }
        };
        let reply = client.get(format!("http://{}/", tunnel.address())).send().await.ok()?;
        reply.content_length().filter(|length| *length <= MAX_REPORT)?;
        let report = reply.json().await.ok()?;
        self.0 = Some((uid, tunnel, client));
        Some(report)
    }

    async fn perform(&mut self, step: &Infallible) -> Result<(), impl Display> {
        Err::<(), _>(*step)
    }
}
