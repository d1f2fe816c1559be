//! What mongod stores of a password (RFC 5802). It lets a server check a login, and cannot make one.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hmac::{EagerHash, Hmac, KeyInit, Mac};
use md5::Md5;
use mongodb::bson::{Document, doc};
use sha1::Sha1;
use sha2::{Digest, Sha256};

use super::error::Error;
use super::probe::number;
use crate::spec::SHA_1;
use crate::step::Password;

/// The server says how much work this is. Its default is 15,000 at most.
const MAX_ROUNDS: u32 = 2_000_000;

pub struct Login {
    pub user: String,
    pub password: Password,
}

impl Login {
    /// The credential for one mechanism. `stored` is kept if it is already for this password.
    pub fn credential(&self, mechanism: &str, rounds: i64, stored: Option<&Document>) -> Result<Document, Error> {
        let is_right = |stored: &&Document| {
            let again = || {
                let salt = BASE64_STANDARD.decode(stored.get_str("salt").ok()?).ok()?;
                self.derive(mechanism, &salt, number(stored, "iterationCount")?)
            };
            again().is_some_and(|again| ["storedKey", "serverKey"].iter().all(|key| again.get(key) == stored.get(key)))
        };
        if let Some(stored) = stored.filter(is_right) {
            return Ok(stored.clone());
        }
        // mongod takes only a salt that is four bytes shorter than the hash.
        let salt: Vec<u8> = random(if mechanism == SHA_1 { 16 } else { 28 })?;
        self.derive(mechanism, &salt, rounds).ok_or(Error::ScramIterations)
    }

    fn derive(&self, mechanism: &str, salt: &[u8], rounds: i64) -> Option<Document> {
        let Self { user, password: Password(password) } = self;
        let rounds: u32 = rounds.try_into().ok().filter(|rounds| (1..=MAX_ROUNDS).contains(rounds))?;
        if mechanism == SHA_1 {
            stored_keys::<Sha1>(&hex::encode(Md5::digest(format!("{user}:mongo:{password}"))), salt, rounds)
        } else {
            stored_keys::<Sha256>(&stringprep::saslprep(password).ok()?, salt, rounds)
        }
    }
}

fn stored_keys<Hash: EagerHash + Digest>(password: &str, salt: &[u8], rounds: u32) -> Option<Document> {
    let (client_key, server_key) = keys::<Hash>(password, salt, rounds)?;
    Some(doc! {
        "iterationCount": i32::try_from(rounds).ok()?,
        "salt": BASE64_STANDARD.encode(salt),
        "storedKey": BASE64_STANDARD.encode(Hash::digest(client_key)),
        "serverKey": BASE64_STANDARD.encode(server_key),
    })
}

/// SCRAM's `ClientKey` and `ServerKey`.
pub fn keys<Hash: EagerHash + Digest>(password: &str, salt: &[u8], rounds: u32) -> Option<(Vec<u8>, Vec<u8>)> {
    let mut salted = vec![0; <Hash as Digest>::output_size()];
    pbkdf2::pbkdf2::<Hmac<Hash>>(password.as_bytes(), salt, rounds, &mut salted).ok()?;
    sign::<Hash>(&salted, "Client Key").zip(sign::<Hash>(&salted, "Server Key"))
}

pub fn sign<Hash: EagerHash>(key: &[u8], text: &str) -> Option<Vec<u8>> {
    Some(Hmac::<Hash>::new_from_slice(key).ok()?.chain_update(text).finalize().into_bytes().to_vec())
}

pub fn random(length: usize) -> Result<Vec<u8>, Error> {
    let mut bytes: Vec<u8> = vec![0; length];
    getrandom::fill(&mut bytes).map_err(|_| Error::Random)?;
    Ok(bytes)
}
