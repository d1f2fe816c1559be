//! The line of each field of a document.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, MapAccess, SeqAccess, Visitor};
use serde_saphyr::Spanned;

/// Each part as it is spelled in a path, `.field` or `[index]`, with its line.
#[derive(Default)]
pub struct LineIndex(Vec<(String, u64, LineIndex)>);

impl LineIndex {
    /// The line of the deepest field on `path`, which may go on with other text. A key can hold dots, and of
    /// one that is given twice the last counts.
    pub fn line(&self, path: &str) -> Option<u64> {
        let ends_there = |rest: &&str| !rest.starts_with(char::is_alphanumeric);
        let on_path = self
            .0
            .iter()
            .rev()
            .filter_map(|(part, line, inner)| Some((path.strip_prefix(part).filter(ends_there)?, line, inner)));
        on_path.min_by_key(|(rest, ..)| rest.len()).map(|(rest, line, inner)| inner.line(rest).unwrap_or(*line))
    }
}

impl<'de> Deserialize<'de> for LineIndex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Self::default())
    }
}

/// The part of a visitor that takes anything, and has nothing to note of a scalar.
macro_rules! scalars {
    () => {
        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("anything")
        }

        scalars!(visit_unit(), visit_none(), visit_bool(bool), visit_i64(i64), visit_u64(u64), visit_f64(f64), visit_str(&str));
    };
    ($($method:ident($($value:ty)?)),+) => {
        $(fn $method<E: Error>(self $(, _: $value)?) -> Result<Self, E> {
            Ok(self)
        })*
    };
}
pub(super) use scalars;

impl<'de> Visitor<'de> for LineIndex {
    type Value = Self;

    scalars!();

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(item) = list.next_element::<Spanned<Self>>()? {
            self.0.push((format!("[{}]", self.0.len()), item.referenced.line(), item.value));
        }
        Ok(self)
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut fields: A) -> Result<Self, A::Error> {
        while let Some((key, inner)) = fields.next_entry::<Spanned<String>, Self>()? {
            self.0.push((format!(".{}", key.value), key.referenced.line(), inner));
        }
        Ok(self)
    }
}
