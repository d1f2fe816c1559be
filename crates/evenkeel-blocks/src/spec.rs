//! Reading a spec as its author meant it.

use evenkeel::Stall;

/// A string that is set. Operators written in Go cannot tell an empty one from an absent one, so manifests mix them.
pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().filter(|text| !text.is_empty())
}

/// Refuses `field`, with `remedy`, unless the rule `holds`.
pub fn require(holds: bool, field: &str, remedy: &str) -> Result<(), Stall> {
    if holds { Ok(()) } else { Err(Stall::invalid(field, remedy)) }
}

/// The CEL rule for a resource whose name must be a DNS label of at most `longest` that begins with a letter.
pub fn name_rule(longest: usize) -> String {
    format!("self.metadata.name.matches('^[a-z]([-a-z0-9]{{0,{}}}[a-z0-9])?$')", longest.saturating_sub(2))
}
