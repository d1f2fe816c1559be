//! Durations as people write them.

use std::time::Duration;

use evenkeel::Lifetime;
use jiff::{Span, SpanRelativeTo};

const MAX_TEXT: usize = 64;

/// Reads `90s`, `1h30m` or `30d`. The error is the remedy.
pub fn parse_duration(text: &str) -> Result<Duration, &'static str> {
    let span: Option<Span> = Some(text.trim()).filter(|text| text.len() <= MAX_TEXT).and_then(|t| t.parse().ok());
    let duration = span.and_then(|span| span.to_duration(SpanRelativeTo::days_are_24_hours()).ok()?.try_into().ok());
    duration.ok_or("write a number with a unit, such as 90s, 1h30m or 30d")
}

/// As [`parse_duration`], within the limits of a [`Lifetime`].
pub fn parse_lifetime(text: &str) -> Result<Lifetime, &'static str> {
    let duration = parse_duration(text)?;
    let fits = (Lifetime::SHORTEST..=Lifetime::LONGEST).contains(&duration);
    fits.then(|| Lifetime::new(duration)).ok_or("write a lifetime between 10s and 36500d")
}
