//! The fault-free runs, and then one run for each fault.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use sha2::{Digest, Sha256};

use super::fault::{Fault, FaultKind, RequestFault, WriteLog};
use super::model::{Model, Write};
use super::run::Run;
use super::scenario::{Change, Scenario};
use super::server_faults;
use super::state::{Counts, Expected, HISTORY_FIELDS, State};
use super::summary::{Failures, NOT_STRUCK, Summary};
use crate::proxy::relay;

/// Runs mostly wait on the API server, so there can be more of them than cores.
pub const MAX_CONCURRENT_RUNS: usize = 10;

/// How many of the faults to run.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Coverage {
    /// This many, chosen by `EVENKEEL_SEED`, or by a fixed seed. One that does not strike is replaced by another.
    Sample(usize),
    /// As `All`, but only one in this many of the failed requests. No crash is left out.
    Thinned(usize),
    /// Every one.
    All,
}

/// The outcome of one change with no fault.
struct Baseline {
    expected: Expected,
    /// Since the start of the run.
    counts: Counts,
    log: WriteLog,
}

impl<M: Model> Scenario<M> {
    /// Runs the faults. Each failure names its fault, and `EVENKEEL_FAULT` set to that runs it alone.
    ///
    /// It also fails if a sample cannot be filled, or if over a quarter of a matrix's faults do not strike.
    pub async fn check(&self, coverage: Coverage) -> Result<Summary> {
        self.check_among(Fault::all, coverage).await
    }

    /// As [`check`](Self::check), for an operator in this process that elects a leader or takes a share where its stage
    /// [is shared](super::Stage::is_shared). Two run at once, and the one that is writing is killed or frozen.
    ///
    /// The other must finish the job. The frozen one is thawed after that, and may exit but not write.
    pub async fn check_handovers(&self, coverage: Coverage) -> Result<Summary> {
        self.check_among(Fault::handovers, coverage).await
    }

    async fn check_among(&self, faults: fn(usize, &WriteLog) -> Vec<Fault>, coverage: Coverage) -> Result<Summary> {
        let baselines = baselines(self).await.with_context(|| format!("{}, with no fault", self.name))?;
        let seed = std::env::var("EVENKEEL_SEED").unwrap_or("1".to_owned());
        let all: Vec<Fault> =
            baselines.iter().enumerate().flat_map(|(change, baseline)| faults(change, &baseline.log)).collect();
        let only = std::env::var("EVENKEEL_FAULT").ok();
        let faults = choose(all, coverage, &seed, only.as_deref());
        let wanted = match coverage {
            Coverage::Sample(count) if only.is_none() => count.min(faults.len()),
            _ => faults.len(),
        };
        eprintln!("{}: {wanted} runs", self.name);

        let failures = Failures::default();
        let run = async |fault: &Fault| {
            let report = |error| failures.add(&format!("EVENKEEL_SEED={seed} EVENKEEL_FAULT='{fault}'"), &error);
            run_with_fault(self, fault, &baselines).await.map_err(report).ok()
        };
        let summary = run_until_struck(&faults, wanted, run).await;
        let summary = failures.conclude(&self.name, summary)?;
        let required = if only.is_some() { wanted.min(1) } else { required_strikes(wanted, faults.len()) };
        let struck = summary.total();
        let tried = struck + summary.0.get(NOT_STRUCK).unwrap_or(&0);
        ensure!(struck >= required, "{}: {struck} of {tried} faults struck, and at least {required} must", self.name);
        Ok(summary)
    }
}

/// Runs the first `wanted` faults, and one more for each that does not strike.
///
/// `run` says whether the fault struck, or returns `None` if the run failed.
async fn run_until_struck(faults: &[Fault], wanted: usize, run: impl AsyncFn(&Fault) -> Option<bool>) -> Summary {
    let (mut summary, mut remaining, mut missing) = (Summary::default(), faults.iter(), wanted);
    while missing > 0 && remaining.len() > 0 {
        let batch = remaining.by_ref().take(std::mem::take(&mut missing));
        let mut runs = futures::stream::iter(batch)
            .map(async |fault| (fault, run(fault).await))
            .buffer_unordered(MAX_CONCURRENT_RUNS);
        while let Some((fault, outcome)) = runs.next().await {
            let Some(struck) = outcome else { continue };
            *summary.0.entry(if struck { fault.family() } else { NOT_STRUCK }).or_default() += 1;
            missing += usize::from(!struck);
        }
    }
    summary
}

/// A sample must be full. A matrix has no spare faults to draw, so three quarters of it are enough.
fn required_strikes(wanted: usize, available: usize) -> usize {
    wanted.min(available - available / 4)
}

/// For a sample, the result ends with spare faults, which replace those that do not strike.
fn choose(mut faults: Vec<Fault>, coverage: Coverage, seed: &str, only: Option<&str>) -> Vec<Fault> {
    let rank = |fault: &Fault| {
        u64::from_le_bytes(Sha256::digest(format!("{seed} {fault}"))[..8].try_into().unwrap_or_default())
    };
    match (only, coverage) {
        (Some(only), _) => faults.retain(|fault| fault.to_string().contains(only)),
        (_, Coverage::All) => {}
        (_, Coverage::Thinned(one_in)) => faults.retain(|fault| {
            matches!(
                fault.request_fault(),
                None | Some(RequestFault::CrashBefore | RequestFault::CrashAfter | RequestFault::Hang)
            ) || rank(fault).is_multiple_of(one_in as u64)
        }),
        (_, Coverage::Sample(count)) => {
            // A hang lasts as long as the operator's time-out.
            faults.retain(|fault| fault.request_fault() != Some(RequestFault::Hang));
            faults.sort_by_cached_key(rank);
            faults.truncate(count.saturating_mul(2).saturating_add(2));
        }
    }
    faults
}

/// Runs the scenario twice without faults. What differs between the two is random, and is not compared later.
async fn baselines<M: Model>(scenario: &Scenario<M>) -> Result<Vec<Baseline>> {
    let (first, second) = tokio::try_join!(fault_free(scenario), fault_free(scenario))?;
    let pair = |((state, mut counts, log), (other, other_counts, _)): (
        (State, Counts, WriteLog),
        (State, Counts, WriteLog),
    )| {
        for (what, count) in other_counts.0 {
            counts.0.entry(what).and_modify(|most| *most = count.max(*most)).or_insert(count);
        }
        Ok(Baseline { expected: Expected::from_pair(state, &other, &scenario.ignored)?, counts, log })
    };
    first.into_iter().zip(second).map(pair).collect()
}

async fn fault_free<M: Model>(scenario: &Scenario<M>) -> Result<Vec<(State, Counts, WriteLog)>> {
    let (mut run, mut outcomes) = (Run::start(scenario).await?, Vec::new());
    for (index, change) in scenario.changes.iter().enumerate() {
        run.apply(change).await?;
        run.until_silent(Run::ensure_done).await.with_context(|| format!("change {}", index + 1))?;
        let mut log = std::mem::take(&mut run.injector.state.lock().log);
        log.created = titles(&run, &log.created);
        let (counts, reads) = (run.counts(), run.injector.state.lock().reads);
        outcomes.push((run.state(), counts.clone(), log));

        run.kill_operator().await?;
        run.start_operator()?;
        run.until(|run| (run.injector.state.lock().reads > reads).then_some(()).context("it does not start")).await?;
        run.until_silent(|_| Ok(())).await?;
        let WriteLog { points, not_found, .. } = std::mem::take(&mut run.injector.state.lock().log);
        let wrote = points.get(not_found).map(|point| point.action.clone());
        let needless = run
            .counts()
            .ensure_within(&counts)
            .and_then(|()| wrote.map_or(Ok(()), |action| Err(anyhow::anyhow!("it wrote: {action}"))));
        needless.with_context(|| format!("after change {} and a restart", index + 1))?;
    }
    Ok(outcomes)
}

/// From `plural/name` to `Kind/name`, for those that are still there.
fn titles<M>(run: &Run<'_, M>, paths: &[String]) -> Vec<String> {
    let contents = run.cache.store.contents.lock();
    let title = |path: &String| {
        let (plural, name) = path.split_once('/')?;
        let (kind, _) =
            contents.collections.iter().find(|(_, collection)| collection.ends_with(&format!("/{plural}")))?;
        Some(format!("{kind}/{name}")).filter(|title| contents.objects.get(title).is_some())
    };
    paths.iter().filter_map(title).collect()
}

/// Says whether the fault struck. The run ends with the change after the fault's, which can expose latent damage.
async fn run_with_fault<M: Model>(scenario: &Scenario<M>, fault: &Fault, baselines: &[Baseline]) -> Result<bool> {
    let (mut run, mut struck) = (Run::start_as(scenario, fault.is_handover()).await?, false);
    let is_remade = matches!(fault.kind, FaultKind::RemadeUnwatched | FaultKind::RemadeWhileDown);
    let last: usize = match fault.kind {
        FaultKind::Admission => baselines.len() - 1,
        _ => (fault.change + usize::from(!is_remade)).min(baselines.len() - 1),
    };
    let mut ignored = scenario.ignored.clone();
    // It is a hash of the template as admission left it.
    ignored.extend((fault.kind == FaultKind::Admission).then(|| "controller-revision-hash".to_owned()));
    // A workload that the garbage collector had not reached may get a new revision, in place of being made again.
    ignored.extend(HISTORY_FIELDS.into_iter().filter(|_| is_remade).map(str::to_owned));
    for (index, (change, baseline)) in scenario.changes.iter().zip(baselines).enumerate().take(last + 1) {
        let converged =
            |run: &Run<'_, M>| run.ensure_done().and_then(|()| baseline.expected.ensure_met(&run.state(), &ignored));
        let outcome = async {
            if index == fault.change {
                struck = apply_with_fault(&mut run, change, &fault.kind, &converged).await?;
            } else {
                run.apply(change).await?;
            }
            if index == last && fault.is_handover() {
                run.until_silent(converged).await?;
                struck &= run.thaw();
            }
            if index == last {
                run.until_silent(converged).await?
            } else {
                run.until(converged).await?
            }
            // A new resource rightly gets new children.
            if is_remade { Ok(()) } else { run.counts().ensure_within(&baseline.counts) }
        };
        outcome.await.with_context(|| format!("after change {}", index + 1))?;
    }
    Ok(struck)
}

/// Applies one change with the fault armed, then lifts the fault. Returns whether it struck.
async fn apply_with_fault<M: Model>(
    run: &mut Run<'_, M>,
    change: &Change,
    kind: &FaultKind,
    converged: &impl Fn(&Run<'_, M>) -> Result<()>,
) -> Result<bool> {
    {
        let mut state = run.injector.state.lock();
        (state.log, state.armed) = (WriteLog::default(), Some(kind.clone()));
    }
    match kind {
        FaultKind::WatchesLag(milliseconds) => run.proxy.delay_watches(Duration::from_millis(*milliseconds)),
        FaultKind::WatchesExpire => run.proxy.cut_watches(),
        FaultKind::Admission => server_faults::mutate(&run.cluster, &run.cache.namespace).await?,
        FaultKind::Quota(collection) => run.quota = Some(server_faults::fill_quota(&run.cache, collection).await?),
        FaultKind::MayNotRead(_) => run.kill_operator().await?,
        _ => {}
    }
    run.apply(change).await?;
    if *kind == FaultKind::WatchesExpire {
        // Whatever Kubernetes does by itself is missed too.
        run.until_silent(Run::ensure_seen).await?;
        run.proxy.expire_watches();
    }
    // A quota that came too late is never lifted.
    let quota_was_missed =
        |run: &Run<'_, M>| run.quota.is_some() && run.injector.state.lock().struck == 0 && run.ensure_done().is_ok();
    run.until(|run| if quota_was_missed(run) { Ok(()) } else { converged(run) }).await?;

    match kind {
        // The last Event comes after the last status.
        FaultKind::At(..) if run.injector.state.lock().struck == 0 => run.until_silent(converged).await?,
        FaultKind::Rival(title) => {
            for mut edit in server_faults::rival_edits(&run.object(title))? {
                let object = run.object(title);
                (edit["kind"], edit["metadata"]["name"]) = (object["kind"].clone(), object["metadata"]["name"].clone());
                run.apply(&Change::Patch(edit)).await?;
                run.until(converged).await?;
            }
        }
        FaultKind::RemadeUnwatched => {
            run.until_silent(converged).await?;
            run.proxy.cut_watches();
            run.recreate_resource().await?;
            run.proxy.expire_watches();
        }
        FaultKind::RemadeWhileDown => {
            run.kill_operator().await?;
            run.recreate_resource().await?;
        }
        _ => {}
    }
    run.proxy.delay_watches(Duration::ZERO);
    if let Some(quota) = run.quota.take() {
        run.cache.write(&Write::Delete(quota)).await?;
    }
    let (late, struck) = {
        let mut state = run.injector.state.lock();
        state.armed = None;
        (state.late.take(), state.struck > 0)
    };
    if let Some(request) = late {
        relay(&run.cache.client, request).await?;
    }
    Ok(struck
        || !matches!(
            kind,
            FaultKind::At(..) | FaultKind::Quota(_) | FaultKind::MayNotWrite(_) | FaultKind::MayNotRead(_)
        ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_fault_that_does_not_strike_is_replaced_until_the_sample_is_full() {
        let faults = Vec::from_iter((0..10).map(|change| Fault { change, kind: FaultKind::WatchesDrop }));
        let summary = run_until_struck(&faults, 4, async |fault| Some(fault.change % 2 == 1)).await;
        assert_eq!(summary.to_string(), "4 (not struck 4, watch 4)");
        let summary = run_until_struck(&faults, 4, async |fault| Some(fault.change == 0)).await;
        assert_eq!(summary.to_string(), "1 (not struck 9, watch 1)");
    }

    #[test]
    fn a_sample_must_be_full_and_a_matrix_three_quarters_full() {
        assert_eq!(required_strikes(12, 26), 12);
        assert_eq!(required_strikes(200, 200), 150);
    }
}
