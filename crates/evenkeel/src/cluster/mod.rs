//! Talking to the API server: the client, the cache with its watches, the lease, Events and port-forwarding.

mod cache;
mod client;
mod connect;
mod events;
mod lease;
mod port_forward;
mod throttle;

pub use cache::{Cache, Lookup, Priority, Scope, View, Wake};
pub use client::{Client, RequestCounts};
pub use connect::{ConnectError, connect, load_config};
pub use events::record;
pub use lease::{Fence, Leadership};
pub use port_forward::dialer;
pub use throttle::with_retry_after;
