//! Equal processes that divide the resources among themselves, each through a Lease of its own.

mod roster;

use std::collections::BTreeMap;
use std::sync::Arc;

use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{DeleteParams, ListParams, Preconditions};
use kube::{Api, ResourceExt};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout};
use tracing::{info, warn};

use super::cache::Cache;
use super::lease::{DURATION, Fence, Leadership, PERIOD, holder};
use crate::object::{HashSlot, ResourceId, Share, names};
use roster::{Peer, Roster};

/// The passes that are running. A slot is given up only when it has none.
#[derive(Default)]
pub struct Passes(Mutex<Vec<HashSlot>>);

pub struct Running(Arc<Passes>, HashSlot);

impl Passes {
    pub fn begin(self: &Arc<Self>, resource: &ResourceId) -> Running {
        let slot = HashSlot::of(resource);
        self.0.lock().push(slot);
        Running(self.clone(), slot)
    }

    fn busy(&self) -> Share {
        self.0.lock().iter().copied().collect()
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let mut slots = self.0.0.lock();
        slots.iter().position(|slot| *slot == self.1).map(|index| slots.swap_remove(index));
    }
}

/// Keeps the cache's share at what this process may serve in its `group`. Returns once it has lost its Lease.
pub async fn take_part(own: &mut Leadership, group: &str, fence: &Fence, cache: &Cache, passes: &Passes) {
    let (mut roster, mut claim, mut last_read) = (Roster::new(own.name().to_owned()), Share::NONE, Instant::now());
    own.labels.insert(names::SHARD_OF.to_owned(), group.to_owned());
    // A shard that cannot read the others' Leases would never claim the slots that they leave for it.
    while last_read.elapsed() < DURATION {
        own.annotations.insert(names::CLAIMED_SLOTS.to_owned(), claim.to_string());
        if !own.renew(fence).await {
            return;
        }
        let Some(leases) = others(own, group).await else {
            sleep(PERIOD).await;
            continue;
        };
        last_read = Instant::now();
        let share = roster.observe(leases.iter().map(|(name, lease)| (name.clone(), peer(lease))).collect(), last_read);
        if share != cache.share() {
            info!(hash_slots = share.count(), of = HashSlot::COUNT, "serving a new share");
            cache.set_share(share);
        }

        let mut has_news = std::mem::replace(&mut claim, roster.next_claim(passes.busy())) != claim;
        // One at a time, so that our own renewal is never long in coming.
        if let Some(lease) = roster.expired(last_read).find_map(|name| leases.get(name)) {
            has_news |= matches!(timeout(PERIOD, clear_away(&own.leases, lease)).await, Ok(Ok(())));
        }
        sleep(if has_news { PERIOD / 20 } else { PERIOD }).await;
    }
}

async fn others(own: &Leadership, group: &str) -> Option<BTreeMap<String, Lease>> {
    let params = ListParams::default().labels(&format!("{}={group}", names::SHARD_OF));
    let listed = timeout(PERIOD * 2, own.leases.list(&params)).await.map_err(|error| error.to_string());
    let listed = listed.and_then(|listed| listed.map_err(|error| error.to_string()));
    let leases = listed.inspect_err(|error| warn!(error, "cannot read the other shards' leases")).ok()?;
    Some(leases.into_iter().map(|lease| (lease.name_any(), lease)).filter(|(name, _)| name != own.name()).collect())
}

/// A claim that cannot be read may be for anything.
fn peer(lease: &Lease) -> Peer {
    let claim = lease.annotations().get(names::CLAIMED_SLOTS).and_then(|text| text.parse().ok()).unwrap_or(Share::ALL);
    Peer { version: lease.resource_version().unwrap_or_default(), claim: holder(lease).map(|_| claim) }
}

/// Releases an expired Lease for its shard, or deletes one that everyone has had the time to see released. Either
/// fails if it has changed since it was read.
async fn clear_away(leases: &Api<Lease>, lease: &Lease) -> kube::Result<()> {
    let (name, mut released) = (lease.name_any(), lease.clone());
    if holder(lease).is_none() {
        let preconditions = Some(Preconditions { uid: lease.uid(), resource_version: lease.resource_version() });
        return leases.delete(&name, &DeleteParams { preconditions, ..Default::default() }).await.map(drop);
    }
    released.spec.get_or_insert_default().holder_identity = None;
    leases.replace(&name, &Default::default(), &released).await?;
    warn!(lease = name, "a shard has stopped renewing its lease; its share goes to the others");
    Ok(())
}
