//! Talks to etcd, through its JSON gateway.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use evenkeel::membership::{Health, Member, Roster, Step};
use evenkeel::{Dialer, Driver, Observed, Resource, Tunnel};
use futures::future::join_all;
use serde_json::{Value, json};

use crate::{MAX_MEMBERS, Spec, peer_url};

pub const CLIENT_PORT: u16 = 2379;
/// A member that has yet to apply more entries than this is still catching up.
const TOLERATED_LAG: u64 = 1000;

#[derive(Default)]
pub struct Gateway {
    http: reqwest::Client,
    /// By ordinal, each with the uid of its pod.
    tunnels: BTreeMap<u32, (String, Tunnel)>,
    /// Each ordinal's peer URL, and etcd's id for it if it is a member.
    peers: Vec<(String, Value)>,
    leader: u32,
}

impl Driver<Spec> for Gateway {
    type Report = Option<Roster>;
    type Step = Step;

    async fn observe(&mut self, cluster: &Resource<Spec>, observed: &Observed, dialer: &Dialer) -> Option<Roster> {
        for ordinal in 0..MAX_MEMBERS {
            let known: Option<(String, Tunnel)> = self.tunnels.remove(&ordinal);
            let Some(pod) = observed.pod(&format!("{}-{ordinal}", cluster.name)).filter(|pod| pod.running) else {
                continue;
            };
            let tunnel: Tunnel = match known.filter(|(uid, _)| *uid == pod.uid) {
                Some((_, tunnel)) => tunnel,
                None => dialer.tunnel(&cluster.namespace, &pod, CLIENT_PORT).await.ok()?,
            };
            self.tunnels.insert(ordinal, (pod.uid, tunnel));
        }
        let statuses =
            join_all((0..MAX_MEMBERS).map(|ordinal| self.call(ordinal, "maintenance/status", json!({})))).await;
        let statuses: BTreeMap<u32, Value> =
            (0..).zip(statuses).filter_map(|(ordinal, status)| Some((ordinal, status.ok()?))).collect();
        let number =
            |status: &Value, field: &str| status[field].as_str().and_then(|text| text.parse::<u64>().ok()).unwrap_or(0);
        let leads = |status: &Value| status["leader"] == status["header"]["member_id"];
        // A leader that has been replaced can take a moment to notice.
        let (&asked, newest) = statuses.iter().max_by_key(|(_, status)| (number(status, "raftTerm"), leads(status)))?;

        let list: Value = self.call(asked, "cluster/member/list", json!({})).await.ok()?;
        let mut members: BTreeMap<u32, Member> = BTreeMap::new();
        (self.leader, self.peers) = (asked, Vec::new());
        for ordinal in 0..MAX_MEMBERS {
            let url: String = peer_url(cluster, &ordinal.to_string());
            let entry: Option<&Value> = list["members"].as_array()?.iter().find(|entry| entry["peerURLs"][0] == url);
            let health: Health = match statuses.get(&ordinal).map(|status| number(status, "raftAppliedIndex")) {
                None => Health::Down,
                Some(applied) if applied.saturating_add(TOLERATED_LAG) < number(newest, "raftIndex") => {
                    Health::CatchingUp
                }
                Some(_) => Health::CaughtUp,
            };
            members.extend(entry.map(|entry| (ordinal, Member::new(entry["isLearner"] != true, health))));
            self.peers.push((url, entry.map_or(Value::Null, |entry| entry["ID"].clone())));
        }
        // etcd lists a change only once it is committed.
        Some(Roster::new(members, leads(newest).then_some(asked), leads(newest)))
    }

    async fn perform(&mut self, step: &Step) -> Result<(), impl Display> {
        let peer = |ordinal: u32| &self.peers[ordinal as usize];
        let (method, request): (&str, Value) = match *step {
            Step::Join(ordinal) => ("cluster/member/add", json!({"peerURLs": [peer(ordinal).0], "isLearner": true})),
            Step::Promote(ordinal) => ("cluster/member/promote", json!({"ID": peer(ordinal).1})),
            Step::HandOver(ordinal) => ("maintenance/transfer-leadership", json!({"targetID": peer(ordinal).1})),
            Step::Leave(ordinal) => ("cluster/member/remove", json!({"ID": peer(ordinal).1})),
            Step::Found(_) | Step::Demote(_) | Step::Replace(_) => return Err("etcd has no such command".to_owned()),
        };
        self.call(self.leader, method, request).await.map(drop)
    }
}

impl Gateway {
    async fn call(&self, ordinal: u32, method: &str, request: Value) -> Result<Value, String> {
        let (_, tunnel) = self.tunnels.get(&ordinal).ok_or("its pod is not running")?;
        let post = self.http.post(format!("http://{}/v3/{method}", tunnel.address())).timeout(Duration::from_secs(3));
        let reply: Value =
            async { post.json(&request).send().await?.json().await }.await.map_err(|error| error.to_string())?;
        match reply["message"].as_str() {
            Some(refusal) => Err(refusal.to_owned()),
            None => Ok(reply),
        }
    }
}
