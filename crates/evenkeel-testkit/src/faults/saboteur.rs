//! Sees every request and step of one run, and lets the armed fault befall one.

use std::sync::Arc;

use anyhow::Result;
use axum::body::Body;
use axum::response::Response;
use http::{Method, StatusCode};
use parking_lot::Mutex;
use tokio::sync::Notify;

use super::fault::{Mishap, Point, Record, Trouble};
use super::mirror::Mirror;
use crate::proxy::{Interceptor, refusal, relay};

/// How often a request is refused before a quota or a missing permission is mended.
const REFUSALS: usize = 2;

type Request = http::Request<Vec<u8>>;

pub struct Saboteur {
    pub(super) upstream: kube::Client,
    pub(super) mirror: Arc<Mirror>,
    pub(super) scene: Mutex<Scene>,
    /// Tells the run that there is something for it to do.
    pub(super) alarm: Notify,
}

#[derive(Default)]
pub struct Scene {
    pub armed: Option<Trouble>,
    /// How often the fault has struck.
    pub struck: usize,
    pub record: Record,
    /// The operator is as good as dead, and nothing more of it gets through.
    pub crashed: bool,
    pub late: Option<Request>,
    /// All writes and steps so far, and the last.
    pub writes: usize,
    pub last_write: String,
    pub reads: usize,
}

/// A request's path, taken apart.
struct Call {
    /// With no namespace: `/apis/apps/v1/statefulsets`.
    collection: String,
    /// `statefulsets/orders/status`.
    object: String,
    is_local: bool,
}

impl Saboteur {
    pub fn into_interceptor(self: Arc<Self>) -> Interceptor {
        Box::new(move |request| {
            let this = self.clone();
            Box::pin(async move { this.intercept(request).await })
        })
    }

    async fn intercept(&self, mut request: Request) -> Result<Response> {
        let call = Call::new(request.uri().path(), &self.mirror.namespace);
        if call.is_local && !call.collection.ends_with("/events") {
            self.mirror.follow(&call.collection).await?;
        }
        let (is_write, is_deletion): (bool, bool) =
            (request.method() != Method::GET, request.method() == Method::DELETE);
        if self.forbids(&call, is_write) {
            // Nobody may do anything, so the refusal is the server's own.
            request.headers_mut().insert("impersonate-user", http::HeaderValue::from_static("nobody"));
        }
        if !is_write {
            self.scene.lock().reads += 1;
            return relay(&self.upstream, request).await;
        }

        let mishap: Option<Mishap> =
            self.arrive(format!("{} {}", request.method().as_str().to_lowercase(), call.object)).await;
        let reply: Response = match mishap {
            Some(Mishap::ServerError) => return Ok(refusal(StatusCode::INTERNAL_SERVER_ERROR, "InternalError")),
            Some(Mishap::Conflict) => return Ok(refusal(StatusCode::CONFLICT, "Conflict")),
            Some(Mishap::Throttled) => return Ok(refusal(StatusCode::TOO_MANY_REQUESTS, "TooManyRequests")),
            Some(Mishap::Late) => {
                self.scene.lock().late = Some(request);
                return Ok(refusal(StatusCode::GATEWAY_TIMEOUT, "Timeout"));
            }
            _ => relay(&self.upstream, request).await?,
        };
        self.note_reply(&call, is_deletion, reply.status());
        match mishap {
            Some(Mishap::CrashAfter) => self.crash().await,
            Some(Mishap::LostReply) => {
                let reset = futures::stream::once(async {
                    std::io::Result::<Vec<u8>>::Err(std::io::ErrorKind::ConnectionReset.into())
                });
                Ok(Response::new(Body::from_stream(reset)))
            }
            _ => Ok(reply),
        }
    }

    pub(super) async fn step(&self, text: &str, change: impl FnOnce() -> Result<(), String>) -> Result<(), String> {
        match self.arrive(format!("step {text}")).await {
            None => change(),
            Some(Mishap::CrashAfter) => {
                let _ = change();
                self.crash().await
            }
            Some(Mishap::LostReply) => change().and(Err("the reply was lost".to_owned())),
            Some(_) => Err("an injected fault".to_owned()),
        }
    }

    /// Records a write or a step, and says what befalls it. It does not return if that is the end of it.
    async fn arrive(&self, action: String) -> Option<Mishap> {
        let mishap: Option<Mishap> = self.scene.lock().arrive(action);
        self.alarm.notify_one();
        match mishap {
            Some(Mishap::CrashBefore) => self.crash().await,
            Some(Mishap::Hang) => std::future::pending().await,
            _ => mishap,
        }
    }

    async fn crash<T>(&self) -> T {
        self.scene.lock().crashed = true;
        self.alarm.notify_one();
        std::future::pending().await
    }

    fn forbids(&self, call: &Call, is_write: bool) -> bool {
        let mut scene = self.scene.lock();
        let collection: String = call.collection.clone();
        let this: Trouble = if is_write { Trouble::MayNotWrite(collection) } else { Trouble::MayNotRead(collection) };
        let forbids: bool = scene.armed == Some(this) && scene.struck < REFUSALS;
        scene.struck += usize::from(forbids);
        forbids
    }

    fn note_reply(&self, call: &Call, is_deletion: bool, status: StatusCode) {
        if is_deletion && status.is_success() && call.object.starts_with("pods/") {
            self.mirror.seen.view.lock().counts.add(format!("the operator deleted {}", call.object));
        }
        let mut scene = self.scene.lock();
        scene.record.written.push((call.collection.clone(), status == StatusCode::CREATED));
        scene.record.in_vain += usize::from(status == StatusCode::NOT_FOUND && !is_deletion);
        scene.record.made.extend((status == StatusCode::CREATED).then(|| call.object.clone()));
        if status == StatusCode::FORBIDDEN && matches!(scene.armed, Some(Trouble::Quota(_))) {
            scene.struck += 1;
        }
    }
}

impl Scene {
    fn arrive(&mut self, action: String) -> Option<Mishap> {
        if self.crashed {
            return Some(Mishap::Hang);
        }
        let point = Point { earlier: self.record.points.iter().filter(|point| point.action == action).count(), action };
        (self.writes, self.last_write) = (self.writes + 1, point.action.clone());
        self.record.points.push(point.clone());
        let Some(Trouble::At(_, mishap)) =
            self.armed.as_ref().filter(|armed| matches!(armed, Trouble::At(at, _) if *at == point))
        else {
            return None;
        };
        self.struck += 1;
        Some(*mishap)
    }

    /// Watches are dropped as the operator writes, ever more rarely, so that it has the time to resume them.
    pub fn is_drop_due(&mut self) -> bool {
        let is_due: bool = self.armed == Some(Trouble::WatchesDrop) && self.record.points.len() >= self.struck.pow(2);
        self.struck += usize::from(is_due);
        is_due
    }

    /// An operator may exit if it cannot fill its caches or keep its Lease, as those on controller-runtime do.
    pub fn allows_exit(&self) -> bool {
        self.struck > 0
            && match &self.armed {
                Some(Trouble::MayNotRead(_)) => true,
                Some(Trouble::MayNotWrite(collection)) => collection.ends_with("/leases"),
                Some(Trouble::At(point, _)) => point.action.split([' ', '/']).any(|part| part == "leases"),
                _ => false,
            }
    }

    pub fn has_been_refused_enough(&self) -> bool {
        self.struck >= REFUSALS
    }
}

impl Call {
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
        let at = |action: &str| Trouble::At(Point { action: action.to_owned(), earlier: 0 }, Mishap::ServerError);
        for (kind, struck, expected) in [
            (Trouble::MayNotRead("/api/v1/secrets".to_owned()), 1, true),
            (Trouble::MayNotRead("/api/v1/secrets".to_owned()), 0, false),
            (Trouble::MayNotWrite("/api/v1/secrets".to_owned()), 1, false),
            (Trouble::MayNotWrite("/apis/coordination.k8s.io/v1/leases".to_owned()), 1, true),
            (at("put leases/leader"), 1, true),
            (at("patch secrets/password"), 1, false),
            (Trouble::WatchesDrop, 1, false),
        ] {
            let state = Scene { armed: Some(kind.clone()), struck, ..Scene::default() };
            assert_eq!(state.allows_exit(), expected, "{kind:?}");
        }
    }
}
