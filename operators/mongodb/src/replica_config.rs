//! The replica set configuration that the spec asks for: votes, priorities, tags, horizons and settings.

use evenkeel::Stall;
use evenkeel::membership::FIRST_WITNESS;
use evenkeel_blocks::dns;
use evenkeel_blocks::spec::{given, require};
use serde_json::{Map, Value};

use crate::layout::{Layout, MAX_MEMBERS, MAX_VOTERS};
use crate::report::{Config, ConfigMember};
use crate::spec::{MemberConfig, Pairs, Spec};
use crate::step::Change;

/// A new primary takes no write until it has heard from every member, and a dead one takes ten seconds not to answer.
/// Catching up can save only writes that no majority has, so it is given this long and not mongod's "for ever".
pub const CATCH_UP_MILLIS: i32 = 2000;

/// A member's index in `memberConfig` and `replicaSetHorizons`. `None` if the spec does not have that member.
fn position(spec: &Spec, ordinal: u32) -> Option<usize> {
    let (index, first, count) =
        ordinal.checked_sub(FIRST_WITNESS).map_or((ordinal, 0, spec.members), |i| (i, spec.members, spec.arbiters));
    (i64::from(index) < count).then(|| usize::try_from(first.checked_add(index.into())?).ok())?
}

fn entry(spec: &Spec, ordinal: u32) -> Option<&MemberConfig> {
    spec.member_config.get(position(spec, ordinal)?)
}

pub fn may_vote(spec: &Spec, ordinal: u32) -> bool {
    entry(spec, ordinal).is_none_or(|entry| entry.votes != Some(0))
}

/// For a member that votes.
pub fn priority(spec: &Spec, ordinal: u32) -> f64 {
    let asked: Option<f64> = entry(spec, ordinal).and_then(|entry| given(&entry.priority)?.parse().ok());
    if ordinal >= FIRST_WITNESS { 0.0 } else { asked.unwrap_or(1.0) }
}

pub fn horizons(spec: &Spec, ordinal: u32) -> Pairs {
    position(spec, ordinal).and_then(|position| spec.replica_set_horizons.get(position)).cloned().unwrap_or_default()
}

/// The members, and then the arbiters, that vote once the set is as the spec asks.
pub fn voters(spec: &Spec) -> impl Iterator<Item = u32> {
    let arbiters: u32 = spec.arbiters.clamp(0, MAX_VOTERS.into()) as u32;
    let members = (0..spec.members.clamp(0, MAX_MEMBERS.into()) as u32).filter(|ordinal| may_vote(spec, *ordinal));
    members.take((MAX_VOTERS - arbiters) as usize).chain(FIRST_WITNESS..FIRST_WITNESS + arbiters)
}

pub fn check(spec: &Spec) -> Result<(), Stall> {
    let fits: bool =
        (0..spec.members.min(MAX_VOTERS.into())).contains(&spec.arbiters) && spec.members + spec.arbiters <= 50;
    require(fits, "spec.arbiters", "write at most 6, and fewer than spec.members; together they may not exceed 50")?;
    for (index, entry) in spec.member_config.iter().enumerate() {
        let field = |name: &str| format!("spec.memberConfig[{index}].{name}");
        require(entry.votes <= Some(1), &field("votes"), "write 0 or 1")?;
        let most: f64 = if entry.votes == Some(0) { 0.0 } else { 1000.0 };
        let fits: bool = given(&entry.priority)
            .is_none_or(|text| text.parse().is_ok_and(|priority: f64| (0.0..=most).contains(&priority)));
        require(fits, &field("priority"), "write \"0\" to \"1000\", and \"0\" for a member with no vote")?;
        require((index as i64) < spec.members || entry.votes != Some(0), &field("votes"), "an arbiter must vote")?;
    }
    let has_electable = voters(spec).any(|ordinal| priority(spec, ordinal) > 0.0);
    require(has_electable, "spec.memberConfig", "give a member a vote and a priority above 0")?;

    let (field, all) = ("spec.replicaSetHorizons", &spec.replica_set_horizons);
    let Some(first) = all.first() else { return Ok(()) };
    require(spec.security.tls.enabled, field, "a member tells horizons apart by TLS; enable it")?;
    let is_whole =
        all.len() as i64 >= spec.members + spec.arbiters && all.iter().all(|other| other.keys().eq(first.keys()));
    require(is_whole && all.len() <= 50, field, "give every member and arbiter the same horizons")?;
    let is_address = |address: &String| {
        address.rsplit_once(':').is_some_and(|(host, port)| dns::is_host(host) && port.parse::<u16>().is_ok())
    };
    let remedy = "write each address as a DNS name, a colon and a port";
    require(all.iter().flat_map(Pairs::values).all(is_address), field, remedy)
}

/// The change that the configuration needs, if any. The primary keeps its priority until it has stepped down.
///
/// Horizons must agree, so they stay as they are unless `horizons` has some for every member.
pub fn change(
    layout: &Layout<'_>,
    spec: &Spec,
    config: &Config,
    primary: u32,
    horizons: impl Fn(u32) -> Option<Pairs>,
) -> Option<Change> {
    let tuned = |live: &ConfigMember| {
        let staying = layout.ordinal(&live.host).filter(|ordinal| position(spec, *ordinal).is_some());
        let Some(ordinal) = staying else { return live.clone() };
        let keeps_priority = !live.votes || live.hidden || (ordinal == primary && priority(spec, ordinal) == 0.0);
        ConfigMember {
            priority: if keeps_priority { live.priority } else { priority(spec, ordinal) },
            tags: entry(spec, ordinal)
                .filter(|_| ordinal < FIRST_WITNESS)
                .map(|entry| entry.tags.clone())
                .unwrap_or_default(),
            ..live.clone()
        }
    };
    let mut members: Vec<ConfigMember> = config.members.iter().map(tuned).collect();
    let all: Option<Vec<Pairs>> = members.iter().map(|member| horizons(layout.ordinal(&member.host)?)).collect();
    members.iter_mut().zip(all.into_iter().flatten()).for_each(|(member, horizons)| member.horizons = horizons);
    let mut settings: Map<String, Value> = spec.automation_config.replica_set.settings.clone().unwrap_or_default();
    settings.retain(|_, value| !value.is_null());
    for (name, default) in defaults() {
        if config.settings.get(name).is_some_and(|live| !covers(live, &default)) {
            settings.entry(name).or_insert(default);
        }
    }
    let is_tuned: bool = members == config.members && covers(&config.settings, &settings.clone().into());
    (!is_tuned).then_some(Change::Tune { members, settings })
}

/// What a setting goes back to when the spec drops it. Write concerns stay, since clients may still name them.
fn defaults() -> [(&'static str, Value); 6] {
    [
        ("chainingAllowed", true.into()),
        ("heartbeatIntervalMillis", 2000.into()),
        ("heartbeatTimeoutSecs", 10.into()),
        ("electionTimeoutMillis", 10_000.into()),
        ("catchUpTimeoutMillis", CATCH_UP_MILLIS.into()),
        ("catchUpTakeoverDelayMillis", 30_000.into()),
    ]
}

/// mongod fills in defaults, and has its own types for numbers.
fn covers(live: &Value, wanted: &Value) -> bool {
    match wanted {
        Value::Null => true,
        Value::Object(fields) => fields.iter().all(|(name, value)| covers(&live[name], value)),
        _ => live == wanted || wanted.as_f64().is_some_and(|number| live.as_f64() == Some(number)),
    }
}
