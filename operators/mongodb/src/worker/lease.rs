//! One restore at a time in a set, and what each has done so far. Both are kept in the set itself.

use std::convert::Infallible;
use std::time::Duration;

use mongodb::bson::{Bson, deserialize_from_document, doc, serialize_to_document};
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep, timeout_at};

use super::failure::Failure;
use super::mongo::Mongo;
use super::position::Position;
use super::report::{Outcome, Reporter};
use super::selection::Scope;

const COLLECTION: &str = "evenkeel.restores";
/// No resource can have this name.
const LEASE: &str = "/lease";
const RENEWAL: Duration = Duration::from_secs(3);
/// A holder that cannot renew stops well before another may begin.
const GIVE_UP: Duration = Duration::from_secs(20);
const EXPIRY_MILLIS: i32 = 30_000;

/// What a restore of some name has done. It is written before the first change.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub uid: String,
    /// The digest of what was asked for.
    pub request: String,
    /// The backup and the last position. "The latest" must not come to include what an earlier attempt has dropped.
    pub route: (String, Position),
    /// While it is unfinished, all that is in here is its own.
    pub scope: Option<Scope>,
    pub is_done: bool,
}

pub struct Lease<'a> {
    mongo: &'a Mongo,
    holder: String,
}

impl<'a> Lease<'a> {
    /// A container that restarts is the same holder, since its processes have all ended.
    pub async fn acquire(mongo: &'a Mongo, reporter: &Reporter) -> Result<Self, Failure> {
        let lease =
            Self { mongo, holder: std::env::var("HOSTNAME").unwrap_or_else(|_| std::process::id().to_string()) };
        let fresh = doc! {"q": {"_id": LEASE}, "u": {"$setOnInsert": {"holder": Bson::Null}}, "upsert": true};
        mongo.write("admin", doc! {"update": COLLECTION, "updates": [fresh]}).await?;
        if !lease.renew().await? {
            reporter.stage("waiting for another restore into this set to end");
            while !lease.renew().await? {
                sleep(RENEWAL).await;
            }
        }
        Ok(lease)
    }

    /// Runs `work`, and drops it if the lease is lost.
    pub async fn guard<T>(self, work: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
        let outcome = tokio::select! { outcome = work => outcome, Err(lost) = self.keep() => return Err(lost) };
        let release = doc! {"q": {"_id": LEASE, "holder": &self.holder}, "u": {"$set": {"holder": Bson::Null}}};
        // Otherwise it expires.
        let _ = self.mongo.run("admin", doc! {"update": COLLECTION, "updates": [release]}).await;
        outcome
    }

    async fn keep(&self) -> Result<Infallible, Failure> {
        let mut deadline = Instant::now() + GIVE_UP;
        loop {
            sleep(RENEWAL).await;
            let asked = Instant::now();
            match timeout_at(deadline, self.renew()).await {
                Ok(Ok(true)) => deadline = asked + GIVE_UP,
                Ok(Err(_)) if asked < deadline => {}
                _ => return Err(Failure::interrupted("the restore lost touch with the set's primary")),
            }
        }
    }

    /// It does not wait for a majority, which a heavy restore can leave far behind. A failover ends the attempt anyway.
    async fn renew(&self) -> Result<bool, Failure> {
        let has_expired = doc! {"$expr": {"$lt": ["$renewed", {"$subtract": ["$$NOW", EXPIRY_MILLIS]}]}};
        let is_ours = doc! {"holder": {"$in": [&self.holder, Bson::Null]}};
        let change = doc! {"$set": {"holder": &self.holder}, "$currentDate": {"renewed": true}};
        let update = doc! {"q": {"_id": LEASE, "$or": [is_ours, has_expired]}, "u": change};
        let command = doc! {"update": COLLECTION, "updates": [update], "writeConcern": {"w": 1}};
        Ok(self.mongo.run("admin", command).await?.get_i32("n")? == 1)
    }
}

impl Record {
    pub async fn read(mongo: &Mongo, name: &str) -> Result<Option<Self>, Failure> {
        let found = mongo.all("admin", doc! {"find": COLLECTION, "filter": {"_id": name}}).await?.pop();
        Ok(found.map(deserialize_from_document).transpose()?)
    }

    pub async fn write(&self, mongo: &Mongo, name: &str) -> Result<(), Failure> {
        let update = doc! {"q": {"_id": name}, "u": serialize_to_document(self)?, "upsert": true};
        mongo.write("admin", doc! {"update": COLLECTION, "updates": [update]}).await.map(drop)
    }

    /// Keeps unfinished restores from ever clearing what another is about to put in `scope`.
    pub async fn disown(mongo: &Mongo, Scope { database, collection }: &Scope) -> Result<(), Failure> {
        let mut overlaps = doc! {"scope": {"$ne": Bson::Null}};
        for (field, name) in [("scope.database", database), ("scope.collection", collection)] {
            name.as_ref().map(|name| overlaps.insert(field, doc! {"$in": [name, Bson::Null]}));
        }
        let update = doc! {"q": overlaps, "u": {"$set": {"scope": Bson::Null}}, "multi": true};
        mongo.write("admin", doc! {"update": COLLECTION, "updates": [update]}).await.map(drop)
    }

    pub fn outcome(self) -> Outcome {
        Outcome { backup: self.route.0, time: self.route.1.0, request: self.request }
    }
}
