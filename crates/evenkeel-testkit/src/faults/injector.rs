//! Records every request and step of one run, and injects the armed fault.

use std::sync::Arc;

use anyhow::Result;
use axum::body::Body;
use axum::response::Response;
use http::{Method, StatusCode};
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use super::cache::NamespaceCache;
use super::fault::{FaultKind, Point, RequestFault, WriteLog};
use crate::proxy::{Interceptor, refusal, relay};

/// How often a request is refused before a quota or a missing permission is lifted.
const MAX_REFUSALS: usize = 2;

/// Tells the processes of a run apart.
pub const PROCESS_HEADER: &str = "x-fault-kit-process";

type Request = http::Request<Vec<u8>>;

pub struct Injector {
    pub(super) upstream: kube::Client,
    pub(super) cache: Arc<NamespaceCache>,
    pub(super) state: Mutex<InjectorState>,
    /// Wakes the run after a write or a crash.
    pub(super) wake: Notify,
    /// Whether the run has two processes.
    pub(super) is_shared: bool,
}

#[derive(Default)]
pub struct InjectorState {
    pub armed: Option<FaultKind>,
    /// How often the fault has struck.
    pub struck: usize,
    pub log: WriteLog,
    /// The operator counts as crashed, so its writes hang until the run kills it.
    pub crashed: bool,
    /// A write that timed out. The run sends it once the operator has converged.
    pub late: Option<Request>,
    /// The number of writes and steps so far.
    pub writes: usize,
    pub last_write: String,
    pub reads: usize,
    pub handover: Option<Handover>,
}

/// One of two processes has dropped out.
pub struct Handover {
    pub ousted: usize,
    pub is_frozen: bool,
    /// Whether the other has written since.
    pub is_taken_over: bool,
    pub thawed: CancellationToken,
    /// What it wrote once it had thawed.
    pub trespass: Option<String>,
}

/// A request's path, taken apart.
struct RequestPath {
    /// With no namespace: `/apis/apps/v1/statefulsets`.
    collection: String,
    /// `statefulsets/orders/status`.
    object: String,
    is_local: bool,
}

impl Injector {
    pub fn into_interceptor(self: Arc<Self>) -> Interceptor {
        Box::new(move |request| {
            let this = self.clone();
            Box::pin(async move { this.intercept(request).await })
        })
    }

    async fn intercept(&self, mut request: Request) -> Result<Response> {
        let path = RequestPath::new(request.uri().path(), &self.cache.namespace);
        if self.is_shared && path.collection.ends_with("/leases") {
            return relay(&self.upstream, request).await;
        }
        if path.is_local && !path.collection.ends_with("/events") {
            self.cache.watch_collection(&path.collection).await?;
        }
        let (is_write, is_deletion) = (request.method() != Method::GET, request.method() == Method::DELETE);
        if self.forbids(&path, is_write) {
            // The user `nobody` has no rights, so the API server itself answers 403.
            request.headers_mut().insert("impersonate-user", http::HeaderValue::from_static("nobody"));
        }
        if !is_write {
            self.state.lock().reads += 1;
            return relay(&self.upstream, request).await;
        }

        let process = request.headers().get(PROCESS_HEADER).and_then(|value| value.to_str().ok()?.parse().ok());
        let action = format!("{} {}", request.method().as_str().to_lowercase(), path.object);
        let request_fault = self.record_write(process.unwrap_or(0), action).await;
        let reply = match request_fault {
            Some(RequestFault::ServerError) => return Ok(refusal(StatusCode::INTERNAL_SERVER_ERROR, "InternalError")),
            Some(RequestFault::Conflict) => return Ok(refusal(StatusCode::CONFLICT, "Conflict")),
            Some(RequestFault::Throttled) => return Ok(refusal(StatusCode::TOO_MANY_REQUESTS, "TooManyRequests")),
            Some(RequestFault::Late | RequestFault::FrozenBefore) => {
                self.state.lock().late = Some(request);
                self.until_thawed().await;
                return Ok(refusal(StatusCode::GATEWAY_TIMEOUT, "Timeout"));
            }
            _ => relay(&self.upstream, request).await?,
        };
        self.record_reply(&path, is_deletion, reply.status());
        match request_fault {
            Some(RequestFault::CrashAfter) => self.crash().await,
            Some(RequestFault::LostReply) => {
                let reset = futures::stream::once(async {
                    std::io::Result::<Vec<u8>>::Err(std::io::ErrorKind::ConnectionReset.into())
                });
                Ok(Response::new(Body::from_stream(reset)))
            }
            Some(RequestFault::Killed | RequestFault::FrozenAfter) => {
                self.until_thawed().await;
                Ok(reply)
            }
            _ => Ok(reply),
        }
    }

    pub(super) async fn step(
        &self,
        process: usize,
        text: &str,
        change: impl FnOnce() -> Result<(), String>,
    ) -> Result<(), String> {
        match self.record_write(process, format!("step {text}")).await {
            None => change(),
            Some(RequestFault::Killed | RequestFault::FrozenAfter) => {
                let outcome = change();
                self.until_thawed().await;
                outcome
            }
            Some(RequestFault::CrashAfter) => {
                let _ = change();
                self.crash().await
            }
            Some(RequestFault::LostReply) => change().and(Err("the reply was lost".to_owned())),
            Some(_) => Err("an injected fault".to_owned()),
        }
    }

    /// Records a write or a step, and returns its fault. It never returns for a hang, or a crash before the write.
    async fn record_write(&self, process: usize, action: String) -> Option<RequestFault> {
        let request_fault = self.state.lock().record_write(process, action);
        self.wake.notify_one();
        match request_fault {
            Some(RequestFault::CrashBefore) => self.crash().await,
            Some(RequestFault::Hang) => std::future::pending().await,
            _ => request_fault,
        }
    }

    /// It returns at once where no process has dropped out, and never for one that was killed.
    async fn until_thawed(&self) {
        let thawed = self.state.lock().handover.as_ref().map(|handover| handover.thawed.clone());
        if let Some(thawed) = thawed {
            thawed.cancelled().await;
        }
    }

    async fn crash<T>(&self) -> T {
        self.state.lock().crashed = true;
        self.wake.notify_one();
        std::future::pending().await
    }

    fn forbids(&self, path: &RequestPath, is_write: bool) -> bool {
        let mut state = self.state.lock();
        let collection = path.collection.clone();
        let this = if is_write { FaultKind::MayNotWrite(collection) } else { FaultKind::MayNotRead(collection) };
        let forbids = state.armed == Some(this) && state.struck < MAX_REFUSALS;
        state.struck += usize::from(forbids);
        forbids
    }

    fn record_reply(&self, path: &RequestPath, is_deletion: bool, status: StatusCode) {
        if is_deletion && status.is_success() && path.object.starts_with("pods/") {
            self.cache.store.contents.lock().counts.add(format!("the operator deleted {}", path.object));
        }
        let mut state = self.state.lock();
        state.log.written.push((path.collection.clone(), status == StatusCode::CREATED));
        state.log.not_found += usize::from(status == StatusCode::NOT_FOUND && !is_deletion);
        state.log.created.extend((status == StatusCode::CREATED).then(|| path.object.clone()));
        if status == StatusCode::FORBIDDEN && matches!(state.armed, Some(FaultKind::Quota(_))) {
            state.struck += 1;
        }
    }
}

impl InjectorState {
    fn record_write(&mut self, process: usize, action: String) -> Option<RequestFault> {
        match &mut self.handover {
            Some(handover) if handover.ousted == process => {
                handover.trespass = handover.thawed.is_cancelled().then_some(action);
                return Some(RequestFault::Hang);
            }
            Some(handover) => handover.is_taken_over = true,
            None if self.crashed => return Some(RequestFault::Hang),
            None => {}
        }
        let point = Point { earlier: self.log.points.iter().filter(|point| point.action == action).count(), action };
        (self.writes, self.last_write) = (self.writes + 1, point.action.clone());
        self.log.points.push(point.clone());
        let Some(FaultKind::At(_, request_fault)) =
            self.armed.as_ref().filter(|armed| matches!(armed, FaultKind::At(at, _) if *at == point))
        else {
            return None;
        };
        self.struck += 1;
        let is_frozen = matches!(request_fault, RequestFault::FrozenBefore | RequestFault::FrozenAfter);
        if is_frozen || *request_fault == RequestFault::Killed {
            let thawed = CancellationToken::new();
            self.handover = Some(Handover { ousted: process, is_frozen, is_taken_over: false, thawed, trespass: None });
        }
        Some(*request_fault)
    }

    /// Watches are dropped as the operator writes, ever more rarely, so that it has the time to resume them.
    pub fn is_drop_due(&mut self) -> bool {
        let is_due = self.armed == Some(FaultKind::WatchesDrop) && self.log.points.len() >= self.struck.pow(2);
        self.struck += usize::from(is_due);
        is_due
    }

    /// An operator may exit if it cannot fill its caches or keep its Lease, as those on controller-runtime do.
    pub fn allows_exit(&self) -> bool {
        self.struck > 0
            && match &self.armed {
                Some(FaultKind::MayNotRead(_)) => true,
                Some(FaultKind::MayNotWrite(collection)) => collection.ends_with("/leases"),
                Some(FaultKind::At(point, _)) => point.action.split([' ', '/']).any(|part| part == "leases"),
                _ => false,
            }
    }

    pub fn has_been_refused_enough(&self) -> bool {
        self.struck >= MAX_REFUSALS
    }
}

impl RequestPath {
    fn new(path: &str, namespace: &str) -> Self {
        let Some((root, object)) = path.split_once(&format!("/namespaces/{namespace}/")) else {
            return Self { collection: path.to_owned(), object: path.to_owned(), is_local: false };
        };
        let plural: &str = object.split('/').next().unwrap_or_default();
        Self { collection: format!("{root}/{plural}"), object: object.to_owned(), is_local: true }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_denied_read_or_a_fault_on_a_lease_allows_an_exit() {
        let at =
            |action: &str| FaultKind::At(Point { action: action.to_owned(), earlier: 0 }, RequestFault::ServerError);
        for (kind, struck, expected) in [
            (FaultKind::MayNotRead("/api/v1/secrets".to_owned()), 1, true),
            (FaultKind::MayNotRead("/api/v1/secrets".to_owned()), 0, false),
            (FaultKind::MayNotWrite("/api/v1/secrets".to_owned()), 1, false),
            (FaultKind::MayNotWrite("/apis/coordination.k8s.io/v1/leases".to_owned()), 1, true),
            (at("put leases/leader"), 1, true),
            (at("patch secrets/password"), 1, false),
            (FaultKind::WatchesDrop, 1, false),
        ] {
            let state = InjectorState { armed: Some(kind.clone()), struck, ..InjectorState::default() };
            assert_eq!(state.allows_exit(), expected, "{kind:?}");
        }
    }
}
