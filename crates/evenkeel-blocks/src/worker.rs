//! A pod of the operator's own image that does long work, and says over HTTP how far it has got.
//!
//! Asking it costs no API request, and it needs no access to Kubernetes.

use std::convert::Infallible;
use std::fmt::Display;
use std::io;
use std::marker::PhantomData;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::Duration;

use evenkeel::{Dialer, Driver, Observed, Resource, Tunnel};
use reqwest::Client;
use reqwest::redirect::Policy;
use serde::de::DeserializeOwned;
use tokio::net::TcpListener;

/// Where a worker serves its report, at the path `/`.
pub const PORT: u16 = 8080;
const TIMEOUT: Duration = Duration::from_secs(5);
const MAX_REPORT: u64 = 1 << 20;

/// What a worker says of itself, as JSON.
pub trait Report: DeserializeOwned + Send + Sync + 'static {
    /// The key of a label that only its pod has, among those of its resource.
    const LABEL: &str;
}

/// Its report is `None` while the worker does not answer. It keeps its way to the pod with this uid open.
pub struct WorkerDriver<R>(Option<(String, Tunnel, Client)>, PhantomData<R>);

impl<R> Default for WorkerDriver<R> {
    fn default() -> Self {
        Self(None, PhantomData)
    }
}

impl<Spec: Sync, R: Report> Driver<Spec> for WorkerDriver<R> {
    type Report = Option<R>;
    type Step = Infallible;

    async fn observe(&mut self, resource: &Resource<Spec>, observed: &Observed, dialer: &Dialer) -> Option<R> {
        let kept = self.0.take();
        let pod = observed.pods().find(|pod| pod.labels.contains_key(R::LABEL) && pod.running && !pod.terminating)?;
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

/// The worker's end.
pub async fn listen() -> io::Result<TcpListener> {
    let everywhere: [SocketAddr; 2] = [(Ipv6Addr::UNSPECIFIED, PORT).into(), (Ipv4Addr::UNSPECIFIED, PORT).into()];
    TcpListener::bind(&everywhere[..]).await
}

/// The operator's own image, if it was told of one. `render` has a placeholder.
pub fn image(own: &Option<String>, observed: &Observed) -> Option<String> {
    own.clone().or_else(|| observed.placeholder(|| "<evenkeel's image>".to_owned()))
}
