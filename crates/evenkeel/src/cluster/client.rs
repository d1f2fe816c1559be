//! Every request but the watches and the lease. Replies to writes go into the cache.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use kube::api::{DeleteParams, GetParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::core::Status;
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use serde_json::{Value, json};
use tokio::time::Instant;
use tracing::warn;

use super::cache::{Cache, RawObject, View};
use super::lease::Fence;
use super::throttle;
use crate::object::{ApiError, Kind, Live, Refusal, Request, Role, Target, items_mut, names, text};

const TIMEOUT: Duration = Duration::from_secs(35);
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-');

/// No object has this version. So as a precondition it fails on any that exists, and an apply can only create.
const NO_VERSION: &str = "1";

/// RBAC and quotas quote nothing of a Secret but its name. Other wording is only withheld, and decides nothing.
const SAFE_TO_SHOW: [&str; 2] = ["\" is forbidden: User ", "\" is forbidden: exceeded quota"];

/// By kind and method.
pub type RequestCounts = Family<[(&'static str, &'static str); 2], Counter>;

type Built = Result<http::Request<Vec<u8>>, kube::core::request::Error>;

pub struct Client {
    inner: kube::Client,
    cache: Option<Arc<Cache>>,
    pub fence: Arc<Fence>,
    counts: RequestCounts,
    /// After a 429, no pass sends anything before this.
    resume: Mutex<Instant>,
}

impl Client {
    pub fn new(inner: kube::Client, cache: Option<Arc<Cache>>, fence: Arc<Fence>, counts: RequestCounts) -> Self {
        Self { inner, cache, fence, counts, resume: Instant::now().into() }
    }

    pub async fn send(&self, target: Target<'_>, request: Request<'_>) -> Result<Live, ApiError> {
        let view = match target.role {
            Role::Resource | Role::Status => Some(View::Served),
            Role::Child => Some(View::Children),
            Role::Pod => Some(View::Stamped),
            Role::Other => None,
        };
        let cache = self.cache.as_deref().zip(view);
        let cache = cache.filter(|_| !matches!(request, Request::Get | Request::Apply { dry_run: true, .. }));
        let key = || [if target.kind.cluster_scoped { "" } else { target.namespace }, "/", target.name].concat();
        let ticket = cache.map(|(cache, view)| cache.ticket(target.kind, view, key()));
        let reply = match request {
            Request::Apply { .. } => self.patch(target.kind, |dry_run| build(target, &request, dry_run)).await,
            _ => self.call(target.kind, build(target, &request, false)).await,
        };
        match (request, ticket) {
            (Request::Delete { live, .. }, ticket) => {
                if let (Ok(_) | Err(ApiError::Gone), Some(ticket)) = (&reply, ticket) {
                    ticket.deleted(live.uid());
                }
                Ok(Live::parse(reply?.as_bytes()))
            }
            (_, None) => Ok(object(&reply?)?.live()),
            (_, Some(ticket)) => Ok(ticket.wrote(object(&reply?)?)),
        }
    }

    /// Reads an input's content, which the cache then keeps until it changes or loses its last reader.
    pub async fn fetch_input(&self, target: Target<'_>) -> Result<Option<Live>, ApiError> {
        let reply = match self.call(target.kind, build(target, &Request::Get, false)).await {
            Err(ApiError::Gone) => return Ok(None),
            reply => reply?,
        };
        let fetched = object(&reply)?;
        self.cache.iter().for_each(|cache| cache.keep_input(target.kind, &fetched));
        Ok(Some(fetched.live()))
    }

    /// For a preview, which has no cache. An empty `namespace` means all.
    pub async fn list(&self, kind: Kind, namespace: &str, selector: &str) -> Result<Vec<Value>, ApiError> {
        let (mut objects, mut params) = (Vec::new(), ListParams::default().labels(selector).limit(200));
        loop {
            let mut page = tree(&self.call(kind, collection(kind, namespace).list(&params)).await?)?;
            objects.extend(items_mut(page.get_mut("items")).iter_mut().map(Value::take));
            match text(&page["metadata"]["continue"]) {
                "" => return Ok(objects),
                token => params = params.continue_token(token),
            }
        }
    }

    /// What the server would make of a patch by `manager`, whatever the object's version.
    pub async fn try_patch(&self, target: Target<'_>, manager: &str, patch: &Patch<&Value>) -> Result<Value, ApiError> {
        let params = PatchParams { force: matches!(patch, Patch::Apply(_)), ..PatchParams::apply(manager).dry_run() };
        let request = |_| collection(target.kind, target.namespace).patch(target.name, &params, patch);
        tree(&self.patch(target.kind, request).await?)
    }

    /// Whether RBAC lets this client do `verb`. It tells a preview's own lack of rights from a refusal of the object.
    pub async fn may(&self, verb: &str, Target { kind, namespace, name, .. }: Target<'_>) -> Result<bool, ApiError> {
        const REVIEW: Kind =
            Kind::new("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews");
        let asked =
            json!({"verb": verb, "group": kind.group(), "resource": kind.plural, "namespace": namespace, "name": name});
        let review = json!({"spec": {"resourceAttributes": asked}});
        let target = Target { kind: REVIEW, namespace: "", name: "", role: Role::Other };
        Ok(self.send(target, Request::Create { body: &review, dry_run: false }).await?.json()["status"]["allowed"]
            == true)
    }

    /// A dry run stores nothing, so if one fails without a reason too, the patch is at fault and not the storage.
    async fn patch(&self, kind: Kind, request: impl Fn(bool) -> Built) -> Result<String, ApiError> {
        let outcome = self.call(kind, request(false)).await;
        if let Err(ApiError::Unexplained(_)) = &outcome
            && let Err(ApiError::Unexplained(message)) = self.call(kind, request(true)).await
        {
            return Err(ApiError::Refused(Refusal { message, code: 500, ..Refusal::default() }));
        }
        outcome
    }

    async fn call(&self, kind: Kind, request: Built) -> Result<String, ApiError> {
        let request =
            request.map_err(|error| ApiError::Refused(Refusal { message: error.to_string(), ..Refusal::default() }))?;
        let resume = *self.resume.lock();
        if resume > Instant::now() {
            tokio::time::sleep_until(resume).await;
        }
        if !self.fence.is_held() {
            return Err(ApiError::Unavailable("this process has lost its lease".to_owned()));
        }
        let method = ["GET", "POST", "PATCH", "DELETE"].into_iter().find(|known| request.method() == *known);
        self.counts.get_or_create(&[("kind", kind.name), ("method", method.unwrap_or_default())]).inc();
        match tokio::time::timeout(TIMEOUT, self.inner.request_text(request)).await {
            Ok(Ok(reply)) => Ok(reply),
            Ok(Err(kube::Error::Api(status))) if status.code == 429 => {
                let pause = throttle::pause(&status);
                warn!(seconds = pause.as_secs(), "the API server is overloaded; pausing all requests");
                let mut resume = self.resume.lock();
                *resume = (Instant::now() + pause).max(*resume);
                Err(ApiError::Throttled)
            }
            Ok(Err(kube::Error::Api(status))) => Err(classify(kind, &status)),
            Ok(Err(error)) => Err(ApiError::Unavailable(error.to_string())),
            Err(_) => Err(ApiError::Unavailable("the API server did not answer".to_owned())),
        }
    }
}

/// An empty `namespace` means all.
pub fn collection(kind: Kind, namespace: &str) -> kube::core::Request {
    let root = if kind.group().is_empty() { "api" } else { "apis" };
    let scope = if kind.cluster_scoped || namespace.is_empty() {
        String::new()
    } else {
        format!("namespaces/{}/", utf8_percent_encode(namespace, ESCAPED))
    };
    kube::core::Request::new(format!("/{root}/{}/{scope}{}", kind.api_version, kind.plural))
}

fn build(Target { kind, namespace, name, .. }: Target<'_>, request: &Request<'_>, force_dry_run: bool) -> Built {
    // Validation would have the server parse each body twice, to warn of duplicate keys. An apply with an unknown
    // field is refused either way.
    let (collection, params) = (collection(kind, namespace), PatchParams::apply(names::MANAGER).validation_ignore());
    let replace = |over: &Live, path: &str, value: &Value| {
        let operations = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": over.version()},
            {"op": "add", "path": path, "value": value},
        ]);
        serde_json::from_value(operations).map(Patch::<()>::Json).map_err(kube::core::request::Error::SerializeBody)
    };
    match request {
        Request::Get => collection.get(name, &GetParams::default()),
        Request::Apply { body, over, dry_run } => {
            let mut metadata = body["metadata"].clone();
            metadata["resourceVersion"] = over.map_or(NO_VERSION, Live::version).into();
            if let Some(over) = over {
                metadata["uid"] = over.uid().into();
            }
            let fields = body.as_object().into_iter().flatten().map(|(name, value)| (name.as_str(), value));
            let body: BTreeMap<&str, &Value> = fields.chain([("metadata", &metadata)]).collect();
            collection.patch(
                name,
                &PatchParams { dry_run: *dry_run || force_dry_run, ..params.force() },
                &Patch::Apply(body),
            )
        }
        Request::Create { body, dry_run } => {
            let params = PostParams { dry_run: *dry_run, field_manager: params.field_manager };
            collection.create(&params, body.to_string().into())
        }
        Request::SetMetadata { over, field, value } => {
            collection.patch(name, &params, &replace(over, &format!("/metadata/{field}"), value)?)
        }
        Request::SetStatus { over, status } => {
            collection.patch_subresource("status", name, &params, &replace(over, "/status", status)?)
        }
        Request::Merge { version, patch } => {
            let mut patch = (*patch).clone();
            patch["metadata"]["resourceVersion"] = (*version).into();
            collection.patch(name, &params, &Patch::Merge(patch))
        }
        Request::SetPodCondition { uid, condition } => {
            let patch = json!({"metadata": {"uid": uid}, "status": {"conditions": [condition]}});
            collection.patch_subresource("status", name, &params, &Patch::Strategic(patch))
        }
        Request::Delete { live, propagation } => {
            let preconditions = Some(Preconditions { uid: Some(live.uid().to_owned()), resource_version: None });
            let propagation_policy = Some(propagation.clone());
            collection.delete(name, &DeleteParams { preconditions, propagation_policy, ..DeleteParams::default() })
        }
    }
}

fn object(reply: &str) -> Result<RawObject<'_>, ApiError> {
    RawObject::whole(reply).map_err(|_| ApiError::Unavailable("the API server's reply is not an object".to_owned()))
}

fn tree(reply: &str) -> Result<Value, ApiError> {
    serde_json::from_str(reply).map_err(|_| ApiError::Unavailable("the API server's reply cannot be read".to_owned()))
}

fn classify(kind: Kind, status: &Status) -> ApiError {
    let causes = status.details.iter().flat_map(|details| &details.causes);
    let fields: Vec<String> = causes.map(|cause| cause.field.clone()).filter(|field| !field.is_empty()).collect();
    // Validation and admission quote what they refuse.
    let message: String = if kind == Kind::SECRET && !SAFE_TO_SHOW.iter().any(|words| status.message.contains(words)) {
        let fields: String = fields.iter().map(|field| format!(" {field}")).collect();
        format!("{} {}{fields} (the rest could show its values)", status.code, status.reason)
    } else {
        status.message.clone()
    };
    let is_built_in =
        status.details.as_ref().is_some_and(|details| !details.name.is_empty() && details.causes.is_empty());
    match status.code {
        404 => ApiError::Gone,
        409 => ApiError::Conflict,
        code @ (400 | 403 | 413 | 422) => ApiError::Refused(Refusal { message, code, fields, is_built_in }),
        500 if status.reason.is_empty() => ApiError::Unexplained(message),
        _ => ApiError::Unavailable(message),
    }
}
