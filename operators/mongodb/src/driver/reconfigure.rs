//! Changes to the replica set's configuration.

use std::time::Duration;

use mongodb::bson::{Bson, Document, doc, serialize_to_bson};

use super::connection::Connection;
use super::error::Error;
use super::probe::{documents, number, write_concern_in};
use crate::layout::without_port;
use crate::mongod_config::DRAIN_PARAMETER;
use crate::report::OUR_TIMEOUT_MILLIS;
use crate::spec::Pairs;
use crate::step::Change;

const SET_DRAIN_TIMEOUT: Duration = Duration::from_secs(1);

/// The live configuration with one change, and with all that others put in it.
pub fn changed(reply: &Document, version: i64, ordinal: u32, host: &str, change: &Change) -> Result<Document, Error> {
    let mut config = live(reply, version)?;
    let mut members: Vec<Document> = documents(&config, "members").cloned().collect();
    let mut set = |fields: Document| {
        members.iter_mut().filter(|member| has_host(member, host)).for_each(|m| m.extend(fields.clone()))
    };
    match change {
        Change::GiveVote { priority } => set(doc! {"votes": 1, "priority": priority}),
        Change::TakeVote => set(doc! {"votes": 0, "priority": 0}),
        Change::Readdress => set(doc! {"host": host}),
        Change::Remove => members.retain(|member| !has_host(member, host)),
        Change::Add { horizons, .. } | Change::AddArbiter { horizons, .. } => {
            let is_arbiter = matches!(change, Change::AddArbiter { .. });
            let is_free = |id: &i64| members.iter().all(|member| number(member, "_id") != Some(*id));
            let id = (i64::from(ordinal)..).find(is_free);
            let mut member = doc! {
                "_id": id,
                "host": host,
                "votes": i32::from(is_arbiter),
                "priority": 0,
                "arbiterOnly": is_arbiter,
            };
            put_pairs(&mut member, "horizons", horizons);
            members.push(member);
        }
        Change::Tune { members: tuned, settings } => {
            for (member, tuned) in members.iter_mut().zip(tuned) {
                member.insert("priority", tuned.priority);
                put_pairs(member, "tags", &tuned.tags);
                put_pairs(member, "horizons", &tuned.horizons);
            }
            let mut all: Document = config.get_document("settings").cloned().unwrap_or_default();
            for (name, value) in settings.iter().filter(|(_, value)| !value.is_null()) {
                all.insert(name, serialize_to_bson(value).map_err(|_| Error::EncodeSetting)?);
            }
            config.insert("settings", all);
        }
    }
    config.remove("term");
    config.extend(doc! {"version": version.saturating_add(1), "members": members});
    Ok(config)
}

/// The live configuration with these hosts alone. The first is the only voter, so it is elected at once and nothing that it
/// has is rolled back. The others then get their votes as new members do.
pub fn of_survivors(reply: &Document, version: i64, survivors: &[String]) -> Result<Document, Error> {
    let mut config = live(reply, version)?;
    let place = |member: &Document| survivors.iter().position(|host| has_host(member, host));
    let mut members: Vec<Document> = Vec::new();
    for (mut member, place) in documents(&config, "members").filter_map(|member| Some((member.clone(), place(member)?)))
    {
        member.extend(doc! {"votes": i32::from(place == 0), "priority": i32::from(place == 0)});
        if place == 0 {
            ["hidden", "secondaryDelaySecs", "slaveDelay"].into_iter().for_each(|field| drop(member.remove(field)));
        }
        members.push(member);
    }
    config.remove("term");
    config.insert("members", members);
    Ok(config)
}

/// The live configuration, with these members at these ports.
pub fn readdressed(reply: &Document, version: i64, hosts: &[String]) -> Result<Document, Error> {
    let mut config = live(reply, version)?;
    let mut members: Vec<Document> = documents(&config, "members").cloned().collect();
    for member in &mut members {
        hosts.iter().find(|host| has_host(member, host)).map(|host| member.insert("host", host));
    }
    config.remove("term");
    config.insert("members", members);
    Ok(config)
}

/// Whatever the port.
fn has_host(member: &Document, host: &str) -> bool {
    member.get_str("host").is_ok_and(|listed| without_port(listed) == without_port(host))
}

fn live(reply: &Document, version: i64) -> Result<Document, Error> {
    let planned_for = |config: &&Document| number(config, "version") == Some(version);
    reply.get_document("config").ok().filter(planned_for).cloned().ok_or(Error::ConfigChanged)
}

fn put_pairs(member: &mut Document, field: &str, pairs: &Pairs) {
    member.remove(field);
    if !pairs.is_empty() {
        member.insert(field, pairs.iter().map(|(name, value)| (name.clone(), value.into())).collect::<Document>());
    }
}

/// An arbiter can change the implicit write concern, and mongod refuses a change that would. So it is made explicit
/// first, as it is. The plan then has it follow the set's shape.
pub async fn pin_write_concern(primary: &Connection, configs: [Option<&Document>; 2]) -> Result<(), Error> {
    let mut members = configs.into_iter().flatten().flat_map(|config| documents(config, "members"));
    if !members.any(|member| member.get_bool("arbiterOnly").unwrap_or(false)) {
        return Ok(());
    }
    let defaults = primary.run("admin", doc! {"getDefaultRWConcern": 1}).await?;
    if defaults.get_str("defaultWriteConcernSource").is_ok_and(|source| source == "implicit") {
        set_write_concern(primary, write_concern_in(&defaults).is_some_and(|concern| concern.is_majority)).await?;
    }
    Ok(())
}

pub async fn set_write_concern(primary: &Connection, is_majority: bool) -> Result<(), Error> {
    let w: Bson = if is_majority { "majority".into() } else { 1.into() };
    let concern = doc! {"w": w, "wtimeout": OUR_TIMEOUT_MILLIS};
    // The default that it replaces may be one that the set cannot meet.
    let command = doc! {"setDefaultRWConcern": 1, "defaultWriteConcern": concern, "writeConcern": {"w": 1}};
    primary.run("admin", command).await.map(drop)
}

/// A failure costs only time, at the member's next shutdown.
pub async fn set_drain(member: Option<&Connection>, millis: i64) {
    let Some(member) = member else { return };
    let set = || member.run("admin", doc! {"setParameter": 1, DRAIN_PARAMETER: millis});
    // A member closes its connections as it learns that it was removed.
    let _ = tokio::time::timeout(SET_DRAIN_TIMEOUT, async { set().await.is_ok() || set().await.is_ok() }).await;
}
