//! `cargo xtask demo`. Every figure that a demo shows is measured as it runs.

pub mod backup;
pub mod expose;
pub mod fleet;
pub mod kafka;
pub mod mongodb;
pub mod openstack;
pub mod upgrade;

fn heading(text: &str) {
    println!("\n==> {text}");
}
