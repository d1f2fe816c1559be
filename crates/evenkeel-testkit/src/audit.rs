//! Requests as the API server recorded them.

use std::fmt;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use k8s_openapi::jiff::Timestamp;
use serde_json::Value;

use crate::{eventually, kubeconfig};

const LOG: &str = "audit.jsonl";

/// The part of the audit log after some moment.
#[derive(Clone, Debug)]
pub struct Audit {
    /// The cluster's folder.
    dir: PathBuf,
    offset: u64,
    since: Timestamp,
}

/// One request.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Request {
    /// `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`.
    pub verb: String,
    /// The plural name, with any subresource: `pods` or `pods/status`.
    pub resource: String,
    /// Empty if the request has none.
    pub namespace: String,
    /// Empty if the request has none.
    pub name: String,
    /// Who the server took the client to be.
    pub user: String,
    /// The `User-Agent` header.
    pub user_agent: String,
    /// Whether it was a dry run.
    pub dry_run: bool,
    /// The HTTP status of the reply.
    pub code: u64,
}

impl Audit {
    pub(crate) fn from_now(dir: &Path) -> Result<Self> {
        let log = dir.join(LOG);
        let offset = log.metadata().with_context(|| format!("reading {}", log.display()))?.len();
        Ok(Self { dir: dir.to_owned(), offset, since: Timestamp::now() })
    }

    /// The requests since then whose user agent ends with `agent`, in the order they were answered.
    pub async fn requests_by(&self, agent: &str) -> Result<Vec<Request>> {
        // The log lags behind the replies. Once a later request is in it, the earlier ones are.
        let marker = format!("marker/{}", Timestamp::now().as_nanosecond());
        let request = http::Request::get("/version").header("user-agent", &marker).body(Vec::new())?;
        kube::Client::try_from(kubeconfig::admin_config(&self.dir).await?)?.request_text(request).await?;
        eventually("the audit log", async || self.read(&marker)?.pop().context("the marker is not in it")).await?;
        self.read(agent)
    }

    /// As [`Audit::requests_by`], but only the writes, and as text.
    pub async fn writes_by(&self, agent: &str) -> Result<Vec<String>> {
        Ok(self.requests_by(agent).await?.iter().filter(|request| request.is_write()).map(Request::to_string).collect())
    }

    fn read(&self, agent: &str) -> Result<Vec<Request>> {
        let mut log = BufReader::new(File::open(self.dir.join(LOG))?);
        log.seek(SeekFrom::Start(self.offset))?;
        let mut requests: Vec<Request> = Vec::new();
        for line in log.split(b'\n') {
            let line = String::from_utf8_lossy(&line?).into_owned();
            // The first and the last line can be cut short by a write in progress.
            let Some(Ok(event)) = line.contains(agent).then(|| serde_json::from_str::<Value>(&line)) else { continue };
            let request = Request::from_event(&event);
            // A reply can reach its client before the log, so the offset alone would let older requests in.
            let received: Timestamp = event["requestReceivedTimestamp"].as_str().unwrap_or_default().parse()?;
            // Streams are logged as they open and again as they close.
            let stream = request.verb == "watch" || request.resource.ends_with("/portforward");
            let counted_at = if stream { "ResponseStarted" } else { "ResponseComplete" };
            if request.user_agent.ends_with(agent) && received >= self.since && event["stage"] == counted_at {
                requests.push(request);
            }
        }
        Ok(requests)
    }
}

impl Request {
    /// Whether it asked for a change. A dry run counts, since it costs the server as much.
    pub fn is_write(&self) -> bool {
        !matches!(self.verb.as_str(), "get" | "list" | "watch")
    }

    fn from_event(event: &Value) -> Self {
        let text = |pointer: &str| event.pointer(pointer).and_then(Value::as_str).unwrap_or_default().to_owned();
        let resource = format!("{}/{}", text("/objectRef/resource"), text("/objectRef/subresource"));
        Self {
            verb: text("/verb"),
            resource: resource.trim_end_matches('/').to_owned(),
            namespace: text("/objectRef/namespace"),
            name: text("/objectRef/name"),
            user: text("/user/username"),
            user_agent: text("/userAgent"),
            dry_run: text("/requestURI").contains("dryRun="),
            code: event["responseStatus"]["code"].as_u64().unwrap_or_default(),
        }
    }
}

/// Reads as `patch secrets NAME`, with `(dry run)` after a dry run.
impl fmt::Display for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: [&str; 4] = [&self.verb, &self.resource, &self.name, if self.dry_run { "(dry run)" } else { "" }];
        f.write_str(&parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<&str>>().join(" "))
    }
}
