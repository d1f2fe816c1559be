//! MariaDB behind upstream's three kinds, and what its clients make and read of them.

pub mod account;
pub mod client;
pub mod database;
pub mod galera;
pub mod sql;

use evenkeel_blocks::build::{Strings, strings};

pub use account::Accounts;
pub use database::Databases;
pub use galera::Galeras;

const PORT: u16 = 3306;
const ROOT_PASSWORD_KEY: &str = "DbRootPassword";
const PASSWORD_KEY: &str = "DatabasePassword";
/// On a MariaDBDatabase: its Galera.
const INSTANCE_LABEL: &str = "dbName";
/// On a MariaDBAccount: its MariaDBDatabase.
const DATABASE_LABEL: &str = "mariaDBDatabaseName";

/// The labels by which clients find a Galera's Service.
fn service_labels(instance: &str) -> Strings {
    strings([("app", "mariadb"), ("cr", &format!("mariadb-{instance}"))])
}
