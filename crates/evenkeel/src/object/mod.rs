//! Kubernetes objects, their names, and requests about them. This layer imports no other.

mod crd;
mod digest;
mod json;
mod kind;
mod live;
pub mod names;
mod packed;
mod parse;
mod quantity;
pub mod readiness;
pub mod redact;
mod request;
mod share;

pub use crd::is_our_crd;
pub use digest::keyed_digest;
pub(crate) use digest::{digest, quick_hash};
pub(crate) use json::{drop_nulls, items, items_mut, listed, text};
pub use kind::{Kind, is_object_name};
pub(crate) use kind::{Reference, ResourceId};
pub(crate) use live::{Live, Meta};
pub(crate) use packed::{Packed, Packer};
pub use quantity::{Quantity, QuantityError};
pub use request::Event;
pub(crate) use request::{ApiError, Refusal, Request, Role, Target, backoff};
pub(crate) use share::{HashSlot, Share};
