//! Talking to the API server: the client, the cache with its watches, the lease, shards, Events and port-forwarding.

mod cache;
mod client;
mod connect;
mod events;
mod lease;
mod port_forward;
mod shard;
mod throttle;

pub use cache::{Cache, Lookup, Priority, Scope, View, Wake};
pub use client::{Client, RequestCounts};
pub use connect::{ConnectError, connect, load_config, tls_refusal};
pub use events::record;
pub use lease::{Fence, Leadership};
pub use port_forward::dialer;
pub use shard::{Passes, Running, take_part};
