//! Keys that rotate without a restart, as Fernet's do.
//!
//! Key 0 is staged: everyone accepts it and nobody uses it yet. The last key is in use, and those between are older.

use std::error::Error;
use std::io;
use std::time::Duration;

use evenkeel::Generate;
use evenkeel::pki::{Files, Issued, Issuing, ManagedSecret};
use jiff::Timestamp;

/// The keys `PREFIX0`, `PREFIX1` and so on in a Secret, each 32 random bytes as base64.
#[derive(Clone, Copy, Debug)]
pub struct KeyRing {
    prefix: &'static str,
    size: usize,
    period: Duration,
    annotation: &'static str,
}

impl KeyRing {
    /// `size` is at least 3. The Secret's `annotation` has the time of the last rotation, and setting it back forces
    /// one.
    pub fn new(prefix: &'static str, size: usize, period: Duration, annotation: &'static str) -> Self {
        Self { prefix, size: size.max(3), period: period.max(Duration::from_secs(1)), annotation }
    }

    /// The place in the ring of the key with this name.
    fn index(&self, name: &str) -> Option<usize> {
        name.strip_prefix(self.prefix)?.parse::<u16>().ok().map(usize::from)
    }

    /// The ring at its size, and turned by one if `rotate`. The staged key and the key in use are never dropped.
    fn keys(&self, live: &Files, rotate: bool, mut new: impl FnMut() -> io::Result<String>) -> io::Result<Files> {
        // A key's place says what it is for, so a gap is filled where it is.
        let count: usize = live.keys().filter_map(|name| self.index(name)).max().map_or(0, |last| last + 1);
        let key = |index: usize| live.get(&format!("{}{index}", self.prefix)).cloned().map_or_else(&mut new, Ok);
        let mut keys: Vec<String> = (0..count).map(key).collect::<io::Result<_>>()?;
        if rotate && !keys.is_empty() {
            let staged = std::mem::replace(&mut keys[0], new()?);
            keys.push(staged);
        }
        while keys.len() < self.size {
            keys.insert(keys.len().min(1), new()?);
        }
        keys.drain(1..1 + keys.len() - self.size);
        Ok(self.entries().into_iter().zip(keys).collect())
    }
}

impl ManagedSecret for KeyRing {
    fn entries(&self) -> Vec<String> {
        (0..self.size).map(|index| format!("{}{index}", self.prefix)).collect()
    }

    fn is_irreplaceable(&self, entry: &str) -> bool {
        self.index(entry).is_some()
    }

    fn issue(&self, issuing: &Issuing<'_>) -> Result<Option<Issued>, Box<dyn Error>> {
        let stamp = issuing.annotation(self.annotation).and_then(|stamp| stamp.parse().ok());
        let (last, period) = (stamp.map_or(issuing.now, Timestamp::as_second), self.period.as_secs().try_into()?);
        let rotate = last.saturating_add(period) <= issuing.now;
        let rotated = if rotate { issuing.now } else { last };
        let keys = self.keys(&issuing.files, rotate, || Generate::Base64(32).value())?;
        let stamp = Timestamp::from_second(rotated)?.to_string();
        Ok(Some(Issued::new(keys, rotated.saturating_add(period)).annotated(self.annotation, stamp)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_staged_key_comes_into_use_and_the_oldest_goes() {
        let live: Files = "abcd".chars().enumerate().map(|(index, key)| (format!("k{index}"), key.into())).collect();
        let keys = |size: usize, rotate: bool| {
            let ring = KeyRing::new("k", size, Duration::ZERO, "");
            ring.keys(&live, rotate, || Ok("+".into())).unwrap().into_values().collect::<String>()
        };
        assert_eq!(
            [keys(4, false), keys(4, true), keys(5, false), keys(3, false), keys(3, true)],
            ["abcd", "+cda", "a+bcd", "acd", "+da"]
        );
    }
}
