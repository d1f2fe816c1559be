//! Fills the Secrets that hold authorities and certificates.

use std::time::Duration;

use serde_json::Value;
use time::OffsetDateTime;

use super::api::ApiError;
use super::pass::Pass;
use crate::Kind;
use crate::kind::Reference;
use crate::pki::{self, Files, Issue, Issued};

/// Timers stand still while a machine sleeps, and the wall clock can be set. A look costs no request.
const LONGEST_SLEEP: Duration = Duration::from_secs(3600);

impl Pass<'_> {
    /// Puts what the Secret should hold now into `body`, and says whether that could be done.
    pub(super) fn issue(&mut self, secret: &Reference, issue: &Issue, body: &mut Value) -> bool {
        let now: i64 = OffsetDateTime::now_utc().unix_timestamp();
        let live: Option<Files> = self.files(&secret.name);
        let issued: Result<Issued, rcgen::Error> = match issue {
            Issue::Authority { lifetime, published } => {
                // A new authority would cut off every client, so one that is deleted is restored.
                let known: Option<Files> = live.or_else(|| self.memory.authorities.get(&secret.name).cloned());
                let title: String = format!("{}/{}", self.id.namespace(), secret.name);
                pki::authority(&title, &known.unwrap_or_default(), *lifetime, published, now)
                    .inspect(|issued| drop(self.memory.authorities.insert(secret.name.clone(), issued.files.clone())))
            }
            Issue::Certificate { authority, names, lifetime } => {
                let Some(authority) = self.files(authority) else {
                    self.progress.wait("DependencyNotReady", format!("waiting for the authority of {secret}"));
                    return false;
                };
                pki::certificate(&authority, &live.unwrap_or_default(), names, *lifetime, now)
            }
        };
        match issued {
            Ok(Issued { files, due }) => {
                body["stringData"] = files.into_iter().collect();
                self.progress.recheck(Duration::from_secs((due - now).max(1).unsigned_abs()).min(LONGEST_SLEEP));
                true
            }
            Err(error) => {
                self.progress.failed(&format!("issue {secret}"), ApiError::Refused(error.to_string()));
                false
            }
        }
    }

    fn files(&self, secret: &str) -> Option<Files> {
        let live = self.observed.children.get(&Reference::new(Kind::SECRET, secret))?;
        let keys = live.json()["data"].as_object().into_iter().flat_map(serde_json::Map::keys);
        Some(keys.filter_map(|key| Some((key.clone(), String::from_utf8(live.secret_value(key)?).ok()?))).collect())
    }
}
