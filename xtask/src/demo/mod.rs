//! `cargo xtask demo`. Every figure that a demo shows is measured as it runs.

pub mod expose;
pub mod kafka;
pub mod mongodb;
pub mod openstack;

fn heading(text: &str) {
    println!("\n==> {text}");
}
