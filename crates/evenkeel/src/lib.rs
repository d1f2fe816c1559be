//! An engine for Kubernetes operators that hold still.
//!
//! An [`Operator`] is a pure function from its resource, and what was [`Observed`], to a [`Plan`]. The [`Engine`]
//! does all the rest: it watches, decides whether a write is needed, keeps order on the way up and down, and reports.
//!
//! ```
//! use evenkeel::{Definition, Kind, Observed, Operator, Plan, Resource, Stall};
//! use serde_json::json;
//!
//! struct Greeter;
//!
//! #[derive(serde::Deserialize, schemars::JsonSchema)]
//! struct Spec {
//!     greeting: String,
//! }
//!
//! impl Operator for Greeter {
//!     type Spec = Spec;
//!     type Status = ();
//!     type Driver = ();
//!
//!     fn definition(&self) -> Definition {
//!         Definition::new(Kind::new("example.com/v1", "Greeter", "greeters")).children([Kind::CONFIG_MAP])
//!     }
//!
//!     fn plan(&self, resource: &Resource<Spec>, _: &Observed, _: &(), plan: &mut Plan<Self>) -> Result<(), Stall> {
//!         plan.want(Kind::CONFIG_MAP, &resource.name, json!({"data": {"greeting": resource.spec.greeting}}));
//!         Ok(())
//!     }
//! }
//!
//! let greeter = json!({"metadata": {"name": "door"}, "spec": {"greeting": "hello"}});
//! let rehearsal = evenkeel::rehearse(&Greeter, &greeter, &[], &());
//! assert_eq!(rehearsal.children[0]["data"]["greeting"], "hello");
//! ```

mod cache;
mod child;
mod connect;
mod crd;
mod decide;
mod definition;
mod digest;
mod engine;
mod evaluate;
mod guest;
mod key_ring;
mod kind;
mod live;
pub mod membership;
mod names;
mod observed;
mod operator;
mod parse;
mod pki;
mod plan;
mod pod;
mod preview;
mod quantity;
mod rbac;
mod redact;
mod rehearse;
mod runtime;
mod staff;
mod status;

pub use child::{Child, ChildId, Generate};
pub use connect::{ConnectError, connect, load_config};
pub use definition::Definition;
pub use digest::keyed_digest;
pub use engine::{Engine, RunError, Settings};
pub use key_ring::KeyRing;
pub use kind::{Kind, is_object_name};
/// Where the cluster is. Take it from here, and a newer kube-rs changes nothing for you.
pub use kube::Config;

pub use observed::{MissingInput, Observed};
pub use operator::{Driver, Operator, Resource};
pub use pki::Lifetime;
pub use plan::Plan;
pub use pod::Pod;
pub use preview::{Change, Outlook, Preview, PreviewError};
pub use quantity::{Quantity, QuantityError};
pub use rehearse::{Rehearsal, Rendering, rehearse};
pub use runtime::dial::{Dial, Dialer, Tunnel};
pub use status::{Stall, Verdict};
