//! A direct connection to one mongod, so that checks do not depend on the operator's status.

use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Result, bail};
use mongodb::Client;
use mongodb::bson::{Bson, Document, doc};
use mongodb::options::{AuthMechanism, ClientOptions, Credential, Tls, TlsOptions};

/// A connection as the members' own account.
pub struct Mongod(Client);

impl Mongod {
    /// Fails at once if nothing listens. No certificate names an address, so none is verified.
    pub async fn connect(address: SocketAddr, key: &str, tls: bool) -> Result<Self> {
        tokio::time::timeout(Duration::from_secs(1), tokio::net::TcpStream::connect(address)).await??;
        let credential = Credential::builder().username("__system".to_owned()).password(key.to_owned());
        let options = ClientOptions::builder()
            .hosts(vec![address.into()])
            .direct_connection(true)
            .tls(tls.then(|| Tls::Enabled(TlsOptions::builder().allow_invalid_certificates(true).build())))
            .credential(credential.source("local".to_owned()).mechanism(AuthMechanism::ScramSha256).build())
            .server_selection_timeout(Duration::from_secs(5));
        Ok(Self(Client::with_options(options.build())?))
    }

    /// Runs a command on `admin`.
    pub async fn run(&self, command: Document) -> Result<Document> {
        Ok(self.0.database("admin").run_command(command).await?)
    }

    /// A digest of all that it has in a database.
    pub async fn digest(&self, database: &str) -> Result<String> {
        Ok(self.0.database(database).run_command(doc! {"dbHash": 1}).await?.get_str("md5")?.to_owned())
    }

    /// Whether it accepts writes.
    pub async fn is_primary(&self) -> Result<bool> {
        Ok(self.run(doc! {"hello": 1}).await?.get_bool("isWritablePrimary")?)
    }

    /// The replica set's configuration.
    pub async fn config(&self) -> Result<Document> {
        Ok(self.run(doc! {"replSetGetConfig": 1}).await?.get_document("config")?.clone())
    }

    /// Each member's votes, in the configuration's order.
    pub async fn votes(&self) -> Result<Vec<i32>> {
        let config = self.config().await?;
        config
            .get_array("members")?
            .iter()
            .filter_map(Bson::as_document)
            .map(|member| Ok(member.get_i32("votes")?))
            .collect()
    }

    /// The number of the latest election.
    pub async fn term(&self) -> Result<i64> {
        Ok(self.run(doc! {"replSetGetStatus": 1}).await?.get_i64("term")?)
    }

    /// One attempt to become the primary. It fails until that has happened.
    pub async fn take_over_from(&self, others: &[Self]) -> Result<()> {
        let elected = self.is_primary().await?;
        let mut primary: Option<&Self> = None;
        for other in others {
            if other.is_primary().await? {
                primary = Some(other);
            } else {
                other.run(doc! {"replSetFreeze": if elected { 0 } else { 60 }}).await?;
            }
        }
        match primary {
            None if elected => return Ok(()),
            None => drop(self.run(doc! {"replSetStepUp": 1}).await?),
            Some(primary) => {
                self.run(doc! {"replSetFreeze": 0}).await?;
                primary.run(doc! {"replSetStepDown": 60}).await?;
            }
        }
        bail!("it is not the primary yet")
    }
}
