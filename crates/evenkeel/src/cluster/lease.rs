//! Leader election by Lease.
//!
//! Only durations on this process's own clock are trusted, never another's timestamps. A leader stops writing well
//! before a rival may take over. A request that is already on its way cannot be stopped, so each has a precondition.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use kube::{Api, Client};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout, timeout_at};
use tracing::{info, warn};

use crate::object::names;

/// A rival waits until the lease has stood unchanged for this long.
pub const DURATION: Duration = Duration::from_secs(15);
/// A leader writes for this long after it began its last renewal that succeeded.
const TERM: Duration = Duration::from_secs(10);
pub const PERIOD: Duration = Duration::from_secs(2);

/// Until when this process may write. With no election, there is no limit.
#[derive(Debug, Default)]
pub struct Fence(Mutex<Option<Instant>>);

impl Fence {
    pub fn is_held(&self) -> bool {
        self.0.lock().is_none_or(|deadline| Instant::now() < deadline)
    }

    fn set(&self, deadline: Instant) {
        *self.0.lock() = Some(deadline);
    }
}

pub struct Leadership {
    pub(super) leases: Api<Lease>,
    /// These go onto the Lease with each renewal.
    pub(super) labels: BTreeMap<String, String>,
    pub(super) annotations: BTreeMap<String, String>,
    identity: String,
    lease: Lease,
    deadline: Instant,
}

impl Leadership {
    /// Returns once this process leads.
    pub async fn acquire(client: Client, namespace: &str, name: &str, identity: String, fence: &Fence) -> Self {
        let lease = Lease { metadata: ObjectMeta { name: Some(name.to_owned()), ..Default::default() }, spec: None };
        // By this, `evenkeel status` finds out whether any operator runs.
        let labels = [(names::MANAGED_BY.to_owned(), names::MANAGER.to_owned())].into();
        let (leases, annotations) = (Api::namespaced(client, namespace), BTreeMap::new());
        let mut this = Self { leases, labels, annotations, identity, lease, deadline: Instant::now() };
        let mut unchanged_since = Instant::now();
        info!(lease = name, namespace, "waiting for the lease");
        loop {
            match timeout(TERM, this.try_acquire(&mut unchanged_since)).await {
                Ok(Ok(true)) => break,
                Ok(Ok(false)) | Err(_) => {}
                Ok(Err(error)) => warn!(%error, "cannot take the lease"),
            }
            sleep(PERIOD).await;
        }
        info!(identity = this.identity, "leading");
        fence.set(this.deadline);
        this
    }

    /// Returns once this process no longer leads.
    pub async fn keep(&mut self, fence: &Fence) {
        sleep(PERIOD).await;
        while self.renew(fence).await {
            sleep(PERIOD).await;
        }
    }

    /// Tries until the renewal is stored or the term is over, and says which.
    pub(super) async fn renew(&mut self, fence: &Fence) -> bool {
        let deadline = self.deadline;
        let attempts = async {
            while Instant::now() < deadline {
                match self.try_renew().await {
                    Ok(is_renewed) => return is_renewed,
                    Err(error) => warn!(%error, "cannot renew the lease"),
                }
                sleep(PERIOD).await;
            }
            false
        };
        let is_renewed = timeout_at(deadline, attempts).await == Ok(true);
        fence.set(if is_renewed { self.deadline } else { Instant::now() });
        is_renewed
    }

    /// Lets a rival take over at once.
    pub async fn release(mut self, fence: &Fence) {
        fence.set(Instant::now());
        let release = async {
            // A renewal may have been cut short, so the version at hand may be old.
            self.lease = self.leases.get(self.name()).await?;
            if self.is_ours() {
                self.lease.spec.get_or_insert_default().holder_identity = None;
                self.leases.replace(self.name(), &Default::default(), &self.lease).await?;
            }
            kube::Result::<()>::Ok(())
        };
        if !matches!(timeout(PERIOD, release).await, Ok(Ok(()))) {
            warn!("cannot release the lease; it will expire");
        }
    }

    async fn try_acquire(&mut self, unchanged_since: &mut Instant) -> kube::Result<bool> {
        let Some(found) = self.leases.get_opt(self.name()).await? else {
            // A holder whose lease was deleted may still be writing.
            let vacant = holder(&self.lease).is_none() || unchanged_since.elapsed() > DURATION;
            self.lease.metadata = ObjectMeta { name: self.lease.metadata.name.take(), ..Default::default() };
            return if vacant { self.claim().await } else { Ok(false) };
        };
        if found.metadata.resource_version != self.lease.metadata.resource_version {
            *unchanged_since = Instant::now();
        }
        self.lease = found;
        let seconds = self.lease.spec.as_ref().and_then(|spec| spec.lease_duration_seconds);
        let duration: Duration = DURATION.max(Duration::from_secs(seconds.unwrap_or(0).unsigned_abs().into()));
        let vacant = holder(&self.lease).is_none() || self.is_ours() || unchanged_since.elapsed() > duration;
        if vacant { self.claim().await } else { Ok(false) }
    }

    /// Says whether the lease is still ours.
    async fn try_renew(&mut self) -> kube::Result<bool> {
        while !self.claim().await? {
            // Someone changed it, though perhaps only its labels.
            let Some(found) = self.leases.get_opt(self.name()).await? else { return Ok(false) };
            self.lease = found;
            if !self.is_ours() {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Writes our name over the version that was last seen, and says whether that was still the current one.
    async fn claim(&mut self) -> kube::Result<bool> {
        let (began, now) = (Instant::now(), MicroTime(Timestamp::now()));
        let mut lease = self.lease.clone();
        lease.metadata.labels.get_or_insert_default().extend(self.labels.clone());
        lease.metadata.annotations.get_or_insert_default().extend(self.annotations.clone());
        let spec: &mut LeaseSpec = lease.spec.get_or_insert_default();
        if !self.is_ours() {
            spec.holder_identity = Some(self.identity.clone());
            spec.acquire_time = Some(now.clone());
            spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |count| count.saturating_add(1)));
        }
        spec.renew_time = Some(now);
        spec.lease_duration_seconds = Some(DURATION.as_secs() as i32);
        let written: kube::Result<Lease> = match lease.metadata.resource_version {
            Some(_) => self.leases.replace(self.name(), &Default::default(), &lease).await,
            None => self.leases.create(&Default::default(), &lease).await,
        };
        match written {
            Ok(lease) => (self.lease, self.deadline) = (lease, began + TERM),
            Err(kube::Error::Api(status)) if status.code == 409 => return Ok(false),
            Err(error) => return Err(error),
        }
        Ok(true)
    }

    pub(super) fn name(&self) -> &str {
        self.lease.metadata.name.as_deref().unwrap_or_default()
    }

    fn is_ours(&self) -> bool {
        holder(&self.lease) == Some(&self.identity)
    }
}

pub fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}
