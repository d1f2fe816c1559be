//! The user's own configuration of an API.

use evenkeel::{Blocked, Kind, Observed};
use evenkeel_blocks::spec::given;

use super::spec::ApiSpec;
use crate::checks::{Outcome, ensure};
use crate::ini::{self, Setting, SyntaxError};
use crate::object::data_keys;

/// What `customServiceConfig` may have in placeholders.
pub const VARIABLES: [&str; 5] =
    ["KeystoneInternalURL", "KeystonePublicURL", "Region", "ServiceUser", "ServicePassword"];
const SECRETS_FIELD: &str = "customServiceConfigSecrets";

/// The values of the config Secrets, in the order of the list and then of their keys.
pub fn from_secrets(spec: &ApiSpec, observed: &Observed) -> Outcome<String> {
    let invalid = |name: &str, key: &str, what: &str| {
        Blocked::stall("InvalidInput", format!("{SECRETS_FIELD}: {key} of Secret {name:?}{what}"))
    };
    // Each key, with the number of lines before it.
    let (mut all, mut keys, mut lines): (String, Vec<(&str, &str, usize)>, usize) = Default::default();
    for name in &spec.custom_service_config_secrets {
        let Some(secret) = observed.input(Kind::SECRET, name) else {
            let missing = || {
                Blocked::stall("InputMissing", format!("{SECRETS_FIELD}: Secret {name:?} does not exist; create it"))
            };
            return observed.placeholder(String::new).ok_or_else(missing);
        };
        for key in data_keys(secret) {
            let text = String::from_utf8(observed.secret(name, key).unwrap_or_default())
                .map_err(|_| invalid(name, key, " is not UTF-8 text; save it as that"))?;
            keys.push((name, key, lines));
            lines += text.matches('\n').count() + 1;
            all.extend([&*text, "\n"]);
        }
        ensure(all.len() <= ini::LARGEST, SECRETS_FIELD, "they hold more than 1 MiB in all; list fewer")?;
    }
    if let Err(SyntaxError { line, remedy }) = ini::parse(&all)
        && let Some((name, key, before)) = keys.iter().rfind(|(_, _, before)| *before < line)
    {
        return Err(invalid(name, key, &format!(", line {}: {remedy}", line - before)));
    }
    Ok(all)
}

/// Whether all of it can be read. `render` may not have been given the Secrets.
pub fn is_known(spec: &ApiSpec, observed: &Observed) -> bool {
    spec.custom_service_config_secrets.iter().all(|name| observed.input(Kind::SECRET, name).is_some())
}

/// `field` is where the user wrote this API.
pub fn check(spec: &ApiSpec, field: &str) -> Outcome {
    let field = format!("{field}.customServiceConfig");
    for Setting { option, value, .. } in
        ini::parse_field(&field, given(&spec.custom_service_config).unwrap_or_default())?
    {
        let remedy = format!("{option} has a placeholder with no value; use one of {}", VARIABLES.join(", "));
        ensure(ini::placeholders(&value).all(|name| VARIABLES.contains(&name)), &field, remedy)?;
    }
    Ok(())
}

/// The options that the user set, in the order in which Glance reads them.
pub struct Options<'a>(Vec<Setting<'a>>);

impl<'a> Options<'a> {
    pub fn new(custom: &'a str, secrets: &'a str) -> Self {
        Self([custom, secrets].into_iter().flat_map(ini::parse).flatten().collect())
    }

    pub fn of(spec: &'a ApiSpec, secrets: &'a str) -> Self {
        Self::new(given(&spec.custom_service_config).unwrap_or_default(), secrets)
    }

    /// The name and type of each back end.
    pub fn backends(&self) -> Vec<(&str, &str)> {
        let list = self.values("DEFAULT", "enabled_backends").last().copied().unwrap_or("default_backend:file");
        let pairs = list.split(',').filter_map(|backend| backend.split_once(':'));
        pairs.map(|(name, kind)| (name.trim(), kind.trim())).collect()
    }

    pub fn has_backend(&self, kind: &str) -> bool {
        self.backends().iter().any(|(_, its)| *its == kind)
    }

    /// Each value that an option is given. Unless it takes several, the last counts.
    pub fn values(&self, section: &str, option: &str) -> Vec<&str> {
        // oslo.config ignores the case of every section's name but this one's.
        let is_in = |setting: &&Setting<'_>| match section {
            "DEFAULT" => setting.section == section,
            _ => setting.section.eq_ignore_ascii_case(section),
        };
        self.0.iter().filter(is_in).filter(|setting| setting.option == option).map(|setting| &*setting.value).collect()
    }
}
