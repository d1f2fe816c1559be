//! The key that members, and the operator, log in with.

use evenkeel::{Observed, Stall};

use crate::layout::{KEYFILE_KEY, Layout};

/// Refuses a keyfile that mongod would, or that it would read otherwise than we do.
pub fn check(layout: &Layout<'_>, observed: &Observed) -> Result<(), Stall> {
    let secret = layout.keyfile_secret();
    let keyfile: Vec<u8> = observed.child_secret(&secret, KEYFILE_KEY).unwrap_or_default();
    let fits = |byte: &u8| byte.is_ascii_alphanumeric() || byte.is_ascii_whitespace() || b"+/=".contains(byte);
    if keyfile.iter().all(fits) || observed.is_placeholder(&keyfile) {
        return Ok(());
    }
    let remedy = "put back the key that the members were started with";
    Err(Stall::new("InvalidInput", format!("{KEYFILE_KEY:?} in Secret {secret:?} is not one key in base64; {remedy}")))
}
