//! mongod's `net.tls.mode`.

use crate::spec::Tls;

/// Members can talk to each other only while their modes are neighbours.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum TlsMode {
    #[default]
    Disabled,
    Allow,
    Prefer,
    Require,
}

impl TlsMode {
    const ALL: [Self; 4] = [Self::Disabled, Self::Allow, Self::Prefer, Self::Require];

    pub fn name(self) -> &'static str {
        ["disabled", "allowTLS", "preferTLS", "requireTLS"][self as usize]
    }

    pub fn parse(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.name() == name)
    }

    pub fn target(tls: &Tls) -> Self {
        match (tls.enabled, tls.optional) {
            (false, _) => Self::Disabled,
            (true, true) => Self::Prefer,
            (true, false) => Self::Require,
        }
    }

    pub fn next_toward(self, target: Self) -> Self {
        Self::ALL.get(self as usize + 1).copied().unwrap_or(self).min(target)
    }
}
