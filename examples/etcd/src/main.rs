//! An etcd operator that scales without losing quorum. `docs/tutorial.md` walks through it.

mod driver;

use evenkeel::membership::{Group, Health, Next, Presence, Roster, Seat, Step};
use evenkeel::{Config, Definition, Engine, Kind, Observed, Operator, Plan, Resource, Settings, Stall};
use serde_json::{Value, json};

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
        let service: Value = json!({"clusterIP": "None", "publishNotReadyAddresses": true, "selector": {"etcd": name}});
        plan.want(Kind::SERVICE, name, json!({"spec": service}));
        plan.recheck(std::time::Duration::from_secs(10));

        // etcd must be told of a member before it starts, so the pods follow the member list.
        let live: Option<u64> =
            observed.child(Kind::STATEFUL_SET, name).and_then(|set| set["spec"]["replicas"].as_u64());
        let (listed, state): (Vec<u32>, &str) = match roster {
            Some(roster) if roster.committed => (roster.members.keys().copied().collect(), "existing"),
            None if live.is_none() && !has_volume(cluster, observed, 1) => (vec![0], "new"),
            // Only a leader's word may change them.
            _ => (Vec::new(), ""),
        };
        if listed.is_empty() {
            plan.hold(Kind::CONFIG_MAP, name);
        } else {
            let peers: Vec<String> =
                listed.iter().map(|n| format!("{name}-{n}={}", peer_url(cluster, &n.to_string()))).collect();
            let settings: Value = json!({"ETCD_INITIAL_CLUSTER": peers.join(","), "ETCD_INITIAL_CLUSTER_STATE": state});
            plan.want(Kind::CONFIG_MAP, name, json!({"data": settings}));
        }
        let volumes: u32 =
            (0..MAX_MEMBERS).take_while(|ordinal| has_volume(cluster, observed, *ordinal)).count() as u32;
        let replicas: u32 = listed.last().map_or(live.map_or(volumes, |live| live as u32), |highest| highest + 1);
        plan.want(Kind::STATEFUL_SET, name, stateful_set(cluster, replicas));

        let seats: Vec<Seat> =
            (0..replicas.max(spec.members)).map(|ordinal| seat(cluster, observed, roster, ordinal)).collect();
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
    let health: Option<Health> = roster.as_ref().and_then(|roster| Some(roster.members.get(&ordinal)?.health));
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

fn stateful_set(cluster: &Resource<Spec>, replicas: u32) -> Value {
    let (name, labels) = (&cluster.name, json!({"etcd": cluster.name}));
    let ordinal: Value = json!({"fieldRef": {"fieldPath": "metadata.labels['apps.kubernetes.io/pod-index']"}});
    let container: Value = json!({
        "name": "etcd",
        "image": cluster.spec.image,
        "command": [
            "etcd", format!("--name={name}-$(N)"), "--data-dir=/data/etcd", "--pre-vote",
            "--listen-peer-urls=http://0.0.0.0:2380",
            format!("--initial-advertise-peer-urls={}", peer_url(cluster, "$(N)")),
            format!("--listen-client-urls=http://0.0.0.0:{CLIENT_PORT}"),
            format!("--advertise-client-urls=http://{name}-$(N).{name}.{}.svc:{CLIENT_PORT}", cluster.namespace),
        ],
        "env": [{"name": "N", "valueFrom": ordinal}],
        // Only a member's first start reads it, so a change restarts nothing.
        "envFrom": [{"configMapRef": {"name": name}}],
        "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    });
    let claim: Value = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "8Gi"}}});
    json!({"spec": {
        "replicas": replicas,
        "serviceName": name,
        "selector": {"matchLabels": labels},
        "podManagementPolicy": "Parallel",
        "updateStrategy": {"type": "OnDelete"},
        // A member that has left can never come back with its old data.
        "persistentVolumeClaimRetentionPolicy": {"whenScaled": "Delete"},
        "template": {"metadata": {"labels": labels}, "spec": {"enableServiceLinks": false, "containers": [container]}},
        "volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": claim}],
    }})
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let engine: Engine = Engine::default().with(Etcd);
    if std::env::args().nth(1).is_some_and(|word| word == "crd") {
        println!("{}", engine.crds()[0]);
        return Ok(());
    }
    tracing_subscriber::fmt().init();
    let stop = async { drop(tokio::signal::ctrl_c().await) };
    Ok(engine.run(Config::infer().await?, Settings::default(), stop).await?)
}
