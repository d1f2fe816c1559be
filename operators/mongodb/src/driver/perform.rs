//! The commands behind each step.

use std::time::Instant;

use mongodb::bson::{Document, doc, serialize_to_document};

use super::error::Error;
use super::reconfigure::{changed, keep_write_concern, set_drain, set_write_concern};
use super::{Mongods, accounts};
use crate::series::Series;
use crate::step::{Change, Step};

/// How long mongod may wait for a majority. Past it the change may or may not stand, and the next report tells.
const MAJORITY_LIMIT_MILLIS: i32 = 10_000;

pub fn majority() -> Document {
    doc! {"w": "majority", "wtimeout": MAJORITY_LIMIT_MILLIS}
}

impl Mongods {
    pub(super) async fn take(&mut self, step: &Step) -> Result<(), Error> {
        let links = &self.links;
        let link = |ordinal: &u32| links.get(ordinal).ok_or(Error::Disconnected);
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
                link(primary)?
                    .run("admin", doc! {"replSetReconfig": config, "maxTimeMS": MAJORITY_LIMIT_MILLIS})
                    .await?;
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
                accounts::put(link(primary)?, account, password.as_ref(), *exists).await?;
            }
            Step::PutRole { primary, role, exists } => {
                let verb: &str = if *exists { "updateRole" } else { "createRole" };
                let mut command: Document = doc! {verb: &role.name, "writeConcern": majority()};
                command.extend(serialize_to_document(&role.fields()).map_err(|_| Error::EncodeRole)?);
                link(primary)?.run(&role.db, command).await?;
            }
            Step::DropRole { primary, role } => {
                link(primary)?.run(&role.db, doc! {"dropRole": &role.name, "writeConcern": majority()}).await?;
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
            Step::ReloadCertificates { ordinals } => self.reload(ordinals).await?,
            Step::SetWriteConcern { primary, is_majority } => set_write_concern(link(primary)?, *is_majority).await?,
            Step::DropUser { primary, account } => {
                link(primary)?.run(&account.db, doc! {"dropUser": &account.name, "writeConcern": majority()}).await?;
            }
        }
        Ok(())
    }

    /// One that fails holds up no other.
    async fn reload(&mut self, ordinals: &[u32]) -> Result<(), Error> {
        self.reloads.attempted(Instant::now());
        let mut outcome: Result<(), Error> = Ok(());
        // Only a new connection is shown the new certificates, so each link is dropped.
        for link in ordinals.iter().filter_map(|ordinal| self.links.remove(ordinal)) {
            match link.run("admin", doc! {"rotateCertificates": 1}).await {
                Ok(_) => self.reloads.succeeded(&link.endpoint.pod.uid, Instant::now()),
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }
}
