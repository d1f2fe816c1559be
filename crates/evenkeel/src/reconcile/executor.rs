//! The one boundary between a pass and the world.

use std::collections::BTreeSet;
use std::fmt::Display;

use async_trait::async_trait;
use kube::api::PropagationPolicy;

use crate::api::{Blocked, Dialer, Input, Mode};
use crate::object::{ApiError, Event, Kind, Live, Request, Role, Target};

/// A cluster, or a copy of one, as one resource sees it.
#[async_trait]
pub trait Executor: Send {
    fn mode(&self) -> Mode;

    /// The way to the application, if there is one to ask.
    fn dialer(&self) -> Option<Dialer>;

    /// The children or pods of a kind that name the resource as their owner, or `None` if there is no such kind.
    async fn owned(&mut self, kind: Kind, role: Role) -> Result<Option<Vec<(String, Live)>>, ApiError>;

    /// The objects that answer an input. The resource gets another pass when they change.
    async fn subscribe(&mut self, input: &Input) -> Result<Vec<Live>, ApiError>;

    /// Ends the subscription for `input`, unless one of `kept` shares it.
    fn unsubscribe(&mut self, input: &Input, kept: &BTreeSet<Input>);

    async fn send(&mut self, target: Target<'_>, request: Request<'_>) -> Result<Live, ApiError>;

    /// A lost Event fails nothing.
    async fn record(&mut self, event: Event);

    /// Whether the spec has changed during this pass, which can be long. The next pass is queued already.
    fn is_overtaken(&self, resource: &Live) -> bool;

    /// Whether the application may be changed now.
    fn may_step(&self) -> bool;

    /// Whether many resources have yet to get their first pass, or their first since they were deleted.
    fn has_backlog(&self) -> bool;

    /// The driver is waiting for the application, and other resources should not wait for that.
    fn release_worker(&mut self);

    /// Returns once the pass has a worker again.
    async fn reclaim_worker(&mut self);
}

impl dyn Executor + '_ {
    pub async fn get(&mut self, target: Target<'_>) -> Result<Option<Live>, ApiError> {
        match self.send(target, Request::Get).await {
            Err(ApiError::Gone) => Ok(None),
            reply => reply.map(Some),
        }
    }

    /// Says whether the object is gone already.
    pub async fn delete(
        &mut self,
        target: Target<'_>,
        live: &Live,
        propagation: PropagationPolicy,
    ) -> Result<bool, ApiError> {
        match self.send(target, Request::Delete { live, propagation }).await {
            Err(ApiError::Gone) => Ok(true),
            reply => Ok(!reply?.is_terminating()),
        }
    }
}

/// Why a pass must be tried again, although no watch may say so. It then removes nothing and takes no step.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    /// A precondition failed or the server is overloaded, so the pass has nothing that is worth a status write.
    Stale,
    Blocked(Blocked),
}

impl Failure {
    /// `action` completes "cannot …".
    pub fn new(action: impl Display, error: &ApiError) -> Self {
        let message = format!("cannot {action}: {error}");
        match error {
            ApiError::Gone | ApiError::Conflict | ApiError::Throttled => Self::Stale,
            ApiError::Refused(_) => Self::Blocked(Blocked::stall("RequestRefused", message)),
            ApiError::Unavailable(_) | ApiError::Unexplained(_) => {
                Self::Blocked(Blocked::wait("RequestFailed", message))
            }
        }
    }
}
