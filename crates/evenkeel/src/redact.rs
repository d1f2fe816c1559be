//! Keeps private keys out of what people read. Others' messages can quote an object that holds one.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::Value;

pub const PLACEHOLDER: &str = "<private key>";
const LABEL_END: &str = "PRIVATE KEY-----";

/// Replaces each PEM private key. One that was cut short takes the rest of the text with it.
pub fn text(mut text: String) -> String {
    while let Some(label) = text.find(LABEL_END) {
        let body: usize = label + LABEL_END.len();
        let start: usize = text[..label].rfind("-----BEGIN").unwrap_or(label);
        let end: usize = text[body..].find(LABEL_END).map_or(text.len(), |end| body + end + LABEL_END.len());
        text.replace_range(start..end, PLACEHOLDER);
    }
    text
}

/// As [`text`], for every string of a manifest, and inside base64 too.
pub fn manifest(value: &mut Value) {
    match value {
        Value::Object(fields) => fields.values_mut().for_each(manifest),
        Value::Array(list) => list.iter_mut().for_each(manifest),
        Value::String(string) => {
            let decoded: Option<String> = BASE64_STANDARD.decode(&string).ok().and_then(|b| String::from_utf8(b).ok());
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
