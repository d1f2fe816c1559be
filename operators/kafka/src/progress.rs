//! What Strimzi and the Deployments say. Their statuses churn, and a message here changes only with their meaning.

use evenkeel::{Blocked, Kind, Observed, Plan};
use evenkeel_blocks::json::{generation, items, text};
use evenkeel_blocks::partial::{Conditions, status_of};
use evenkeel_blocks::spec::given;
use serde_json::Value;

use crate::canary::Report;
use crate::capacity::amount;
use crate::layout::{KAFKA, NODE_POOL, USER};
use crate::operands::{ADMIN_SERVER, CANARY};
use crate::retained::pool_claims;
use crate::{Instance, KafkaFleet, canary_pod, endpoint, scram};

evenkeel_blocks::partial! {
    /// Warnings are among the conditions, so their positions mean nothing.
    struct KafkaStatus { conditions: Conditions, kafka_version: Option<String>, kafka_metadata_version: Option<String> }
    struct DeploymentStatus { conditions: Conditions, available_replicas: u64 }
    struct AnyStatus { observed_generation: Option<i64> }
}

/// Says what the instance waits for, and returns whether its Kafka is ready.
pub fn report(
    plan: &mut Plan<KafkaFleet>,
    instance: &Instance<'_>,
    observed: &Observed,
    report: &Option<Report>,
) -> bool {
    canary_pod::observe(plan, instance, observed, report);
    let (kafka, canary) = (of_kafka(instance, observed), canary_pod::gets_through(instance, observed, report));
    let is_ready = kafka.is_ok();
    let login = of_administrator(instance, observed);
    // Updating and resizing count as Ready, which they are only while a client can log in and get through.
    let outcome = match kafka {
        Ok(()) => Blocked::worst([canary, of_operands(instance, observed)]).and(login),
        Err(updating) if updating.reason().ends_with("Updating") => canary.and(login).and(Err(updating)),
        Err(blocked) => Err(blocked),
    };
    let outcome = outcome.and_then(|()| canary_pod::has_resized(instance, observed, report));
    let entrance = endpoint::entrance(instance, observed).transpose().map(drop);
    [entrance, is_as_specified(instance, observed), outcome]
        .into_iter()
        .filter_map(Result::err)
        .for_each(|it| plan.block(it));
    is_ready
}

/// `Ok` once Strimzi has made the cluster ready as it is specified now.
fn of_kafka(instance: &Instance<'_>, observed: &Observed) -> Result<(), Blocked> {
    let (layout, versions) = (&instance.layout, &instance.spec.versions);
    let installing = || Blocked::wait("KafkaNotReady", "waiting for Strimzi to make the Kafka cluster ready");
    let kafka = observed.child(KAFKA, layout.name).ok_or_else(installing)?;
    let KafkaStatus { conditions, kafka_version, kafka_metadata_version } = status_of(kafka);
    if conditions.with("ReconciliationPaused", "True").is_some() {
        return Err(Blocked::wait(
            "Paused",
            "Strimzi is paused by the Kafka's annotation strimzi.io/pause-reconciliation",
        ));
    }
    if let Some(failure) = conditions.with("NotReady", "True").filter(|c| c.reason != "Creating" && is_current(kafka)) {
        return Err(Blocked::stall("KafkaFailed", format!("Strimzi reports {}: {}", failure.reason, failure.message)));
    }
    conditions.with("Ready", "True").ok_or_else(installing)?;
    let pools = [&layout.brokers, &layout.controllers, &layout.identity];
    if is_current(kafka) && pools.iter().all(|pool| observed.child(NODE_POOL, pool).is_some_and(is_current)) {
        return Ok(());
    }
    let is_behind = |running: &Option<String>, wanted: &str| running.as_ref().is_some_and(|v| !v.starts_with(wanted));
    // These reasons are upstream's.
    let (reason, version) = match given(&versions.kafka_ibp) {
        _ if is_behind(&kafka_version, &versions.kafka) => ("KafkaUpdating", versions.kafka.as_str()),
        Some(ibp) if is_behind(&kafka_metadata_version, ibp) => ("KafkaIbpUpdating", ibp),
        _ => return Err(installing()),
    };
    Err(Blocked::wait(reason, format!("Strimzi is moving the cluster to {version}")))
}

/// Strimzi calls a cluster ready though a volume could not grow, or the metadata version could not be set.
fn is_as_specified(instance: &Instance<'_>, observed: &Observed) -> Result<(), Blocked> {
    let kafka = observed.child(KAFKA, instance.layout.name).filter(|kafka| is_current(kafka)).unwrap_or(&Value::Null);
    // A pool's size cannot be lowered again, so that warning outlasts a request that has been taken back.
    let (layout, needed) = (&instance.layout, instance.sizing.needed_volume);
    let is_large = |(_, claim): &(u64, &Value)| amount(&claim["status"]["capacity"]["storage"]) >= Some(needed);
    let have_room = || {
        Some(pool_claims(layout, observed, &layout.brokers))
            .is_some_and(|all| !all.is_empty() && all.iter().all(is_large))
    };
    let is_grave = |condition: &&Value| match text(&condition["reason"]) {
        "PvcResizingWarning" => !have_room(),
        reason => reason == "MetadataUpdateFailed",
    };
    let Some(warning) = items(&kafka["status"]["conditions"]).iter().find(is_grave) else { return Ok(()) };
    let [reason, message] = ["reason", "message"].map(|field| text(&warning[field]));
    Err(Blocked::stall("KafkaFailed", format!("Strimzi reports {reason}: {message}")))
}

/// `Ok` once the login in the connection Secret works. The canary has a login of its own, so it cannot tell.
fn of_administrator(instance: &Instance<'_>, observed: &Observed) -> Result<(), Blocked> {
    let user = instance.layout.child(scram::ADMINISTRATOR);
    if !instance.has_logins() || observed.is_ready(USER, &user) {
        return Ok(());
    }
    observed.assume(Err(Blocked::wait("ChildNotReady", format!("waiting for KafkaUser/{user} to be ready"))))
}

/// `Ok` once the canary and the admin server are available, if there are any.
fn of_operands(instance: &Instance<'_>, observed: &Observed) -> Result<(), Blocked> {
    let operands = [(CANARY, instance.fleet.canary_image.as_deref()), (ADMIN_SERVER, instance.admin_image())];
    Blocked::worst(operands.into_iter().filter(|(_, image)| image.is_some()).map(|(suffix, _)| {
        let name = instance.layout.child(suffix);
        let live = observed.child(Kind::DEPLOYMENT, &name).filter(|live| is_current(live));
        let DeploymentStatus { conditions, available_replicas } = live.map(status_of).unwrap_or_default();
        if let Some(stuck) = conditions.with("Progressing", "False") {
            let message = format!("Deployment/{name} is stuck: {} See its pods.", stuck.message);
            return Err(Blocked::stall("OperandFailed", message));
        }
        let waiting = || Blocked::wait("OperandsNotReady", "Kafka is ready; waiting for the Deployments that use it");
        (available_replicas > 0).then_some(()).ok_or_else(waiting)
    }))
}

fn is_current(object: &Value) -> bool {
    status_of::<AnyStatus>(object).observed_generation.is_some_and(|seen| Some(seen) == generation(object))
}
