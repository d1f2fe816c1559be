//! An etcd operator that scales without losing quorum. `docs/authors/members.md` walks through it.

mod driver;

use evenkeel::membership::{Group, Health, Next, Presence, Roster, Seat, Step};
use evenkeel::{Config, Definition, Engine, Kind, Observed, Operator, Plan, Resource, Settings, Stall};
use evenkeel_blocks::build::{claim, config_map, default, env_from_field, labelled, mount, selector, service, strings};
use k8s_openapi::api::apps::v1::{
    StatefulSet, StatefulSetPersistentVolumeClaimRetentionPolicy as RetentionPolicy, StatefulSetSpec,
    StatefulSetUpdateStrategy,
};
use k8s_openapi::api::core::v1::{ConfigMapEnvSource, Container, EnvFromSource, PodSpec, PodTemplateSpec, ServiceSpec};

use driver::{CLIENT_PORT, Gateway};

const MAX_MEMBERS: u32 = 7;

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct Spec {
    /// How many members there should be.
    members: u32,
    /// An image of etcd 3.4 or later.
    image: String,
}

struct Etcd;

impl Operator for Etcd {
    type Spec = Spec;
    type Status = ();
    type Driver = Gateway;

    fn definition(&self) -> Definition {
        Definition::new(Kind::new("tutorial.evenkeel.dev/v1", "EtcdCluster", "etcdclusters"))
            .children([Kind::SERVICE, Kind::CONFIG_MAP, Kind::STATEFUL_SET])
            .inputs([Kind::PERSISTENT_VOLUME_CLAIM])
            .pods()
    }

    fn plan(
        &self,
        cluster: &Resource<Spec>,
        observed: &Observed,
        roster: &Option<Roster>,
        plan: &mut Plan<Self>,
    ) -> Result<(), Stall> {
        let (name, spec) = (&cluster.name, &cluster.spec);
        if !(1..=MAX_MEMBERS).contains(&spec.members) {
            return Err(Stall::invalid("spec.members", format!("write a number from 1 to {MAX_MEMBERS}")));
        }
        let headless = ServiceSpec {
            cluster_ip: Some("None".into()),
            publish_not_ready_addresses: Some(true),
            selector: Some(strings([("etcd", name)])),
            ..default()
        };
        plan.want(Kind::SERVICE, name, service(headless));
        plan.recheck(std::time::Duration::from_secs(10));

        // etcd must be told of a member before it starts, so the pods follow the member list.
        let live = observed.child_as::<StatefulSet>(Kind::STATEFUL_SET, name)?.and_then(|set| set.spec?.replicas);
        let (listed, state): (Vec<u32>, &str) = match roster {
            Some(roster) if roster.committed => (roster.members.keys().copied().collect(), "existing"),
            None if live.is_none() && !has_volume(cluster, observed, 1) => (vec![0], "new"),
            // Only a leader's word may change them.
            _ => (Vec::new(), ""),
        };
        if listed.is_empty() {
            plan.hold(Kind::CONFIG_MAP, name);
        } else {
            let peers = listed.iter().map(|n| format!("{name}-{n}={}", peer_url(cluster, &n.to_string())));
            let peers = Vec::from_iter(peers).join(",");
            let settings = [("ETCD_INITIAL_CLUSTER", peers.as_str()), ("ETCD_INITIAL_CLUSTER_STATE", state)];
            plan.want(Kind::CONFIG_MAP, name, config_map(settings));
        }
        let volumes = (0..MAX_MEMBERS).take_while(|ordinal| has_volume(cluster, observed, *ordinal)).count() as u32;
        let replicas = listed.last().map_or(live.map_or(volumes, |live| live as u32), |highest| highest + 1);
        plan.want(Kind::STATEFUL_SET, name, stateful_set(cluster, replicas));

        let seats = (0..replicas.max(spec.members)).map(|ordinal| seat(cluster, observed, roster, ordinal)).collect();
        match Group::new(spec.members, MAX_MEMBERS, seats, roster.clone()).next() {
            Next::Settled => return Ok(()),
            Next::Step(Step::Found(_)) => plan.wait("Starting", "waiting for the first member"),
            Next::Step(step @ Step::Replace(ordinal)) => {
                observed.pod(&format!("{name}-{ordinal}")).inspect(|pod| plan.replace_pod(pod));
                plan.wait("Restarting", step.to_string());
            }
            Next::Step(step) => plan.step(step),
            Next::Wait(wait) => plan.wait("Waiting", wait.to_string()),
        }
        plan.recheck_soon();
        Ok(())
    }
}

fn seat(cluster: &Resource<Spec>, observed: &Observed, roster: &Option<Roster>, ordinal: u32) -> Seat {
    let health = roster.as_ref().and_then(|roster| Some(roster.members.get(&ordinal)?.health));
    match (observed.pod(&format!("{}-{ordinal}", cluster.name)).filter(|pod| !pod.terminating), health) {
        (None, None) if !has_volume(cluster, observed, ordinal) => Seat::new(Presence::Blank, false),
        (None, _) => Seat::new(Presence::Absent, false),
        (Some(pod), _) if !pod.running => Seat::new(Presence::Stopped, pod.outdated),
        (Some(pod), None | Some(Health::Down)) => Seat::new(Presence::Silent, pod.outdated),
        (Some(pod), Some(_)) => Seat::new(Presence::Enrolled, pod.outdated),
    }
}

fn has_volume(cluster: &Resource<Spec>, observed: &Observed, ordinal: u32) -> bool {
    observed.exists(Kind::PERSISTENT_VOLUME_CLAIM, &format!("data-{}-{ordinal}", cluster.name))
}

fn peer_url(cluster: &Resource<Spec>, ordinal: &str) -> String {
    format!("http://{0}-{ordinal}.{0}.{1}.svc:2380", cluster.name, cluster.namespace)
}

fn stateful_set(cluster: &Resource<Spec>, replicas: u32) -> StatefulSet {
    let (name, labels) = (&cluster.name, strings([("etcd", &cluster.name)]));
    let command = format!(
        "etcd --name={name}-$(N) --data-dir=/data/etcd --pre-vote --listen-peer-urls=http://0.0.0.0:2380 \
         --initial-advertise-peer-urls={} --listen-client-urls=http://0.0.0.0:{CLIENT_PORT} \
         --advertise-client-urls=http://{name}-$(N).{name}.{}.svc:{CLIENT_PORT}",
        peer_url(cluster, "$(N)"),
        cluster.namespace
    );
    let settings = ConfigMapEnvSource { name: name.clone(), ..default() };
    let container = Container {
        name: "etcd".into(),
        image: Some(cluster.spec.image.clone()),
        command: Some(command.split(' ').map(String::from).collect()),
        env: Some(vec![env_from_field("N", "metadata.labels['apps.kubernetes.io/pod-index']")]),
        // Only a member's first start reads it, so a change restarts nothing.
        env_from: Some(vec![EnvFromSource { config_map_ref: Some(settings), ..default() }]),
        volume_mounts: Some(vec![mount("data", "/data")]),
        ..default()
    };
    let pod = PodSpec { enable_service_links: Some(false), containers: vec![container], ..default() };
    // A member that has left can never come back with its old data.
    let retention = RetentionPolicy { when_scaled: Some("Delete".into()), ..default() };
    let spec = StatefulSetSpec {
        replicas: Some(replicas as i32),
        service_name: Some(name.clone()),
        selector: selector(&labels),
        pod_management_policy: Some("Parallel".into()),
        update_strategy: Some(StatefulSetUpdateStrategy { type_: Some("OnDelete".into()), ..default() }),
        persistent_volume_claim_retention_policy: Some(retention),
        template: PodTemplateSpec { metadata: Some(labelled(&labels)), spec: Some(pod) },
        volume_claim_templates: Some(vec![claim("data", None, "8Gi")]),
        ..default()
    };
    StatefulSet { spec: Some(spec), ..default() }
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let engine = Engine::default().with(Etcd);
    if std::env::args().nth(1).is_some_and(|word| word == "crd") {
        println!("{}", engine.crds()[0]);
        return Ok(());
    }
    tracing_subscriber::fmt().init();
    let stop = async { drop(tokio::signal::ctrl_c().await) };
    Ok(engine.run(Config::infer().await?, Settings::default(), stop).await?)
}
