//! Parses an object in two parts, since most readers need only one.

use std::fmt;

use serde::de::{DeserializeSeed, IgnoredAny, MapAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

/// All but `managedFields`. An object that is nested too deeply keeps enough of itself to be told so in its status.
pub fn object(bytes: &[u8]) -> Value {
    #[derive(Deserialize, Serialize)]
    struct Remains {
        metadata: Metadata,
        #[serde(default)]
        status: Value,
    }
    #[derive(Deserialize, Serialize)]
    struct Metadata(#[serde(deserialize_with = "metadata")] Value);

    fn metadata<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Value, D::Error> {
        Level::Metadata.deserialize(deserializer)
    }

    // Checking the text once is quicker than checking each string in it.
    let text: &str = str::from_utf8(bytes).unwrap_or_default();
    let remains = |_| serde_json::from_str::<Remains>(text).and_then(serde_json::to_value);
    Level::Root.deserialize(&mut serde_json::Deserializer::from_str(text)).or_else(remains).unwrap_or_default()
}

pub fn managed_fields(bytes: &[u8]) -> Value {
    #[derive(Deserialize)]
    struct Root {
        metadata: Metadata,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Metadata {
        managed_fields: Value,
    }
    let root: serde_json::Result<Root> = serde_json::from_str(str::from_utf8(bytes).unwrap_or_default());
    root.map(|root| root.metadata.managed_fields).unwrap_or_default()
}

#[derive(Clone, Copy)]
enum Level {
    Root,
    Metadata,
}

impl<'de> DeserializeSeed<'de> for Level {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_map(self)
    }
}

impl<'de> Visitor<'de> for Level {
    type Value = Value;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Value, A::Error> {
        let mut fields: Map<String, Value> = Map::new();
        while let Some(name) = entries.next_key::<String>()? {
            let value = match (self, name.as_str()) {
                (Self::Root, "metadata") => entries.next_value_seed(Self::Metadata)?,
                (Self::Metadata, "managedFields") => {
                    entries.next_value::<IgnoredAny>()?;
                    continue;
                }
                _ => entries.next_value()?,
            };
            fields.insert(name, value);
        }
        Ok(fields.into())
    }
}
