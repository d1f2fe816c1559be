//! The children that were last found as intended. While neither such a child nor its plan changes, it is not compared.

use crate::digest::quick_hash;
use crate::kind::Reference;
use crate::live::Live;

#[derive(Default)]
pub struct Settled(Vec<Known>);

struct Known {
    child: u64,
    essence: u64,
    makings: u64,
}

impl Settled {
    /// The hash of all that the intent was made from, if the child is still as it was then.
    pub fn makings(&self, child: &Reference, live: &Live) -> Option<u64> {
        let (child, essence) = (quick_hash(child), live.outline.essence);
        self.0
            .iter()
            .find(|known| known.child == child && known.essence == essence && essence != 0)
            .map(|known| known.makings)
    }

    pub fn note(&mut self, child: &Reference, live: &Live, makings: u64) {
        let child: u64 = quick_hash(child);
        self.0.retain(|known| known.child != child);
        self.0.reserve_exact(1);
        self.0.push(Known { child, essence: live.outline.essence, makings });
    }

    pub fn keep_only<'a>(&mut self, children: impl ExactSizeIterator<Item = &'a Reference>) {
        if self.0.len() > children.len() {
            let children: Vec<u64> = children.map(quick_hash).collect();
            self.0.retain(|known| children.contains(&known.child));
        }
    }
}
