//! Host names.

use evenkeel::keyed_digest;

pub(crate) const MAX_LABEL: usize = 63;
const MAX_NAME: usize = 253;
const DIGEST_LENGTH: usize = 8;
/// The longest domain that leaves room for any label.
pub const MAX_DOMAIN: usize = MAX_NAME - MAX_LABEL - 1;

/// Whether `text` is at most 63 lower-case letters, digits and inner hyphens.
pub fn is_label(text: &str) -> bool {
    let plain = text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-');
    plain && (1..=MAX_LABEL).contains(&text.len()) && text.trim_matches('-') == text
}

/// Whether `text` is such labels joined by dots, and not an IP address.
pub fn is_host(text: &str) -> bool {
    text.len() <= MAX_NAME && text.split('.').all(is_label) && text.parse::<std::net::IpAddr>().is_err()
}

/// `label` if it fits, and otherwise its beginning and a digest of all of it. It is in URLs, so it never changes.
pub fn shortened(label: &str) -> String {
    if label.len() <= MAX_LABEL {
        return label.to_owned();
    }
    let beginning: &str = &label[..label.floor_char_boundary(MAX_LABEL - DIGEST_LENGTH - 1)];
    format!("{}-{}", beginning.trim_end_matches('-'), &keyed_digest(b"", label.as_bytes())[..DIGEST_LENGTH])
}
