//! Every request but the watches and the lease. Each write names the object that it expects to find.

use std::sync::Arc;
use std::time::Duration;

use http::Method;
use kube::Client;
use kube::core::Status;
use parking_lot::Mutex;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::Instant;
use tracing::warn;

use super::lease::Fence;
use super::metrics::Metrics;
use super::throttle;
use crate::cache::received::Received;
use crate::decide::refusal::Refusal;
use crate::kind::Reference;
use crate::live::{Live, items_mut, text};
use crate::{Kind, names};

const TIMEOUT: Duration = Duration::from_secs(35);
pub const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.');

/// No object has this version. So as a precondition it fails on any that exists, and an apply can only create.
const NO_VERSION: &str = "1";

/// RBAC and quotas quote nothing of a Secret but its name. Other wording is only withheld, and decides nothing.
const SAFE_TO_SHOW: [&str; 2] = ["\" is forbidden: User ", "\" is forbidden: exceeded quota"];

#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("it does not exist")]
    Gone,
    /// The object is not the one that we saw, and the watch will bring the newer one.
    #[error("it changed meanwhile")]
    Conflict,
    #[error("the API server asked us to slow down")]
    Throttled,
    #[error("{0}")]
    Refused(Refusal),
    /// The server failed and gave no reason: its storage may be down, or a manifest may not fit its kind's schema.
    #[error("{0}")]
    Unexplained(String),
    #[error("{0}")]
    Unavailable(String),
}

pub struct Api {
    client: Client,
    pub fence: Arc<Fence>,
    metrics: Arc<Metrics>,
    /// After a 429, no pass sends anything before this.
    resume: Mutex<Instant>,
}

/// The object that a request is about.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    kind: Kind,
    namespace: &'a str,
    name: &'a str,
}

impl<'a> Target<'a> {
    pub fn new(kind: Kind, namespace: &'a str, name: &'a str) -> Self {
        Self { kind, namespace, name }
    }

    pub fn of(reference: &'a Reference, namespace: &'a str) -> Self {
        let (namespace, name) = reference.location(namespace);
        Self::new(reference.kind, namespace, name)
    }

    fn path(self) -> String {
        let root: &str = if self.kind.group().is_empty() { "api" } else { "apis" };
        let [namespace, name] = [self.namespace, self.name].map(|part| utf8_percent_encode(part, ESCAPED));
        let scope: String = if self.kind.cluster_scoped || self.namespace.is_empty() {
            String::new()
        } else {
            format!("namespaces/{namespace}/")
        };
        let path: String = format!("/{root}/{}/{scope}{}/{name}", self.kind.api_version, self.kind.plural);
        path.trim_end_matches('/').to_owned()
    }
}

impl Api {
    pub fn new(client: Client, fence: Arc<Fence>, metrics: Arc<Metrics>) -> Self {
        Self { client, fence, metrics, resume: Instant::now().into() }
    }

    /// For a preview, which has no cache. `target` has no name, and no namespace for all of them.
    pub async fn list(&self, target: Target<'_>, selector: &str) -> Result<Vec<Value>, ApiError> {
        let (mut objects, mut token): (Vec<Value>, String) = Default::default();
        loop {
            let [selector, from] = [selector, &token].map(|part| utf8_percent_encode(part, ESCAPED));
            let query: String = format!("?limit=200&labelSelector={selector}&continue={from}");
            let mut page: Value = tree(&self.request(Method::GET, target, &query, "application/json", None).await?)?;
            objects.extend(items_mut(page.get_mut("items")).iter_mut().map(Value::take));
            token = text(&page["metadata"]["continue"]).to_owned();
            if token.is_empty() {
                return Ok(objects);
            }
        }
    }

    /// What the server would make of someone else's patch. `query` names their field manager.
    pub async fn try_patch(
        &self,
        target: Target<'_>,
        format: &str,
        query: &str,
        patch: &Value,
    ) -> Result<Value, ApiError> {
        tree(&self.patch(target, &format!("?dryRun=All&{query}"), format, patch).await?)
    }

    pub async fn get(&self, target: Target<'_>) -> Result<Option<Received>, ApiError> {
        match self.request(Method::GET, target, "", "application/json", None).await.and_then(object) {
            Err(ApiError::Gone) => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// Applies `body` over exactly `live`, or creates it if that is `None`.
    pub async fn apply(&self, target: Target<'_>, body: Value, live: Option<&Live>) -> Result<Received, ApiError> {
        self.apply_with("", target, body, live).await
    }

    /// What the server would make of [`Api::apply`].
    pub async fn dry_run(&self, target: Target<'_>, body: Value, live: &Live) -> Result<Received, ApiError> {
        self.apply_with("&dryRun=All", target, body, Some(live)).await
    }

    /// Fails if `body` could not be created once the object that has its name is gone. It writes nothing.
    pub async fn vet(&self, target: Target<'_>, body: &Value) -> Result<(), ApiError> {
        let collection = Target { name: "", ..target };
        // The name is looked at last, and the old object still counts against a quota.
        match self.request(Method::POST, collection, "?dryRun=All", "application/json", Some(body)).await {
            Ok(_) | Err(ApiError::Conflict) => Ok(()),
            Err(ApiError::Refused(why)) if why.code == 403 && why.is_built_in => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Makes an object by a plain create. `target` names it.
    pub async fn create(&self, target: Target<'_>, body: &Value) -> Result<(), ApiError> {
        let query: String = format!("?fieldManager={}", names::MANAGER);
        self.request(Method::POST, Target { name: "", ..target }, &query, "application/json", Some(body))
            .await
            .map(drop)
    }

    /// Whether RBAC lets this client do `verb`. It tells a preview's own lack of rights from a refusal of the object.
    pub async fn may(&self, verb: &str, target: Target<'_>) -> Result<bool, ApiError> {
        const REVIEW: Kind =
            Kind::new("authorization.k8s.io/v1", "SelfSubjectAccessReview", "selfsubjectaccessreviews");
        let Target { kind, namespace, name } = target;
        let asked: Value =
            json!({"verb": verb, "group": kind.group(), "resource": kind.plural, "namespace": namespace, "name": name});
        let review: Value = json!({"spec": {"resourceAttributes": asked}});
        let reply =
            self.request(Method::POST, Target::new(REVIEW, "", ""), "", "application/json", Some(&review)).await;
        Ok(tree(&reply?)?["status"]["allowed"] == true)
    }

    async fn apply_with(
        &self,
        query: &str,
        target: Target<'_>,
        mut body: Value,
        live: Option<&Live>,
    ) -> Result<Received, ApiError> {
        body["metadata"]["resourceVersion"] = live.map_or(NO_VERSION, Live::version).into();
        if let Some(live) = live {
            body["metadata"]["uid"] = live.uid().into();
        }
        let query: String = format!("?fieldManager={}&force=true{query}", names::MANAGER);
        object(self.patch(target, &query, "application/apply-patch+yaml", &body).await?)
    }

    /// A dry run stores nothing, so if one fails without a reason too, the patch is at fault and not the storage.
    async fn patch(&self, target: Target<'_>, query: &str, format: &str, body: &Value) -> Result<String, ApiError> {
        let outcome = self.request(Method::PATCH, target, query, format, Some(body)).await;
        if let Err(ApiError::Unexplained(_)) = &outcome
            && let Err(ApiError::Unexplained(message)) =
                self.request(Method::PATCH, target, &format!("{query}&dryRun=All"), format, Some(body)).await
        {
            return Err(ApiError::Refused(Refusal { message, code: 500, ..Refusal::default() }));
        }
        outcome
    }

    /// Replaces one field of the metadata of exactly `live`.
    pub async fn set_metadata(
        &self,
        target: Target<'_>,
        live: &Live,
        field: &str,
        value: Value,
    ) -> Result<Received, ApiError> {
        self.set(target, "", live, &format!("/metadata/{field}"), value).await
    }

    /// Replaces the status of exactly `live`.
    pub async fn set_status(&self, target: Target<'_>, live: &Live, status: Value) -> Result<Received, ApiError> {
        self.set(target, "/status", live, "/status", status).await
    }

    async fn set(
        &self,
        target: Target<'_>,
        subresource: &str,
        live: &Live,
        path: &str,
        value: Value,
    ) -> Result<Received, ApiError> {
        let patch: Value = json!([
            {"op": "replace", "path": "/metadata/resourceVersion", "value": live.version()},
            {"op": "add", "path": path, "value": value},
        ]);
        let suffix: String = format!("{subresource}?fieldManager={}", names::MANAGER);
        object(self.request(Method::PATCH, target, &suffix, "application/json-patch+json", Some(&patch)).await?)
    }

    /// Merges `patch` into exactly this version of someone else's object.
    pub async fn amend(&self, target: Target<'_>, version: &str, patch: &Value) -> Result<Received, ApiError> {
        let mut patch: Value = patch.clone();
        patch["metadata"]["resourceVersion"] = version.into();
        let suffix: String = format!("?fieldManager={}", names::MANAGER);
        object(self.request(Method::PATCH, target, &suffix, "application/merge-patch+json", Some(&patch)).await?)
    }

    /// The kubelet writes a pod's status all the time, so this asks for the same pod rather than the same version.
    pub async fn set_pod_condition(
        &self,
        target: Target<'_>,
        uid: &str,
        condition: Value,
    ) -> Result<Received, ApiError> {
        let patch: Value = json!({"metadata": {"uid": uid}, "status": {"conditions": [condition]}});
        let suffix: String = format!("/status?fieldManager={}", names::MANAGER);
        object(
            self.request(Method::PATCH, target, &suffix, "application/strategic-merge-patch+json", Some(&patch))
                .await?,
        )
    }

    /// Deletes the object with this uid, and says whether it is gone already.
    pub async fn delete(&self, target: Target<'_>, uid: &str, propagation: &str) -> Result<bool, ApiError> {
        let options: Value = json!({"preconditions": {"uid": uid}, "propagationPolicy": propagation});
        match self.request(Method::DELETE, target, "", "application/json", Some(&options)).await {
            Err(ApiError::Gone) => Ok(true),
            reply => Ok(!Live::parse(reply?.as_bytes()).is_terminating()),
        }
    }

    pub async fn create_event(&self, namespace: &str, event: &Value) -> Result<(), ApiError> {
        // That is where kubectl looks for those of a cluster-scoped object.
        let namespace: &str = if namespace.is_empty() { "default" } else { namespace };
        self.request(Method::POST, Target::new(Kind::EVENT, namespace, ""), "", "application/json", Some(event))
            .await
            .map(drop)
    }

    async fn request(
        &self,
        method: Method,
        target: Target<'_>,
        suffix: &str,
        content_type: &str,
        body: Option<&Value>,
    ) -> Result<String, ApiError> {
        let resume: Instant = *self.resume.lock();
        if resume > Instant::now() {
            tokio::time::sleep_until(resume).await;
        }
        if !self.fence.is_held() {
            return Err(ApiError::Unavailable("this process has lost its lease".to_owned()));
        }
        self.metrics.count_request(method.as_str(), target.kind);
        let request =
            http::Request::builder().method(method).uri(target.path() + suffix).header("content-type", content_type);
        let request = request
            .body(body.and_then(|body| serde_json::to_vec(body).ok()).unwrap_or_default())
            .map_err(|error| ApiError::Refused(Refusal { message: error.to_string(), ..Refusal::default() }))?;
        match tokio::time::timeout(TIMEOUT, self.client.request_text(request)).await {
            Ok(Ok(reply)) => Ok(reply),
            Ok(Err(kube::Error::Api(status))) if status.code == 429 => {
                let pause: Duration = throttle::pause(&status);
                warn!(seconds = pause.as_secs(), "the API server is overloaded; pausing all requests");
                let mut resume = self.resume.lock();
                *resume = (Instant::now() + pause).max(*resume);
                Err(ApiError::Throttled)
            }
            Ok(Err(kube::Error::Api(status))) => Err(classify(target.kind, &status)),
            Ok(Err(error)) => Err(ApiError::Unavailable(error.to_string())),
            Err(_) => Err(ApiError::Unavailable("the API server did not answer".to_owned())),
        }
    }
}

fn object(reply: String) -> Result<Received, ApiError> {
    let unreadable = |_| ApiError::Unavailable("the API server's reply is not an object".to_owned());
    RawValue::from_string(reply).and_then(Received::whole).map_err(unreadable)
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
    let is_built_in: bool =
        status.details.as_ref().is_some_and(|details| !details.name.is_empty() && details.causes.is_empty());
    match status.code {
        404 => ApiError::Gone,
        409 => ApiError::Conflict,
        code @ (400 | 403 | 413 | 422) => ApiError::Refused(Refusal { message, code, fields, is_built_in }),
        500 if status.reason.is_empty() => ApiError::Unexplained(message),
        _ => ApiError::Unavailable(message),
    }
}
