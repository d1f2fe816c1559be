//! What a resource's application says now, for a command that shows it.

use serde_json::Value;

use super::copy::{ClusterCopy, Key};
use super::executor::CopyExecutor;
use super::preview::PreviewError;
use crate::api::{Blocked, Dialer, Mode, Observed, Operator, Report, Resource};
use crate::cluster::Client;
use crate::object::Live;
use crate::reconcile::{Division, Failure, ResourceState, Snapshot, ask, decode};

/// All that a plan would be given. See [`inspect`](crate::inspect).
#[non_exhaustive]
pub struct Inspection<O: Operator> {
    /// The resource.
    pub resource: Resource<O::Spec>,
    /// Its children and pods, and the inputs that its driver read.
    pub observed: Observed,
    /// What its application says.
    pub report: Report<O>,
}

pub async fn inspect<O: Operator>(
    operator: &O,
    client: Client,
    dialer: &Dialer,
    live: &Value,
) -> Result<Inspection<O>, PreviewError> {
    let definition = operator.definition();
    let (key, mut state) = (Key::of(definition.kind, live, "default"), ResourceState::default());
    let (id, mut copy) = (key.id(), ClusterCopy::new(Some(client), [&definition].into_iter()));
    let mut executor = CopyExecutor::new(&mut copy, &definition, &key);
    let mut snapshot =
        Snapshot::new(&definition, &id, Division::NONE, Live::new(live.clone()), &mut state, Mode::Preview);
    let asked = async {
        snapshot.take(&mut executor).await?;
        let decoded =
            decode(&definition, &snapshot.resource).map_err(|stall| Failure::Blocked(Blocked::from(stall)))?;
        let report =
            ask(&mut None, &O::Driver::default, &decoded.resource, dialer, &mut snapshot, &mut executor).await?;
        Ok((decoded.resource, report))
    };
    match asked.await {
        Ok((resource, report)) => Ok(Inspection { resource, observed: snapshot.observed, report }),
        Err(Failure::Blocked(why)) => Err(PreviewError(why.message().to_owned())),
        Err(Failure::Stale) => Err(PreviewError(format!("{key} changed as it was read; try again"))),
    }
}
