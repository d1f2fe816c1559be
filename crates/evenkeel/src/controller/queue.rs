//! The resources that are due a pass. One resource never has two passes at once.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::Notify;
use tokio::time::Instant;

use crate::cluster::Priority;
use crate::object::ResourceId;

#[derive(Default)]
pub struct Queue {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// One for each priority. A resource that was promoted leaves a stale entry behind.
    lanes: [VecDeque<ResourceId>; 4],
    /// How many resources have been handed out.
    turn: usize,
    due: BTreeMap<ResourceId, Priority>,
    running: BTreeSet<ResourceId>,
    alarms: BTreeSet<(Instant, ResourceId)>,
    alarm_of: BTreeMap<ResourceId, Instant>,
}

impl Queue {
    pub fn push(&self, id: ResourceId, priority: Priority) {
        self.state.lock().push(id, priority);
        self.changed.notify_one();
    }

    /// The next resource, which is the caller's until [`Queue::done`]. There is one caller.
    pub async fn pop(&self) -> ResourceId {
        loop {
            let alarm = match self.state.lock().pop(Instant::now()) {
                Ok(id) => return id,
                Err(alarm) => alarm,
            };
            match alarm {
                Some(alarm) => drop(tokio::time::timeout_at(alarm, self.changed.notified()).await),
                None => self.changed.notified().await,
            }
        }
    }

    pub fn done(&self, id: ResourceId, again: Option<Duration>) {
        let mut state = self.state.lock();
        state.running.remove(&id);
        if let Some(priority) = state.due.remove(&id) {
            state.push(id, priority);
        } else if let Some(alarm) = again.and_then(|delay| Instant::now().checked_add(delay)) {
            state.alarms.insert((alarm, id.clone()));
            state.alarm_of.insert(id, alarm);
        }
        self.changed.notify_one();
    }

    pub fn depth(&self) -> usize {
        self.state.lock().due.len()
    }

    pub fn arrivals(&self) -> usize {
        self.state.lock().lanes[Priority::Arrival as usize].len()
    }
}

impl State {
    fn push(&mut self, id: ResourceId, priority: Priority) {
        if let Some(alarm) = self.alarm_of.remove(&id) {
            self.alarms.remove(&(alarm, id.clone()));
        }
        if self.due.get(&id).is_none_or(|queued| priority < *queued) {
            if !self.running.contains(&id) {
                self.lanes[priority as usize].push_back(id.clone());
            }
            self.due.insert(id, priority);
        }
    }

    /// With nothing due, the error is the time of the next alarm.
    fn pop(&mut self, now: Instant) -> Result<ResourceId, Option<Instant>> {
        while let Some((_, id)) = self.alarms.first().filter(|(alarm, _)| *alarm <= now).cloned() {
            self.push(id, Priority::Timer);
        }
        // Changes go first, but each of the other lanes has one turn in eight, so that none starves.
        let favoured = match self.turn % 8 {
            3 => Priority::Sweep,
            5 => Priority::Arrival,
            7 => Priority::Timer,
            _ => Priority::Change,
        };
        while let Some(id) =
            self.lanes[favoured as usize].pop_front().or_else(|| self.lanes.iter_mut().find_map(VecDeque::pop_front))
        {
            if !self.running.contains(&id) && self.due.remove(&id).is_some() {
                self.running.insert(id.clone());
                self.turn = self.turn.wrapping_add(1);
                return Ok(id);
            }
        }
        Err(self.alarms.first().map(|(alarm, _)| *alarm))
    }
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;
    use crate::object::Kind;

    fn id(name: &str) -> ResourceId {
        ResourceId::new(Kind::SECRET, &format!("ns/{name}"))
    }

    fn drain(queue: &Queue) -> Vec<String> {
        std::iter::from_fn(|| queue.pop().now_or_never()).map(|id| id.name().to_owned()).collect()
    }

    #[tokio::test]
    async fn changes_overtake_the_sweep_and_repeats_collapse() {
        let queue = Queue::default();
        for name in ["a", "b", "c", "a"] {
            queue.push(id(name), Priority::Sweep);
        }
        queue.push(id("c"), Priority::Change);
        assert_eq!(drain(&queue), ["c", "a", "b"]);
    }

    #[tokio::test]
    async fn a_change_during_a_pass_brings_another_once_it_is_over() {
        let queue = Queue::default();
        queue.push(id("a"), Priority::Change);
        let running = queue.pop().await;
        queue.push(id("a"), Priority::Change);
        assert_eq!(drain(&queue), [""; 0]);
        queue.done(running, Some(Duration::from_secs(3600)));
        assert_eq!(drain(&queue), ["a"]);
    }

    #[tokio::test]
    async fn timers_hold_up_neither_changes_nor_the_sweep_and_are_not_starved_either() {
        let queue = Queue::default();
        (0..100).for_each(|n| queue.done(id(&format!("timer{n}")), Some(Duration::ZERO)));
        assert!(queue.pop().await.name().starts_with("timer"));
        queue.push(id("swept"), Priority::Sweep);
        queue.push(id("arrival"), Priority::Arrival);
        (0..100).for_each(|n| queue.push(id(&format!("change{n}")), Priority::Change));
        let first = drain(&queue).into_iter().take(7).map(|name| name.chars().next().unwrap());
        assert_eq!(first.collect::<String>(), "ccscact");
    }

    #[test]
    fn an_alarm_brings_a_pass_at_its_time() {
        let queue = Queue::default();
        queue.done(id("a"), Some(Duration::from_secs(3600)));
        let mut state = queue.state.lock();
        let alarm = state.pop(Instant::now()).unwrap_err().unwrap();
        assert_eq!((state.pop(alarm), state.pop(alarm)), (Ok(id("a")), Err(None)));
    }
}
