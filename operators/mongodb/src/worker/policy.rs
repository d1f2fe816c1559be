//! A policy's two loops: one archives the oplog, and the other takes backups and prunes.

use std::convert::Infallible;
use std::time::{Duration, Instant};

use chrono::DateTime;
use croner::Cron;
use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tracing::warn;

use super::archive::{Archive, OPLOG};
use super::failure::{Failure, Reason};
use super::inventory::{Inventory, Listing};
use super::mongo::Mongo;
use super::oplog::{self, Tail};
use super::position::{Position, format_time, now};
use super::report::{Reporter, Verification};
use super::task::{Task, Upkeep};
use super::{FIRST_PAUSE, dump, retention};

/// How often it looks for backups and verifications that other pods have added.
const REFRESH: Duration = Duration::from_secs(60);
const PRUNE_EVERY: Duration = Duration::from_secs(6 * 3600);
/// The longest that a verification may take.
pub const VERIFY_SECONDS: i64 = 86_400;
/// The operator asks for the report every few seconds.
const MAX_REPORTED_BACKUPS: usize = 500;

struct Policy<'a> {
    task: &'a Task,
    upkeep: &'a Upkeep,
    started: u32,
    reporter: &'a Reporter,
    /// `None` until the oplog is being read. Its last stretch is the one that grows.
    known: Mutex<Option<Inventory>>,
    restarted: Notify,
}

/// Five fields, or a name such as `@daily`, as in a CronJob. It is in UTC.
pub fn parse_schedule(text: &str) -> Option<Cron> {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || " *,-/?@".contains(c);
    let fields = text.split_whitespace().count();
    let fits = text.len() <= 200 && text.chars().all(is_plain) && (fields == 5 || text.trim().starts_with('@'));
    fits.then(|| text.trim().parse().ok())?.filter(|cron| next(cron, 0).is_some())
}

fn next(schedule: &Cron, after: u32) -> Option<i64> {
    Some(schedule.find_next_occurrence(&DateTime::from_timestamp(after.into(), 0)?, false).ok()?.timestamp())
}

/// One that was killed, or that never started, has left no result. So the last result does not stand for ever.
pub fn unless_overdue(last: Option<Verification>, schedule: &str, since: u32, now: u32) -> Option<Verification> {
    let since = last.as_ref().map_or(since, |last| last.time);
    let due = parse_schedule(schedule).and_then(|schedule| next(&schedule, since)).unwrap_or(i64::MAX);
    if due.saturating_add(VERIFY_SECONDS) >= now.into() {
        return last;
    }
    let message = format!("no verification has ended since {}; see the Jobs of its CronJob", format_time(since));
    Some(Verification { time: since, is_good: false, message })
}

pub async fn run(task: &Task, upkeep: &Upkeep, reporter: &Reporter) {
    let policy = Policy { task, upkeep, started: now(), reporter, known: Mutex::default(), restarted: Notify::new() };
    let streaming = async {
        loop {
            let Err(failure) = policy.stream().await;
            warn!(reason = failure.reason.name(), "{failure}");
            let pause = if failure.reason.may_pass() { FIRST_PAUSE } else { failure.reason.longest_pause() };
            reporter.update(|report| report.stream_failure = Some(failure));
            sleep(pause).await;
        }
    };
    let keeping_up = async {
        let (mut pruned, mut pause) = (None, FIRST_PAUSE);
        loop {
            match policy.keep_up(&mut pruned).await {
                Ok(rest) => {
                    pause = FIRST_PAUSE;
                    reporter.update(|report| (report.failure, report.progress) = (None, None));
                    let _ = timeout(rest, policy.restarted.notified()).await;
                }
                Err(failure) => {
                    pause = (pause * 2).min(failure.reason.longest_pause());
                    reporter.fail(failure);
                    sleep(pause).await;
                }
            }
        }
    };
    tokio::join!(streaming, keeping_up);
}

impl Policy<'_> {
    /// It goes on from the last entry in the bucket. If the oplog no longer has that, it begins a new stretch, which has no
    /// backup yet.
    async fn stream(&self) -> Result<Infallible, Failure> {
        let (archive, mongo) = (Archive::open(&self.task.store).await?, Mongo::to_set(&self.task.set).await?);
        archive.claim(&mongo.set_id().await?).await?;
        let known = self.known.lock().clone();
        let inventory = if let Some(known) = known { known } else { archive.inventory().await? };
        let (head, newest) =
            (inventory.coverage.last().map(|(_, last)| last), inventory.backups.last().map(|last| last.end));
        let mut tail: Option<Tail> = None;
        for resume in head.into_iter().chain(newest.filter(|newest| Some(*newest) > head)) {
            match Tail::open(&mongo, resume).await {
                Err(gap) if gap.reason == Reason::OplogGap => warn!("{gap}"),
                opened => {
                    tail = Some(opened?);
                    break;
                }
            }
        }
        let mut tail = match tail {
            Some(tail) => tail,
            None => Tail::open(&mongo, oplog::committed(&mongo).await?).await?,
        };
        self.known.lock().get_or_insert(inventory);
        self.extend(tail.position, tail.position);
        self.restarted.notify_one();
        loop {
            let after = tail.position;
            tail.archive(&archive.bucket, OPLOG, None).await?;
            self.extend(after, tail.position);
            self.reporter.update(|report| report.stream_failure = None);
        }
    }

    /// Returns how long it can rest.
    async fn keep_up(&self, pruned: &mut Option<Instant>) -> Result<Duration, Failure> {
        let Some(mut backups) = self.known.lock().as_ref().map(|known| known.backups.clone()) else {
            return Ok(REFRESH);
        };
        let archive = Archive::open(&self.task.store).await?;
        archive.refresh(&mut backups).await?;
        let (Upkeep { schedule, keep_seconds, verify_schedule }, last) = (self.upkeep, archive.verification().await?);
        let verification = verify_schedule.as_ref().and_then(|own| unless_overdue(last, own, self.started, now()));
        self.reporter.update(|report| report.listing.verification = verification);
        let last_scheduled = backups.iter().rfind(|backup| backup.request.is_none()).map(|backup| backup.time());
        let due = parse_schedule(schedule)
            .and_then(|schedule| next(&schedule, last_scheduled.unwrap_or(0)))
            .unwrap_or(i64::MAX);
        if !self.change(|known| known.backups = backups) || due <= now().into() {
            let backup = dump::take(&self.task.set, &archive, "scheduled", None, self.reporter).await?;
            self.change(|known| known.backups.push(backup));
            *pruned = None;
            return Ok(Duration::ZERO);
        }
        if pruned.is_none_or(|last| last.elapsed() > PRUNE_EVERY) {
            let horizon = keep_seconds.map(|keep| u64::from(now()).saturating_sub(keep) as u32);
            retention::prune(&archive, horizon, now()).await?;
            // Whatever was archived during the listing may not be in it. An object that has gone missing shows too.
            let before = self.known.lock().as_ref().and_then(|known| known.coverage.last());
            let mut listed = archive.inventory().await?;
            let is_protected = self.change(|known| {
                if let Some(((_, from), (after, last))) = before.zip(known.coverage.last()) {
                    listed.coverage.insert(from.max(after), last);
                }
                *known = listed;
            });
            *pruned = Some(Instant::now());
            if !is_protected {
                return Ok(Duration::ZERO);
            }
        }
        Ok(Duration::from_secs(due.saturating_sub(now().into()).max(0).unsigned_abs()).min(REFRESH))
    }

    fn extend(&self, after: Position, last: Position) {
        self.change(|known| known.coverage.insert(after, last));
    }

    /// Reports the result, and returns whether the stretch that grows has a backup.
    fn change(&self, change: impl FnOnce(&mut Inventory)) -> bool {
        let mut known = self.known.lock();
        let Some(known) = known.as_mut() else { return false };
        change(known);
        let begun = known.coverage.last().map(|(after, _)| after);
        let is_protected = known.backups.iter().any(|backup| begun.is_some_and(|begun| backup.end >= begun));
        let Listing { mut backups, windows, .. } = known.listing();
        backups.drain(..backups.len().saturating_sub(MAX_REPORTED_BACKUPS));
        self.reporter.update(|report| {
            (report.is_protected, report.listing.backups, report.listing.windows) = (is_protected, backups, windows);
        });
        is_protected
    }
}
