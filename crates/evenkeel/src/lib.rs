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

// Each layer imports only from those that `tests/layers.rs` allows it.
mod api;
mod cluster;
mod controller;
mod engine;
mod manifests;
pub mod membership;
mod object;
pub mod pki;
mod reconcile;
mod simulate;

pub use api::{
    Blocked, Child, ChildId, Definition, Dial, Dialer, Driver, GeneratedSecret, MissingInput, Observed, Operator, Plan,
    Pod, Resource, Stall, Tunnel, Verdict, read,
};
pub use cluster::{ConnectError, connect, load_config, tls_refusal};
pub use engine::{Engine, RunError, Settings, inspect};
/// Where the cluster is. Take it from here, and a newer kube-rs changes nothing for you.
pub use kube::Config;
pub use object::{Event, Kind, Quantity, QuantityError, is_object_name, is_our_crd, keyed_digest};
pub use pki::{Generate, Lifetime};
pub use simulate::{Change, Inspection, Preview, PreviewError, Rehearsal, Rendering, ResourcePreview, rehearse};
