//! The list and the watch of one collection.
//!
//! kube-rs has a watcher, but it holds each page whole and parses each object into a tree. This one hands on text.

use std::borrow::Cow;
use std::io;
use std::pin::pin;
use std::time::Duration;

use futures::{AsyncBufReadExt, AsyncReadExt};
use kube::api::{ListParams, VersionMatch, WatchParams};
use kube::core::Status;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::timeout;

use super::list_body::{self, MAX_OBJECT, malformed};
use super::raw::RawObject;

const PAGE: u32 = 500;
/// The server ends a list after a minute by default, and a watch after the 290 seconds that kube-rs asks for.
const TIMEOUT: Duration = Duration::from_secs(300);

pub struct Source {
    pub client: kube::Client,
    pub collection: kube::core::Request,
    pub selector: Option<String>,
    pub is_name_only: bool,
}

/// How recent a list must be.
#[derive(Clone, Copy)]
pub enum Freshness {
    /// It may cost the server a read of etcd, so it comes in pages.
    Latest,
    /// It comes in one piece, from the server's own cache.
    NotOlderThan(u64),
}

#[derive(Debug, thiserror::Error)]
pub enum Interruption {
    #[error("{}", .0.message)]
    Refused(Box<Status>),
    /// The watch cannot go on from its version.
    #[error("{0}")]
    Expired(String),
    #[error("{0}")]
    Failed(String),
}

impl From<io::Error> for Interruption {
    fn from(error: io::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

#[derive(Deserialize)]
struct Event<'a> {
    #[serde(borrow)]
    r#type: Cow<'a, str>,
    object: &'a RawValue,
}

impl Source {
    /// Returns the version to watch from.
    pub async fn list(
        &self,
        freshness: Freshness,
        mut each: impl FnMut(RawObject<'_>),
    ) -> Result<String, Interruption> {
        let all = ListParams { label_selector: self.selector.clone(), ..Default::default() };
        let mut params = match freshness {
            Freshness::Latest => all.limit(PAGE),
            Freshness::NotOlderThan(version) => all.at(&version.to_string()).matching(VersionMatch::NotOlderThan),
        };
        loop {
            let request =
                if self.is_name_only { self.collection.list_metadata(&params) } else { self.collection.list(&params) };
            let page = async {
                let body = pin!(self.open(request).await?);
                Ok(list_body::read(body, |json| self.parse(json).map(&mut each)).await?)
            };
            let page = in_time(page).await?;
            if page.r#continue.is_empty() {
                return Ok(page.resource_version);
            }
            params = params.continue_token(&page.r#continue);
        }
    }

    /// Hands on each object with whether it is gone, and moves `version` along, until the server ends the watch.
    pub async fn watch(
        &self,
        version: &mut String,
        mut each: impl FnMut(RawObject<'_>, bool),
    ) -> Result<(), Interruption> {
        let params = WatchParams { label_selector: self.selector.clone(), ..Default::default() };
        let request = match self.is_name_only {
            true => self.collection.watch_metadata(&params, version),
            false => self.collection.watch(&params, version),
        };
        in_time(async {
            let (mut body, mut line) = (pin!(self.open(request).await?), String::new());
            while body.as_mut().take(MAX_OBJECT as u64).read_line(&mut line).await? > 0 {
                let Event { r#type, object } = serde_json::from_str(&line).map_err(malformed)?;
                if r#type == "ERROR" {
                    let status: Status = serde_json::from_str(object.get()).map_err(malformed)?;
                    return Err(Interruption::Expired(status.message));
                }
                let object = self.parse(object.get())?;
                object.resource_version.as_ref().clone_into(version);
                if r#type != "BOOKMARK" {
                    each(object, r#type == "DELETED");
                }
                line.clear();
                line.shrink_to(64 << 10);
            }
            Ok(())
        })
        .await
    }

    async fn open(
        &self,
        request: Result<http::Request<Vec<u8>>, kube::core::request::Error>,
    ) -> Result<impl AsyncBufReadExt + use<>, Interruption> {
        let request = request.map_err(|error| Interruption::Failed(error.to_string()))?;
        self.client.request_stream(request).await.map_err(|error| match error {
            // The second is for a version that the server has yet to reach, as after a restore of etcd.
            kube::Error::Api(status) if [410, 504].contains(&status.code) => Interruption::Expired(status.message),
            kube::Error::Api(status) => Interruption::Refused(status),
            error => Interruption::Failed(error.to_string()),
        })
    }

    fn parse<'a>(&self, json: &'a str) -> io::Result<RawObject<'a>> {
        if self.is_name_only { RawObject::named(json) } else { RawObject::whole(json) }.map_err(malformed)
    }
}

async fn in_time<T>(request: impl Future<Output = Result<T, Interruption>>) -> Result<T, Interruption> {
    timeout(TIMEOUT, request).await.map_err(|_| Interruption::Failed("the API server went silent".to_owned()))?
}
