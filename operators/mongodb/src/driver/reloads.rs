//! When members were told to reload their certificates.
//!
//! The kubelet delivers a changed Secret in its own time, and nothing says when it has.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::certificates::Der;

/// Between two attempts.
const RETRY_DELAY: Duration = Duration::from_secs(15);
/// The kubelet looks at a pod's volumes every 90 seconds at most, through a cache that may be a minute old.
const KUBELET_SYNC: Duration = Duration::from_secs(150);

#[derive(Default)]
pub struct Reloads {
    last: Option<Instant>,
    authorities: Vec<Der>,
    changed: Option<Instant>,
    /// The uids of the pods that were there when the authorities changed, and have not reloaded since the delivery.
    stale: BTreeSet<String>,
}

impl Reloads {
    pub fn notice(&mut self, authorities: &[Der], pods: impl Iterator<Item = String>, now: Instant) {
        if self.authorities != authorities {
            (self.authorities, self.changed, self.stale) = (authorities.to_vec(), Some(now), pods.collect());
        }
    }

    pub fn attempted(&mut self, now: Instant) {
        self.last = Some(now);
    }

    pub fn succeeded(&mut self, pod: &str, now: Instant) {
        if self.changed.is_some_and(|changed| now >= changed + KUBELET_SYNC) {
            self.stale.remove(pod);
        }
    }

    pub fn is_recent(&self, now: Instant) -> bool {
        self.last.is_some_and(|last| now < last + RETRY_DELAY)
    }

    pub fn loaded_authorities(&self, pod: &str) -> &[Der] {
        if self.stale.contains(pod) { &[] } else { &self.authorities }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_reload_after_the_kubelets_delivery_counts() {
        let (mut reloads, start) = (Reloads::default(), Instant::now());
        reloads.notice(&[vec![1].into()], ["old".to_owned()].into_iter(), start);
        reloads.succeeded("old", start + RETRY_DELAY);
        assert_eq!(["old", "new"].map(|pod| reloads.loaded_authorities(pod).len()), [0, 1]);
        reloads.succeeded("old", start + KUBELET_SYNC);
        reloads.notice(&[vec![1].into()], ["old".to_owned()].into_iter(), start + KUBELET_SYNC);
        assert_eq!(reloads.loaded_authorities("old").len(), 1);
    }
}
