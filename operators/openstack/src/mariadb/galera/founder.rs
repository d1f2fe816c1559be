//! Which member a cluster starts from, when none is in a primary component.

use super::report::Contents;

/// Why the volumes do not show that.
#[derive(Debug, PartialEq, Eq)]
pub enum Doubt {
    /// These hold different databases, so neither is newer.
    Unrelated(u32, u32),
    /// This one was being copied to, and the rest are blank.
    OnlyPartial(u32),
}

/// `volumes` are those of all members, by ordinal. One that is left out might have had the last write.
///
/// The same volumes always give the same answer, so two operators could not start two clusters.
pub fn choose(volumes: &[&Contents]) -> Result<u32, Doubt> {
    let mut whole = (0..).zip(volumes).filter_map(|(ordinal, contents)| match contents {
        Contents::Writes { history, last } => Some((ordinal, Some(history), *last)),
        Contents::Standalone => Some((ordinal, None, 0)),
        Contents::Blank | Contents::Partial => None,
    });
    let Some((newest, history, _)) = whole.clone().max_by_key(|(ordinal, _, last)| (*last, u32::MAX - ordinal)) else {
        let partial = (0..).zip(volumes).find(|(_, contents)| ***contents == Contents::Partial);
        return partial.map_or(Ok(0), |(ordinal, _)| Err(Doubt::OnlyPartial(ordinal)));
    };
    let unrelated = whole.find(|(ordinal, its, _)| *ordinal != newest && (its.is_none() || *its != history));
    unrelated.map_or(Ok(newest), |(other, ..)| Err(Doubt::Unrelated(newest.min(other), newest.max(other))))
}
