//! Jobs and CronJobs.

use evenkeel::{Blocked, Child, ChildId, Kind, Observed, Operator, Plan, keyed_digest};
use evenkeel_blocks::build::default;
use evenkeel_blocks::partial::{spec_of, status_of};
use k8s_openapi::api::batch::v1::{CronJob, CronJobSpec, Job, JobSpec, JobStatus, JobTemplateSpec};

use crate::checks::{Outcome, requested};
use crate::pod::Pod;

/// On a Job's pods: a digest of what makes it necessary.
const CAUSE: &str = "evenkeel.dev/cause";
/// With back-off, these outlast an outage of twenty minutes.
const RETRIES: i32 = 10;
/// An ordinary sidecar never ends, so neither would its Job. These ask service meshes for one that ends with the pod.
const NATIVE_SIDECARS: [&str; 2] =
    ["sidecar.istio.io/nativeSidecar", "config.alpha.linkerd.io/proxy-enable-native-sidecar"];

/// Wants a Job. It stays when it is done, as the record of that, and deleting it runs it again.
pub fn want<'a, O: Operator>(plan: &'a mut Plan<O>, name: &str, pod: Pod) -> &'a mut Child {
    plan.want(Kind::JOB, name, Job { spec: Some(spec(pod)), ..default() })
}

/// As [`want`], for one that runs again only when `cause` changes, whatever else of its pod does.
/// Returns the digest of the cause once it is done.
pub fn want_for<O: Operator>(
    plan: &mut Plan<O>,
    observed: &Observed,
    name: &str,
    cause: &[&str],
    mut pod: Pod,
    config: ChildId,
) -> Outcome<String> {
    let digest = keyed_digest(b"", cause.join("\n").as_bytes());
    let live = observed.child(Kind::JOB, name).map(spec_of::<JobSpec>);
    let last_cause = live.and_then(|spec| spec.template.metadata?.annotations?.remove(CAUSE));
    let outcome = if last_cause.as_ref() == Some(&digest) { outcome(observed, name) } else { Err(running(name)) };
    pod.annotate(CAUSE, &digest);
    let job = if outcome.is_ok() { plan.hold(Kind::JOB, name) } else { want(plan, name, pod) };
    job.after(config);
    outcome.map(|()| digest)
}

pub fn outcome(observed: &Observed, name: &str) -> Outcome {
    if observed.is_ready(Kind::JOB, name) {
        return Ok(());
    }
    let status = observed.child(Kind::JOB, name).map(status_of::<JobStatus>);
    let status = status.filter(|status| status.failed > Some(0)).ok_or_else(|| running(name))?;
    let gave_up = status.conditions.iter().flatten().any(|c| c.type_ == "Failed" && c.status == "True");
    let next = if gave_up { "mend the cause, and delete the Job to run it again" } else { "it is being tried again" };
    Err(Blocked::stall("JobFailed", format!("Job/{name} failed, and `kubectl logs job/{name}` says why; {next}")))
}

pub fn want_cron<O: Operator>(plan: &mut Plan<O>, name: &str, schedule: &str, suspended: bool, pod: Pod) {
    let spec = CronJobSpec {
        schedule: schedule.to_owned(),
        suspend: Some(suspended),
        concurrency_policy: Some("Forbid".to_owned()),
        job_template: JobTemplateSpec { metadata: None, spec: Some(spec(pod)) },
        ..default()
    };
    // The field is optional in only some of the Kubernetes versions that k8s-openapi can be built for.
    plan.want(Kind::CRON_JOB, name, CronJob { spec: spec.into(), ..default() });
}

fn spec(mut pod: Pod) -> JobSpec {
    pod.spec.restart_policy = Some("Never".to_owned());
    NATIVE_SIDECARS.iter().for_each(|annotation| pod.annotate(annotation, "true"));
    JobSpec { backoff_limit: Some(RETRIES), template: pod.template(), ..default() }
}

fn running(name: &str) -> Blocked {
    requested(format!("waiting for Job/{name}"))
}
