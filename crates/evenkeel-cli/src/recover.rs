//! `evenkeel recover`.

use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use evenkeel_mongodb::{MemberSurvey, MongoDb, NoRecovery, RECOVER, Recovery};
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Pod};
use k8s_openapi::jiff::Timestamp;
use kube::api::{DeleteParams, Patch, Preconditions};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};

use crate::cluster::{Cluster, Connection, explain, kind_and_name};
use crate::json::{name, namespace};
use crate::members::{self, Member};
use crate::options::dns_label;
use crate::output::{self, BAD, BOLD, PLAIN, paint};

/// Long enough for an operator that was on a lost node to be replaced.
const PATIENCE: Duration = Duration::from_secs(180);
const POLL: Duration = Duration::from_secs(1);

#[derive(Args)]
pub struct Recover {
    /// The replica set, as in mdbc/orders
    #[arg(value_name = "KIND/NAME", num_args = 1..=2, required = true)]
    resource: Vec<String>,
    /// Its namespace [default: the context's]
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,
    #[command(flatten)]
    connection: Connection,
}

/// The name and uid of an object to delete. The operator may get there first, and its successor must then be spared.
type Remnant = (String, Option<String>);

impl Recover {
    pub async fn run(self) -> Result<()> {
        let (Some(word), Some(wanted)) = kind_and_name(&self.resource)? else {
            bail!("write KIND/NAME, such as mdbc/orders")
        };
        let cluster = self.connection.open().await?;
        let home = self.namespace.as_deref().unwrap_or(&cluster.config.default_namespace);
        let set = cluster.get(cluster.resolve(word)?, home, wanted).await?;
        ensure!(members::is_replica_set(&set), "only a MongoDB replica set can be recovered; write mdbc/NAME");

        let inspection = members::inspect(&cluster, &set).await?;
        for member in MongoDb::survey(&inspection) {
            let last = member.last_write.map(|_| format!("; its last write was at {}", last_write(&member)));
            let line = format!("{}  {}", member.name, Member::new(&cluster, &member).await.describe());
            output::print_lines([paint(PLAIN, &(line + &last.unwrap_or_default()))])?;
        }
        let recovery = MongoDb::recovery(&inspection)?;
        let claims = claims_of(&cluster, home, &recovery.lost).await?;
        confirm(&recovery, &claims, wanted)?;

        request(&cluster, &set, Some(&recovery.request)).await?;
        let elected = await_primary(&cluster, &set).await;
        request(&cluster, &set, None).await?;
        ensure!(
            is_forced(&elected?, &recovery),
            "a member came back and the set has a primary again, so nothing was deleted"
        );
        // The claims go first, or a new pod would wait for its old volume. A dead node cannot confirm that a pod has stopped.
        delete(Api::<PersistentVolumeClaim>::namespaced(cluster.client.clone(), home), claims).await?;
        let pods = recovery.lost.into_iter().filter_map(|member| member.pod).map(|pod| (pod.name, Some(pod.uid)));
        delete(Api::<Pod>::namespaced(cluster.client.clone(), home), pods.collect()).await?;
        let follow = format!("`evenkeel status mdbc/{wanted} -n {home} --watch`");
        output::print_lines([format!("The set takes writes again. The other members are being rebuilt; see {follow}.")])
            .map(drop)
    }
}

fn last_write(member: &MemberSurvey) -> String {
    let time = member.last_write.and_then(|time| Timestamp::try_from(time).ok());
    time.map_or("an unknown time".to_owned(), |time| time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string())
}

async fn claims_of(cluster: &Cluster, home: &str, lost: &[MemberSurvey]) -> Result<Vec<Remnant>> {
    let (api, mut found) = (Api::<PersistentVolumeClaim>::namespaced(cluster.client.clone(), home), Vec::new());
    for name in lost.iter().flat_map(|member| &member.pod).flat_map(|pod| &pod.claims) {
        let claim = api.get_metadata_opt(name).await.map_err(explain).with_context(|| format!("cannot read {name}"))?;
        found.extend(claim.map(|claim| (name.clone(), claim.uid())));
    }
    Ok(found)
}

fn confirm(Recovery { source, lost, .. }: &Recovery, claims: &[Remnant], set: &str) -> Result<()> {
    let names = Vec::from_iter(lost.iter().map(|member| member.name.as_str())).join(", ");
    let claims = Vec::from_iter(claims.iter().map(|(claim, _)| claim.as_str())).join(", ");
    let loss = format!("Any write after {} is lost, even if it was acknowledged.", last_write(source));
    let lines = [
        Some(String::new()),
        Some(format!("{} has the most recent data, and would become the primary.", source.name)),
        Some(paint(BAD, &loss)),
        (!lost.is_empty())
            .then(|| format!("These start afresh: {names}. See first that they are off and cannot return.")),
        (!claims.is_empty()).then(|| format!("These claims are deleted: {claims}.")),
        Some(paint(BOLD, &format!("Type {set} to go on:"))),
    ];
    output::print_lines(lines.into_iter().flatten())?;
    let answer = std::io::stdin().lines().next().transpose()?.unwrap_or_default();
    ensure!(answer.trim() == set, "that was not {set:?}, so nothing was changed");
    Ok(())
}

async fn request(cluster: &Cluster, set: &Value, request: Option<&str>) -> Result<()> {
    let kind = cluster.built_in(evenkeel_mongodb::KIND.api_version(), &evenkeel_mongodb::KIND.to_string())?;
    let patch = Patch::Merge(json!({"metadata": {"uid": set["metadata"]["uid"], "annotations": {RECOVER: request}}}));
    let patched = cluster.api(kind, Some(namespace(set))).patch(name(set), &Default::default(), &patch).await;
    patched.map(drop).map_err(explain).with_context(|| format!("cannot change the annotation {RECOVER}"))
}

/// Returns the members as they then are.
async fn await_primary(cluster: &Cluster, set: &Value) -> Result<Vec<MemberSurvey>> {
    let started = Instant::now();
    loop {
        let inspection = members::inspect(cluster, set).await?;
        if let Err(NoRecovery::HasPrimary(_)) = MongoDb::recovery(&inspection) {
            return Ok(MongoDb::survey(&inspection));
        }
        ensure!(
            started.elapsed() < PATIENCE,
            "the set has no primary yet, and nothing was deleted. Either no operator runs, the set is paused or its spec \
             is refused, or its members have changed since they were shown; see `evenkeel status`, and try again"
        );
        tokio::time::sleep(POLL).await;
    }
}

/// Whether the set does without the lost members. It may instead have elected a primary with one that came back.
fn is_forced(members: &[MemberSurvey], recovery: &Recovery) -> bool {
    let uid = |member: &MemberSurvey| member.pod.as_ref().map(|pod| pod.uid.clone());
    let is_back = |now: &MemberSurvey| now.answers && recovery.lost.iter().any(|lost| uid(lost) == uid(now));
    !members.iter().any(is_back)
}

async fn delete<K: Clone + serde::de::DeserializeOwned + std::fmt::Debug>(
    api: Api<K>,
    remnants: Vec<Remnant>,
) -> Result<()> {
    for (name, uid) in remnants {
        let preconditions = Some(Preconditions { uid, resource_version: None });
        match api.delete(&name, &DeleteParams { preconditions, ..DeleteParams::default().grace_period(0) }).await {
            Err(kube::Error::Api(status)) if [404, 409].contains(&status.code) => {}
            reply => {
                _ = reply
                    .map_err(explain)
                    .with_context(|| format!("the set has a primary, but {name} cannot be deleted"))?
            }
        }
    }
    Ok(())
}
