//! The node tier: the operators against real pods. `cargo xtask test` runs it inside the node.

mod alone;
mod backups;
mod capture;
mod data;
mod etcd;
mod expose;
mod faults;
mod kafka;
mod many_nodes;
mod members;
mod openstack;
mod options;
mod quiet;
mod rollout;
mod sabotage;
mod samples;
mod scaling;
mod support;
mod takeover;
mod tls;
mod users;
mod versions;
