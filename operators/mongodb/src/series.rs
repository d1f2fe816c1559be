//! MongoDB's release series, such as 8.0.

use std::fmt;

use evenkeel::Stall;
use evenkeel_blocks::spec::require;

use crate::spec::Spec;

/// The driver does not speak to older servers, and they cannot say whether a configuration is committed.
pub const OLDEST: Series = Series(4, 4);
/// From 5 on, a major release is followed by this many minor ones.
const LAST_MINOR: u32 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series(pub u32, pub u32);

impl Series {
    pub fn parse(text: &str) -> Option<Self> {
        let (major, minor) = text.split_once('.').filter(|_| !text.contains('+'))?;
        Some(Self(major.parse().ok()?, minor.parse().ok()?))
    }

    /// That of `8.0.23` or `8.0.23-ent`. Nothing else may reach an image's tag.
    pub fn of_release(version: &str) -> Option<Self> {
        let (release, suffix) = version.split_once('-').unwrap_or((version, ""));
        let (series, patch) = release.rsplit_once('.')?;
        let plain = version.len() <= 64
            && !version.contains('+')
            && suffix.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        Self::parse(series).filter(|_| plain && patch.parse::<u32>().is_ok())
    }

    pub fn of_spec(spec: &Spec) -> Result<Self, Stall> {
        let series = Self::of_release(&spec.version)
            .ok_or_else(|| Stall::invalid("spec.version", "write the version in full, such as 8.0.23"))?;
        require_supported(series).map(|()| series)
    }

    /// Whether its binaries open data at this compatibility version.
    pub fn can_open(self, data: Self) -> bool {
        match self {
            _ if self == data => true,
            Self(5, 0) => data == OLDEST,
            OLDEST => data == Self(4, 2),
            Self(major, 0) => Some(data.0) == major.checked_sub(1) && [0, LAST_MINOR].contains(&data.1),
            Self(major, minor) => data == Self(major, 0) || data == Self(major, minor - 1),
        }
    }
}

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

/// Refuses a series that is older than [`OLDEST`].
pub fn require_supported(series: Series) -> Result<(), Stall> {
    let remedy = format!(
        "only {OLDEST} and later are supported; a set that has data must first be upgraded by what runs it now"
    );
    require(series >= OLDEST, "spec.version", &remedy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fuzzed_version_that_is_taken_is_fit_for_an_images_tag() {
        evenkeel_testkit::fuzz(3000, &["8.0.23", "7.0.34-ent", "4294967295.0.0"], |text| {
            let Some(series) = Series::of_release(text) else { return };
            assert!(text.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c)) && series.can_open(series));
            assert!(!series.can_open(Series(u32::MAX, 9)) || series.0 == u32::MAX);
        });
    }
}
