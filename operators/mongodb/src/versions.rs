//! One release series at a time, with the feature compatibility version raised last and lowered first.

use std::fmt;

use evenkeel::Stall;
use evenkeel_blocks::spec::given;

use crate::report::Report;
use crate::spec::Spec;
use crate::status::Status;
use crate::step::Step;

const FIELD: &str = "spec.featureCompatibilityVersion";
/// Older servers cannot say whether a configuration is committed, or do not count their collections.
const OLDEST: Series = Series(6, 0);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Series(pub u32, pub u32);

#[derive(Clone, Copy, Debug)]
pub struct Compatibility {
    pub series: Series,
    /// A change was begun, and has not finished.
    pub changing: bool,
}

/// What a spec's versions ask of a running set.
pub struct Versions {
    binary: Series,
    live: Option<Compatibility>,
    compatibility: Option<Series>,
}

impl Series {
    pub fn parse(text: &str) -> Option<Self> {
        let (major, minor) = text.split_once('.').filter(|_| !text.contains('+'))?;
        Some(Self(major.parse().ok()?, minor.parse().ok()?))
    }

    /// That of `8.0.23` or `8.0.23-ent`. Nothing else may reach an image's tag.
    pub fn of_release(version: &str) -> Option<Self> {
        let (release, suffix) = version.split_once('-').unwrap_or((version, ""));
        let (series, patch) = release.rsplit_once('.')?;
        let plain: bool =
            version.len() <= 64 && !version.contains('+') && suffix.chars().all(|c| c.is_ascii_alphanumeric());
        Self::parse(series).filter(|_| plain && patch.parse::<u32>().is_ok())
    }

    /// Whether its binaries open data at this compatibility version.
    fn reads(self, data: Self) -> bool {
        match self {
            _ if self == data => true,
            Self(major, 0) => Some(data) == major.checked_sub(1).map(|major| Self(major, 0)),
            Self(major, minor) => data == Self(major, 0) || data == Self(major, minor - 1),
        }
    }
}

impl fmt::Display for Series {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}

impl Versions {
    /// While no primary answers, what it last said stands in. Failing that, the oldest binary does.
    pub fn check(spec: &Spec, report: &Report, status: &Status) -> Result<Self, Stall> {
        let binary: Series = Series::of_release(&spec.version)
            .ok_or_else(|| Stall::invalid("spec.version", "write the version in full, such as 8.0.23"))?;
        let remedy = || Stall::invalid(FIELD, format!("write \"{binary}\", or the series before it, in quotes"));
        let asked = given(&spec.feature_compatibility_version)
            .map(|text| Series::parse(text).filter(|s| binary.reads(*s)).ok_or_else(remedy));
        let asked: Option<Series> = asked.transpose()?;

        let running: Option<Series> =
            report.answers().filter_map(|(_, answer)| Series::of_release(&answer.version)).min();
        if running.is_some_and(|running| running < OLDEST) {
            return Err(Stall::invalid(
                "spec.version",
                "only 6.0 and later are supported; upgrade this set by other means first",
            ));
        }
        let remembered: Option<Series> = status.feature_compatibility_version.as_deref().and_then(Series::parse);
        let assumed: Option<Series> = remembered.or(running).or(status.version.as_deref().and_then(Series::of_release));
        let live: Option<Compatibility> =
            report.compatibility.or(assumed.map(|series| Compatibility { series, changing: false }));
        let Some(Compatibility { series: data, changing }) = live else {
            return Ok(Self { binary, live, compatibility: asked });
        };

        let is_downgrade: bool =
            binary < data && data.reads(binary) && running.is_none_or(|running| running.reads(binary));
        let skips: bool = running.is_some_and(|running| binary < running && !running.reads(binary));
        if skips || !(binary.reads(data) || is_downgrade) || binary < OLDEST {
            let remedy: String = format!(
                "the set's feature compatibility version is {data}; go one series at a time, and set {FIELD} to each \
                 before the next"
            );
            return Err(Stall::invalid("spec.version", remedy));
        }
        // On the way down, the old binaries can go no lower than the new series.
        let compatibility: Option<Series> =
            if is_downgrade || (changing && running > Some(binary)) { Some(binary) } else { asked };
        Ok(Self { binary, live, compatibility: compatibility.or(changing.then_some(data)) })
    }

    /// Whether the wanted binaries could start now.
    pub fn can_roll(&self, report: &Report) -> bool {
        let is_new = |version: &str| Series::of_release(version) != Some(self.binary);
        let is_moving: bool = report.answers().any(|(_, answer)| is_new(&answer.version));
        self.live.is_none_or(|live| self.binary.reads(live.series) && !(live.changing && is_moving))
    }

    /// It is lowered at any time, and raised only once the set `is_settled` on binaries that have it.
    pub fn step(&self, report: &Report, is_settled: bool) -> Option<Step> {
        let ((primary, _), live, series) = (report.primary()?, report.compatibility?, self.compatibility?);
        let all_have_it: bool = report
            .answers()
            .all(|(_, answer)| Series::of_release(&answer.version).is_some_and(|own| own.reads(series)));
        let is_due: bool = live.changing || series < live.series || (series > live.series && is_settled);
        (is_due && all_have_it).then_some(Step::SetCompatibility { primary, series })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fuzzed_version_that_is_taken_is_fit_for_an_images_tag() {
        evenkeel_testkit::fuzz(3000, &["8.0.23", "7.0.34-ent", "4294967295.0.0"], |text| {
            let Some(series) = Series::of_release(text) else { return };
            assert!(text.chars().all(|c| c.is_ascii_alphanumeric() || ".-".contains(c)) && series.reads(series));
            assert!(!series.reads(Series(u32::MAX, 9)) || series.0 == u32::MAX);
        });
    }
}
