//! The commands behind each step.

use std::collections::BTreeMap;
use std::time::Duration;

use mongodb::bson::{Document, doc};

use super::link::{Failure, Link};
use super::probe::{MARK, documents, number};
use crate::mongod_config::DRAIN_PARAMETER;
use crate::report::Account;
use crate::step::{Change, Password, Step};

/// How long mongod may wait for a majority. Past it the change may or may not stand, and the next report tells.
const MAJORITY_LIMIT_MILLIS: i32 = 10_000;
const COURTESY_LIMIT: Duration = Duration::from_secs(1);

pub async fn perform(links: &BTreeMap<u32, Link>, step: &Step) -> Result<(), Failure> {
    let link = |ordinal: &u32| links.get(ordinal).ok_or(Failure::Other("the member no longer answers"));
    let majority: Document = doc! {"w": "majority", "wtimeout": MAJORITY_LIMIT_MILLIS};
    match step {
        // A set of one elects itself at once, where a larger one would wait out an election timeout.
        Step::Initiate { ordinal, set, host } => {
            let config: Document = doc! {"_id": set, "members": [{"_id": ordinal, "host": host}]};
            link(ordinal)?.run("admin", doc! {"replSetInitiate": config}).await?;
        }
        Step::Reconfigure { primary, version, ordinal, host, change } => {
            if let Change::Add { drain_millis } = change {
                set_drain(links.get(ordinal), *drain_millis).await;
            }
            let reply: Document = link(primary)?.run("admin", doc! {"replSetGetConfig": 1}).await?;
            let config: Document = changed(&reply, *version, *ordinal, host, change)?;
            link(primary)?.run("admin", doc! {"replSetReconfig": config, "maxTimeMS": MAJORITY_LIMIT_MILLIS}).await?;
            if let Change::Remove = change {
                // No client uses it now, so there is nothing to drain and its pod can go at once.
                set_drain(links.get(ordinal), 0).await;
            }
        }
        Step::HandOver { primary, successor } => {
            // It may be barred from election by having stepped down itself.
            link(successor)?.run("admin", doc! {"replSetFreeze": 0}).await?;
            link(primary)?.run("admin", doc! {"replSetStepDown": 15, "secondaryCatchUpPeriodSecs": 10}).await?;
        }
        Step::CreateUser { primary, account, password } => {
            let mut command: Document =
                doc! {"createUser": &account.name, "roles": roles(account), "writeConcern": majority};
            command.extend(credentials(account, password, Document::new()));
            link(primary)?.run(&account.db, command).await?;
        }
        Step::UpdateUser { primary, account, password } => {
            let mut command: Document =
                doc! {"updateUser": &account.name, "roles": roles(account), "writeConcern": majority};
            if let Some(password) = password {
                command.extend(credentials(account, password, custom_data(link(primary)?, account).await?));
            }
            link(primary)?.run(&account.db, command).await?;
        }
        Step::DropUser { primary, account } => {
            link(primary)?.run(&account.db, doc! {"dropUser": &account.name, "writeConcern": majority}).await?;
        }
    }
    Ok(())
}

/// The live configuration with one change, and with all that others put in it.
fn changed(reply: &Document, version: i64, ordinal: u32, host: &str, change: &Change) -> Result<Document, Failure> {
    let planned_for = |config: &&Document| number(config, "version") == Some(version);
    let live: Option<&Document> = reply.get_document("config").ok().filter(planned_for);
    let mut config: Document = live.ok_or(Failure::Other("the configuration changed meanwhile"))?.clone();
    let mut members: Vec<Document> = documents(&config, "members").cloned().collect();
    let is_it = |member: &Document| member.get_str("host").is_ok_and(|listed| listed == host);
    match change {
        Change::Add { .. } => {
            let is_free = |id: &i64| members.iter().all(|member| number(member, "_id") != Some(*id));
            let id: Option<i64> = (i64::from(ordinal)..).find(is_free);
            members.push(doc! {"_id": id, "host": host, "votes": 0, "priority": 0});
        }
        Change::GiveVote => {
            members.iter_mut().filter(|member| is_it(member)).for_each(|m| m.extend(doc! {"votes": 1, "priority": 1}))
        }
        Change::Remove => members.retain(|member| !is_it(member)),
    }
    config.remove("term");
    config.extend(doc! {"version": version.saturating_add(1), "members": members});
    Ok(config)
}

/// A failure costs only time, at the member's next shutdown.
async fn set_drain(member: Option<&Link>, millis: i64) {
    let Some(member) = member else { return };
    let set = || member.run("admin", doc! {"setParameter": 1, DRAIN_PARAMETER: millis});
    // A member closes its connections as it learns that it was removed.
    let _ = tokio::time::timeout(COURTESY_LIMIT, async { set().await.is_ok() || set().await.is_ok() }).await;
}

fn roles(account: &Account) -> Vec<Document> {
    account.roles.iter().map(|role| doc! {"role": &role.name, "db": &role.db}).collect()
}

fn credentials(account: &Account, Password(password): &Password, mut custom_data: Document) -> Document {
    custom_data.insert(MARK, account.mark.as_deref());
    doc! {"pwd": password, "mechanisms": account.mechanisms.iter().collect::<Vec<&String>>(), "customData": custom_data}
}

async fn custom_data(primary: &Link, account: &Account) -> Result<Document, Failure> {
    let reply: Document = primary.run(&account.db, doc! {"usersInfo": &account.name}).await?;
    Ok(documents(&reply, "users").find_map(|user| user.get_document("customData").ok()).cloned().unwrap_or_default())
}
