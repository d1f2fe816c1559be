//! What can go wrong in talking to a mongod.

use mongodb::error::ErrorKind;

use crate::report::ProbeFailure;

/// Its text goes into status.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{code_name}: {message}")]
    Command { code_name: String, message: String },
    /// The cause's own text has addresses and timings, and would make a new status of every attempt.
    #[error("the connection to mongod failed")]
    Connection(#[source] mongodb::error::Error),
    #[error("mongod's certificate is not trusted")]
    Untrusted,
    #[error("there is no key to log in with")]
    NoKey,
    #[error("the member no longer answers")]
    Disconnected,
    #[error("mongod gave no {0}")]
    MissingInReply(&'static str),
    #[error("mongod's configuration has no version or no member")]
    IncompleteConfig,
    #[error("the configuration changed meanwhile")]
    ConfigChanged,
    #[error("a majority did not acknowledge it in time")]
    WriteConcern,
    #[error("a setting is out of range")]
    EncodeSetting,
    #[error("the role cannot be encoded")]
    EncodeRole,
    #[error("mongod did not change the user's document")]
    UserUnchanged,
    #[error("mongod's answer to a login made no sense")]
    ScramReply,
    #[error("mongod's SCRAM iteration count is over 2,000,000")]
    ScramIterations,
    #[error("the credentials could not be derived")]
    DeriveCredentials(#[from] tokio::task::JoinError),
    #[error("the system gave no random bytes")]
    Random,
}

impl Error {
    /// Whether mongod refused a command with one of these error codes.
    pub fn has_code(&self, names: &[&str]) -> bool {
        matches!(self, Self::Command { code_name, .. } if names.contains(&code_name.as_str()))
    }

    pub fn probe_failure(&self) -> ProbeFailure {
        match self {
            Self::Connection(error) if matches!(*error.kind, ErrorKind::Authentication { .. }) => {
                ProbeFailure::KeyRefused
            }
            _ if self.has_code(&["AuthenticationFailed"]) => ProbeFailure::KeyRefused,
            Self::Untrusted => ProbeFailure::Untrusted,
            _ => ProbeFailure::Unreachable,
        }
    }
}

impl From<mongodb::error::Error> for Error {
    fn from(error: mongodb::error::Error) -> Self {
        let ErrorKind::Command(refusal) = &*error.kind else { return Self::Connection(error) };
        Self::Command { code_name: refusal.code_name.clone(), message: refusal.message.clone() }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        match error.get_ref().and_then(|cause| cause.downcast_ref()) {
            Some(rustls::Error::InvalidCertificate(_)) => Self::Untrusted,
            _ => Self::Connection(error.into()),
        }
    }
}
