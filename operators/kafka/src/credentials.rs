//! Values that are given inline or by reference to a Secret. Nothing here has `Debug`.

use std::collections::BTreeMap;

use evenkeel::{Observed, Stall};
use evenkeel_blocks::spec::{given, require};

use crate::authorization::check_principal;
use crate::layout::Layout;
use crate::spec::{SecretKey, Spec};

/// A certificate chain or a CA bundle is far smaller, and an environment variable holds 128 KiB.
const MAX_VALUE: usize = 100_000;
const MAX_ACCOUNTS: usize = 100;

#[derive(Default)]
pub struct Credentials {
    /// The external listener's certificate and key.
    pub tls: Option<(String, String)>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub issuer_ca: Option<String>,
    /// Each service account's password, by its principal.
    pub accounts: BTreeMap<String, String>,
}

impl Credentials {
    pub fn new(spec: &Spec, layout: &Layout<'_>, observed: &Observed) -> Result<Self, Stall> {
        let read = |field: &str, inline, reference| value(field, inline, reference, observed);
        let mut this = Self::default();
        if let Some(tls) = &spec.endpoint.tls {
            let cert = read("spec.endpoint.tls.cert", &tls.cert, &tls.cert_ref)?;
            let key = read("spec.endpoint.tls.key", &tls.key, &tls.key_ref)?;
            require(
                cert.is_some() == key.is_some(),
                "spec.endpoint.tls",
                "give both the cert and the key, or neither",
            )?;
            this.tls = cert.zip(key);
        }
        if let Some(oauth) = &spec.oauth {
            this.client_id = read("spec.oauth.clientId", &oauth.client_id, &oauth.client_id_ref)?;
            this.client_secret = read("spec.oauth.clientSecret", &oauth.client_secret, &oauth.client_secret_ref)?;
            this.issuer_ca = read("spec.oauth.tlsTrustedCertificate", &oauth.tls_trusted_certificate, &None)?;
        }
        require(
            spec.service_accounts.len() <= MAX_ACCOUNTS,
            "spec.serviceAccounts",
            &format!("give at most {MAX_ACCOUNTS}"),
        )?;
        for (index, account) in spec.service_accounts.iter().enumerate() {
            let field = format!("spec.serviceAccounts[{index}]");
            let principal = read(&format!("{field}.principal"), &account.principal, &account.principal_ref)?;
            let password = read(&format!("{field}.password"), &account.password, &account.password_ref)?;
            require(principal.is_some() == password.is_some(), &field, "give both the principal and the password")?;
            let Some((principal, password)) = principal.zip(password) else { continue };
            // A value that came from a file often ends in a newline.
            let (principal, password) = (principal.trim(), password.trim_end_matches(['\r', '\n']));
            check_principal(&format!("{field}.principal"), principal, layout)?;
            let is_first = this.accounts.insert(principal.to_owned(), password.to_owned()).is_none();
            require(
                is_first && principal != "*",
                &format!("{field}.principal"),
                "give each account a name of its own",
            )?;
        }
        Ok(this)
    }
}

/// A reference wins over an inline value.
fn value(
    field: &str,
    inline: &Option<String>,
    reference: &Option<SecretKey>,
    observed: &Observed,
) -> Result<Option<String>, Stall> {
    let missing = |why| Stall::new("SecretMissing", format!("{field}Ref: {why}; create it, or correct the reference"));
    let (bytes, suffix) = match (reference, given(inline)) {
        (Some(SecretKey { name, key }), _) => (observed.secret(name, key).map_err(missing)?, "Ref"),
        (None, Some(text)) => (text.into(), ""),
        (None, None) => return Ok(None),
    };
    let usable = |text: &String| (1..=MAX_VALUE).contains(&text.len()) && !text.contains('\0');
    let refusal =
        || Stall::invalid(&format!("{field}{suffix}"), format!("the value must be text, of 1 to {MAX_VALUE} bytes"));
    String::from_utf8(bytes).ok().filter(usable).map(Some).ok_or_else(refusal)
}
