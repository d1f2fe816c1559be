//! The commands that read mongod's state. A reply that lacks something never reads as "empty" or as "committed".

use mongodb::bson::{Bson, Document, doc};
use serde_json::Value;

use super::connection::Connection;
use super::error::Error;
use crate::report::{Account, Answer, Compatibility, Config, ConfigMember, OUR_TIMEOUT_MILLIS, State, WriteConcern};
use crate::roles::RoleDefinition;
use crate::series::Series;
use crate::spec::{CustomRole, Role};
use crate::tls_mode::TlsMode;

/// The key in a user's `customData` under which we keep [`Account::password_digest`].
pub const DIGEST_KEY: &str = "evenkeel";
const STARTUP: i64 = 0;
const REMOVED: i64 = 10;

pub async fn answer(conn: &Connection) -> Result<Answer, Error> {
    let status = match conn.run("admin", doc! {"replSetGetStatus": 1, "initialSync": 0}).await {
        // The first is also the answer of a member that is still starting, and the second that of a removed one.
        Err(error) if error.has_code(&["NotYetInitialized", "InvalidReplicaSetConfig"]) => Document::new(),
        status => status?,
    };
    let state_code = number(&status, "myState");
    let as_primary = if state_code == Some(1) { primary_config(conn).await? } else { None };
    let state = match state_code {
        Some(1) if as_primary.is_some() => State::Primary,
        Some(2) => State::Secondary,
        Some(7) => State::Arbiter,
        _ => State::Other,
    };
    let config = if as_primary.is_some() { as_primary } else { stored_config(conn).await? };
    let itself = documents(&status, "members").find(|member| member.get_bool("self").unwrap_or(false));
    let optime = itself.and_then(|member| member.get_document("optime").ok());
    let unreachable = documents(&status, "members").filter(|member| number(member, "health") == Some(0));
    let parameters = conn.run("admin", doc! {"getParameter": 1, "tlsMode": 1}).await?;
    Ok(Answer {
        version: conn.version.clone(),
        state,
        state_code: state_code.unwrap_or(if config.is_some() { REMOVED } else { STARTUP }),
        tls_mode: TlsMode::parse(&text(&parameters, "tlsMode")).ok_or(Error::MissingInReply("TLS mode"))?,
        handshake: conn.handshake(),
        accepted_key: Some(conn.accepted_key()),
        is_upstreams: conn.endpoint.is_upstreams,
        loaded_authorities: Vec::new(),
        term: number(&status, "term").unwrap_or(0),
        applied_millis: itself
            .and_then(|member| member.get_datetime("optimeDate").ok())
            .map_or(0, |time| time.timestamp_millis()),
        newest_entry: optime.map_or((0, 0), timestamp),
        newest_term: optime.and_then(|optime| number(optime, "t")).unwrap_or(0),
        oldest_entry: if state == State::Primary { oldest_entry(conn).await? } else { (0, 0) },
        too_stale: status.get_bool("tooStale").unwrap_or(false),
        has_standalone_data: config.is_none() && has_collections(conn).await?,
        config,
        unreachable: unreachable.map(|member| text(member, "name")).collect(),
    })
}

async fn oldest_entry(conn: &Connection) -> Result<(u32, u32), Error> {
    let first = doc! {"find": "oplog.rs", "limit": 1, "singleBatch": true, "projection": {"ts": 1}};
    Ok(find(conn, "local", first).await?.first().map_or((0, 0), timestamp))
}

/// The documents of a query that has a single batch.
pub async fn find(conn: &Connection, database: &str, query: Document) -> Result<Vec<Document>, Error> {
    let reply = conn.run(database, query).await?;
    let cursor = reply.get_document("cursor").map_err(|_| Error::MissingInReply("cursor"))?;
    Ok(documents(cursor, "firstBatch").cloned().collect())
}

fn timestamp(entry: &Document) -> (u32, u32) {
    entry.get_timestamp("ts").map_or((0, 0), |ts| (ts.time, ts.increment))
}

/// `None` from a member that has won an election and is still catching up, or that has just stepped down. It is alive.
async fn primary_config(conn: &Connection) -> Result<Option<Config>, Error> {
    let reply = match conn.run("admin", doc! {"replSetGetConfig": 1, "commitmentStatus": true}).await {
        Err(error) if error.has_code(&["NotWritablePrimary", "NotMaster"]) => return Ok(None),
        reply => reply?,
    };
    let stored = reply.get_document("config").map_err(|_| Error::MissingInReply("configuration"))?;
    Ok(Some(Config { committed: reply.get_bool("commitmentStatus").unwrap_or(false), ..config(stored)? }))
}

/// The collection has the truth in every state, even before mongod has loaded it.
async fn stored_config(conn: &Connection) -> Result<Option<Config>, Error> {
    let query = doc! {"find": "system.replset", "limit": 1, "singleBatch": true};
    find(conn, "local", query).await?.first().map(config).transpose()
}

fn config(stored: &Document) -> Result<Config, Error> {
    let member = |member: &Document| ConfigMember {
        host: text(member, "host"),
        votes: number(member, "votes") != Some(0),
        priority: json(member, "priority").as_f64().unwrap_or(1.0),
        tags: serde_json::from_value(json(member, "tags")).unwrap_or_default(),
        horizons: serde_json::from_value(json(member, "horizons")).unwrap_or_default(),
        hidden: member.get_bool("hidden").unwrap_or(false)
            || number(member, "secondaryDelaySecs").or(number(member, "slaveDelay")) > Some(0),
    };
    let members: Vec<ConfigMember> = documents(stored, "members").map(member).collect();
    let version = number(stored, "version").filter(|_| !members.is_empty());
    let version = version.ok_or(Error::IncompleteConfig)?;
    Ok(Config {
        term: number(stored, "term").unwrap_or(0),
        version,
        members,
        settings: json(stored, "settings"),
        committed: false,
    })
}

/// Outside a set mongod lists no databases, but it still counts its users' collections.
async fn has_collections(conn: &Connection) -> Result<bool, Error> {
    let status = conn.run("admin", doc! {"serverStatus": 1, "metrics": 0, "wiredTiger": 0}).await?;
    if !status.contains_key("catalogStats") {
        // Early releases of 4.4 do not count. Their log of starts shows whether the volume was ever used outside a set.
        let alone = doc! {"cmdLine.replication": {"$exists": false}};
        let query = doc! {"find": "startup_log", "filter": alone, "limit": 1, "singleBatch": true};
        return Ok(!find(conn, "local", query).await?.is_empty());
    }
    let count = |what: &str| number(status.get_document("catalogStats").ok()?, what);
    Ok(count("collections") != Some(0) || count("timeseries").is_some_and(|count| count > 0))
}

pub async fn accounts(primary: &Connection) -> Result<Vec<Account>, Error> {
    let reply = primary.run("admin", doc! {"usersInfo": {"forAllDBs": true}}).await?;
    let account = |user: &Document| Account {
        name: text(user, "user"),
        db: text(user, "db"),
        roles: granted_roles(user).collect(),
        mechanisms: user
            .get_array("mechanisms")
            .into_iter()
            .flatten()
            .filter_map(Bson::as_str)
            .filter(|mechanism| *mechanism != "external")
            .map(str::to_owned)
            .collect(),
        password_digest: password_digest(user).map(str::to_owned),
    };
    Ok(documents(&reply, "users").map(account).collect())
}

pub fn password_digest(user: &Document) -> Option<&str> {
    user.get_document("customData").ok()?.get_str(DIGEST_KEY).ok()
}

pub async fn roles(primary: &Connection) -> Result<Vec<RoleDefinition>, Error> {
    let stored =
        find(primary, "admin", doc! {"find": "system.roles", "singleBatch": true, "batchSize": 100_000}).await?;
    let role = |stored: &Document| CustomRole {
        role: text(stored, "role"),
        db: text(stored, "db"),
        privileges: serde_json::from_value(json(stored, "privileges")).unwrap_or_default(),
        roles: granted_roles(stored).collect(),
        authentication_restrictions: serde_json::from_value(json(stored, "authenticationRestrictions"))
            .unwrap_or_default(),
    };
    Ok(stored.iter().map(|stored| RoleDefinition::new(&role(stored))).collect())
}

fn granted_roles(holder: &Document) -> impl Iterator<Item = Role> {
    documents(holder, "roles").map(|role| Role { name: text(role, "role"), db: text(role, "db") })
}

pub async fn compatibility(primary: &Connection) -> Result<Option<Compatibility>, Error> {
    let reply = primary.run("admin", doc! {"getParameter": 1, "featureCompatibilityVersion": 1}).await?;
    let found = json(&reply, "featureCompatibilityVersion");
    let series = found["version"].as_str().and_then(Series::parse);
    Ok(series.map(|series| Compatibility { series, changing: found["targetVersion"].is_string() }))
}

pub async fn write_concern(primary: &Connection) -> Result<Option<WriteConcern>, Error> {
    Ok(write_concern_in(&primary.run("admin", doc! {"getDefaultRWConcern": 1}).await?))
}

/// `None` is mongod's own `w: 1`.
pub fn write_concern_in(defaults: &Document) -> Option<WriteConcern> {
    let concern = defaults.get_document("defaultWriteConcern").ok()?;
    Some(WriteConcern {
        is_majority: text(concern, "w") == "majority",
        is_ours: number(concern, "wtimeout") == Some(OUR_TIMEOUT_MILLIS.into()),
    })
}

fn json(document: &Document, key: &str) -> Value {
    serde_json::to_value(document.get(key)).unwrap_or_default()
}

pub fn documents<'a>(document: &'a Document, key: &str) -> impl Iterator<Item = &'a Document> + use<'a> {
    document.get_array(key).ok().into_iter().flatten().filter_map(Bson::as_document)
}

/// mongod picks the width of a number as it likes.
pub fn number(document: &Document, key: &str) -> Option<i64> {
    match document.get(key)? {
        Bson::Int32(number) => Some((*number).into()),
        Bson::Int64(number) => Some(*number),
        Bson::Double(number) => Some(*number as i64),
        _ => None,
    }
}

fn text(document: &Document, key: &str) -> String {
    document.get_str(key).unwrap_or_default().to_owned()
}
