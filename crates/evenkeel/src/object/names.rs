//! The names that the engine leaves on objects. They are stored, so they never change.

/// Our field manager, and the value of [`MANAGED_BY`].
pub const MANAGER: &str = "evenkeel";
/// The label that brings a child into the cache.
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
/// The label of a CRD that has our schema. [`MANAGED_BY`] would not do, since Helm overwrites it.
pub const SCHEMA: &str = "evenkeel.dev/schema";
/// The label of a child that a shard made: its resource's hash slot. It spares the other shards that child's events.
pub const HASH_SLOT: &str = "evenkeel.dev/hash-slot";
/// The label of a shard's Lease: the name of its group.
pub const SHARD_OF: &str = "evenkeel.dev/shard-of";
/// On a shard's Lease: the hash slots that it claims.
pub const CLAIMED_SLOTS: &str = "evenkeel.dev/hash-slots";
/// The resource that a child belongs to, as `Kind/namespace/name`. A name can be too long for a label.
pub const OWNER: &str = "evenkeel.dev/owner";
/// On a child: the API group of that resource, since two groups may have a kind of one name.
pub const OWNER_GROUP: &str = "evenkeel.dev/owner-group";
/// A digest of what was last applied.
pub const INTENT: &str = "evenkeel.dev/intent";
/// A child's depth among its dependencies. Teardown runs from the deepest to 0.
pub const WAVE: &str = "evenkeel.dev/wave";
/// On a pod template: keyed digests of the inputs that its pods read only as they start.
pub const INPUTS: &str = "evenkeel.dev/inputs";
/// On a workload, from which Kubernetes copies it to each new revision: why the template last changed.
pub const RESTART_REASON: &str = "evenkeel.dev/restart-reason";
/// Set to `true` by a user, on an object that we may take over.
pub const ADOPT: &str = "evenkeel.dev/adopt";
/// Keeps a resource until its ordered children are gone.
pub const FINALIZER: &str = "evenkeel.dev/teardown";
/// On a child that is deleted only once its resource is gone.
pub const OUTLIVES: &str = "evenkeel.dev/outlives-owner";
/// On an ordered child: its dependents go after it.
pub const BACKGROUND: &str = "evenkeel.dev/delete-in-background";
/// Begins the annotations that stand in for status on a resource of someone else's kind.
pub const PREFIX: &str = "evenkeel.dev/";
/// On such a resource: its verdict.
pub const STATUS: &str = "evenkeel.dev/status";
/// On such a resource: its children.
pub const CHILDREN: &str = "evenkeel.dev/children";
/// On a child that is never deleted, although it is not a volume.
pub const HOLDS_DATA: &str = "evenkeel.dev/holds-data";
/// On a Secret that another controller made for one of our children: its own name, which a copy would not have.
pub const DELEGATED: &str = "evenkeel.dev/delegated";
/// On a certificate's Secret: its authority's name, its lifetime and its margin in seconds, joined by slashes.
pub const ISSUED_BY: &str = "evenkeel.dev/issued-by";
/// Set to `true` by a user, on a resource whose children and application must be left alone.
pub const PAUSED: &str = "evenkeel.dev/paused";
/// On a workload or a Job: the revision of the operator that last wrote it, unless that is 0.
pub const REVISION: &str = "evenkeel.dev/revision";
/// On a workload or a Job: the change to its pod template that waits for the next restart.
pub const PENDING: &str = "evenkeel.dev/pending";
/// On a StatefulSet that has just been made anew: the `managedFields` of its predecessor.
pub const INHERITED: &str = "evenkeel.dev/inherited";
/// On a Secret: its entries that were made here and cannot be made again, joined by commas.
pub const KEYS: &str = "evenkeel.dev/keys";
/// Set by a user on a resource, to the name of a Secret whose lost keys may be replaced. It is removed once they are.
pub const REGENERATE: &str = "evenkeel.dev/regenerate";
/// Not ours: where `kubectl apply` keeps the whole of the last manifest.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
