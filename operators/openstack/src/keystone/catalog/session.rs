//! The driver's client for Keystone, as its administrator.

use std::fmt;
use std::time::Duration;

use evenkeel::{Dialer, Observed, Tunnel};
use evenkeel_blocks::json::{items, name};
use evenkeel_blocks::partial::status_of;
use evenkeel_blocks::spec::given;
use reqwest::{Certificate, Client, Method, RequestBuilder, StatusCode, Url, redirect};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::checks::{Outcome, password, requested};
use crate::endpoints::server_cas;
use crate::keystone::spec::{Spec, Status};
use crate::keystone::{self, PORT};
use crate::kinds::KEYSTONE_API;

const TIMEOUT: Duration = Duration::from_secs(20);
/// A catalog of thousands of endpoints fits.
const MAX_REPLY: usize = 16 << 20;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Only the root cause is shown: it says the most, and does not have the tunnel's changing port.
    #[error("{}", root_cause(.0.as_ref()))]
    Transport(Box<dyn std::error::Error + Send + Sync>),
    /// Keystone's explanation can quote what was sent, which may be a password.
    #[error("it answered {0}, and its log says why")]
    Refused(StatusCode),
    #[error("it answered a login with {0}")]
    Login(StatusCode),
    #[error("it does not accept the administrator's password")]
    WrongPassword,
    #[error("its reply is not a list")]
    NotAList,
    #[error("it is external; start evenkeel with --allow-keystone-hosts={0}")]
    NotAllowed(String),
    #[error("there is no session")]
    NoSession,
}

/// A service, project, user or role in Keystone.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub id: String,
    pub name: String,
    pub r#type: Option<String>,
    pub description: Option<String>,
    pub enabled: Option<bool>,
}

/// A Keystone that has a pod up, and how to log in to it.
#[derive(Clone, PartialEq, Eq)]
pub struct Access {
    service: String,
    /// Where it is instead, if it is another region's.
    external_url: Option<String>,
    pub user: String,
    password: String,
    pub region: String,
    authorities: Option<Vec<u8>>,
}

impl Access {
    pub fn find(observed: &Observed) -> Outcome<Self> {
        let live = keystone::find(observed)?;
        let name = name(live);
        // A mistake in its spec leaves it serving, so its Ready condition would say too much.
        let is_up = |spec: &Spec| match spec.external_keystone_api {
            true => spec.check().is_ok(),
            false => status_of::<Status>(live).ready_count > 0,
        };
        let spec = Spec::deserialize(&live["spec"]).ok().filter(is_up);
        let spec = spec.ok_or_else(|| requested(format!("waiting for {KEYSTONE_API}/{name}")))?;
        let bundle = spec.ca_bundle();
        let secret = if spec.external_keystone_api { bundle } else { given(&spec.tls.api.internal.secret_name) };
        Ok(Self {
            service: format!("{name}-internal"),
            external_url: spec.external_url().map(str::to_owned),
            user: spec.admin_user().to_owned(),
            password: password(observed, "the KeystoneAPI's spec.secret", &spec.secret, spec.password_key())?,
            region: spec.region().to_owned(),
            authorities: server_cas(observed, "Keystone", secret, bundle)?,
        })
    }
}

/// One request that changes something.
pub struct Step {
    pub description: String,
    pub method: Method,
    pub path: Vec<String>,
    pub body: Option<Value>,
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
pub struct Session {
    connection: Option<Connection>,
    /// Where an external Keystone may be.
    allowed_hosts: Vec<String>,
}

struct Connection {
    access: Access,
    client: Client,
    base: Url,
    token: String,
    _tunnel: Option<Tunnel>,
}

impl Session {
    pub fn new(allowed_hosts: Vec<String>) -> Self {
        Self { connection: None, allowed_hosts }
    }

    pub async fn open(
        &mut self,
        dialer: &Dialer,
        observed: &Observed,
        namespace: &str,
        access: Access,
    ) -> Result<(), Error> {
        // A token that has expired or was revoked is found out here, where it costs no more than a login.
        let is_same = self.connection.as_ref().is_some_and(|connection| connection.access == access);
        if is_same && self.list::<Entry>(&["auth", "system"], &[]).await.is_ok() {
            return Ok(());
        }
        let roots =
            Certificate::from_pem_bundle(access.authorities.as_deref().unwrap_or_default()).map_err(transport)?;
        let client =
            Client::builder().no_proxy().redirect(redirect::Policy::none()).timeout(TIMEOUT).tls_certs_only(roots);
        let (client, root, tunnel) = match &access.external_url {
            Some(url) => (client, url.trim_end_matches('/').trim_end_matches("/v3").to_owned(), None),
            None => {
                let tunnel = dialer.service(observed, namespace, &access.service, PORT).await.map_err(transport)?;
                let (host, address) = (format!("{}.{namespace}.svc", access.service), tunnel.address());
                let scheme = if access.authorities.is_some() { "https" } else { "http" };
                (client.resolve(&host, address), format!("{scheme}://{host}:{}", address.port()), Some(tunnel))
            }
        };
        let (client, base): (Client, Url) =
            (client.build().map_err(transport)?, format!("{root}/v3").parse().map_err(transport)?);
        let host = base.host_str().unwrap_or_default();
        // Otherwise whoever wrote the URL could point us at any host that we can reach.
        if tunnel.is_none() && !self.allowed_hosts.iter().any(|allowed| allowed == host) {
            return Err(Error::NotAllowed(host.to_owned()));
        }
        let mut connection = Connection { access, client, base, token: String::new(), _tunnel: tunnel };
        let token = connection
            .log_in(&connection.access.user, &connection.access.password, json!({"system": {"all": true}}))
            .await?;
        connection.token = token.ok_or(Error::WrongPassword)?;
        self.connection = Some(connection);
        Ok(())
    }

    /// The items of a collection, which its reply has under the last segment of its path. An odd item is skipped.
    pub async fn list<T: DeserializeOwned>(&mut self, path: &[&str], query: &[(&str, &str)]) -> Result<Vec<T>, Error> {
        let reply = self.send(Method::GET, path, |request| request.query(query)).await?;
        let list = path.last().map(|name| &reply[name]).filter(|list| list.is_array()).ok_or(Error::NotAList)?;
        Ok(items(list).iter().flat_map(T::deserialize).collect())
    }

    /// A user or a project of the default domain.
    pub async fn find(&mut self, collection: &str, name: &str) -> Result<Option<Entry>, Error> {
        Ok(self.list(&[collection], &[("name", name), ("domain_id", "default")]).await?.pop())
    }

    pub async fn service(&mut self, name: &str) -> Result<Option<Entry>, Error> {
        Ok(self.list::<Entry>(&["services"], &[]).await?.into_iter().find(|service| service.name == name))
    }

    pub async fn accepts(&self, user: &str, password: &str) -> Result<bool, Error> {
        Ok(self.connection.as_ref().ok_or(Error::NoSession)?.log_in(user, password, "unscoped".into()).await?.is_some())
    }

    pub async fn perform(&mut self, step: &Step) -> Result<(), Error> {
        let path: Vec<&str> = step.path.iter().map(String::as_str).collect();
        let with_body = |request| step.body.iter().fold(request, RequestBuilder::json);
        self.send(step.method.clone(), &path, with_body).await.map(drop)
    }

    async fn send(
        &mut self,
        method: Method,
        path: &[&str],
        more: impl FnOnce(RequestBuilder) -> RequestBuilder,
    ) -> Result<Value, Error> {
        let connection = self.connection.take().ok_or(Error::NoSession)?;
        let request = more(connection.request(method, path)).header("X-Auth-Token", &connection.token);
        let mut response = request.send().await.map_err(transport)?;
        if !response.status().is_success() {
            return Err(Error::Refused(response.status()));
        }
        let mut body: Vec<u8> = Vec::new();
        while let Some(chunk) = response.chunk().await.map_err(transport)?.filter(|_| body.len() <= MAX_REPLY) {
            body.extend(chunk);
        }
        self.connection = Some(connection);
        Ok(serde_json::from_slice(&body).unwrap_or_default())
    }
}

impl Connection {
    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.extend(path);
        }
        self.client.request(method, url)
    }

    /// A token, or `None` for a wrong password.
    async fn log_in(&self, user: &str, password: &str, scope: Value) -> Result<Option<String>, Error> {
        let user = json!({"name": user, "domain": {"id": "default"}, "password": password});
        let body = json!({"auth": {"identity": {"methods": ["password"], "password": {"user": user}}, "scope": scope}});
        let response = self.request(Method::POST, &["auth", "tokens"]).json(&body).send().await.map_err(transport)?;
        match response.headers().get("X-Subject-Token").and_then(|token| token.to_str().ok()) {
            _ if response.status() == StatusCode::UNAUTHORIZED => Ok(None),
            Some(token) => Ok(Some(token.to_owned())),
            None => Err(Error::Login(response.status())),
        }
    }
}

fn transport(error: impl std::error::Error + Send + Sync + 'static) -> Error {
    Error::Transport(error.into())
}

fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
