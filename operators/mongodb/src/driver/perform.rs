//! The commands behind each step.

use std::time::Instant;

use mongodb::bson::{Document, doc, serialize_to_document};

use super::error::Error;
use super::reconfigure::{changed, of_survivors, pin_write_concern, readdressed, set_drain, set_write_concern};
use super::{MongoDriver, accounts};
use crate::replica_config::CATCH_UP_MILLIS;
use crate::series::Series;
use crate::step::{Change, Step};

/// How long mongod may wait for a majority. Past it the change may or may not stand, and the next report tells.
const MAJORITY_TIMEOUT_MILLIS: i32 = 10_000;

pub fn majority() -> Document {
    doc! {"w": "majority", "wtimeout": MAJORITY_TIMEOUT_MILLIS}
}

impl MongoDriver {
    pub(super) async fn take(&mut self, step: &Step) -> Result<(), Error> {
        let connections = &self.connections;
        let conn = |ordinal: &u32| connections.get(ordinal).ok_or(Error::Disconnected);
        match step {
            // A set of one elects itself at once, where a larger one would wait out an election timeout.
            Step::Initiate { ordinal, set, host } => {
                let settings = doc! {"catchUpTimeoutMillis": CATCH_UP_MILLIS};
                let config = doc! {"_id": set, "members": [{"_id": ordinal, "host": host}], "settings": settings};
                conn(ordinal)?.run("admin", doc! {"replSetInitiate": config}).await?;
            }
            Step::Reconfigure { primary, version, ordinal, host, change } => {
                if let Change::Add { drain_millis, .. } | Change::AddArbiter { drain_millis, .. } = change {
                    set_drain(connections.get(ordinal), *drain_millis).await;
                }
                let reply = conn(primary)?.run("admin", doc! {"replSetGetConfig": 1}).await?;
                let config = changed(&reply, *version, *ordinal, host, change)?;
                pin_write_concern(conn(primary)?, [reply.get_document("config").ok(), Some(&config)]).await?;
                let command = doc! {"replSetReconfig": config, "maxTimeMS": MAJORITY_TIMEOUT_MILLIS};
                conn(primary)?.run("admin", command).await?;
                if let Change::Remove = change {
                    // No client uses it now, so there is nothing to drain and its pod can go at once.
                    set_drain(connections.get(ordinal), 0).await;
                }
            }
            Step::Force { ordinal, version, survivors } => {
                let reply = conn(ordinal)?.run("admin", doc! {"replSetGetConfig": 1}).await?;
                let config = of_survivors(&reply, *version, survivors)?;
                conn(ordinal)?.run("admin", doc! {"replSetReconfig": config, "force": true}).await?;
            }
            Step::ForcePorts { ordinal, version, hosts } => {
                let reply = conn(ordinal)?.run("admin", doc! {"replSetGetConfig": 1}).await?;
                let config = readdressed(&reply, *version, hosts)?;
                conn(ordinal)?.run("admin", doc! {"replSetReconfig": config, "force": true}).await?;
            }
            Step::HandOver { primary, successor } => {
                // It may be barred from election by having stepped down itself.
                conn(successor)?.run("admin", doc! {"replSetFreeze": 0}).await?;
                conn(primary)?.run("admin", doc! {"replSetStepDown": 15, "secondaryCatchUpPeriodSecs": 10}).await?;
            }
            Step::PutUser { primary, account, password, exists } => {
                accounts::put(conn(primary)?, account, password.as_ref(), *exists).await?;
            }
            Step::PutRole { primary, role, exists } => {
                let verb = if *exists { "updateRole" } else { "createRole" };
                let mut command = doc! {verb: &role.name, "writeConcern": majority()};
                command.extend(serialize_to_document(&role.fields()).map_err(|_| Error::EncodeRole)?);
                conn(primary)?.run(&role.db, command).await?;
            }
            Step::DropRole { primary, role } => {
                conn(primary)?.run(&role.db, doc! {"dropRole": &role.name, "writeConcern": majority()}).await?;
            }
            Step::SetCompatibility { primary, series } => {
                let mut command = doc! {"setFeatureCompatibilityVersion": series.to_string()};
                if Series::of_release(&conn(primary)?.version) >= Some(Series(7, 0)) {
                    command.insert("confirm", true);
                }
                conn(primary)?.run("admin", command).await?;
            }
            Step::RaiseTlsMode { ordinal, mode } => {
                conn(ordinal)?.run("admin", doc! {"setParameter": 1, "tlsMode": mode.name()}).await?;
            }
            Step::ReloadCertificates { ordinals } => self.reload(ordinals).await?,
            Step::SetWriteConcern { primary, is_majority } => set_write_concern(conn(primary)?, *is_majority).await?,
            Step::DropUser { primary, account } => {
                conn(primary)?.run(&account.db, doc! {"dropUser": &account.name, "writeConcern": majority()}).await?;
            }
        }
        Ok(())
    }

    /// A member that fails does not keep the others from reloading.
    async fn reload(&mut self, ordinals: &[u32]) -> Result<(), Error> {
        self.reloads.attempted(Instant::now());
        let mut outcome = Ok(());
        // Only a new connection is shown the new certificates, so each is dropped.
        for conn in ordinals.iter().filter_map(|ordinal| self.connections.remove(ordinal)) {
            match conn.run("admin", doc! {"rotateCertificates": 1}).await {
                Ok(_) => self.reloads.succeeded(&conn.endpoint.pod.uid, Instant::now()),
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }
}
