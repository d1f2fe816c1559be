//! Stand-ins on loopback for what a kubeconfig points at: a server that notes who calls it, an OIDC issuer, and a proxy.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::{Arc, Mutex, MutexGuard};

use anyhow::{Context, Result, ensure};
use rustls::client::danger::HandshakeSignatureValid;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, UnixTime};
use rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use rustls::{DigitallySignedStruct, DistinguishedName, ServerConfig, SignatureScheme};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

pub struct Server {
    pub url: String,
    state: Arc<Mutex<State>>,
    _task: JoinSet<Result<()>>,
}

#[derive(Default)]
struct State {
    caller: Option<String>,
    /// The reply to each refresh token, which is good once.
    grants: BTreeMap<String, Value>,
}

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().expect("no holder panics")
}

impl Server {
    /// It speaks TLS if it has a certificate and a key.
    pub async fn start(address: IpAddr, identity: Option<(&str, &str)>) -> Result<Self> {
        let listener = TcpListener::bind((address, 0)).await?;
        let url = format!("{}://{}", identity.map_or("http", |_| "https"), listener.local_addr()?);
        let acceptor = identity.map(|(certificate, key)| acceptor(certificate, key)).transpose()?;
        let (state, mut task): (Arc<Mutex<State>>, JoinSet<Result<()>>) = Default::default();
        let (shared, own_url) = (state.clone(), url.clone());
        task.spawn(async move {
            loop {
                let (stream, state, url) = (listener.accept().await?.0, shared.clone(), own_url.clone());
                let acceptor = acceptor.clone();
                tokio::spawn(async move {
                    let Some(acceptor) = acceptor else { return answer(stream, false, &state, &url).await };
                    let stream = acceptor.accept(stream).await?;
                    let has_certificate = stream.get_ref().1.peer_certificates().is_some();
                    answer(stream, has_certificate, &state, &url).await
                });
            }
        });
        Ok(Self { url, state, _task: task })
    }

    /// The credentials of the last request for `/api`, whom it impersonated, and the prefix of its path.
    pub fn take_caller(&self) -> Option<String> {
        lock(&self.state).caller.take()
    }

    pub fn issue(&self, refresh_token: &str, reply: Value) {
        lock(&self.state).grants.insert(refresh_token.to_owned(), reply);
    }
}

fn acceptor(certificate: &str, key: &str) -> Result<TlsAcceptor> {
    let config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_client_cert_verifier(Arc::new(AnyClient))
        .with_single_cert(
            vec![CertificateDer::from_pem_slice(certificate.as_bytes())?],
            PrivateKeyDer::from_pem_slice(key.as_bytes())?,
        )?;
    Ok(Arc::new(config).into())
}

/// The request's target, and its headers in order of their names. `None` once the client has gone.
async fn head(stream: &mut (impl AsyncBufReadExt + Unpin)) -> Option<(String, Vec<(String, String)>)> {
    let mut lines = stream.lines();
    let (target, mut headers) = (lines.next_line().await.ok()??.split(' ').nth(1)?.to_owned(), Vec::new());
    while let Some((name, value)) = lines.next_line().await.ok()??.split_once(": ") {
        headers.push((name.to_lowercase(), value.to_owned()));
    }
    headers.sort();
    Some((target, headers))
}

async fn answer(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    has_certificate: bool,
    state: &Mutex<State>,
    url: &str,
) -> Result<()> {
    let mut stream = BufReader::new(stream);
    while let Some((target, headers)) = head(&mut stream).await {
        let header = |wanted: &str| headers.iter().find(|(name, _)| name == wanted).map(|(_, value)| value.clone());
        let mut form = vec![0; header("content-length").map_or(Ok(0), |length| length.parse())?];
        stream.read_exact(&mut form).await?;
        if let Some(prefix) = target.strip_suffix("/api") {
            let mut caller = Vec::from_iter(header("authorization"));
            caller.extend(has_certificate.then(|| "certificate".to_owned()));
            caller.extend(headers.iter().filter_map(|(name, value)| {
                Some(format!("{}={value}", name.strip_prefix("impersonate-")?.trim_start_matches("extra-")))
            }));
            caller.extend((!prefix.is_empty()).then(|| prefix.to_owned()));
            lock(state).caller = Some(caller.join(" "));
        }
        let reply = match &*target {
            "/.well-known/openid-configuration" => Some(json!({"token_endpoint": format!("{url}/token")})),
            "/token" => {
                let form = String::from_utf8(form)?;
                let token = form.split('&').find_map(|field| field.strip_prefix("refresh_token="));
                lock(state).grants.remove(token.unwrap_or_default())
            }
            _ => header("authorization").is_none_or(|given| given != "Bearer refused").then(|| json!({})),
        };
        let (status, body) = reply.map_or(("401 Unauthorized", "{}".to_owned()), |reply| ("200 OK", reply.to_string()));
        let head = format!("HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {}", body.len());
        stream.write_all(format!("{head}\r\n\r\n{body}").as_bytes()).await?;
        stream.flush().await?;
    }
    Ok(())
}

/// It speaks HTTP's CONNECT and SOCKS 5, leads only to loopback, and logs the protocol of each connection.
pub async fn proxy(log: Arc<Mutex<Vec<String>>>) -> Result<(SocketAddr, JoinSet<Result<()>>)> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let (address, mut task) = (listener.local_addr()?, JoinSet::new());
    task.spawn(async move {
        loop {
            tokio::spawn(relay(BufReader::new(listener.accept().await?.0), log.clone()));
        }
    });
    Ok((address, task))
}

async fn relay(mut client: BufReader<TcpStream>, log: Arc<Mutex<Vec<String>>>) -> Result<()> {
    let (protocol, port, reply): (&str, u16, &[u8]) = if client.fill_buf().await?.starts_with(&[5]) {
        let methods = usize::from(client.read_u16().await? & 0xFF);
        client.read_exact(&mut vec![0; methods]).await?;
        client.write_all(&[5, 0]).await?;
        ensure!(client.read_u64().await?.to_be_bytes() == [5, 1, 0, 1, 127, 0, 0, 1]);
        ("socks5", client.read_u16().await?, &[5, 0, 0, 1, 0, 0, 0, 0, 0, 0])
    } else {
        let target: SocketAddr = head(&mut client).await.context("no request")?.0.parse()?;
        ("http", target.port(), b"HTTP/1.1 200 OK\r\n\r\n")
    };
    lock(&log).push(protocol.to_owned());
    client.write_all(reply).await?;
    tokio::io::copy_bidirectional(&mut client, &mut TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?).await?;
    Ok(())
}

/// The question is only whether a client offers its certificate.
#[derive(Debug)]
struct AnyClient;

type Verified<T> = Result<T, rustls::Error>;

impl ClientCertVerifier for AnyClient {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        _: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Verified<ClientCertVerified> {
        Ok(ClientCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn verify_tls13_signature(
        &self,
        _: &[u8],
        _: &CertificateDer<'_>,
        _: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        Ok(HandshakeSignatureValid::assertion())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        default_provider().signature_verification_algorithms.supported_schemes()
    }
}
