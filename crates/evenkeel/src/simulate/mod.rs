//! `plan`, `render` and `rehearse`: real passes, on a copy of the cluster.

mod applying;
mod assume;
mod change;
mod copy;
mod executor;
mod inspect;
mod preview;
mod rehearse;
mod render;
mod simulation;

pub use change::Change;
pub(crate) use copy::ClusterCopy;
pub use inspect::Inspection;
pub(crate) use inspect::inspect;
pub(crate) use preview::preview;
pub use preview::{Preview, PreviewError, ResourcePreview};
pub use rehearse::{Rehearsal, rehearse};
pub use render::Rendering;
pub(crate) use render::render;
