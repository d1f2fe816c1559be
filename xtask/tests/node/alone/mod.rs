//! Tests that change the whole cluster. `cargo xtask test --full` gives them a node of their own, one at a time.

mod faults;
mod packaging;
