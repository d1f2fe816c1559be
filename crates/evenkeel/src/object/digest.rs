//! Digests, which are stored on objects and so never change, and a hash, which is not.

use std::hash::Hash;
use std::sync::LazyLock;

use ahash::RandomState;
use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use sha2::{Digest, Sha256};

/// A digest that shows when `value` changes and, without `key`, tells nothing about it.
pub fn keyed_digest(key: &[u8], value: &[u8]) -> String {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.update(value);
    hex::encode(&mac.finalize().into_bytes()[..16])
}

/// Object keys are serialized in sorted order, so equal values have equal digests.
pub(crate) fn digest(value: &impl Serialize) -> String {
    hex::encode(&Sha256::digest(serde_json::to_vec(value).unwrap_or_default())[..8])
}

/// Keyed afresh by each process, so no spec can be crafted to collide with another.
pub(crate) fn quick_hash(value: impl Hash) -> u64 {
    static KEY: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    KEY.hash_one(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn digests_are_stable() {
        // RFC 4231, test case 2.
        assert_eq!(keyed_digest(b"Jefe", b"what do ya want for nothing?"), "5bdcc146bf60754e6a042426089575c7");
        // This fails if a dependency turns on serde_json's `preserve_order`.
        assert_eq!(digest(&serde_json::json!({"b": 2, "a": 1})), "43258cff783fe703");
    }
}
