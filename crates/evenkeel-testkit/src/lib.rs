//! Real Kubernetes for an operator's tests.
//!
//! - [`Cluster::shared`] gives each test binary one etcd, API server and controller manager. It needs no root.
//! - [`Audit`] counts requests where they cannot be missed: in the API server's audit log.
//! - [`Proxy`] stands between an operator and the API server, and injects faults.
//! - [`faults`] runs a scenario under every fault, and walks a CRD's schema.
//! - [`fuzz()`] feeds a parser mutations of good input.
//! - [`eventually`] waits on a condition.
//!
//! Nothing here depends on the evenkeel engine, and nothing reads or writes the user's kubeconfig.

mod audit;
mod cluster;
// For this repository's own node, and no part of the API.
#[doc(hidden)]
pub mod control_plane;
pub mod faults;
mod fuzz;
mod kubeconfig;
#[doc(hidden)]
pub mod packages;
pub mod process;
mod proxy;
mod wait;

pub use audit::{Audit, Request};
pub use cluster::{Cluster, Namespace};
pub use fuzz::fuzz;
pub use proxy::Proxy;
pub use wait::{eventually, eventually_within};
