//! A login to a replica set, or to one of its members, with the members' own key.

use std::time::Duration;

use futures::TryStreamExt;
use mongodb::Client;
use mongodb::bson::{Document, doc};
use mongodb::error::ErrorKind;
use mongodb::options::{ClientOptions, Credential};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use super::failure::Failure;
use super::task::Set;
use crate::keyfile::Keys;

/// With them, a dead primary is given up on in ten seconds.
const TIMEOUTS: &str = "connectTimeoutMS=5000&heartbeatFrequencyMS=5000&serverSelectionTimeoutMS=20000";
const MAJORITY_TIMEOUT: Duration = Duration::from_secs(300);

pub struct Mongo {
    pub client: Client,
    /// It has no password.
    pub uri: String,
    pub key: Option<String>,
}

impl Mongo {
    pub async fn to_set(set: &Set) -> Result<Self, Failure> {
        Self::open(set, &format!("{}/?replicaSet={}", set.seeds.join(","), escaped(&set.name))).await
    }

    pub async fn to_member(set: &Set, host: &str) -> Result<Self, Failure> {
        Self::open(set, &format!("{host}/?directConnection=true&readPreference=secondaryPreferred")).await
    }

    /// The keyfile is read anew, since it may have been rotated. The older of two keys is the one that every member has.
    async fn open(set: &Set, place: &str) -> Result<Self, Failure> {
        let tls =
            set.authorities.as_ref().map(|file| format!("&tls=true&tlsCAFile={}", escaped(&file.to_string_lossy())));
        let uri = format!("mongodb://{place}&appName=evenkeel-backup&{TIMEOUTS}{}", tls.unwrap_or_default());
        let mut options = ClientOptions::parse(&uri).await?;
        let Some(file) = &set.keyfile else {
            return Ok(Self { client: Client::with_options(options)?, uri, key: None });
        };
        let mut refusal = Failure::interrupted("the set's keyfile has no key");
        let keys = Keys::parse(&std::fs::read(file)?).unwrap_or_default();
        for key in Vec::from_iter(keys.newest_first()).into_iter().rev() {
            let login = Credential::builder().username("__system".to_owned()).source("local".to_owned());
            options.credential = Some(login.password(key.to_owned()).build());
            let client = Client::with_options(options.clone())?;
            match client.database("admin").run_command(doc! {"ping": 1}).await {
                Err(error) if matches!(*error.kind, ErrorKind::Authentication { .. }) => refusal = error.into(),
                outcome => return Ok(outcome.map(|_| Self { client, uri, key: Some(key.to_owned()) })?),
            }
        }
        Err(refusal)
    }

    pub async fn run(&self, database: &str, command: Document) -> Result<Document, Failure> {
        Ok(self.client.database(database).run_command(command).await?)
    }

    /// Returns once a majority has the change, so that no failover can undo it.
    pub async fn write(&self, database: &str, mut command: Document) -> Result<Document, Failure> {
        command.insert("writeConcern", majority());
        acknowledged(self.run(database, command).await?)
    }

    pub async fn all(&self, database: &str, command: Document) -> Result<Vec<Document>, Failure> {
        Ok(self.client.database(database).run_cursor_command(command).await?.try_collect().await?)
    }

    /// mongod's `replicaSetId`.
    pub async fn set_id(&self) -> Result<String, Failure> {
        let reply = self.run("admin", doc! {"replSetGetConfig": 1}).await?;
        Ok(reply.get_document("config")?.get_document("settings")?.get_object_id("replicaSetId")?.to_hex())
    }

    /// Each namespace, and whether it is a view. A time series is a view of the collection that has its buckets.
    pub async fn namespaces(&self) -> Result<Vec<(String, bool)>, Failure> {
        let mut namespaces: Vec<(String, bool)> = Vec::new();
        for database in self.client.list_database_names().await? {
            for found in self.all(&database, doc! {"listCollections": 1, "nameOnly": true}).await? {
                namespaces
                    .push((format!("{database}.{}", found.get_str("name")?), found.get_str("type")? != "collection"));
            }
        }
        Ok(namespaces)
    }
}

pub fn majority() -> Document {
    doc! {"w": "majority", "wtimeout": MAJORITY_TIMEOUT.as_millis() as i64}
}

pub fn acknowledged(reply: Document) -> Result<Document, Failure> {
    let has_failed = ["writeConcernError", "writeErrors"].iter().any(|field| reply.contains_key(field));
    (!has_failed).then_some(reply).ok_or_else(|| Failure::interrupted("a majority of the set did not take a write"))
}

/// A namespace's database and collection.
pub fn split(namespace: &str) -> (&str, &str) {
    namespace.split_once('.').unwrap_or((namespace, ""))
}

fn escaped(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}
