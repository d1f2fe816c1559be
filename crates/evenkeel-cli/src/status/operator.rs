//! Whether an operator runs. With none, every status stays as it was last written.

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::ListParams;
use kube::{Api, ResourceExt};

use super::snapshot::MANAGED_BY_SELECTOR;
use crate::cluster::Cluster;
use crate::install::DEFAULT_NAMESPACE;

/// A leader renews every two seconds. The rest allows for this machine's clock.
const SILENCE: SignedDuration = SignedDuration::from_secs(60);

/// An operator on a laptop holds no Lease, and not everyone may read them. So with none in sight nothing is said.
pub async fn absence(cluster: &Cluster) -> Option<String> {
    let (client, params) = (cluster.client.clone(), ListParams::default().labels(MANAGED_BY_SELECTOR));
    let leases = match Api::<Lease>::all(client.clone()).list(&params).await {
        Err(_) => Api::<Lease>::namespaced(client, DEFAULT_NAMESPACE).list(&params).await.ok()?,
        Ok(all) => all,
    };
    let renewed = |lease: &Lease| Some(lease.spec.as_ref()?.renew_time.as_ref()?.0);
    let is_held = |lease: &Lease| {
        lease.spec.as_ref().is_some_and(|spec| spec.holder_identity.is_some())
            && renewed(lease).is_some_and(|time| Timestamp::now().duration_since(time) < SILENCE)
    };
    let last = leases.iter().max_by_key(|lease| renewed(lease)).filter(|_| !leases.iter().any(is_held))?;
    Some(format!(
        "no operator has been running since {}, so each resource's state is as it was then; see the pods in the namespace {}",
        renewed(last)?.strftime("%Y-%m-%dT%H:%M:%SZ"),
        last.namespace()?
    ))
}
