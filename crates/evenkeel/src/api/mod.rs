//! What an operator's author sees.

mod blocked;
mod child;
mod definition;
mod dial;
mod input;
mod observed;
mod operator;
mod plan;
mod pod;
mod read;
mod secret;
mod verdict;

pub use blocked::{Blocked, Stall};
pub(crate) use blocked::{Blockers, Note};
pub use child::{Child, ChildId};
pub(crate) use child::{Content, Deletion};
pub use definition::Definition;
pub(crate) use definition::{IndexKeys, Neighbours};
pub use dial::{Dial, Dialer, Tunnel};
pub(crate) use dial::{Peer, PortForward};
pub(crate) use input::{Input, Unfetched, index_topic};
pub(crate) use observed::Mode;
pub use observed::{MissingInput, Observed};
pub use operator::{Driver, Operator, Resource};
pub use plan::Plan;
pub(crate) use plan::{
    Amendment, Condition, DriverOf, Effects, Gate, Gauge, PodLabel, Replacement, Report, StatusReport, Step,
};
pub use pod::Pod;
pub(crate) use read::explain_decoding;
pub use read::read;
pub use secret::GeneratedSecret;
pub(crate) use verdict::State;
pub use verdict::Verdict;
