//! From a kubeconfig to a client, by kubectl's rules.
//!
//! kube-rs has a loader and a client of its own, but they refuse some kubeconfigs that kubectl takes, and renew few of
//! the credentials that kubectl does.

mod credential;
mod kubeconfig;
mod oidc;
mod tls;
mod transport;

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use http::header::AUTHORIZATION;
use http::{Request, StatusCode};
use kube::client::retry::RetryPolicy;
use kube::client::{Body, ConfigExt};
use kube::{Client, Config};
use tokio::sync::Mutex;
use tower::retry::RetryLayer;
use tower::{BoxError, ServiceBuilder};
use tracing::warn;

use super::throttle;
use credential::{Credential, FROM_PLUGINS};
pub use kubeconfig::load_config;
use kubeconfig::{certificates, read};
use tls::tls;
pub use tls::tls_refusal;
use transport::{Sender, sender};

/// Tokens, certificates and authorities that are in files are read again this often.
const REREAD: Duration = Duration::from_secs(60);
/// A credential is renewed this long before it expires.
const MARGIN: Duration = Duration::from_secs(10);

/// A kubeconfig, or a credential in it, cannot be used. The text never has a secret value.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConnectError(String);

type Result<T, E = ConnectError> = std::result::Result<T, E>;

fn fail<T>(message: impl Into<String>) -> Result<T> {
    Err(ConnectError(message.into()))
}

fn is_near(expiry: SystemTime) -> bool {
    expiry <= SystemTime::now() + MARGIN
}

/// A client that logs in as kubectl does, and again whenever its credentials expire or are refused.
pub async fn connect(config: Config) -> Result<Client> {
    let headers = config.extra_headers_layer().or_else(|_| fail("user.as: an HTTP header cannot hold these names"))?;
    let layers = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.default_retry.then(|| RetryLayer::new(RetryPolicy::server_retry())))
        .layer(headers);
    let namespace = config.default_namespace.clone();
    let link = Arc::new(Link { session: Mutex::new(Session::open(&config, None).await?.into()), config });
    let send = move |mut request: Request<Body>| {
        let link = link.clone();
        async move {
            let session = link.current_session().await?;
            request.headers_mut().extend(session.credential.authorization.clone().map(|value| (AUTHORIZATION, value)));
            let response = (session.send)(request).await?;
            if response.status() == StatusCode::UNAUTHORIZED {
                link.discard(&session.credential).await;
            }
            Ok::<_, BoxError>(throttle::restate(response))
        }
    };
    Ok(Client::new(layers.service_fn(send), namespace))
}

struct Link {
    config: Config,
    session: Mutex<Arc<Session>>,
}

/// A pool of connections, and the credential that goes with it.
#[derive(Clone)]
struct Session {
    send: Sender,
    authorities: Option<Vec<Vec<u8>>>,
    credential: Credential,
    renew_at: SystemTime,
}

impl Link {
    async fn current_session(&self) -> Result<Arc<Session>> {
        let mut session = self.session.lock().await;
        if session.renew_at <= SystemTime::now() {
            match Session::open(&self.config, Some(&session)).await {
                Ok(renewed) => *session = renewed.into(),
                Err(error) if session.credential.has_expired() => return Err(error),
                // A file may be halfway through being replaced.
                Err(error) => {
                    warn!(%error, "keeping the credentials that were read last");
                    Arc::make_mut(&mut session).renew_at = SystemTime::now() + MARGIN;
                }
            }
        }
        Ok(session.clone())
    }

    async fn discard(&self, refused: &Credential) {
        FROM_PLUGINS.lock().await.retain(|_, kept| kept != refused);
        Arc::make_mut(&mut *self.session.lock().await).renew_at = SystemTime::UNIX_EPOCH;
    }
}

impl Session {
    async fn open(config: &Config, earlier: Option<&Self>) -> Result<Self> {
        let credential = Credential::of(config).await?;
        let authorities = match &config.root_cert_file {
            Some(file) => Some(certificates(&read(file, "certificate-authority")?, "certificate-authority")?),
            None => config.root_cert.clone(),
        };
        let is_same =
            |earlier: &&Self| earlier.authorities == authorities && earlier.credential.keys == credential.keys;
        let send = match earlier.filter(is_same) {
            Some(earlier) => earlier.send.clone(),
            None => sender(config, tls(config, authorities.as_deref(), credential.keys.as_ref())?)?,
        };
        let reread = SystemTime::now() + REREAD;
        let renew_at = credential.expires.map_or(reread, |expires| reread.min(expires - MARGIN));
        Ok(Self { send, authorities, credential, renew_at })
    }
}
