//! Kubernetes quantities, by value rather than by spelling.

use std::str::FromStr;

const NANOS: i128 = 1_000_000_000;
const LONGEST: usize = 64;

/// An amount such as `500m`, `1.5Gi` or `2e3`. As in Kubernetes, it is rounded up to a billionth.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quantity {
    nanos: i128,
}

/// The text is not a quantity, or is too large for one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("not a quantity; write a number with an optional suffix, such as 250m, 10G or 4Gi")]
#[non_exhaustive]
pub struct QuantityError;

impl Quantity {
    /// The amount in whole units, rounded away from zero.
    pub fn whole(self) -> i128 {
        self.nanos.signum() * ((self.nanos.abs() - 1) / NANOS + 1)
    }

    /// The amount in thousandths, as CPUs are counted, rounded toward zero.
    pub fn millis(self) -> i128 {
        self.nanos / (NANOS / 1000)
    }

    /// From a string or a number, as Kubernetes takes either.
    pub fn from_json(value: &serde_json::Value) -> Option<Self> {
        value.as_str().map_or_else(|| parse(&value.to_string()), parse)
    }

    /// Whether two JSON values, each a string or a number, are the same amount.
    pub(crate) fn same(a: &serde_json::Value, b: &serde_json::Value) -> bool {
        Self::from_json(a).is_some_and(|a| Some(a) == Self::from_json(b))
    }
}

impl FromStr for Quantity {
    type Err = QuantityError;

    fn from_str(text: &str) -> Result<Self, QuantityError> {
        parse(text).ok_or(QuantityError)
    }
}

fn parse(text: &str) -> Option<Quantity> {
    if text.len() > LONGEST {
        return None;
    }
    let sign: i128 = if text.starts_with('-') { -1 } else { 1 };
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    let (number, suffix) =
        unsigned.split_at(unsigned.find(|c: char| !c.is_ascii_digit() && c != '.').unwrap_or(unsigned.len()));
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    let digits: u128 = format!("{whole}{fraction}").parse().ok()?;

    let binary = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"].iter().position(|known| *known == suffix);
    let decimal = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"].iter().position(|known| *known == suffix);
    let (digits, exponent): (u128, i32) = match (binary, decimal) {
        (Some(index), _) => (digits.checked_mul(1 << (10 * (index + 1)))?, 0),
        (_, Some(index)) => (digits, 3 * index as i32 - 9),
        _ => (digits, suffix.strip_prefix(['e', 'E'])?.parse::<i8>().ok()?.into()),
    };
    let shift: i32 = exponent + 9 - fraction.len() as i32;
    let scale: u128 = 10_u128.checked_pow(shift.unsigned_abs())?;
    let nanos: u128 = if shift < 0 { digits.div_ceil(scale) } else { digits.checked_mul(scale)? };
    Some(Quantity { nanos: sign * i128::try_from(nanos).ok()? })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_amount_are_equal() {
        for (a, b) in
            [("1000m", "1"), ("1.5Gi", "1536Mi"), ("2e3", "2k"), (".5", "+500m"), ("1E", "1e18"), ("0.1n", "1n")]
        {
            assert_eq!(parse(a).unwrap(), parse(b).unwrap(), "{a} and {b}");
        }
        assert!(parse("1G") < parse("1Gi"));
        assert_eq!(["0", "1m", "1Ki", "-1500m"].map(|text| parse(text).unwrap().whole()), [0, 1, 1024, -2]);
    }

    #[test]
    fn other_text_is_refused() {
        for text in ["", ".", "Gi", "1 Gi", "1GB", "1K", "1.2.3", "--1", "1e", "1e99", "9e127", "1é", &"9".repeat(65)]
        {
            assert_eq!(text.parse::<Quantity>(), Err(QuantityError), "{text}");
        }
    }

    #[test]
    fn fuzzed_text_is_refused_or_has_a_value_that_its_sign_and_its_whole_part_agree_with() {
        evenkeel_testkit::fuzz(3000, &["1.5Gi", "250m", "2e3", "9223372036854775807Ei", ".000000001n"], |text| {
            let Some(amount) = parse(text).filter(|_| !text.starts_with(['-', '+']) && text.len() < LONGEST) else {
                return;
            };
            assert_eq!(parse(&format!("-{text}")).map(|negative| -negative.nanos), Some(amount.nanos));
            assert_eq!(amount.whole(), amount.nanos.unsigned_abs().div_ceil(NANOS as u128) as i128);
        });
    }
}
