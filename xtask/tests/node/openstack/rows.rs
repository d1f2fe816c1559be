//! A client of a Galera's Service that inserts rows, and later looks for each one that was acknowledged.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use mysql_async::prelude::Queryable;
use mysql_async::{Conn, OptsBuilder};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;
use xtask::openstack::Cloud;

use crate::support::until;

/// It is in each row, so that a capture can be searched for it.
pub const TEXT: &str = "a row in the clear";
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Default)]
pub struct Tally {
    pub acknowledged: BTreeSet<u64>,
    pub failures: Vec<String>,
    /// The pod that took each run of writes.
    pub servers: Vec<String>,
}

pub struct Rows {
    tally: Arc<Mutex<Tally>>,
    login: OptsBuilder,
    _task: AbortOnDropHandle<()>,
}

impl Rows {
    /// It has a user of its own, as an application does.
    pub async fn start(cloud: &Cloud, root_password: &str) -> Result<Self> {
        let address = cloud.get("service/openstack").await?["spec"]["clusterIP"].take();
        let server =
            OptsBuilder::default().ip_or_hostname(address.as_str().context("no address")?).prefer_socket(false);
        let root = server.clone().user(Some("root")).pass(Some(root_password));
        let setup = "CREATE DATABASE IF NOT EXISTS shop; CREATE TABLE IF NOT EXISTS shop.orders (id BIGINT PRIMARY KEY, note TEXT); \
                     GRANT ALL ON shop.* TO shop IDENTIFIED BY 'shop'";
        until("the table", async || Ok(Conn::new(root.clone()).await?.query_drop(setup).await?)).await?;

        let (login, tally) = (server.user(Some("shop")).pass(Some("shop")).db_name(Some("shop")), Arc::default());
        let task = AbortOnDropHandle::new(tokio::spawn(write_for_ever(login.clone(), Arc::clone(&tally))));
        let this = Self { tally, login, _task: task };
        this.progress().await.map(|()| this)
    }

    pub fn tally(&self) -> Tally {
        self.tally.lock().clone()
    }

    /// Waits for twenty more rows.
    pub async fn progress(&self) -> Result<()> {
        let wanted = self.tally.lock().acknowledged.len() + 20;
        until("more rows", async || {
            let tally = self.tally.lock();
            ensure!(tally.acknowledged.len() >= wanted, "the last failure was {:?}", tally.failures.last());
            Ok(())
        })
        .await
    }

    pub async fn assert_none_lost(&self) -> Result<()> {
        self.progress().await?;
        let acknowledged = self.tally().acknowledged;
        let stored: Vec<u64> = Conn::new(self.login.clone()).await?.query("SELECT id FROM orders").await?;
        assert_eq!(Vec::from_iter(acknowledged.difference(&stored.into_iter().collect())), [&0; 0]);
        Ok(())
    }
}

/// Like a pool, it keeps a connection for a while and then makes another.
async fn write_for_ever(login: OptsBuilder, tally: Arc<Mutex<Tally>>) {
    let mut pace = tokio::time::interval(Duration::from_millis(100));
    pace.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    for batch in 0_u64.. {
        pace.tick().await;
        let writing = async {
            let mut connection = Conn::new(login.clone()).await?;
            let server: String = connection.query_first("SELECT @@hostname").await?.unwrap_or_default();
            for id in batch * 10..batch * 10 + 10 {
                connection.query_drop(format!("INSERT INTO orders VALUES ({id}, '{TEXT}')")).await?;
                tally.lock().acknowledged.insert(id);
                pace.tick().await;
            }
            connection.disconnect().await?;
            anyhow::Ok(server)
        };
        let outcome = tokio::time::timeout(PATIENCE, writing).await.unwrap_or_else(|late| Err(late.into()));
        let mut tally = tally.lock();
        match outcome {
            Ok(server) if tally.servers.last() != Some(&server) => tally.servers.push(server),
            Ok(_) => {}
            Err(error) => tally.failures.push(format!("{error:#}")),
        }
    }
}
