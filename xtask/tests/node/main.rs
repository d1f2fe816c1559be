//! The node tier: the release build against real pods. `cargo xtask test` runs it inside the node.

mod data;
mod expose;
mod faults;
mod members;
mod openstack;
mod quiet;
mod rollout;
mod samples;
mod scaling;
mod support;
mod takeover;
mod tls;
mod users;
mod versions;
