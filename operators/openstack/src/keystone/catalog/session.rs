//! The driver's way to Keystone, as its administrator.

use std::error::Error;
use std::fmt;
use std::time::Duration;

use evenkeel::{Dialer, Observed, Tunnel};
use evenkeel_blocks::json::{items, text};
use evenkeel_blocks::spec::given;
use reqwest::{Certificate, Client, Method, RequestBuilder, Response, StatusCode, Url, redirect};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::checklist::{Outcome, password, requested};
use crate::endpoints::authorities;
use crate::keystone::spec::Spec;
use crate::keystone::{self, PORT};
use crate::kinds::KEYSTONE_API;

const TIMEOUT: Duration = Duration::from_secs(20);
/// A catalog of thousands of endpoints fits.
const MAX_REPLY: usize = 16 << 20;

/// A Keystone that has a pod up, and how to log in to it.
#[derive(Clone, PartialEq, Eq)]
pub struct Access {
    service: String,
    pub user: String,
    password: String,
    pub region: String,
    authorities: Option<Vec<u8>>,
}

impl Access {
    pub fn find(observed: &Observed) -> Outcome<Self> {
        let live: &Value = keystone::find(observed)?;
        let name: &str = text(&live["metadata"]["name"]);
        // A mistake in its spec leaves it serving, so its Ready condition would say too much.
        let spec: Spec = Spec::deserialize(&live["spec"])
            .ok()
            .filter(|_| live["status"]["readyCount"].as_u64() > Some(0))
            .ok_or_else(|| requested(format!("waiting for {KEYSTONE_API}/{name}")))?;
        let (secret, bundle) = (given(&spec.tls.api.internal.secret_name), given(&spec.tls.ca_bundle_secret_name));
        Ok(Self {
            service: format!("{name}-internal"),
            user: spec.admin_user().to_owned(),
            password: password(observed, "the KeystoneAPI's spec.secret", &spec.secret, spec.password_key())?,
            region: spec.region().to_owned(),
            authorities: authorities(observed, "Keystone", secret, bundle)?,
        })
    }
}

/// One request that changes something.
pub struct Step {
    pub(super) description: String,
    pub(super) method: Method,
    pub(super) path: Vec<String>,
    pub(super) body: Option<Value>,
}

impl Step {
    pub fn new(description: String, method: Method, path: &[&str], body: Option<Value>) -> Self {
        Self { description, method, path: path.iter().map(|segment| (*segment).to_owned()).collect(), body }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.description)
    }
}

/// It keeps its token and its connections until a request fails.
#[derive(Default)]
pub struct Session(Option<Link>);

struct Link {
    access: Access,
    client: Client,
    base: Url,
    token: String,
    _tunnel: Tunnel,
}

impl Session {
    pub async fn open(
        &mut self,
        dialer: &Dialer,
        observed: &Observed,
        namespace: &str,
        access: Access,
    ) -> Result<(), String> {
        // A token that has expired or was revoked is found out here, where it costs no more than a login.
        if self.0.as_ref().is_some_and(|link| link.access == access)
            && self.list(&["auth", "system"], &[]).await.is_ok()
        {
            return Ok(());
        }
        let tunnel: Tunnel = dialer.service(observed, namespace, &access.service, PORT).await.map_err(describe)?;
        let host: String = format!("{}.{namespace}.svc", access.service);
        let roots: Vec<Certificate> =
            Certificate::from_pem_bundle(access.authorities.as_deref().unwrap_or_default()).map_err(describe)?;
        let client =
            Client::builder().no_proxy().redirect(redirect::Policy::none()).timeout(TIMEOUT).tls_certs_only(roots);
        let client: Client = client.resolve(&host, tunnel.address()).build().map_err(describe)?;
        let scheme: &str = if access.authorities.is_some() { "https" } else { "http" };
        let base: Url = format!("{scheme}://{host}:{}/v3", tunnel.address().port()).parse().map_err(describe)?;
        let mut link = Link { access, client, base, token: String::new(), _tunnel: tunnel };
        let token: Option<String> =
            link.log_in(&link.access.user, &link.access.password, json!({"system": {"all": true}})).await?;
        link.token = token.ok_or("it does not accept the administrator's password")?;
        self.0 = Some(link);
        Ok(())
    }

    /// The items of a collection, which its reply has under the last segment of its path.
    pub async fn list(&mut self, path: &[&str], query: &[(&str, &str)]) -> Result<Vec<Value>, String> {
        let reply: Value = self.send(Method::GET, path, |request| request.query(query)).await?;
        let list: Option<&Value> = path.last().map(|name| &reply[name]).filter(|list| list.is_array());
        Ok(items(list.ok_or("its reply is not a list")?).to_vec())
    }

    pub async fn accepts(&self, user: &str, password: &str) -> Result<bool, String> {
        Ok(self.0.as_ref().ok_or("there is no session")?.log_in(user, password, "unscoped".into()).await?.is_some())
    }

    pub async fn perform(&mut self, step: &Step) -> Result<(), String> {
        let path: Vec<&str> = step.path.iter().map(String::as_str).collect();
        self.send(step.method.clone(), &path, |request| step.body.iter().fold(request, RequestBuilder::json))
            .await
            .map(drop)
    }

    async fn send(
        &mut self,
        method: Method,
        path: &[&str],
        more: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Value, String> {
        let link: Link = self.0.take().ok_or("there is no session")?;
        let request: RequestBuilder = more(link.request(method, path)).header("X-Auth-Token", &link.token);
        let mut response: Response = request.send().await.map_err(describe)?;
        // Its explanation can quote what was sent, which may be a password.
        if !response.status().is_success() {
            return Err(format!("it answered {}, and its log says why", response.status()));
        }
        let mut body: Vec<u8> = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(describe)?.filter(|_| body.len() <= MAX_REPLY) {
            body.extend(chunk);
        }
        self.0 = Some(link);
        Ok(serde_json::from_slice(&body).unwrap_or_default())
    }
}

impl Link {
    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url: Url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.extend(path);
        }
        self.client.request(method, url)
    }

    /// A token, or `None` for a wrong password.
    async fn log_in(&self, user: &str, password: &str, scope: Value) -> Result<Option<String>, String> {
        let user: Value = json!({"name": user, "domain": {"id": "default"}, "password": password});
        let body: Value =
            json!({"auth": {"identity": {"methods": ["password"], "password": {"user": user}}, "scope": scope}});
        let response: Response =
            self.request(Method::POST, &["auth", "tokens"]).json(&body).send().await.map_err(describe)?;
        match response.headers().get("X-Subject-Token").and_then(|token| token.to_str().ok()) {
            _ if response.status() == StatusCode::UNAUTHORIZED => Ok(None),
            Some(token) => Ok(Some(token.to_owned())),
            None => Err(format!("it answered a login with {}", response.status())),
        }
    }
}

/// The deepest cause is the telling one, and the only one without the tunnel's changing port.
fn describe(error: impl Error) -> String {
    std::iter::successors(Some(&error as &dyn Error), |error| (*error).source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}
