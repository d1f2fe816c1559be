//! One connection to a broker: TLS, a login, and one request at a time.

use std::fmt::Display;
use std::time::Duration;

use bytes::{Bytes, BytesMut};
use kafka_protocol::ResponseError;
use kafka_protocol::messages::{RequestHeader, ResponseHeader, SaslAuthenticateRequest, SaslHandshakeRequest};
use kafka_protocol::protocol::{Decodable, Encodable, HeaderVersion, Request};
use rsasl::prelude::{Mechname, SASLClient, SASLConfig};
use rustls::pki_types::ServerName;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::client::TlsStream;

use super::task::{Access, Listener};
use super::trust;
use crate::scram::MECHANISM;

/// What a broker is given for a request.
pub const TIMEOUT_MILLIS: i32 = 10_000;
const TIMEOUT: Duration = Duration::from_secs(15);
/// Far above the metadata of the largest instance.
const MAX_REPLY: u32 = 100 << 20;

/// Its text goes into status. It has the name of a broker's error and none of its words, which may quote a tenant.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Failure(pub String);

pub struct Connection {
    stream: TlsStream<TcpStream>,
    /// Such as "broker 0 at host:9094".
    title: String,
}

impl Connection {
    pub async fn bootstrap(listener: &Listener, access: Option<&Access>) -> Result<Self, Failure> {
        Self::open("the bootstrap address", &listener.bootstrap, listener, access).await
    }

    /// The files are read anew, since they may have been replaced.
    pub async fn open(
        name: &str,
        address: &str,
        listener: &Listener,
        access: Option<&Access>,
    ) -> Result<Self, Failure> {
        let title = format!("{name} ({address})");
        let failed = |how: &str, cause: &dyn Display| Failure(format!("{title} {how}: {cause}"));
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host).trim_matches(['[', ']']);
        let host = ServerName::try_from(host.to_owned()).map_err(|error| failed("cannot be reached", &error))?;
        let connector =
            trust::connector(&listener.authorities).map_err(|error| failed("cannot be verified", &error))?;
        let connect = async {
            let stream = TcpStream::connect(address).await.map_err(|error| failed("cannot be reached", &error))?;
            connector.connect(host, stream).await.map_err(|error| {
                failed("failed the TLS handshake, as it does if a router ends TLS itself or has no route", &error)
            })
        };
        let stream = timeout(TIMEOUT, connect).await.map_err(|error| failed("cannot be reached", &error))??;
        let mut this = Self { stream, title };
        if let Some(access) = access {
            this.log_in(access).await?;
        }
        Ok(this)
    }

    /// Each version that is used is one that Kafka 4.1 has.
    pub async fn send<R: Request>(&mut self, version: i16, request: R) -> Result<R::Response, Failure> {
        let header = RequestHeader::default()
            .with_request_api_key(R::KEY)
            .with_request_api_version(version)
            .with_client_id(Some("evenkeel-canary".into()));
        let mut frame = BytesMut::new();
        let encoded = header.encode(&mut frame, R::header_version(version));
        encoded.and_then(|()| request.encode(&mut frame, version)).map_err(|_| self.failure("cannot be asked that"))?;
        let reply = timeout(TIMEOUT, self.exchange(&frame)).await.map_err(|_| self.failure("does not answer"))?;
        let mut reply = reply.map_err(|_| self.failure("closed the connection"))?;
        ResponseHeader::decode(&mut reply, R::Response::header_version(version))
            .and_then(|_| R::Response::decode(&mut reply, version))
            .map_err(|_| self.failure("does not speak Kafka's protocol"))
    }

    /// Fails on the first of a reply's error codes that is one.
    pub fn check(&self, what: &str, codes: impl IntoIterator<Item = i16>) -> Result<(), Failure> {
        let error = codes.into_iter().find_map(ResponseError::try_from_code);
        error.map_or(Ok(()), |error| Err(self.failure(&format!("refuses {what}: {error}"))))
    }

    pub fn failure(&self, how: &str) -> Failure {
        Failure(format!("{} {how}", self.title))
    }

    async fn exchange(&mut self, frame: &[u8]) -> std::io::Result<Bytes> {
        self.stream.write_all(&[&(frame.len() as u32).to_be_bytes(), frame].concat()).await?;
        self.stream.flush().await?;
        let (size, mut reply) = (self.stream.read_u32().await?.min(MAX_REPLY), Vec::new());
        (&mut self.stream).take(size.into()).read_to_end(&mut reply).await?;
        Ok(reply.into())
    }

    async fn log_in(&mut self, access: &Access) -> Result<(), Failure> {
        let reply = self.send(1, SaslHandshakeRequest::default().with_mechanism(MECHANISM.into())).await?;
        self.check("logins by SCRAM", [reply.error_code])?;
        let password = std::fs::read_to_string(&access.password).ok();
        let config =
            password.and_then(|password| SASLConfig::with_credentials(None, access.user.clone(), password).ok());
        let mechanism = Mechname::parse(MECHANISM.as_bytes()).ok();
        let session = config.and_then(|config| SASLClient::new(config).start_suggested_iter(mechanism).ok());
        let mut session = session.ok_or(Failure("its own password cannot be read".to_owned()))?;
        let mut challenge: Option<Bytes> = None;
        loop {
            let mut answer: Vec<u8> = Vec::new();
            let state = session.step(challenge.as_deref(), &mut answer);
            if state.map_err(|_| self.failure("did not prove that it knows the login"))?.is_finished() {
                return Ok(());
            }
            let reply = self.send(2, SaslAuthenticateRequest::default().with_auth_bytes(answer.into())).await?;
            self.check(&format!("the login {}", access.user), [reply.error_code])?;
            challenge = Some(reply.auth_bytes);
        }
    }
}
