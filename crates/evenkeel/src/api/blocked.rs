//! The two ways in which a plan falls short: "not yet", and "not like this".

use std::fmt::Display;
use std::time::Duration;

use crate::object::redact;

/// Far above any useful message, and far below the 32 KiB that a condition may hold.
const MAX_MESSAGE: usize = 2000;
/// How long another controller may stay silent before that is taken for a fault.
const PATIENCE: Duration = Duration::from_secs(60);

/// Why part of a plan cannot go on yet.
///
/// Give it to [`Plan::block`](crate::Plan::block), and the rest of the plan goes on. Or end the plan on it with `?`:
/// what was planned so far is then carried out, and all other children are held.
///
/// A `reason` is one CamelCase word for programs. A `message` names the field and the remedy, and shows no secret.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Blocked {
    severity: Severity,
    note: Note,
    /// It was a [`Stall`], and is one again if it ends the plan.
    refuses_plan: bool,
}

/// From the most urgent to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Severity {
    Stall,
    StallAfter(Duration),
    Wait,
    Rest,
}

impl Blocked {
    /// It is on its way, however long that takes.
    pub fn wait(reason: &'static str, message: impl Into<String>) -> Self {
        Self { severity: Severity::Wait, note: Note::new(reason, message), refuses_plan: false }
    }

    /// It usually clears by itself. It is a wait for a minute, and then a stall.
    pub fn pending(reason: &'static str, message: impl Into<String>) -> Self {
        Self::wait(reason, message).stall_after(PATIENCE)
    }

    /// It needs a person.
    pub fn stall(reason: &'static str, message: impl Into<String>) -> Self {
        Self { severity: Severity::Stall, ..Self::wait(reason, message) }
    }

    /// A stall for a field whose value cannot be used. Reads as "`field`: `remedy`".
    pub fn invalid(field: &str, remedy: impl Display) -> Self {
        Self::stall("InvalidSpec", format!("{field}: {remedy}"))
    }

    /// The resource is not ready because that was asked for.
    pub fn resting(reason: &'static str, message: impl Into<String>) -> Self {
        Self { severity: Severity::Rest, ..Self::wait(reason, message) }
    }

    /// It is a wait until it has lasted this long, and then a stall.
    pub fn stall_after(self, patience: Duration) -> Self {
        Self { severity: Severity::StallAfter(patience), refuses_plan: false, ..self }
    }

    /// Of several outcomes, the error that most needs a person, and the first of equals.
    pub fn worst(outcomes: impl IntoIterator<Item = Result<(), Self>>) -> Result<(), Self> {
        outcomes.into_iter().filter_map(Result::err).min_by_key(|blocked| blocked.severity).map_or(Ok(()), Err)
    }

    /// Whether it needs a person already.
    pub fn is_stall(&self) -> bool {
        self.severity == Severity::Stall
    }

    /// One CamelCase word.
    pub fn reason(&self) -> &'static str {
        self.note.reason
    }

    /// The cause, and the remedy if there is one.
    pub fn message(&self) -> &str {
        &self.note.message
    }
}

/// The error that ends a plan.
///
/// One that is made here refuses the whole plan, so nothing that is live changes until a person acts. One that `?`
/// makes of a [`Blocked`] keeps what was planned so far.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stall(pub(crate) Blocked);

impl Stall {
    /// `reason` is one CamelCase word for programs. `message` names the field and the remedy, and shows no secret.
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        Self(Blocked { refuses_plan: true, ..Blocked::stall(reason, message) })
    }

    /// A field has a value that cannot be used. Reads as "`field`: `remedy`".
    pub fn invalid(field: &str, remedy: impl Display) -> Self {
        Self(Blocked { refuses_plan: true, ..Blocked::invalid(field, remedy) })
    }

    pub(crate) fn refuses_plan(&self) -> bool {
        self.0.refuses_plan
    }
}

impl From<Blocked> for Stall {
    fn from(cause: Blocked) -> Self {
        Self(cause)
    }
}

impl From<Stall> for Blocked {
    fn from(stall: Stall) -> Self {
        stall.0
    }
}

/// A reason and a message that are safe to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Note {
    pub reason: &'static str,
    pub message: String,
}

impl Note {
    pub fn new(reason: &'static str, message: impl Into<String>) -> Self {
        let mut message: String = message.into();
        if message.len() > MAX_MESSAGE {
            message.truncate(message.floor_char_boundary(MAX_MESSAGE));
            message.push('…');
        }
        Self { reason, message: redact::text(message) }
    }
}

/// The first [`Blocked`] of each severity.
#[derive(Clone, Debug, Default)]
pub(crate) struct Blockers {
    pub stall: Option<Note>,
    pub delayed_stall: Option<(Duration, Note)>,
    pub wait: Option<Note>,
    pub rest: Option<Note>,
}

impl Blockers {
    pub fn add(&mut self, Blocked { severity, note, .. }: Blocked) {
        match severity {
            Severity::Stall => _ = self.stall.get_or_insert(note),
            Severity::StallAfter(patience) => _ = self.delayed_stall.get_or_insert((patience, note)),
            Severity::Wait => _ = self.wait.get_or_insert(note),
            Severity::Rest => _ = self.rest.get_or_insert(note),
        }
    }

    /// Adds one that takes the place of any other of its severity.
    pub fn put_first(&mut self, blocked: Blocked) {
        let Self { stall, delayed_stall, wait, rest } = std::mem::take(self);
        self.add(blocked);
        self.stall = self.stall.take().or(stall);
        self.delayed_stall = self.delayed_stall.take().or(delayed_stall);
        self.wait = self.wait.take().or(wait);
        self.rest = self.rest.take().or(rest);
    }

    /// What is waited for, whether or not that may become a stall.
    pub fn awaited(&self) -> Option<&Note> {
        self.wait.as_ref().or(self.delayed_stall.as_ref().map(|(_, note)| note))
    }
}
