//! What several operators need, as parts of a plan. Like the plans that use them, they are pure.
//!
//! - [`exposure`] publishes a Service through an OpenShift Route, Gateway API or an Ingress.
//! - [`certificates`] gets a certificate from a built-in authority or from cert-manager.
//! - [`placement`] knows the nodes of a replicated group's members, and which of them are lost or being drained.
//! - [`build`] and [`pod`] are short ways to write k8s-openapi's types.
//! - [`partial!`] and [`json`] read other people's objects.
//! - [`KeyRing`] is a Secret of keys that rotate.

// What `partial!` expands to names this crate.
extern crate self as evenkeel_blocks;

pub mod build;
pub mod certificates;
pub mod dns;
mod duration;
pub mod exposure;
pub mod json;
mod key_ring;
pub mod partial;
pub mod placement;
pub mod pod;
pub mod spec;
#[cfg(feature = "worker")]
pub mod worker;

pub use duration::{parse_duration, parse_lifetime};
pub use key_ring::KeyRing;
