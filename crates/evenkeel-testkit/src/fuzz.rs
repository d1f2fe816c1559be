//! Mutations of good input, for parsers.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed, TestRunner};

/// A position, how much to cut there, a token to insert, and where to copy text from if there is no token.
type Edit = (Index, usize, Option<&'static str>, Index);

/// What parsers tend to trip over.
const TOKENS: &[&str] = &[
    "",
    " ",
    "\n",
    "\t",
    "\r\n",
    "\0",
    "\"",
    "'",
    "\\",
    "$",
    "{",
    "}",
    "{{",
    "}}",
    "[",
    "]",
    ":",
    ": ",
    ",",
    "-",
    "- ",
    ".",
    "/",
    "=",
    "#",
    "&a ",
    "*a",
    "<<",
    "---\n",
    "null",
    "true",
    "[]",
    "{}",
    "0",
    "-1",
    "1e999",
    "4294967296",
    "99999999999999999999",
    "é",
    "\u{1f980}",
    "\u{feff}",
];

/// Calls `check` with `cases` mutations of `samples`, and shrinks one that makes it panic.
///
/// `EVENKEEL_FUZZ` multiplies the number of cases, and `EVENKEEL_SEED` chooses others.
pub fn fuzz(cases: u32, samples: &[&str], check: impl Fn(&str)) {
    let number = |name: &str| std::env::var(name).ok().and_then(|text| text.parse::<u32>().ok()).unwrap_or(1);
    let config = Config {
        cases: cases.saturating_mul(number("EVENKEEL_FUZZ")),
        rng_seed: RngSeed::Fixed(number("EVENKEEL_SEED").into()),
        failure_persistence: None,
        ..Config::default()
    };
    let edit = (
        any::<Index>(),
        prop_oneof![0..2_usize, 0..12_usize, Just(usize::MAX)],
        prop::option::weighted(0.8, select(TOKENS)),
        any::<Index>(),
    );
    let mutate = |(sample, edits): (Index, Vec<Edit>)| {
        let mut text = (*sample.get(samples)).to_owned();
        for (at, length, token, from) in edits {
            let [start, from] = [at, from].map(|index| text.floor_char_boundary(index.index(text.len() + 1)));
            // The longest edit replaces a word, which leaves the syntax around it whole.
            let word = text[start..].find([' ', '\n', ',', '"']).unwrap_or(text.len() - start);
            let end = text.floor_char_boundary(start + if length == usize::MAX { word } else { length });
            let insert = token.unwrap_or(&text[from..text.floor_char_boundary(from + 24)]).to_owned();
            text.replace_range(start..end, &insert);
        }
        text
    };
    let texts = (any::<Index>(), prop::collection::vec(edit, 1..4)).prop_map(mutate);
    let outcome = TestRunner::new(config).run(&texts, |text| {
        check(&text);
        Ok(())
    });
    assert!(outcome.is_ok(), "{outcome:?}");
}
