//! Makes and changes users, and never sends their passwords.
//!
//! `createUser` and `updateUser` take a password only in the clear, or for SCRAM-SHA-1 as a digest that logs in just as
//! well. So those commands check and set all else, and the credentials are derived here and written to the user's
//! document. mongod watches that collection, and every member's cache follows at once.

use mongodb::bson::{Document, doc};

use super::connection::Connection;
use super::credentials::{Login, random};
use super::error::Error;
use super::perform::majority;
use super::probe::{DIGEST_KEY, find, number, password_digest};
use crate::report::Account;
use crate::spec::SHA_1;
use crate::step::Password;

/// Stands in for the digest of a new user, whom nobody can log in as until it has its credentials.
const LOCKED: &str = "locked";

pub async fn put(
    primary: &Connection,
    account: &Account,
    password: Option<&Password>,
    exists: bool,
) -> Result<(), Error> {
    let roles: Vec<Document> = account.roles.iter().map(|role| doc! {"role": &role.name, "db": &role.db}).collect();
    let verb = if exists { "updateUser" } else { "createUser" };
    let mut command = doc! {verb: &account.name, "roles": roles, "writeConcern": {"w": 1}};
    match (exists, password) {
        (true, _) => {}
        (false, None) => command.extend(doc! {"customData": {DIGEST_KEY: account.password_digest.as_deref()}}),
        // It must have some password. Anyone could overhear this one, so no address is admitted.
        (false, Some(_)) => command.extend(doc! {
            "pwd": hex::encode(random(24)?),
            "authenticationRestrictions": [{"clientSource": []}],
            "customData": {DIGEST_KEY: LOCKED},
        }),
    }
    primary.run(&account.db, command).await?;

    // The digest and the credentials change in one write, so the digest is true wherever this is cut short.
    let mut set = doc! {format!("customData.{DIGEST_KEY}"): account.password_digest.as_deref()};
    let (user, mut change) = (doc! {"user": &account.name, "db": &account.db}, Document::new());
    if let Some(password) = password {
        let query = doc! {"find": "system.users", "filter": &user, "singleBatch": true};
        let stored: Document = find(primary, "admin", query).await?.pop().unwrap_or_default();
        if password_digest(&stored) == Some(LOCKED) {
            change.insert("$unset", doc! {"authenticationRestrictions": true});
        }
        set.insert("credentials", credentials(primary, account, password, stored).await?);
    }
    change.insert("$set", set);
    let update = doc! {"update": "system.users", "updates": [{"q": user, "u": change}], "writeConcern": majority()};
    let is_written = number(&primary.run("admin", update).await?, "n") == Some(1);
    is_written.then_some(()).ok_or(Error::UserUnchanged)
}

async fn credentials(
    primary: &Connection,
    account: &Account,
    password: &Password,
    stored: Document,
) -> Result<Document, Error> {
    let ask = doc! {"getParameter": 1, "scramIterationCount": 1, "scramSHA256IterationCount": 1};
    let parameters = primary.run("admin", ask).await?;
    let (login, mechanisms) =
        (Login { user: account.name.clone(), password: password.clone() }, account.mechanisms.clone());
    let credential = move |mechanism: String| {
        let parameter = if mechanism == SHA_1 { "scramIterationCount" } else { "scramSHA256IterationCount" };
        let rounds = number(&parameters, parameter).ok_or(Error::MissingInReply("iteration count"))?;
        let stored = stored.get_document("credentials").and_then(|all| all.get_document(&mechanism)).ok();
        let credential = login.credential(&mechanism, rounds, stored)?;
        Ok((mechanism, credential.into()))
    };
    tokio::task::spawn_blocking(move || mechanisms.into_iter().map(credential).collect()).await?
}
