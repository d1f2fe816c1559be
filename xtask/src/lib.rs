//! The project's tooling: the local cluster, its images, and what runs on them.

pub mod bench;
pub mod checks;
pub mod demo;
pub mod fleet;
pub mod host;
pub mod images;
pub mod mongodb;
pub mod node;
pub mod operator;
mod pins;
