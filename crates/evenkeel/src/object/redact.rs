//! Keeps private keys out of what people read. Others' messages can quote an object that holds one.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

use crate::object::Live;

pub const PLACEHOLDER: &str = "<private key>";
const LABEL_END: &str = "PRIVATE KEY-----";
/// Anything shorter is as likely to be part of a word.
const MIN_SECRET: usize = 4;

/// Replaces each PEM private key. One that was cut short takes the rest of the text with it.
pub fn text(text: String) -> String {
    let (mut done, mut rest): (String, &str) = (String::new(), &text);
    while let Some((before, after)) = rest.split_once(LABEL_END) {
        done.extend([&before[..before.rfind("-----BEGIN").unwrap_or(before.len())], PLACEHOLDER]);
        rest = after.split_once(LABEL_END).map_or("", |(_, rest)| rest);
    }
    done + rest
}

/// Takes the values of `secrets` out of what an application said, which may quote what it was sent.
pub fn values<'a>(said: String, secrets: impl Iterator<Item = &'a Live>) -> String {
    let values = secrets.flat_map(|secret| {
        let keys = secret.json()["data"].as_object().into_iter().flat_map(serde_json::Map::keys);
        keys.filter(|key| *key != "username").filter_map(|key| String::from_utf8(secret.secret_value(key)?).ok())
    });
    values.filter(|value| value.len() >= MIN_SECRET).fold(text(said), |said, value| said.replace(&value, "<secret>"))
}

/// As [`text`], for every string of a manifest, and inside base64 too.
pub fn manifest(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(manifest),
        Value::Array(list) => list.iter_mut().for_each(manifest),
        Value::String(string) => {
            let decoded = BASE64_STANDARD.decode(&string).ok().and_then(|b| String::from_utf8(b).ok());
            *string = match decoded.filter(|decoded| decoded.contains(LABEL_END)) {
                Some(decoded) => BASE64_STANDARD.encode(text(decoded)),
                None => text(std::mem::take(string)),
            };
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn whole_and_truncated_keys_go_and_the_rest_stays() {
        let pem = |label: &str| format!("-----BEGIN {label}-----\nc2VjcmV0\n-----END {label}-----");
        let (certificate, key) = (pem("CERTIFICATE"), pem("EC PRIVATE KEY"));
        let message = format!("{certificate} {key} is bad, like {}", &key[..36]);
        assert_eq!(super::text(message), format!("{certificate} <private key> is bad, like <private key>"));
    }
}
