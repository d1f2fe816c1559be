//! The children that were last found as intended. While neither such a child nor its plan changes, it is not compared.

use crate::object::{Live, Reference, quick_hash};

#[derive(Default)]
pub struct Settled(Vec<Known>);

struct Known {
    child: u64,
    live_hash: u64,
    desired_hash: u64,
}

impl Settled {
    /// The hash of all that the intent was made from, if the child is still as it was then.
    pub fn desired_hash(&self, child: &Reference, live: &Live) -> Option<u64> {
        let (child, live_hash) = (quick_hash(child), live.meta.live_hash);
        self.0
            .iter()
            .find(|known| known.child == child && known.live_hash == live_hash && live_hash != 0)
            .map(|known| known.desired_hash)
    }

    pub fn note(&mut self, child: &Reference, live: &Live, desired_hash: u64) {
        let child = quick_hash(child);
        self.0.retain(|known| known.child != child);
        self.0.reserve_exact(1);
        self.0.push(Known { child, live_hash: live.meta.live_hash, desired_hash });
    }

    pub fn keep_only<'a>(&mut self, children: impl ExactSizeIterator<Item = &'a Reference>) {
        if self.0.len() > children.len() {
            let children: Vec<u64> = children.map(quick_hash).collect();
            self.0.retain(|known| children.contains(&known.child));
        }
    }
}
