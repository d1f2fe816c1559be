//! The node tier: the release build against real pods. `cargo xtask test` runs it inside the node.

mod data;
mod expose;
mod faults;
mod openstack;
mod quiet;
mod rollout;
mod scaling;
mod support;
mod users;
