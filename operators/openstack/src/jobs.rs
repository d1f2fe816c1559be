//! Jobs and CronJobs.

use evenkeel::{Blocked, Child, Kind, Observed, Operator, Plan, keyed_digest};
use evenkeel_blocks::json::current_condition;
use serde_json::{Value, json};

use crate::checklist::{Outcome, requested};
use crate::pod::Pod;

/// On a Job's pods: a digest of what makes it necessary.
const CAUSE: &str = "evenkeel.dev/cause";
/// With back-off, these outlast an outage of twenty minutes.
const RETRIES: u32 = 10;
/// An ordinary sidecar never ends, and so neither would its Job. These ask service meshes for one that ends with the pod.
const NATIVE_SIDECARS: [&str; 2] =
    ["sidecar.istio.io/nativeSidecar", "config.alpha.linkerd.io/proxy-enable-native-sidecar"];

/// Wants a Job. It stays when it is done, as the record of that, and deleting it runs it again.
pub fn want<'a, O: Operator>(plan: &'a mut Plan<O>, name: &str, pod: Pod) -> &'a mut Child {
    plan.want(Kind::JOB, name, json!({"spec": spec(pod)}))
}

/// As [`want`], for one that runs again only when `cause` changes, whatever else of its pod does.
/// Returns the digest of the cause once it is done.
pub fn want_for<O: Operator>(
    plan: &mut Plan<O>,
    observed: &Observed,
    name: &str,
    cause: &[&str],
    mut pod: Pod,
    config: evenkeel::ChildId,
) -> Outcome<String> {
    let digest: String = keyed_digest(b"", cause.join("\n").as_bytes());
    let is_current: bool = observed
        .child(Kind::JOB, name)
        .is_some_and(|job| job["spec"]["template"]["metadata"]["annotations"][CAUSE] == digest);
    let outcome: Outcome = if is_current { outcome(observed, name) } else { Err(running(name)) };
    pod.template["metadata"]["annotations"][CAUSE] = digest.as_str().into();
    let job: &mut Child = if outcome.is_ok() { plan.hold(Kind::JOB, name) } else { want(plan, name, pod) };
    job.after(config);
    outcome.map(|()| digest)
}

pub fn outcome(observed: &Observed, name: &str) -> Outcome {
    if observed.is_ready(Kind::JOB, name) {
        return Ok(());
    }
    let job: &Value = observed
        .child(Kind::JOB, name)
        .filter(|job| job["status"]["failed"].as_u64() > Some(0))
        .ok_or_else(|| running(name))?;
    let next: &str = match current_condition(job, &job["status"], "Failed") {
        Some(failed) if failed["status"] == "True" => "mend the cause, and delete the Job to run it again",
        _ => "it is being tried again",
    };
    Err(Blocked::stall("JobFailed", format!("Job/{name} failed, and `kubectl logs job/{name}` says why; {next}")))
}

pub fn want_cron<O: Operator>(plan: &mut Plan<O>, name: &str, schedule: &str, suspended: bool, pod: Pod) {
    let spec: Value = json!({
        "schedule": schedule,
        "suspend": suspended,
        "concurrencyPolicy": "Forbid",
        "jobTemplate": {"spec": spec(pod)},
    });
    plan.want(Kind::CRON_JOB, name, json!({"spec": spec}));
}

fn spec(mut pod: Pod) -> Value {
    pod.template["spec"]["restartPolicy"] = "Never".into();
    for annotation in NATIVE_SIDECARS {
        pod.template["metadata"]["annotations"][annotation] = "true".into();
    }
    json!({"backoffLimit": RETRIES, "template": pod.template})
}

fn running(name: &str) -> Blocked {
    requested(format!("waiting for Job/{name}"))
}
