//! A release: a major and a minor number, and nothing else.

use std::fmt;

const MAX_TEXT: usize = 128;

/// Ordered as a pair, so 4.9 is before 4.10, and both are before 5.0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version {
    pub major: u16,
    pub minor: u16,
}

impl Version {
    /// Reads `4.15`, `v4.15`, `4.15.3`, `4.15.0-rc.1`, and a channel's name such as `stable-4.15`.
    pub fn parse(text: &str) -> Option<Self> {
        let mut rest = Some(text.trim()).filter(|text| text.len() <= MAX_TEXT)?;
        loop {
            if let Some(version) = Self::bare(rest.strip_prefix('v').unwrap_or(rest)) {
                return Some(version);
            }
            let is_word = |(word, _): &(&str, &str)| {
                word.starts_with(char::is_alphabetic) && word.chars().all(char::is_alphanumeric)
            };
            rest = rest.split_once('-').filter(is_word)?.1;
        }
    }

    fn bare(text: &str) -> Option<Self> {
        let number =
            |digits: &str| digits.bytes().all(|byte| byte.is_ascii_digit()).then(|| digits.parse::<u16>().ok())?;
        match text.split(['-', '+']).next()?.split('.').collect::<Vec<&str>>().as_slice() {
            [major, minor] => Some(Self { major: number(major)?, minor: number(minor)? }),
            [major, minor, patch] => number(patch).and(Some(Self { major: number(major)?, minor: number(minor)? })),
            _ => None,
        }
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

/// Someone else's text, for a message.
pub fn quoted(text: &str) -> String {
    format!("{:?}", &text[..text.floor_char_boundary(MAX_TEXT)])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_release_is_that_release_and_nothing_else_is_one() {
        for text in ["4.15", "v4.15", "4.15.3", "4.15.0-rc.1", "4.15.1+2", "stable-4.15", "k8s-eus-v4.15", " 4.15\n"] {
            assert_eq!(Version::parse(text), Some(Version { major: 4, minor: 15 }), "{text}");
        }
        for text in
            ["", "alpha", "4", "4.", "4.x", "4.15.3.1", "4.15beta", "-4.15", "4.x-4.15", "4.99999", "4.+5", "٤.١٥"]
        {
            assert_eq!(Version::parse(text), None, "{text}");
        }
    }

    #[test]
    fn fuzzed_text_is_refused_or_has_the_numbers_that_were_read_from_it() {
        evenkeel_testkit::fuzz(3000, &["4.15", "v4.15.0-rc.1", "stable-4.10", "eus-v65535.0.3+build"], |text| {
            let Some(version) = Version::parse(text) else { return };
            assert_eq!(Version::parse(&version.to_string()), Some(version));
            assert!(text.contains(&format!("{}.", version.major)) && text.contains(&version.minor.to_string()));
        });
    }
}
