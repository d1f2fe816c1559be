//! Where each member is reached: its port, which changes by a rollout, and its horizons.

use std::collections::BTreeMap;

use super::Members;
use crate::mongod_config::{MongodConfig, port_of};
use crate::outside::{HORIZON, Published};
use crate::replica_config;
use crate::report::ConfigMember;
use crate::spec::Pairs;
use crate::step::{Change, Step};
use evenkeel::membership::FIRST_WITNESS;

impl Members<'_> {
    /// The port of each pod that there should be now.
    pub fn ports(&self, config: &MongodConfig) -> BTreeMap<u32, u16> {
        let [members, arbiters] = self.pods();
        let ordinals = (0..members).chain(FIRST_WITNESS..FIRST_WITNESS + arbiters);
        ordinals.map(|ordinal| (ordinal, self.port(ordinal, config))).collect()
    }

    /// The members with data, for a connection string.
    pub fn seeds(&self, config: &MongodConfig) -> String {
        Vec::from_iter((0..self.pods()[0]).map(|ordinal| self.host(ordinal, config))).join(",")
    }

    pub(super) fn host(&self, ordinal: u32, config: &MongodConfig) -> String {
        self.layout.host(ordinal, self.port(ordinal, config))
    }

    fn port(&self, ordinal: u32, config: &MongodConfig) -> u16 {
        self.pod(ordinal).filter(|_| !self.observed.is_simulated()).and_then(port_of).unwrap_or(config.port)
    }

    /// A member that has restarted on another port does not find itself in the configuration, and takes no part until
    /// that is mended. A primary can do it. If too many have moved to elect one, it has to be forced.
    pub(super) fn readdress(&self, config: &MongodConfig) -> Option<Step> {
        let live = self.report.config()?;
        let listed = || live.members.iter().filter_map(|member| Some((self.layout.ordinal(&member.host)?, member)));
        let answers = |ordinal: u32| self.report.answer(ordinal).is_some_and(|answer| answer.config.is_some());
        let has_moved = |(ordinal, member): &(u32, &ConfigMember)| {
            let port = self.pod(*ordinal).and_then(port_of).filter(|_| self.report.answer(*ordinal).is_some());
            port.is_some_and(|port| self.layout.host(*ordinal, port) != member.host)
        };
        let (first, _) = listed().find(has_moved).filter(|_| !self.observed.is_simulated())?;
        if self.report.primary().is_some() {
            return Some(self.reconfigure(first, config, Change::Readdress));
        }

        // A majority is sure to have the last committed configuration among it.
        let voters = || listed().filter(|(_, member)| member.votes);
        let is_majority = |count: usize| 2 * count > voters().count();
        let is_missed = |host: &String| self.report.answers().any(|(_, answer)| answer.unreachable.contains(host));
        let may_elect = voters().filter(|voter| !has_moved(voter) && (answers(voter.0) || !is_missed(&voter.1.host)));
        if is_majority(may_elect.count()) || !is_majority(voters().filter(|(ordinal, _)| answers(*ordinal)).count()) {
            return None;
        }
        let has_newest = |ordinal: &u32| {
            let own = self.report.answer(*ordinal).and_then(|answer| answer.config.as_ref());
            own.is_some_and(|own| (own.term, own.version) == (live.term, live.version))
        };
        let hosts = listed().filter(has_moved).map(|(ordinal, _)| self.host(ordinal, config)).collect();
        Some(Step::ForcePorts {
            ordinal: listed().map(|(ordinal, _)| ordinal).find(has_newest)?,
            version: live.version,
            hosts,
        })
    }

    /// `None` for a member that is leaving, or that has yet to be published as the others are.
    pub(super) fn horizons(&self, ordinal: u32, published: &Published) -> Option<Pairs> {
        let mut horizons = replica_config::horizons(self.spec, ordinal);
        let has_address = |member: &ConfigMember| {
            self.layout.ordinal(&member.host).is_some_and(|ordinal| published.addresses.contains_key(&ordinal))
        };
        if self.spec.external_access.is_some() && self.report.members().iter().all(has_address) {
            horizons.insert(HORIZON.to_owned(), published.addresses.get(&ordinal)?.clone());
        }
        self.group.is_wanted(ordinal).then_some(horizons)
    }
}
