//! The keys that a document gives more than once. kubectl takes the last of each, and says nothing.

use std::collections::BTreeSet;
use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};

use super::line_index::scalars;

/// Their paths, as `.field[index].field`.
#[derive(Default)]
pub struct DuplicateKeys(pub BTreeSet<String>);

impl<'de> Deserialize<'de> for DuplicateKeys {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

impl<'de> Visitor<'de> for DuplicateKeys {
    type Value = Self;

    scalars!();

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        for index in 0.. {
            let Some(Self(inner)) = list.next_element()? else { break };
            self.0.extend(inner.iter().map(|path| format!("[{index}]{path}")));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        let mut seen: BTreeSet<String> = BTreeSet::new();
        while let Some((key, Self(inner))) = fields.next_entry::<String, Self>()? {
            self.0.extend(inner.iter().map(|path| format!(".{key}{path}")));
            self.0.extend(seen.replace(key).map(|key| format!(".{key}")));
        }
        Ok(self)
    }
}
