//! The two kinds of TLS Secret that the engine can keep.

use std::collections::BTreeSet;
use std::error::Error;
use std::time::Duration;

use super::issue::{self, BUNDLE, CERTIFICATE, KEY, SIGNERS};
use super::lifetime::Lifetime;
use super::managed::{Files, Issued, Issuing, ManagedSecret, Recipe};
use crate::object::names;

/// A certificate authority: `tls.crt` and `tls.key` sign, and `ca.crt` is the bundle to trust.
///
/// It is rotated by trusting both first. A successor joins the bundle, and signs only later.
#[derive(Clone, Debug)]
pub struct Authority {
    /// Of each signer.
    pub lifetime: Lifetime,
    /// The copy of the bundle that clients read. A successor signs before the last moment only if it is in there.
    pub published: String,
}

/// A certificate and its key. It is renewed, with a new key, when it is due and when the names or the signer change.
#[derive(Clone, Debug)]
pub struct Certificate {
    /// The Secret of an [`Authority`] that is earlier in the plan.
    pub authority: String,
    /// The DNS names that it is for.
    pub names: BTreeSet<String>,
    /// Of each renewal.
    pub lifetime: Lifetime,
}

impl ManagedSecret for Authority {
    fn entries(&self) -> Vec<String> {
        entries()
    }

    fn is_irreplaceable(&self, entry: &str) -> bool {
        SIGNERS.as_flattened().contains(&entry)
    }

    fn discard_damaged(&self, files: &mut Files) {
        discard_damaged(files);
    }

    fn issue(&self, issuing: &Issuing<'_>) -> Result<Option<Issued>, Box<dyn Error>> {
        Ok(Some(issue::authority(&issuing.title, &issuing.files, self.lifetime, &self.published, issuing.now)?))
    }

    fn recipe(&self) -> Option<Recipe> {
        Some(Recipe { settings: format!("{:?} {}", self.lifetime, self.published), siblings: Vec::new() })
    }
}

impl ManagedSecret for Certificate {
    fn entries(&self) -> Vec<String> {
        entries()
    }

    fn is_irreplaceable(&self, _: &str) -> bool {
        false
    }

    fn discard_damaged(&self, files: &mut Files) {
        discard_damaged(files);
    }

    fn issue(&self, issuing: &Issuing<'_>) -> Result<Option<Issued>, Box<dyn Error>> {
        let Self { authority, names, lifetime } = self;
        let Some(signer) = issuing.sibling(authority).filter(|files| issue::is_pair(files, SIGNERS[0])) else {
            return Ok(None);
        };
        let note = format!("{authority}/{}/{}", lifetime.duration().as_secs(), lifetime.margin().as_secs());
        let issued = issue::certificate(&signer, &issuing.files, names, *lifetime, issuing.now)?;
        Ok(Some(issued.annotated(names::ISSUED_BY, note)))
    }

    fn recipe(&self) -> Option<Recipe> {
        Some(Recipe { settings: format!("{self:?}"), siblings: vec![self.authority.clone()] })
    }
}

impl Certificate {
    /// As it was last issued. `note` is its Secret's [`names::ISSUED_BY`].
    pub(crate) fn last_issued(note: &str, files: &Files) -> Option<Self> {
        let [authority, duration, margin] = note.split('/').collect::<Vec<&str>>().try_into().ok()?;
        let [duration, margin] = [duration, margin].map(|seconds| seconds.parse().ok().map(Duration::from_secs));
        let lifetime = Lifetime::new(duration?).renew_before(margin?);
        Some(Self { authority: authority.to_owned(), names: issue::names(files)?, lifetime })
    }
}

fn entries() -> Vec<String> {
    [CERTIFICATE, KEY, BUNDLE].map(str::to_owned).into()
}

/// Half of a pair is no use.
fn discard_damaged(files: &mut Files) {
    for pair in SIGNERS {
        if !issue::is_pair(files, pair) {
            files.retain(|entry, _| !pair.contains(&entry.as_str()));
        }
    }
}
