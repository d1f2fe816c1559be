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
