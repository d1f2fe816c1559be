//! Which ACLs there should be. This does no I/O.
//!
//! A principal that has something from the spec also has a mark, which is an ACL that allows nothing of use. That tells it
//! from what tenants have granted, once it has left the spec.

use std::collections::BTreeSet;

use super::task::Access;
use super::topology::{INTERNAL_TOPICS, OWN_TOPICS};
use Operation::*;
use Resource::*;

/// How the names of the brokers and of Strimzi's operators end. They are super users.
pub const STRIMZIS_OWN: &str = ",O=io.strimzi";
/// Kafka's right to alter the cluster is the one to manage ACLs. It does not cover the brokers' configuration.
pub const OWNER_RIGHTS: [(Resource, Operation); 6] = [
    (Topic, All),
    (Group, All),
    (TransactionalId, All),
    (Cluster, Alter),
    (Cluster, Describe),
    (Cluster, DescribeConfigs),
];
pub const LITERAL: i8 = 3;
const PREFIXED: i8 = 4;
pub const DENY: i8 = 2;
const ALLOW: i8 = 3;
const OWNER_MARK: &str = "evenkeel.dev/owner";
const ACCOUNT_MARK: &str = "evenkeel.dev/service-account";

/// With Kafka's numbers, and Strimzi's names.
#[derive(Clone, Copy, Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Resource {
    Topic = 2,
    Group = 3,
    Cluster = 4,
    TransactionalId = 5,
}

#[derive(Clone, Copy, Debug, serde::Serialize)]
pub enum Operation {
    All = 2,
    Write = 4,
    Create = 5,
    Delete = 6,
    Alter = 7,
    Describe = 8,
    ClusterAction = 9,
    DescribeConfigs = 10,
    AlterConfigs = 11,
}

/// As Kafka has it, since a tenant's may be of any kind.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Acl {
    pub resource: i8,
    pub name: String,
    pub pattern: i8,
    pub principal: String,
    pub host: String,
    pub operation: i8,
    pub permission: i8,
}

/// The ACLs to add, and those to remove.
pub fn changes(live: &BTreeSet<Acl>, access: &Access, is_full: bool) -> (Vec<Acl>, Vec<Acl>) {
    let owner = |user: &str| {
        OWNER_RIGHTS
            .map(|(resource, operation)| allow(user, resource, operation))
            .into_iter()
            .chain([mark(OWNER_MARK, user)])
    };
    let mut wanted = BTreeSet::from_iter(guards().chain(limit().filter(|_| is_full)));
    wanted.extend(access.owners.iter().flat_map(|user| owner(user)));
    wanted.extend(access.accounts.iter().map(|(user, _)| mark(ACCOUNT_MARK, user)));
    let ours = marked(live, OWNER_MARK).flat_map(owner).chain(accounts(live).map(|user| mark(ACCOUNT_MARK, user)));
    let surplus = ours.chain(limit()).filter(|acl| live.contains(acl) && !wanted.contains(acl)).collect();
    (wanted.difference(live).cloned().collect(), surplus)
}

/// The service accounts that have been made.
pub fn accounts(live: &BTreeSet<Acl>) -> impl Iterator<Item = &str> {
    marked(live, ACCOUNT_MARK)
}

fn marked<'a>(live: &'a BTreeSet<Acl>, name: &'a str) -> impl Iterator<Item = &'a str> {
    live.iter().filter_map(move |acl| acl.principal.strip_prefix("User:").filter(|user| *acl == mark(name, user)))
}

/// A denial beats any grant that an owner makes.
fn guards() -> impl Iterator<Item = Acl> {
    let internal = INTERNAL_TOPICS.into_iter().flat_map(|topic| {
        [Write, Create, Delete, Alter, AlterConfigs]
            .map(|operation| Acl { name: topic.to_owned(), ..deny(Topic, operation) })
    });
    let own = Acl { name: OWN_TOPICS.to_owned(), pattern: PREFIXED, ..deny(Topic, All) };
    internal.chain([own, deny(Cluster, AlterConfigs), deny(Cluster, ClusterAction)])
}

/// To alter a topic is to add partitions to it.
fn limit() -> impl Iterator<Item = Acl> {
    [deny(Cluster, Create), deny(Topic, Create), deny(Topic, Alter)].into_iter()
}

fn allow(user: &str, resource: Resource, operation: Operation) -> Acl {
    Acl {
        resource: resource as i8,
        name: if matches!(resource, Cluster) { "kafka-cluster" } else { "*" }.to_owned(),
        pattern: LITERAL,
        principal: format!("User:{user}"),
        host: "*".to_owned(),
        operation: operation as i8,
        permission: ALLOW,
    }
}

fn deny(resource: Resource, operation: Operation) -> Acl {
    Acl { permission: DENY, ..allow("*", resource, operation) }
}

fn mark(name: &str, user: &str) -> Acl {
    Acl { name: name.to_owned(), ..allow(user, TransactionalId, Describe) }
}
