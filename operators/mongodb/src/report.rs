//! The state of the replica set, as the driver read it from each mongod.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use crate::certificates::{Certificates, Der, Handshake, subjects};
use crate::roles::RoleDefinition;
use crate::series::Series;
use crate::spec::{Pairs, Role};
use crate::tls_mode::TlsMode;

/// A secondary that is further behind than this is still catching up.
pub const TOLERATED_LAG_MILLIS: i64 = 10_000;
/// The `wtimeout` that tells a default of ours from a user's, which we never change. It is 24 days, as good as none.
pub const OUR_TIMEOUT_MILLIS: i32 = i32::MAX;

#[derive(Debug, Default)]
pub struct Report {
    /// For each running pod, by ordinal.
    pub nodes: BTreeMap<u32, Result<Answer, ProbeFailure>>,
    /// Known only while there is a primary.
    pub users: Option<Vec<Account>>,
    pub roles: Option<Vec<RoleDefinition>>,
    pub compatibility: Option<Compatibility>,
    /// The default for writes that name none.
    pub write_concern: Option<WriteConcern>,
    /// Whether certificates were reloaded only a moment ago.
    pub just_reloaded: bool,
}

/// Why a running pod gave no [`Answer`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ProbeFailure {
    Unreachable,
    /// It was started with another keyfile than the one in the Secret.
    KeyRefused,
    /// Its certificate could not be verified, so it was asked nothing.
    Untrusted,
}

/// What one mongod says of itself, mostly in `replSetGetStatus`.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    pub version: String,
    pub state: State,
    /// mongod's own number for its state.
    pub state_code: i64,
    pub tls_mode: TlsMode,
    /// `None` without TLS.
    pub handshake: Option<Handshake>,
    /// The fingerprint of the newest of the Secret's keys that it took.
    pub accepted_key: Option<String>,
    /// Whether upstream's operator made its pod.
    pub is_upstreams: bool,
    /// The authorities that it is sure to have loaded, by the time that has passed. Empty if it is too early to say.
    pub loaded_authorities: Vec<Der>,
    pub term: i64,
    /// The wall-clock time of the last write that it applied.
    pub applied_millis: i64,
    /// The oplog's timestamp of the last entry that it applied.
    pub newest_entry: (u32, u32),
    /// The term in which that entry was written. A later term wins over a later timestamp.
    pub newest_term: i64,
    /// That of the oldest entry that it still has. Only a primary is asked.
    pub oldest_entry: (u32, u32),
    /// The configuration on its volume.
    pub config: Option<Config>,
    /// Whether it has collections although it has no configuration.
    pub has_standalone_data: bool,
    /// Whether it is further behind than any oplog reaches.
    pub too_stale: bool,
    /// The hosts that its heartbeats do not reach.
    pub unreachable: BTreeSet<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum State {
    Primary,
    Secondary,
    Arbiter,
    /// Starting, syncing, recovering, rolling back, taking over as the primary, removed or not yet in a set.
    #[default]
    Other,
}

#[derive(Clone, Debug, Default)]
pub struct Config {
    pub term: i64,
    pub version: i64,
    pub members: Vec<ConfigMember>,
    pub settings: Value,
    /// Only a primary knows.
    pub committed: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ConfigMember {
    pub host: String,
    pub votes: bool,
    pub priority: f64,
    pub tags: Pairs,
    pub horizons: Pairs,
    /// Someone hid or delayed it by hand, so it must keep the priority 0.
    pub hidden: bool,
}

/// A user, as mongod has it or as the spec asks for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Account {
    pub name: String,
    pub db: String,
    pub roles: BTreeSet<Role>,
    pub mechanisms: BTreeSet<String>,
    /// A keyed digest of the password that we last set. Only the users that we made have one.
    pub password_digest: Option<String>,
}

/// The feature compatibility version.
#[derive(Clone, Copy, Debug)]
pub struct Compatibility {
    pub series: Series,
    /// A change was begun, and has not finished.
    pub changing: bool,
}

#[derive(Clone, Copy, Debug)]
pub struct WriteConcern {
    pub is_majority: bool,
    pub is_ours: bool,
}

impl Answer {
    /// Whether this member speaks TLS with other files than the `current` ones. Upstream's pods do not count: they
    /// mount other files until they are replaced.
    pub fn needs_reload(&self, current: &Certificates) -> bool {
        let Some(handshake) = self.handshake.as_ref().filter(|_| !self.is_upstreams) else { return false };
        let has_ca_names = !handshake.authorities.is_empty();
        let has_others = has_ca_names && handshake.authorities != subjects(&current.authorities);
        let may_have_others =
            self.loaded_authorities != current.authorities && current.have_hidden_change(has_ca_names);
        !handshake.chain.starts_with(&current.chain) || has_others || may_have_others
    }

    /// Whether it can load new certificates without a restart.
    pub fn can_reload(&self) -> bool {
        Series::of_release(&self.version) >= Some(Series(5, 0))
    }
}

impl Report {
    pub fn answer(&self, ordinal: u32) -> Option<&Answer> {
        self.nodes.get(&ordinal)?.as_ref().ok()
    }

    pub fn answers(&self) -> impl Iterator<Item = (u32, &Answer)> {
        self.nodes.iter().filter_map(|(ordinal, node)| Some((*ordinal, node.as_ref().ok()?)))
    }

    /// A primary that has been replaced can take seconds to notice, but the others know of a later term.
    pub fn primary(&self) -> Option<(u32, &Answer)> {
        let term = self.answers().map(|(_, answer)| answer.term).max()?;
        self.answers().find(|(_, answer)| answer.state == State::Primary && answer.term == term)
    }

    /// The primary's configuration or, without one, the newest.
    pub fn config(&self) -> Option<&Config> {
        let newest =
            || self.answers().filter_map(|(_, answer)| answer.config.as_ref()).max_by_key(|c| (c.term, c.version));
        self.primary().and_then(|(_, primary)| primary.config.as_ref()).or_else(newest)
    }

    pub fn members(&self) -> &[ConfigMember] {
        self.config().map_or(&[], |config| &config.members)
    }

    /// Whether this is a secondary that is too far behind the primary. One that the oplog has moved past takes a
    /// moment to notice, and a vote given in that moment would stop majority writes.
    pub fn lags(&self, answer: &Answer) -> bool {
        let is_cut_off = self.primary().is_some_and(|(_, primary)| answer.newest_entry < primary.oldest_entry);
        self.lag_millis(answer).is_some_and(|lag| lag > TOLERATED_LAG_MILLIS || is_cut_off)
    }

    pub fn lag_millis(&self, secondary: &Answer) -> Option<i64> {
        let (_, primary) = self.primary().filter(|_| secondary.state == State::Secondary)?;
        Some(primary.applied_millis.saturating_sub(secondary.applied_millis).max(0))
    }
}
