//! `cargo xtask bench`.

pub mod fleet;
pub mod mongodb;
mod stats;
