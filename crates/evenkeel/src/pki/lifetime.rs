//! When a certificate is replaced.

use std::time::Duration;

use super::x509::Certificate;

/// How long a certificate is valid, and how long before its end it is replaced.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lifetime {
    pub(super) seconds: i64,
    pub(super) renew_before: i64,
}

impl Lifetime {
    /// With less, renewals would be a write storm.
    pub const SHORTEST: Duration = Duration::from_secs(10);
    /// A hundred years.
    pub const LONGEST: Duration = Duration::from_secs(100 * 365 * 86_400);

    /// It is replaced when a third is left. `duration` is brought within the limits above.
    pub fn new(duration: Duration) -> Self {
        let seconds = duration.clamp(Self::SHORTEST, Self::LONGEST).as_secs() as i64;
        Self { seconds, renew_before: seconds / 3 }
    }

    /// It is replaced when this much is left, but not in its first tenth, and not in its last two seconds.
    pub fn renew_before(self, margin: Duration) -> Self {
        Self { renew_before: (margin.min(Self::LONGEST).as_secs() as i64).clamp(2, self.seconds * 9 / 10), ..self }
    }

    /// The whole of it.
    pub fn duration(self) -> Duration {
        Duration::from_secs(self.seconds.unsigned_abs())
    }

    /// What is left when it is replaced.
    pub fn margin(self) -> Duration {
        Duration::from_secs(self.renew_before.unsigned_abs())
    }

    /// When to replace a certificate, which may have been issued for a longer or a shorter time.
    pub(super) fn due(self, certificate: &Certificate) -> i64 {
        let span = (certificate.expires - certificate.issued).min(self.seconds);
        certificate.issued
            + (i128::from(span) * i128::from(self.seconds - self.renew_before) / i128::from(self.seconds)) as i64
    }
}
