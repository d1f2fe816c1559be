//! A proxy in front of the API server that misbehaves on request.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use axum::serve::ListenerExt;
use futures::StreamExt;
use futures::future::BoxFuture;
use http::StatusCode;
use parking_lot::Mutex;
use serde_json::json;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use crate::{Cluster, kubeconfig};

/// Answers each request in place of [`relay`].
pub(crate) type Interceptor = Box<dyn Fn(http::Request<Vec<u8>>) -> BoxFuture<'static, Result<Response>> + Send + Sync>;

/// Forwards requests as the administrator, except those that a fault catches. It does not carry port-forwards.
pub struct Proxy {
    address: SocketAddr,
    kubeconfig: PathBuf,
    shared: Arc<Shared>,
    _server: AbortOnDropHandle<std::io::Result<()>>,
}

struct Shared {
    upstream: kube::Client,
    interceptor: Option<Interceptor>,
    faults: Mutex<Faults>,
    write_held: tokio::sync::Notify,
}

#[derive(Default)]
struct Faults {
    /// Cancelled to end the watches that are open.
    watches: CancellationToken,
    /// Cancelled when the outage is over.
    outage: Option<CancellationToken>,
    /// The paths of watches that must list again before they may resume.
    expired: BTreeSet<String>,
    watched: BTreeSet<String>,
    writes_left: Option<usize>,
    refused: Option<String>,
    throttled_writes: usize,
    lag: Duration,
}

impl Proxy {
    /// Starts a proxy on loopback, with no fault.
    pub async fn start(cluster: &Cluster) -> Result<Self> {
        Self::with_interceptor(cluster, upstream(cluster).await?, None).await
    }

    pub(crate) async fn with_interceptor(
        cluster: &Cluster,
        upstream: kube::Client,
        interceptor: Option<Interceptor>,
    ) -> Result<Self> {
        let shared =
            Arc::new(Shared { upstream, interceptor, faults: Mutex::default(), write_held: Default::default() });
        let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let address = listener.local_addr()?;
        let kubeconfig = cluster.dir().join(format!("proxy-{}.kubeconfig", address.port()));
        kubeconfig::write(&kubeconfig, &json!({"server": format!("http://{address}")}), &json!({}))?;
        let router = axum::Router::new().fallback(handle).with_state(shared.clone());
        let listener = listener.tap_io(|connection| drop(connection.set_nodelay(true)));
        let server = AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, router).into_future()));
        Ok(Self { address, kubeconfig, shared, _server: server })
    }

    /// Settings for a client that goes through the proxy.
    pub fn config(&self) -> Result<kube::Config> {
        Ok(kube::Config::new(format!("http://{}", self.address).parse()?))
    }

    /// A kubeconfig for a process that goes through the proxy.
    pub fn kubeconfig(&self) -> PathBuf {
        self.kubeconfig.clone()
    }

    /// Ends every watch. They can resume at once.
    pub fn drop_watches(&self) {
        std::mem::take(&mut self.shared.faults.lock().watches).cancel();
    }

    /// Holds back what each watch delivers, for this long.
    pub fn delay_watches(&self, lag: Duration) {
        self.shared.faults.lock().lag = lag;
    }

    /// Ends every watch, and leaves new ones unanswered until [`Proxy::expire_watches`].
    pub fn cut_watches(&self) {
        let mut faults = self.shared.faults.lock();
        faults.outage = Some(CancellationToken::new());
        std::mem::take(&mut faults.watches).cancel();
    }

    /// Ends the outage with `410 Gone` for each watch, so what happened meanwhile is never delivered as events.
    pub fn expire_watches(&self) {
        let mut faults = self.shared.faults.lock();
        faults.expired = faults.watched.clone();
        if let Some(outage) = faults.outage.take() {
            outage.cancel();
        }
    }

    /// Lets `count` more writes through. Later ones hang, and never reach the server. `None` lifts the limit.
    pub fn limit_writes(&self, count: Option<usize>) {
        self.shared.faults.lock().writes_left = count;
    }

    /// Returns once a write has run into the limit: the moment to crash its sender.
    pub async fn write_held(&self) {
        self.shared.write_held.notified().await;
    }

    /// Answers the next `count` writes with 429. Like priority and fairness, it asks for a pause, of two seconds, in
    /// a header alone.
    pub fn throttle_writes(&self, count: usize) {
        self.shared.faults.lock().throttled_writes = count;
    }

    /// Answers 503 to each request whose path and query contain `text`. `None` lifts the fault.
    pub fn refuse(&self, text: Option<&str>) {
        self.shared.faults.lock().refused = text.map(str::to_owned);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.drop_watches();
    }
}

/// A client that sends each request once.
pub(crate) async fn upstream(cluster: &Cluster) -> Result<kube::Client> {
    let mut config = cluster.config().await?;
    config.default_retry = false;
    Ok(config.try_into()?)
}

/// A refusal, as the API server words one.
pub(crate) fn refusal(code: StatusCode, reason: &str) -> Response {
    let status = json!({
        "kind": "Status",
        "status": "Failure",
        "reason": reason,
        "message": "an injected fault",
        "code": code.as_u16(),
        "details": {"retryAfterSeconds": 1},
    });
    (code, status.to_string()).into_response()
}

pub(crate) async fn relay(upstream: &kube::Client, request: http::Request<Vec<u8>>) -> Result<Response> {
    Ok(upstream.send(request.map(Into::into)).await?.map(Body::new))
}

async fn handle(State(shared): State<Arc<Shared>>, request: axum::extract::Request) -> Response {
    forward(&shared, request).await.unwrap_or_else(|error| (StatusCode::BAD_GATEWAY, error.to_string()).into_response())
}

async fn forward(shared: &Arc<Shared>, request: axum::extract::Request) -> Result<Response> {
    let (mut head, body) = request.into_parts();
    let path = head.uri.path().to_owned();
    if shared.faults.lock().refused.as_ref().is_some_and(|text| head.uri.to_string().contains(text)) {
        return Ok(StatusCode::SERVICE_UNAVAILABLE.into_response());
    }
    if head.method != http::Method::GET && shared.faults.lock().throttle_write() {
        let wait = [(http::header::RETRY_AFTER, "2")];
        return Ok(
            (StatusCode::TOO_MANY_REQUESTS, wait, "Too many requests, please try again later.\n").into_response()
        );
    }
    if head.method != http::Method::GET && !shared.faults.lock().admit_write() {
        shared.write_held.notify_one();
        return std::future::pending().await;
    }

    let mut cut = CancellationToken::new();
    let is_watch = head.uri.query().is_some_and(|query| query.contains("watch=true"));
    if is_watch {
        // One path can have several watches, which differ in their selectors.
        let selector = head.uri.query().into_iter().flat_map(|q| q.split('&')).find(|p| p.starts_with("labelSelector"));
        let watch = format!("{path}?{}", selector.unwrap_or_default());
        let outage = {
            let mut faults = shared.faults.lock();
            faults.watched.insert(watch.clone());
            cut = faults.watches.clone();
            faults.outage.clone()
        };
        if let Some(outage) = outage {
            outage.cancelled().await;
        }
        if shared.faults.lock().expired.remove(&watch) {
            let gone = json!({"kind": "Status", "status": "Failure", "reason": "Expired", "code": 410});
            return Ok(format!("{}\n", json!({"type": "ERROR", "object": gone})).into_response());
        }
    }

    head.headers.remove(http::header::HOST);
    let body = axum::body::to_bytes(body, usize::MAX).await?.to_vec();
    let request = http::Request::from_parts(head, body);
    let reply = match &shared.interceptor {
        Some(intercept) => intercept(request).await?,
        None => relay(&shared.upstream, request).await?,
    };
    let shared = shared.clone();
    let delay = move |chunk| {
        let lag = if is_watch { shared.faults.lock().lag } else { Duration::ZERO };
        async move {
            if !lag.is_zero() {
                tokio::time::sleep(lag).await;
            }
            chunk
        }
    };
    Ok(reply.map(|body| {
        Body::from_stream(body.into_data_stream().map(delay).buffered(1000).take_until(cut.cancelled_owned()))
    }))
}

impl Faults {
    fn throttle_write(&mut self) -> bool {
        self.throttled_writes.checked_sub(1).map(|left| self.throttled_writes = left).is_some()
    }

    fn admit_write(&mut self) -> bool {
        let admitted = self.writes_left != Some(0);
        self.writes_left = self.writes_left.map(|left| left.saturating_sub(1));
        admitted
    }
}
