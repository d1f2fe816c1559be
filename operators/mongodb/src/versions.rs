//! One release series at a time, with the feature compatibility version raised last and lowered first.

use std::time::Duration;

use evenkeel::{Blocked, Kind, Observed, Plan, Stall};
use evenkeel_blocks::spec::given;

use crate::MongoDb;
use crate::layout::Layout;
use crate::report::{Compatibility, Report};
use crate::series::{OLDEST, Series, require_supported};
use crate::spec::Spec;
use crate::status::Status;
use crate::step::Step;

/// On the keyfile's Secret: the feature compatibility version of the volumes.
pub const ANNOTATION: &str = "evenkeel.dev/feature-compatibility-version";
const FIELD: &str = "spec.featureCompatibilityVersion";
const CRASH_PATIENCE: Duration = Duration::from_secs(30);

/// What a spec's versions ask of a running set.
pub struct Versions {
    pub binary: Series,
    /// The compatibility version that a primary last gave, under this resource or an earlier one.
    pub on_volumes: Option<Series>,
    live: Option<Compatibility>,
    compatibility: Option<Series>,
}

impl Versions {
    /// While no primary answers, what it last said stands in, or what is `recorded`. Failing that, the oldest binary
    /// does.
    pub fn check(spec: &Spec, report: &Report, status: &Status, recorded: Option<Series>) -> Result<Self, Stall> {
        let binary = Series::of_spec(spec)?;
        let remedy = || Stall::invalid(FIELD, format!("write \"{binary}\", or the series before it, in quotes"));
        let asked = given(&spec.feature_compatibility_version)
            .map(|text| Series::parse(text).filter(|s| binary.can_open(*s)).ok_or_else(remedy));
        let asked = asked.transpose()?;

        let running = report.answers().filter_map(|(_, answer)| Series::of_release(&answer.version)).min();
        let last_run = running.or(status.version.as_deref().and_then(Series::of_release));
        last_run.map_or(Ok(()), require_supported)?;
        let remembered = status.feature_compatibility_version.as_deref().and_then(Series::parse);
        let on_volumes = remembered.or(recorded);
        let assumed = on_volumes.or(last_run);
        let live = report.compatibility.or(assumed.map(|series| Compatibility { series, changing: false }));
        let Some(Compatibility { series: data, changing }) = live else {
            return Ok(Self { binary, on_volumes, live, compatibility: asked });
        };

        let is_downgrade =
            binary < data && data.can_open(binary) && running.is_none_or(|running| running.can_open(binary));
        if remembered.or(last_run).is_none() && !binary.can_open(data) {
            let remedy = format!(
                "the volumes of an earlier set of this name have the feature compatibility version {data}; start \
                 with a release of {data}, and go on from there. If you have replaced the volumes, remove the \
                 annotation {ANNOTATION} from the keyfile's Secret"
            );
            return Err(Stall::invalid("spec.version", remedy));
        }
        let skips = running.is_some_and(|running| binary < running && !running.can_open(binary));
        if skips || !(binary.can_open(data) || is_downgrade) {
            let remedy = format!(
                "the set's feature compatibility version is {data}; go one series at a time, and set {FIELD} to each \
                 before the next"
            );
            return Err(Stall::invalid("spec.version", remedy));
        }
        // On the way down, the old binaries can go no lower than the new series.
        let compatibility = if is_downgrade || (changing && running > Some(binary)) { Some(binary) } else { asked };
        Ok(Self { binary, on_volumes, live, compatibility: compatibility.or(changing.then_some(data)) })
    }

    /// An override's image of another series would get past every check of the version.
    pub fn check_image(&self, image: &str) -> Result<(), Stall> {
        let name: &str = image.split('@').next().and_then(|name| name.rsplit('/').next()).unwrap_or_default();
        let tag = name.split_once(':').filter(|(name, _)| name.contains("mongo")).map_or("", |(_, tag)| tag);
        let series = Series::of_release(tag).or_else(|| Series::parse(tag.split('-').next()?));
        // A lower number is the version of someone's own build.
        series.filter(|series| series.0 >= OLDEST.0 && *series != self.binary).map_or(Ok(()), |series| {
            let remedy = format!("mongod's image in spec.statefulSet is of {series}; make the two agree");
            Err(Stall::invalid("spec.version", remedy))
        })
    }

    /// Volumes from elsewhere come with no record of their version.
    pub fn explain_crash(&self, plan: &mut Plan<MongoDb>, layout: &Layout<'_>, observed: &Observed) {
        let is_crashing = |pod: &evenkeel::Pod| pod.trouble.as_deref() == Some("CrashLoopBackOff") && !pod.outdated;
        if let Some(pod) = layout.live_pod(observed, 0).filter(|pod| self.live.is_none() && is_crashing(pod)) {
            let message = format!(
                "pod {0} exits as it starts; `kubectl logs {0}` says why. If its volume has the data of an earlier \
                 set, set spec.version to the version that last ran on it",
                pod.name
            );
            plan.block(Blocked::wait("CannotStart", message).stall_after(CRASH_PATIENCE));
        }
    }

    /// Whether the wanted binaries could start now.
    pub fn can_roll(&self, report: &Report) -> bool {
        let is_new = |version: &str| Series::of_release(version) != Some(self.binary);
        let is_moving = report.answers().any(|(_, answer)| is_new(&answer.version));
        self.live.is_none_or(|live| self.binary.can_open(live.series) && !(live.changing && is_moving))
    }

    /// It is lowered at any time, and raised only once the set `is_settled` on binaries that have it.
    pub fn step(&self, report: &Report, is_settled: bool) -> Option<Step> {
        let ((primary, _), live, series) = (report.primary()?, report.compatibility?, self.compatibility?);
        let all_have_it = report
            .answers()
            .all(|(_, answer)| Series::of_release(&answer.version).is_some_and(|own| own.can_open(series)));
        let is_due = live.changing || series < live.series || (series > live.series && is_settled);
        (is_due && all_have_it).then_some(Step::SetCompatibility { primary, series })
    }
}

/// What an earlier pass, or an earlier resource of this name, wrote beside the keyfile.
pub fn recorded(layout: &Layout<'_>, observed: &Observed) -> Option<Series> {
    let secret = observed.child(Kind::SECRET, &layout.keyfile_secret())?;
    Series::parse(secret["metadata"]["annotations"][ANNOTATION].as_str()?)
}
