//! Runs passes against a real cluster: the queue, the workers, their executor, and metrics.

mod executor;
pub mod metrics;
mod queue;
mod workers;

pub use executor::Shared;
pub use queue::Queue;
pub use workers::Controller;
