//! The hook for Secrets whose entries change with time.

use std::collections::BTreeMap;
use std::error::Error;
use std::io;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use crate::object::Live;

/// A Secret's entries, as text.
pub type Files = BTreeMap<String, String>;

/// Says what a Secret should hold at any moment, from what it holds already.
///
/// The engine writes the result, comes back when it is due, and guards the entries that cannot be made again.
pub trait ManagedSecret: Send + Sync + 'static {
    /// The names of the entries that it has from the start.
    fn entries(&self) -> Vec<String>;

    /// Whether something may depend on the very value of this entry. Its loss then stalls the resource.
    fn is_irreplaceable(&self, entry: &str) -> bool;

    /// Takes out the entries that are there and cannot be used, so that they count as missing.
    fn discard_damaged(&self, _files: &mut Files) {}

    /// The entries that it should have now, or `None` while a Secret that they are made from is missing.
    fn issue(&self, issuing: &Issuing<'_>) -> Result<Option<Issued>, Box<dyn Error>>;

    /// With one, [`issue`](Self::issue) is called again only when the recipe or a Secret in it changes, or when it is
    /// due. With none, it is called for every plan.
    fn recipe(&self) -> Option<Recipe> {
        None
    }
}

/// All that a [`ManagedSecret`] goes by, besides the time and what it holds already.
#[derive(Debug, Default)]
pub struct Recipe {
    /// Its settings, in any form.
    pub settings: String,
    /// The name of each [sibling](Issuing::sibling) that it reads.
    pub siblings: Vec<String>,
}

/// What a [`ManagedSecret`] may know.
pub struct Issuing<'a> {
    /// The Secret's namespace and name, joined by a slash.
    pub title: String,
    /// The entries that it has.
    pub files: Files,
    /// The time.
    pub now: i64,
    pub(crate) live: Option<&'a Live>,
    pub(crate) siblings: &'a dyn Fn(&str) -> Option<Files>,
}

impl Issuing<'_> {
    /// One of the Secret's annotations.
    pub fn annotation(&self, name: &str) -> Option<&str> {
        self.live?.annotation(name)
    }

    /// The entries of another Secret of the same resource.
    pub fn sibling(&self, name: &str) -> Option<Files> {
        (self.siblings)(name)
    }
}

/// What a Secret should hold.
#[derive(Debug)]
pub struct Issued {
    pub(crate) files: Files,
    pub(crate) due: Option<i64>,
    pub(crate) annotations: Vec<(&'static str, String)>,
}

impl Issued {
    /// These entries, which should next change at `due`.
    pub fn new(files: Files, due: i64) -> Self {
        Self { due: Some(due), ..Self::lasting(files) }
    }

    /// These entries, which time alone does not change.
    pub fn lasting(files: Files) -> Self {
        Self { files, due: None, annotations: Vec::new() }
    }

    /// The Secret also gets this annotation.
    pub fn annotated(mut self, name: &'static str, value: String) -> Self {
        self.annotations.push((name, value));
        self
    }
}

/// How to make a generated value.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Generate {
    /// This many random bytes, as base64.
    Base64(usize),
    /// This many random bytes, as hexadecimal, which is safe in any URL or file.
    Hex(usize),
}

impl Generate {
    /// A new value. A plan never calls this, since it would then differ each time.
    pub fn value(self) -> io::Result<String> {
        let (Self::Base64(count) | Self::Hex(count)) = self;
        let mut bytes = vec![0; count];
        getrandom::fill(&mut bytes).map_err(|error| io::Error::other(error.to_string()))?;
        Ok(match self {
            Self::Base64(_) => BASE64_STANDARD.encode(bytes),
            Self::Hex(_) => hex::encode(bytes),
        })
    }
}
