//! `cargo xtask bench`.

pub mod backup;
pub mod drivers;
pub mod failover;
pub mod fleet;
pub mod mongodb;
pub mod simulate;
mod stats;
