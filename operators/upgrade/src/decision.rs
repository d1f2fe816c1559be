//! Where the channel should go, and whether OLM may follow it. This is the whole of the logic, and it is pure.

#[cfg(test)]
mod tests;

use crate::version::Version;

/// What one source wants. A source with no opinion has no wish.
#[derive(Clone, Debug)]
pub struct Wish {
    pub source: String,
    /// The error says why it is not known.
    pub version: Result<Version, String>,
    /// Its source has gone silent, so it limits the goal but starts nothing.
    pub stale: bool,
}

#[derive(Clone, Debug)]
pub struct Situation {
    pub wishes: Vec<Wish>,
    /// `None` if there is no platform to stay within.
    pub platform: Option<Result<Version, String>>,
    pub channel: Result<Version, String>,
    /// The release of the installed CSV, if that has succeeded.
    pub installed: Option<Version>,
    /// The highest release that OLM has a CSV or a plan for, or that a channel of another track names.
    pub furthest: Option<Version>,
    /// Within its span, the releases that exist, in order.
    pub path: Vec<Version>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Decision {
    /// The lowest wish.
    pub desired: Option<Version>,
    /// The release after the channel's, on the way to that.
    pub next: Option<Version>,
    /// What OLM should be told. `None` leaves that as it is.
    pub upgradeable: Option<bool>,
    pub action: Action,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Action {
    /// The channel is where it is wanted, and that is installed.
    Rest,
    Step(Version),
    Wait(Blocker),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blocker {
    /// With why.
    Unknown(String),
    /// The channel, or what OLM has made of one, is past this limit, which that source sets.
    Ahead(Version, String),
    /// The channel's release is not installed yet.
    Installing(Version),
    /// The next release is past the platform's.
    Platform(Version),
    /// Nothing says which release follows the channel's on the way to this one.
    NoPath(Version),
    /// Every source is silent. This is one of them.
    Silent(String),
}

pub fn decide(situation: &Situation) -> Decision {
    let known = situation.wishes.iter().filter_map(|wish| Some((*wish.version.as_ref().ok()?, wish.source.as_str())));
    let lowest = known.min();
    let desired = lowest.map(|(version, _)| version);

    // False also blocks patch releases, so it is only for what is really ahead. What is unknown can only lower the limit.
    let platform = situation.platform.clone().and_then(Result::ok);
    let limit = lowest.into_iter().chain(platform.map(|version| (version, "the platform"))).min();
    let reach = situation.furthest.max(situation.channel.clone().ok());
    if let Some((limit, source)) = limit.filter(|(limit, _)| reach > Some(*limit)) {
        let action = Action::Wait(Blocker::Ahead(limit, source.to_owned()));
        return Decision { desired, next: None, upgradeable: Some(false), action };
    }

    let all_known = || -> Result<Version, String> {
        let channel = situation.channel.clone()?;
        situation.wishes.iter().try_for_each(|wish| wish.version.clone().map(drop))?;
        situation.platform.clone().transpose().map(|_| channel)
    };
    let channel = match all_known() {
        Ok(channel) => channel,
        Err(why) => {
            return Decision { desired, next: None, upgradeable: None, action: Action::Wait(Blocker::Unknown(why)) };
        }
    };

    let wanted = lowest.filter(|(desired, _)| channel < *desired);
    let next = wanted.and_then(|(desired, _)| successor(channel, desired, &situation.path));
    let action = match (wanted, next, platform) {
        _ if situation.installed < Some(channel) => Action::Wait(Blocker::Installing(channel)),
        (None, ..) => Action::Rest,
        (Some((desired, _)), None, _) => Action::Wait(Blocker::NoPath(desired)),
        (_, Some(next), Some(platform)) if next > platform => Action::Wait(Blocker::Platform(platform)),
        (Some((_, source)), ..) if situation.wishes.iter().all(|wish| wish.stale) => {
            Action::Wait(Blocker::Silent(source.to_owned()))
        }
        (_, Some(next), _) => Action::Step(next),
    };
    Decision { desired, next, upgradeable: Some(true), action }
}

/// The release after `channel`, unless it is past `desired`. Only the path knows where a major ends.
fn successor(channel: Version, desired: Version, path: &[Version]) -> Option<Version> {
    let by_path = path.windows(2).find(|pair| (pair[0]..pair[1]).contains(&channel)).map(|pair| pair[1]);
    let goes_on = path.iter().chain([&desired]).any(|later| later.major == channel.major && *later > channel);
    let by_count = || goes_on.then(|| Version { minor: channel.minor + 1, ..channel });
    by_path.or_else(by_count).filter(|next| *next <= desired)
}
