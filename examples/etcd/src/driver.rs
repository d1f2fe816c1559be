//! Talks to etcd, through its JSON gateway.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::time::Duration;

use evenkeel::membership::{Health, Member, Roster, Step};
use evenkeel::{Dialer, Driver, Observed, Resource, Tunnel};
use futures::future::join_all;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{MAX_MEMBERS, Spec, peer_url};

pub const CLIENT_PORT: u16 = 2379;
/// A member that has yet to apply more entries than this is still catching up.
const TOLERATED_LAG: u64 = 1000;

evenkeel_blocks::partial! {
    /// The gateway writes 64-bit numbers as strings.
    struct Status { header: Header, leader: String, raft_term: String, raft_index: String, raft_applied_index: String }
    struct Header { #[serde(rename = "member_id")] member_id: String }
    struct List { members: Option<Vec<Entry>> }
    struct Entry {
        #[serde(rename = "ID")] id: String, #[serde(rename = "peerURLs")] urls: Vec<String>, is_learner: bool
    }
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error("its pod is not running")]
    NotRunning,
    #[error(transparent)]
    Http(#[from] reqwest::Error),
    #[error("{0}")]
    Refused(String),
    #[error("etcd has no such command")]
    NoSuchCommand,
}

#[derive(Default)]
pub struct Gateway {
    http: reqwest::Client,
    /// By ordinal, each with the uid of its pod.
    tunnels: BTreeMap<u32, (String, Tunnel)>,
    /// Each ordinal's peer URL, and etcd's id for it if it is a member.
    peers: Vec<(String, Option<String>)>,
    leader: u32,
}

impl Driver<Spec> for Gateway {
    type Report = Option<Roster>;
    type Step = Step;

    async fn observe(&mut self, cluster: &Resource<Spec>, observed: &Observed, dialer: &Dialer) -> Option<Roster> {
        for ordinal in 0..MAX_MEMBERS {
            let known = self.tunnels.remove(&ordinal);
            let Some(pod) = observed.pod(&format!("{}-{ordinal}", cluster.name)).filter(|pod| pod.running) else {
                continue;
            };
            let tunnel = match known.filter(|(uid, _)| *uid == pod.uid) {
                Some((_, tunnel)) => tunnel,
                None => dialer.tunnel(&cluster.namespace, &pod, CLIENT_PORT).await.ok()?,
            };
            self.tunnels.insert(ordinal, (pod.uid, tunnel));
        }
        let statuses =
            join_all((0..MAX_MEMBERS).map(|n| self.call::<Status>(n, "maintenance/status", json!({})))).await;
        let statuses = BTreeMap::from_iter((0..).zip(statuses).filter_map(|(n, status)| Some((n, status.ok()?))));
        let number = |text: &str| text.parse::<u64>().unwrap_or(0);
        let leads = |status: &Status| status.leader == status.header.member_id;
        // A leader that has been replaced can take a moment to notice.
        let (&asked, newest) = statuses.iter().max_by_key(|(_, status)| (number(&status.raft_term), leads(status)))?;

        let listed = self.call::<List>(asked, "cluster/member/list", json!({})).await.ok()?.members?;
        let mut members: BTreeMap<u32, Member> = BTreeMap::new();
        (self.leader, self.peers) = (asked, Vec::new());
        for ordinal in 0..MAX_MEMBERS {
            let url = peer_url(cluster, &ordinal.to_string());
            let entry = listed.iter().find(|entry| entry.urls.first() == Some(&url));
            let lag = |status: &Status| number(&newest.raft_index).saturating_sub(number(&status.raft_applied_index));
            let health = match statuses.get(&ordinal).map(lag) {
                None => Health::Down,
                Some(0..=TOLERATED_LAG) => Health::CaughtUp,
                Some(_) => Health::CatchingUp,
            };
            members.extend(entry.map(|entry| (ordinal, Member::new(!entry.is_learner, health))));
            self.peers.push((url, entry.map(|entry| entry.id.clone())));
        }
        // etcd lists a change only once it is committed.
        Some(Roster::new(members, leads(newest).then_some(asked), leads(newest)))
    }

    async fn perform(&mut self, step: &Step) -> Result<(), impl Display> {
        let peer = |ordinal: u32| &self.peers[ordinal as usize];
        let (method, request) = match *step {
            Step::Join(ordinal) => ("cluster/member/add", json!({"peerURLs": [peer(ordinal).0], "isLearner": true})),
            Step::Promote(ordinal) => ("cluster/member/promote", json!({"ID": peer(ordinal).1})),
            Step::HandOver(ordinal) => ("maintenance/transfer-leadership", json!({"targetID": peer(ordinal).1})),
            Step::Leave(ordinal) => ("cluster/member/remove", json!({"ID": peer(ordinal).1})),
            Step::Found(_) | Step::Demote(_) | Step::Replace(_) => return Err(Error::NoSuchCommand),
        };
        self.call(self.leader, method, request).await
    }
}

impl Gateway {
    async fn call<T: Default + DeserializeOwned>(
        &self,
        ordinal: u32,
        method: &str,
        request: Value,
    ) -> Result<T, Error> {
        let (_, tunnel) = self.tunnels.get(&ordinal).ok_or(Error::NotRunning)?;
        let post = self.http.post(format!("http://{}/v3/{method}", tunnel.address())).timeout(Duration::from_secs(3));
        let reply: Value = post.json(&request).send().await?.json().await?;
        match reply["message"].as_str() {
            Some(refusal) => Err(Error::Refused(refusal.to_owned())),
            None => Ok(T::deserialize(reply).unwrap_or_default()),
        }
    }
}
