//! Objects as compressed bytes.
//!
//! The children that play one role for different resources are nearly the same text. So each is compressed against
//! the first of its role and rough size, and little more than its names, ids and times is left.

use std::collections::BTreeMap;
use std::sync::Arc;

use lz4_flex::block::{compress_prepend_size_with_dict, decompress_size_prepended_with_dict};

/// Exemplars are never freed, so their number and size are bounded.
const MAX_EXEMPLARS: usize = 64;
const SIZE_STEP: usize = 256;
const MAX_EXEMPLAR: usize = 32 * 1024;

#[derive(Clone, Debug)]
pub struct Packed {
    exemplar: Arc<[u8]>,
    bytes: Arc<[u8]>,
}

impl Packed {
    pub fn unpack(&self) -> Vec<u8> {
        decompress_size_prepended_with_dict(&self.bytes, &self.exemplar).expect("these bytes came from `pack`")
    }
}

#[derive(Debug, Default)]
pub struct Packer {
    exemplars: BTreeMap<(String, usize), Arc<[u8]>>,
}

impl Packer {
    pub fn pack(&mut self, role: &str, json: &[u8]) -> Packed {
        // An object grows as it gets a status and more managers, and then its first form is a poor likeness.
        let key = (role.to_owned(), json.len() / SIZE_STEP);
        if self.exemplars.len() < MAX_EXEMPLARS && json.len() <= MAX_EXEMPLAR {
            self.exemplars.entry(key.clone()).or_insert_with(|| json.into());
        }
        let nearest = self.exemplars.range(..=key).next_back().or(self.exemplars.first_key_value());
        let exemplar: Arc<[u8]> = nearest.map(|(_, exemplar)| exemplar.clone()).unwrap_or_default();
        Packed { bytes: compress_prepend_size_with_dict(json, &exemplar).into(), exemplar }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_second_object_of_a_role_costs_little_more_than_what_sets_it_apart() {
        let filler: String = (0..200).map(|n| crate::object::digest(&n)).collect();
        let mut packer = Packer::default();
        packer.pack("config", format!("first {filler}").as_bytes());
        let second = format!("second {filler}");
        let packed = packer.pack("config", second.as_bytes());
        assert_eq!(packed.unpack(), second.as_bytes());
        assert!(packed.bytes.len() < second.len() / 50, "{} bytes", packed.bytes.len());
    }
}
