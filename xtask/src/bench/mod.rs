//! `cargo xtask bench`.

pub mod fleet;
pub mod mongodb;
pub mod simulate;
mod stats;
