//! How far one round of writes got.

use std::time::Duration;

use super::api::ApiError;
use crate::Stall;
use crate::status::Note;

#[derive(Default)]
pub struct Progress {
    /// The snapshot has changed, so the plan may be out of date.
    pub replan: bool,
    /// A precondition failed or the server is overloaded, so this pass has nothing that is worth a status write.
    pub stale: bool,
    /// Something went wrong that no watch will report the end of.
    pub failure: Option<Note>,
    pub stall: Option<Stall>,
    /// A key is lost. Whatever else is wrong probably follows from that, so it is what status says.
    pub lost: Option<Stall>,
    pub wait: Option<Note>,
    pub recheck: Option<Duration>,
}

impl Progress {
    pub fn wait(&mut self, reason: &'static str, message: String) {
        self.wait.get_or_insert_with(|| Note::new(reason, message));
    }

    pub fn recheck(&mut self, delay: Duration) {
        self.recheck = Some(self.recheck.map_or(delay, |sooner| sooner.min(delay)));
    }

    /// A stall that has to be tried again to learn that it is over.
    pub fn obstacle(&mut self, stall: Stall) {
        self.failure.get_or_insert_with(|| stall.0.clone());
        self.stall.get_or_insert(stall);
    }

    /// `action` completes "cannot …".
    pub fn failed(&mut self, action: &str, error: ApiError) {
        let message: String = format!("cannot {action}: {error}");
        match error {
            ApiError::Gone | ApiError::Conflict | ApiError::Throttled => self.stale = true,
            ApiError::Refused(_) => self.obstacle(Stall::new("RequestRefused", message)),
            ApiError::Unavailable(_) | ApiError::Unexplained(_) => {
                self.failure.get_or_insert_with(|| Note::new("RequestFailed", message));
            }
        }
    }

    /// Whether everything that was tried worked. Only then is it safe to remove things or to take a step.
    pub fn is_clean(&self) -> bool {
        !self.stale && self.failure.is_none()
    }
}
