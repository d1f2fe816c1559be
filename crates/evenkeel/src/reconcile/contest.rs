//! Two controllers that undo each other raise no error, so nothing else would slow them down.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

/// A person's few edits in a row are not a contest.
const PROMPT_REPAIRS: u32 = 3;
const MAX_PAUSE: Duration = Duration::from_secs(300);
/// A repair that stands for this long ends the contest.
const PEACE: Duration = Duration::from_secs(60);

/// The recent repairs of one child.
#[derive(Debug)]
pub struct Contest {
    repairs: u32,
    last_repair: Instant,
    pub rivals: BTreeSet<String>,
}

impl Contest {
    pub fn new(now: Instant) -> Self {
        Self { repairs: 0, last_repair: now, rivals: BTreeSet::new() }
    }

    pub fn repaired(&mut self, now: Instant) {
        self.repairs += 1;
        self.last_repair = now;
    }

    pub fn is_heated(&self) -> bool {
        self.repairs > PROMPT_REPAIRS
    }

    /// The earliest time for another repair.
    pub fn next_repair(&self) -> Instant {
        let pause = match self.repairs.checked_sub(PROMPT_REPAIRS + 1) {
            None => Duration::ZERO,
            Some(doublings) => MAX_PAUSE.min(Duration::from_secs(2 << doublings.min(10))),
        };
        self.last_repair + pause
    }

    /// When it is over, if the child is not found changed before then.
    pub fn ends(&self) -> Instant {
        self.next_repair() + PEACE
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn repairs_are_prompt_at_first_and_then_ever_rarer() {
        let now = Instant::now();
        let mut contest = Contest::new(now);
        let pauses = [(); 13].map(|()| {
            contest.repaired(now);
            (contest.next_repair() - now).as_secs()
        });
        assert_eq!(pauses, [0, 0, 0, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300]);
    }
}
