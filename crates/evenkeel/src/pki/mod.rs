//! Values that the engine makes: random ones, the built-in certificate authority, and the hook for others.
//!
//! Times are seconds since the Unix epoch.

mod issue;
mod lifetime;
mod managed;
#[cfg(test)]
mod tests;
mod tls;
mod x509;

pub(crate) use issue::{BUNDLE, CERTIFICATE, KEY};
pub use lifetime::Lifetime;
pub use managed::{Files, Generate, Issued, Issuing, ManagedSecret, Recipe};
pub use tls::{Authority, Certificate};
