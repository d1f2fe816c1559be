//! The commands behind each step.

use std::collections::BTreeMap;

use mongodb::bson::{Document, doc, serialize_to_document};

use super::link::{Failure, Link};
use super::probe::{MARK, documents};
use super::reconfigure::{changed, keep_write_concern, set_drain};
use crate::report::Account;
use crate::step::{Change, Password, Step};
use crate::versions::Series;

/// How long mongod may wait for a majority. Past it the change may or may not stand, and the next report tells.
const MAJORITY_LIMIT_MILLIS: i32 = 10_000;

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
            if let Change::Add { drain_millis, .. } | Change::AddArbiter { drain_millis, .. } = change {
                set_drain(links.get(ordinal), *drain_millis).await;
            }
            let reply: Document = link(primary)?.run("admin", doc! {"replSetGetConfig": 1}).await?;
            let config: Document = changed(&reply, *version, *ordinal, host, change)?;
            keep_write_concern(link(primary)?, [reply.get_document("config").ok(), Some(&config)]).await?;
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
        Step::PutUser { primary, account, password, exists } => {
            let mut custom_data: Document =
                if *exists { custom_data(link(primary)?, account).await? } else { Document::new() };
            custom_data.insert(MARK, account.mark.as_deref());
            let roles: Vec<Document> =
                account.roles.iter().map(|role| doc! {"role": &role.name, "db": &role.db}).collect();
            let verb: &str = if *exists { "updateUser" } else { "createUser" };
            let mut command: Document =
                doc! {verb: &account.name, "roles": roles, "customData": custom_data, "writeConcern": majority};
            if let Some(Password(password)) = password {
                command
                    .extend(doc! {"pwd": password, "mechanisms": account.mechanisms.iter().collect::<Vec<&String>>()});
            }
            link(primary)?.run(&account.db, command).await?;
        }
        Step::PutRole { primary, role, exists } => {
            let verb: &str = if *exists { "updateRole" } else { "createRole" };
            let mut command: Document = doc! {verb: &role.name, "writeConcern": majority};
            command.extend(
                serialize_to_document(&role.fields()).map_err(|_| Failure::Other("the role cannot be encoded"))?,
            );
            link(primary)?.run(&role.db, command).await?;
        }
        Step::DropRole { primary, role } => {
            link(primary)?.run(&role.db, doc! {"dropRole": &role.name, "writeConcern": majority}).await?;
        }
        Step::SetCompatibility { primary, series } => {
            let mut command: Document = doc! {"setFeatureCompatibilityVersion": series.to_string()};
            if Series::of_release(&link(primary)?.version) >= Some(Series(7, 0)) {
                command.insert("confirm", true);
            }
            link(primary)?.run("admin", command).await?;
        }
        Step::RaiseTlsMode { ordinal, mode } => {
            link(ordinal)?.run("admin", doc! {"setParameter": 1, "tlsMode": mode.name()}).await?;
        }
        Step::ReloadCertificates { ordinals } => {
            for ordinal in ordinals {
                link(ordinal)?.run("admin", doc! {"rotateCertificates": 1}).await?;
            }
        }
        Step::DropUser { primary, account } => {
            link(primary)?.run(&account.db, doc! {"dropUser": &account.name, "writeConcern": majority}).await?;
        }
    }
    Ok(())
}

async fn custom_data(primary: &Link, account: &Account) -> Result<Document, Failure> {
    let reply: Document = primary.run(&account.db, doc! {"usersInfo": &account.name}).await?;
    Ok(documents(&reply, "users").find_map(|user| user.get_document("customData").ok()).cloned().unwrap_or_default())
}
