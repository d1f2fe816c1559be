//! The counts and the failures of a matrix or a walk.

use std::collections::BTreeMap;
use std::fmt;

use anyhow::{Result, ensure};
use parking_lot::Mutex;

/// How many writes a change takes depends on timing, so the one that a fault was for may not come.
pub const NOT_STRUCK: &str = "not struck";
pub const LEFT_OUT: &str = "left out";

/// How many runs or fields there were in each category.
#[derive(Debug, Default)]
pub struct Summary(pub(super) BTreeMap<&'static str, usize>);

impl Summary {
    /// The runs in which the fault struck, or the fields that were walked.
    pub fn total(&self) -> usize {
        self.0.iter().filter(|(category, _)| ![NOT_STRUCK, LEFT_OUT].contains(category)).map(|(_, count)| count).sum()
    }

    /// Fails if the total is below `least`, unless `EVENKEEL_FAULT` has narrowed it.
    pub fn ensure_at_least(&self, least: usize) -> Result<()> {
        let least: usize = if std::env::var_os("EVENKEEL_FAULT").is_some() { 1 } else { least };
        ensure!(self.total() >= least, "there were only {self}");
        Ok(())
    }
}

impl fmt::Display for Summary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let parts: Vec<String> = self.0.iter().map(|(category, count)| format!("{category} {count}")).collect();
        write!(f, "{} ({})", self.total(), parts.join(", "))
    }
}

/// The failed runs. Each is printed as it happens, since a matrix can take an hour.
#[derive(Default)]
pub struct Failures(Mutex<Vec<String>>);

impl Failures {
    /// `variables` are the environment variables that repeat this run alone.
    pub fn add(&self, variables: &str, error: &anyhow::Error) {
        let failure = format!("{variables}\n  {error:#}");
        eprintln!("{failure}");
        self.0.lock().push(failure);
    }

    /// Fails if any run failed, and otherwise prints the summary.
    pub fn conclude(self, subject: &str, summary: Summary) -> Result<Summary> {
        let failures = self.0.into_inner();
        ensure!(failures.is_empty(), "{subject}: {} failed, beside {summary}\n{}", failures.len(), failures.join("\n"));
        println!("{subject}: {summary}");
        Ok(summary)
    }
}
