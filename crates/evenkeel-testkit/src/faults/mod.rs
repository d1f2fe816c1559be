//! Runs a [`Scenario`] once without faults, and then again under each fault.
//!
//! Each run has a namespace of its own on a real API server. After each change it must reach the state of the
//! fault-free run, with no more creates, deletes, workload revisions or new Secret values, and in the end go silent.
//!
//! ```no_run
//! # use evenkeel_testkit::faults::{self, Coverage, Scenario, Stage};
//! # use serde_json::json;
//! # async fn my_operator(_: kube::Config, _: &str) {}
//! # async fn test(crd: serde_json::Value, resource: serde_json::Value) -> anyhow::Result<()> {
//! faults::cluster()?.install(&[crd]).await?;
//! Scenario::new("greeter", |stage: Stage| async move { my_operator(stage.config(), stage.namespace()).await })
//!     .create(resource)
//!     .patch(json!({"spec": {"greeting": "hello"}}))
//!     .delete()
//!     .check(Coverage::All)
//!     .await?;
//! # Ok(()) }
//! ```

mod cache;
mod fault;
mod fields;
mod injector;
mod matrix;
mod model;
mod operator;
mod run;
mod scenario;
mod server_faults;
mod stage;
mod state;
mod summary;
mod walk;

pub use matrix::Coverage;
pub use model::{Model, Objects, Write};
pub use scenario::{Scenario, cluster};
pub use stage::Stage;
pub use summary::Summary;
