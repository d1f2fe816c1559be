//! Pools of connections, direct or through a proxy.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::{HeaderValue, Request, Uri};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::client::legacy::{self, ResponseFuture};
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::Config;
use kube::client::Body;
use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use rustls::pki_types::ServerName;
use tower::{BoxError, Service};

use super::{Result, fail};

/// For each connection, and so also the most that a reply's headers may be. After a list it would stay at 400 kB.
const MAX_BUFFER: usize = 64 << 10;

pub type Sender = Arc<dyn Fn(Request<Body>) -> ResponseFuture + Send + Sync>;

pub fn sender(config: &Config, tls: ClientConfig) -> Result<Sender> {
    let name = config.tls_server_name.clone().filter(|name| !name.is_empty()).map(ServerName::try_from);
    let name = name.transpose().or_else(|_| fail("cluster.tls-server-name: write a host name or an address"))?;
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    let Some(proxy) = config.proxy_url.clone() else { return Ok(pool(config, secured(tcp, &tls, name))) };
    let login: Option<(String, String)> = proxy.authority().and_then(|authority| {
        let login = authority.as_str().rsplit_once('@')?.0;
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        Some([user, password].map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned()).into())
    });
    match proxy.scheme_str() {
        Some("socks5" | "socks5h") => {
            let socks =
                login.into_iter().fold(SocksV5::new(proxy, tcp), |socks, (user, key)| socks.with_auth(user, key));
            Ok(pool(config, secured(socks, &tls, name)))
        }
        Some("http" | "https") => {
            let login = login.map(|(user, password)| basic(&user, &password)).transpose()?;
            let tunnel = login.into_iter().fold(Tunnel::new(proxy, secured(tcp, &tls, None)), Tunnel::with_auth);
            Ok(pool(config, secured(tunnel, &tls, name)))
        }
        _ => fail("cluster.proxy-url: begin it with http://, https:// or socks5://"),
    }
}

fn secured<C>(connector: C, tls: &ClientConfig, name: Option<ServerName<'static>>) -> HttpsConnector<C> {
    let builder = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
    match name {
        Some(name) => builder.with_server_name_resolver(FixedServerNameResolver::new(name)),
        None => builder,
    }
    .enable_http1()
    .wrap_connector(connector)
}

fn pool<C>(config: &Config, connector: C) -> Sender
where
    C: Service<Uri, Error = BoxError, Future: Send + 'static> + Clone + Send + Sync + 'static,
    C::Response: Connection + hyper::rt::Read + hyper::rt::Write + Send + Unpin + 'static,
{
    let mut connector = TimeoutConnector::new(connector);
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_read_timeout(config.read_timeout);
    connector.set_write_timeout(config.write_timeout);
    connector.set_reset_reader_on_write(config.reset_reader_on_write);
    let mut builder = legacy::Builder::new(TokioExecutor::new());
    let client = builder.pool_timer(TokioTimer::new()).http1_max_buf_size(MAX_BUFFER).build(connector);
    Arc::new(move |request| client.request(request))
}

pub fn bearer(token: &str) -> Result<HeaderValue> {
    sensitive(format!("Bearer {}", token.trim()))
}

pub fn basic(user: &str, password: &str) -> Result<HeaderValue> {
    sensitive(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

fn sensitive(text: String) -> Result<HeaderValue> {
    let mut value = HeaderValue::try_from(text).or_else(|_| fail("the token has a control character in it"))?;
    value.set_sensitive(true);
    Ok(value)
}
