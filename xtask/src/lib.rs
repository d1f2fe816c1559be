//! The project's tooling: the local cluster, its images, and what runs on them.

pub mod backup;
pub mod bench;
pub mod chart;
pub mod checks;
pub mod crds;
pub mod demo;
pub mod edge;
pub mod fleet;
pub mod host;
pub mod images;
pub mod kafka;
pub mod manual;
pub mod mongodb;
pub mod node;
pub mod openstack;
pub mod operator;
pub mod packaging;
mod pins;
pub mod process;
pub mod prometheus;
pub mod release;
pub mod s3;
mod subject;
pub mod upgrade;

pub use pins::{HELM, MONGO_TOOLS};
pub use subject::Subject;
