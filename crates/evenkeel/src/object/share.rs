//! How resources are divided among the processes of a fleet.

use std::fmt;
use std::ops::{BitAnd, BitOr, Not};
use std::str::FromStr;

use sha2::{Digest, Sha256};

use super::ResourceId;

/// One of the fixed parts that all resources fall into. It is stored in a label, so its hash never changes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct HashSlot(u8);

impl HashSlot {
    pub const COUNT: usize = u128::BITS as usize;

    pub fn of(resource: &ResourceId) -> Self {
        Self(Sha256::digest(resource.as_str())[0] % Self::COUNT as u8)
    }
}

impl fmt::Display for HashSlot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// A set of hash slots. As text it is 32 hexadecimal digits, with slot 0 in the lowest bit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Share(u128);

impl Share {
    pub const NONE: Self = Self(0);
    pub const ALL: Self = Self(u128::MAX);

    pub fn contains(self, resource: &ResourceId) -> bool {
        self == Self::ALL || self.0 >> HashSlot::of(resource).0 & 1 == 1
    }

    pub fn slots(self) -> impl Iterator<Item = HashSlot> {
        (0..HashSlot::COUNT as u8).filter(move |slot| self.0 >> slot & 1 == 1).map(HashSlot)
    }

    pub fn count(self) -> usize {
        self.0.count_ones() as usize
    }
}

impl FromIterator<HashSlot> for Share {
    fn from_iter<I: IntoIterator<Item = HashSlot>>(slots: I) -> Self {
        Self(slots.into_iter().fold(0, |bits, slot| bits | 1 << slot.0))
    }
}

impl BitAnd for Share {
    type Output = Self;

    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

impl BitOr for Share {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Not for Share {
    type Output = Self;

    fn not(self) -> Self {
        Self(!self.0)
    }
}

impl fmt::Display for Share {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl FromStr for Share {
    type Err = std::num::ParseIntError;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        u128::from_str_radix(text, 16).map(Self)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn slots_and_their_text_are_stable() {
        let id = ResourceId::from_annotation("ManagedKafka/shop/events").unwrap();
        assert_eq!(HashSlot::of(&id).to_string(), "126");
        let share = Share::from_iter([HashSlot(0), HashSlot(127)]);
        assert_eq!(share.to_string(), "80000000000000000000000000000001");
        assert_eq!(share.to_string().parse(), Ok(share));
        assert!(Share::from_iter([HashSlot::of(&id)]).contains(&id) && !share.contains(&id));
    }
}
