//! An operator with its drivers, behind a trait that has none of their types.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::plan::DriverOf;
use crate::preview::{self, Case, PreviewError, World};
use crate::runtime::Shared;
use crate::runtime::controller::Controller;
use crate::runtime::queue::Queue;
use crate::{Definition, Operator, Rendering, crd, rehearse};

pub struct Staff<O, D> {
    pub operator: O,
    /// Makes one for each resource.
    pub driver: Box<dyn Fn() -> D + Send + Sync>,
}

pub trait AnyStaff: Send + Sync {
    fn crd(&self, definition: &Definition) -> Value;
    fn render(&self, manifest: &Value, inputs: &[Value]) -> Option<Rendering>;
    fn preview<'a>(
        &'a self,
        _: &'a Definition,
        _: &'a mut Case,
        _: &'a mut World,
    ) -> BoxFuture<'a, Result<(), PreviewError>>;
    fn control(
        self: Arc<Self>,
        _: Definition,
        _: Arc<Queue>,
        _: Arc<Shared>,
        stop: CancellationToken,
    ) -> BoxFuture<'static, ()>;
}

impl<O: Operator, D: DriverOf<O>> AnyStaff for Staff<O, D> {
    fn crd(&self, definition: &Definition) -> Value {
        crd::crd::<O>(definition)
    }

    fn render(&self, manifest: &Value, inputs: &[Value]) -> Option<Rendering> {
        rehearse::render(&self.operator, manifest, inputs)
    }

    fn preview<'a>(
        &'a self,
        definition: &'a Definition,
        case: &'a mut Case,
        world: &'a mut World,
    ) -> BoxFuture<'a, Result<(), PreviewError>> {
        Box::pin(preview::round(self, definition, case, world))
    }

    fn control(
        self: Arc<Self>,
        definition: Definition,
        queue: Arc<Queue>,
        shared: Arc<Shared>,
        stop: CancellationToken,
    ) -> BoxFuture<'static, ()> {
        Box::pin(Controller { staff: self, definition, queue, shared }.run(stop))
    }
}
