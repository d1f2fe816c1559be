//! Serves one mongod's metrics, from beside it in its pod.
//!
//! Its files are read anew for each request, so a new password, certificate or key needs no restart.

mod metrics;

use std::convert::Infallible;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::body::Incoming;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue, WWW_AUTHENTICATE};
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use sha2::{Digest, Sha256};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{Mutex, Semaphore};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tracing::warn;

use crate::certificates::{Certificates, from_pem};
use crate::driver::{MemberVerifier, Session};
use crate::keyfile::Keys;
use crate::layout::{KEYFILE_KEY, PEM, SECRET_DIR, TLS_DIR};

/// The subcommand of `evenkeel` that must call [`Exporter::serve`].
pub const SUBCOMMAND: &str = "mongodb-exporter";
pub(crate) const LOGIN_DIR: &str = "/etc/exporter/login";
pub(crate) const PASSWORD_FILE: &str = "password";
pub(crate) const IDENTITY_DIR: &str = "/etc/exporter/tls";
/// Within Prometheus' own ten seconds, so that a mongod that hangs shows as down.
const MONGOD_TIMEOUT: Duration = Duration::from_secs(8);
const CLIENT_TIMEOUT: Duration = Duration::from_secs(30);
const MAX_CLIENTS: usize = 64;

/// How the exporter is started. Pods keep their arguments, so these follow the image that they have.
#[derive(Debug)]
pub struct Exporter {
    /// Where it listens.
    pub port: u16,
    /// Where the metrics are.
    pub path: String,
    /// Who may read them.
    pub username: String,
    /// Whether it speaks TLS.
    pub https: bool,
    /// Where mongod listens.
    pub mongod_port: u16,
    /// Whether mongod was started with TLS.
    pub mongod_tls: bool,
}

struct Server {
    options: Exporter,
    session: Mutex<Option<Session>>,
}

impl Exporter {
    /// It ends only if it cannot listen.
    pub async fn serve(self) -> io::Result<Infallible> {
        let everywhere: [SocketAddr; 2] =
            [(Ipv6Addr::UNSPECIFIED, self.port).into(), (Ipv4Addr::UNSPECIFIED, self.port).into()];
        let listener = TcpListener::bind(&everywhere[..]).await?;
        let server = Arc::new(Server { options: self, session: Mutex::default() });
        let clients = Arc::new(Semaphore::new(MAX_CLIENTS));
        loop {
            let place = clients.clone().acquire_owned().await.map_err(io::Error::other)?;
            let Ok((stream, _)) = listener.accept().await else { continue };
            let server = server.clone();
            tokio::spawn(async move { (timeout(CLIENT_TIMEOUT, server.greet(stream)).await, place) });
        }
    }
}

impl Server {
    async fn greet(&self, stream: TcpStream) -> Option<()> {
        if !self.options.https {
            return self.converse(stream).await;
        }
        let Some(identity) = identity() else {
            warn!("the Secret in spec.prometheus.tlsSecretKeyRef has no certificate with its key");
            return None;
        };
        self.converse(TlsAcceptor::from(Arc::new(identity)).accept(stream).await.ok()?).await
    }

    async fn converse(&self, stream: impl AsyncRead + AsyncWrite + Unpin) -> Option<()> {
        let service = service_fn(|request| async move { Ok::<_, Infallible>(self.respond(&request).await) });
        http1::Builder::new().keep_alive(false).serve_connection(TokioIo::new(stream), service).await.ok()
    }

    async fn respond(&self, request: &Request<Incoming>) -> Response<String> {
        let password = read(LOGIN_DIR, PASSWORD_FILE).unwrap_or_default();
        let (status, body) = if !is_login(request.headers().get(AUTHORIZATION), &self.options.username, &password) {
            (StatusCode::UNAUTHORIZED, "log in as spec.prometheus says\n".to_owned())
        } else if request.uri().path() != self.options.path {
            (StatusCode::NOT_FOUND, format!("the metrics are at {}\n", self.options.path))
        } else {
            (StatusCode::OK, self.scrape().await)
        };
        let mut response = Response::new(body);
        *response.status_mut() = status;
        let headers = response.headers_mut();
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/plain; version=0.0.4; charset=utf-8"));
        headers.insert(WWW_AUTHENTICATE, HeaderValue::from_static("Basic realm=\"metrics\""));
        response
    }

    /// An old session may only have outlived its key or certificate, so it is a new one whose failure counts.
    async fn scrape(&self) -> String {
        let asking = async {
            let mut kept = self.session.lock().await;
            if let Some(session) = kept.take()
                && let Ok(replies) = metrics::ask(&session).await
            {
                *kept = Some(session);
                return Ok(replies);
            }
            metrics::ask(kept.insert(self.log_in().await?)).await
        };
        let replies = timeout(MONGOD_TIMEOUT, asking).await.ok();
        let replies = replies.and_then(|replies| replies.inspect_err(|error| warn!("{error}")).ok());
        metrics::exposition(replies.as_ref())
    }

    async fn log_in(&self) -> Result<Session, crate::driver::Error> {
        let keys = read(SECRET_DIR, KEYFILE_KEY).and_then(|file| Keys::parse(&file)).unwrap_or_default();
        let verifier = || Arc::new(MemberVerifier::new(&Certificates::read(|file| read(TLS_DIR, file)), "", ""));
        let mongod = (Ipv4Addr::LOCALHOST, self.options.mongod_port).into();
        Session::open(mongod, &keys, self.options.mongod_tls.then(verifier)).await
    }
}

fn read(folder: &str, file: &str) -> Option<Vec<u8>> {
    std::fs::read(format!("{folder}/{file}")).ok()
}

fn identity() -> Option<ServerConfig> {
    let apart = || Some([read(IDENTITY_DIR, "tls.crt")?, read(IDENTITY_DIR, "tls.key")?].join(&b'\n'));
    let pem = apart().or_else(|| read(IDENTITY_DIR, PEM))?;
    let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
    let builder = builder.with_safe_default_protocol_versions().ok()?.with_no_client_auth();
    builder.with_single_cert(from_pem(&pem)?, PrivateKeyDer::from_pem_slice(&pem).ok()?).ok()
}

/// Prometheus drops the white space around a password in some of its settings, and not in others. Digests are compared,
/// so the time that this takes tells nothing.
fn is_login(header: Option<&HeaderValue>, username: &str, password: &[u8]) -> bool {
    let is_right = || {
        let (scheme, encoded) = header?.to_str().ok()?.split_once(' ')?;
        let login = BASE64_STANDARD.decode(encoded).ok().filter(|_| scheme.eq_ignore_ascii_case("basic"))?;
        let given = login.strip_prefix(username.as_bytes())?.strip_prefix(b":")?;
        Some(Sha256::digest(given.trim_ascii()) == Sha256::digest(password.trim_ascii()))
    };
    !password.trim_ascii().is_empty() && is_right() == Some(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_whole_login_is_taken_and_none_while_there_is_no_password() {
        let takes = |login: &str, password: &str| {
            let header = HeaderValue::from_str(&format!("Basic {}", BASE64_STANDARD.encode(login))).unwrap();
            is_login(Some(&header), "prom", password.as_bytes())
        };
        assert!(takes("prom:a:é", "a:é") && takes("prom:a", "a\r\n") && takes("prom:a\n", "a\n"));
        for (login, password) in [("prom:b", "a"), ("pro:a", "a"), ("prom2:a", "a"), ("prom:", ""), ("prom:", "\n")] {
            assert!(!takes(login, password), "{login}");
        }
        assert!(!is_login(None, "prom", b"a") && !is_login(Some(&HeaderValue::from_static("Basic !")), "prom", b"a"));
    }
}
