//! The image cache: a claim for each replica, and the CronJobs that keep it within its size.

use evenkeel::{Plan, Quantity};
use evenkeel_blocks::build::{self, default, selector, strings};
use evenkeel_blocks::spec::given;
use k8s_openapi::api::core::v1::{
    Affinity, PersistentVolumeClaim, PersistentVolumeClaimVolumeSource, PodAffinity, PodAffinityTerm, Volume,
};

use super::api::GlanceApis;
use super::spec::ApiSpec;
use crate::checks::{Outcome, ensure, ensure_size};
use crate::pod::POD_NAME_LABEL;
use crate::service::{Instance, jobs};

pub const VOLUME: &str = "glance-cache";
pub const DIR: &str = "/var/lib/glance/image-cache";
const MAX_CRON_JOB_NAME: usize = 52;

/// `field` is where the user wrote the API whose StatefulSet is `set`.
pub fn check(spec: &ApiSpec, set: &str, field: &str) -> Outcome {
    let Some(size) = given(&spec.image_cache.size) else { return Ok(()) };
    ensure_size(size, &format!("{field}.imageCache.size"))?;
    let fits = format!("{set}-10-cleaner").len() <= MAX_CRON_JOB_NAME;
    ensure(fits, field, "with an image cache, its CronJobs' names would be too long; choose a shorter name")
}

pub fn bytes(spec: &ApiSpec) -> Option<i128> {
    Some(given(&spec.image_cache.size)?.parse::<Quantity>().ok()?.whole())
}

pub fn claim(spec: &ApiSpec) -> Option<PersistentVolumeClaim> {
    given(&spec.image_cache.size).map(|size| build::claim(VOLUME, given(&spec.storage.storage_class), size))
}

pub fn want_upkeep(plan: &mut Plan<GlanceApis>, glance: &Instance<'_>, spec: &ApiSpec, set: &str) {
    let cache = &spec.image_cache;
    let chores =
        [("cleaner", &cache.cleaner_scheduler, "*/30 * * * *"), ("pruner", &cache.pruner_scheduler, "1 0 * * *")];
    let replicas = (0..spec.replicas.unwrap_or(1)).filter(|_| given(&cache.size).is_some());
    for server in replicas.map(|ordinal| format!("{set}-{ordinal}")) {
        for (chore, schedule, usual) in chores {
            let mut pod = glance.pod(&format!("glance-cache-{chore}"));
            // Debian packages these two commands' code, and not their scripts.
            pod.command(["python3", "-c", &format!("from glance.cmd.cache_{chore} import main; main()")]);
            let claim = PersistentVolumeClaimVolumeSource { claim_name: format!("{VOLUME}-{server}"), read_only: None };
            pod.mount(Volume { name: VOLUME.to_owned(), persistent_volume_claim: Some(claim), ..default() }, DIR);
            pod.spec.affinity = Some(beside(&server));
            jobs::want_cron(plan, &format!("{server}-{chore}"), given(schedule).unwrap_or(usual), false, pod);
        }
    }
}

/// Only one node at a time can mount the claim.
fn beside(pod: &str) -> Affinity {
    let label_selector = Some(selector(&strings([(POD_NAME_LABEL, pod)])));
    let term = PodAffinityTerm { label_selector, topology_key: "kubernetes.io/hostname".to_owned(), ..default() };
    let required = PodAffinity { required_during_scheduling_ignored_during_execution: Some(vec![term]), ..default() };
    Affinity { pod_affinity: Some(required), ..default() }
}
