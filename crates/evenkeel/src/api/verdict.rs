//! How a pass went.

use super::blocked::Note;

/// Where a resource stands after a pass: ready, on its way, stalled, or at rest because that was asked for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Verdict {
    pub(crate) state: State,
    pub(crate) note: Note,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum State {
    Ready,
    Reconciling,
    Stalled,
    Resting,
}

impl State {
    /// As a metric's label.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ready => "ready",
            Self::Reconciling => "reconciling",
            Self::Stalled => "stalled",
            Self::Resting => "resting",
        }
    }
}

impl Verdict {
    /// A stall outweighs a wait, and a wait outweighs a rest.
    pub(crate) fn new(stall: Option<Note>, wait: Option<Note>, rest: Option<Note>) -> Self {
        let (state, note) = match (stall, wait, rest) {
            (Some(note), _, _) => (State::Stalled, note),
            (_, Some(note), _) => (State::Reconciling, note),
            (_, _, Some(note)) => (State::Resting, note),
            (None, None, None) => (State::Ready, Note::new("Ready", "")),
        };
        Self { state, note }
    }

    /// Whether all is as the spec asks.
    pub fn is_ready(&self) -> bool {
        self.state == State::Ready
    }

    /// Whether it needs a person.
    pub fn is_stalled(&self) -> bool {
        self.state == State::Stalled
    }

    pub(crate) fn is_torn_down(&self) -> bool {
        self.state == State::Resting && self.reason() == "Deleted"
    }

    /// One CamelCase word.
    pub fn reason(&self) -> &'static str {
        self.note.reason
    }

    /// What it waits for, or what is wrong. Empty when it is ready.
    pub fn message(&self) -> &str {
        &self.note.message
    }
}
