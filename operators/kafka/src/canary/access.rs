//! Reads and writes the ACLs and the service accounts' logins.

use std::collections::BTreeSet;
use std::num::NonZeroU32;
use std::path::Path;

use aws_lc_rs::{pbkdf2, rand};
use kafka_protocol::messages::alter_user_scram_credentials_request::{
    ScramCredentialDeletion, ScramCredentialUpsertion,
};
use kafka_protocol::messages::create_acls_request::AclCreation;
use kafka_protocol::messages::delete_acls_request::DeleteAclsFilter;
use kafka_protocol::messages::{
    AlterUserScramCredentialsRequest, CreateAclsRequest, DeleteAclsRequest, DescribeAclsRequest,
    DescribeUserScramCredentialsRequest,
};
use tracing::info;

use super::acl::{self, Acl, STRIMZIS_OWN};
use super::connection::{Connection, Failure};
use super::task::Access;

const ANY: i8 = 1;
const SCRAM_SHA_512: i8 = 2;
/// As many as Strimzi's logins have.
const ITERATIONS: NonZeroU32 = NonZeroU32::new(4096).expect("it is not zero");

/// A password cannot be read back, so `sets_passwords` writes them all.
pub async fn keep(kafka: &mut Connection, access: &Access, is_full: bool, sets_passwords: bool) -> Result<(), Failure> {
    let live = acls(kafka).await?;
    let (missing, surplus) = acl::changes(&live, access, is_full);
    // A mark comes before its login and goes after it, so a crash leaves no login that is taken for a tenant's.
    create(kafka, missing).await?;
    let logins = logins(kafka).await?;
    let is_wanted = |user: &str| access.accounts.iter().any(|(wanted, _)| wanted == user);
    let is_former = |user: &str| !is_wanted(user) && acl::accounts(&live).any(|made| made == user);
    let deletions = logins.iter().filter(|user| is_former(user) || user.ends_with(STRIMZIS_OWN));
    let due = access.accounts.iter().filter(|(user, _)| sets_passwords || !logins.contains(user));
    let deletion = |user: &String| ScramCredentialDeletion::default().with_name(user.clone().into());
    let request = AlterUserScramCredentialsRequest::default()
        .with_deletions(deletions.map(|user| deletion(user).with_mechanism(SCRAM_SHA_512)).collect())
        .with_upsertions(due.map(|(user, file)| credential(user, file)).collect::<Result<_, _>>()?);
    if !request.deletions.is_empty() || !request.upsertions.is_empty() {
        info!(set = request.upsertions.len(), removed = request.deletions.len(), "changing logins");
        let reply = kafka.send(0, request).await?;
        kafka.check("a service account", reply.results.iter().map(|result| result.error_code))?;
    }
    delete(kafka, surplus).await
}

async fn acls(kafka: &mut Connection) -> Result<BTreeSet<Acl>, Failure> {
    let all = DescribeAclsRequest::default().with_resource_type_filter(ANY).with_pattern_type_filter(ANY);
    let all = all.with_resource_name_filter(None).with_principal_filter(None).with_host_filter(None);
    let (reply, mut live) = (kafka.send(3, all.with_operation(ANY).with_permission_type(ANY)).await?, BTreeSet::new());
    kafka.check("to list the ACLs", [reply.error_code])?;
    for resource in reply.resources {
        live.extend(resource.acls.iter().map(|acl| Acl {
            resource: resource.resource_type,
            name: resource.resource_name.to_string(),
            pattern: resource.pattern_type,
            principal: acl.principal.to_string(),
            host: acl.host.to_string(),
            operation: acl.operation,
            permission: acl.permission_type,
        }));
    }
    Ok(live)
}

async fn create(kafka: &mut Connection, acls: Vec<Acl>) -> Result<(), Failure> {
    if acls.is_empty() {
        return Ok(());
    }
    info!(count = acls.len(), denials = acls.iter().filter(|acl| acl.permission == acl::DENY).count(), "adding ACLs");
    let creation = |acl: Acl| {
        AclCreation::default()
            .with_resource_type(acl.resource)
            .with_resource_name(acl.name.into())
            .with_resource_pattern_type(acl.pattern)
            .with_principal(acl.principal.into())
            .with_host(acl.host.into())
            .with_operation(acl.operation)
            .with_permission_type(acl.permission)
    };
    let reply =
        kafka.send(3, CreateAclsRequest::default().with_creations(acls.into_iter().map(creation).collect())).await?;
    kafka.check("an ACL", reply.results.iter().map(|result| result.error_code))
}

async fn delete(kafka: &mut Connection, acls: Vec<Acl>) -> Result<(), Failure> {
    if acls.is_empty() {
        return Ok(());
    }
    info!(count = acls.len(), "removing ACLs");
    let filter = |acl: Acl| {
        DeleteAclsFilter::default()
            .with_resource_type_filter(acl.resource)
            .with_resource_name_filter(Some(acl.name.into()))
            .with_pattern_type_filter(acl.pattern)
            .with_principal_filter(Some(acl.principal.into()))
            .with_host_filter(Some(acl.host.into()))
            .with_operation(acl.operation)
            .with_permission_type(acl.permission)
    };
    let reply =
        kafka.send(3, DeleteAclsRequest::default().with_filters(acls.into_iter().map(filter).collect())).await?;
    kafka.check("to remove an ACL", reply.filter_results.iter().map(|result| result.error_code))
}

async fn logins(kafka: &mut Connection) -> Result<BTreeSet<String>, Failure> {
    let reply = kafka.send(0, DescribeUserScramCredentialsRequest::default().with_users(None)).await?;
    kafka.check("to list the logins", [reply.error_code])?;
    let usable =
        reply.results.iter().filter(|user| user.credential_infos.iter().any(|it| it.mechanism == SCRAM_SHA_512));
    Ok(usable.map(|result| result.user.to_string()).collect())
}

fn credential(user: &str, file: &Path) -> Result<ScramCredentialUpsertion, Failure> {
    let (mut salt, mut salted) = (vec![0; 32], vec![0; 64]);
    let password = std::fs::read(file).ok().filter(|_| rand::fill(&mut salt).is_ok());
    let password = password.ok_or(Failure("the password of a service account cannot be read".to_owned()))?;
    pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA512, ITERATIONS, &salt, &password, &mut salted);
    Ok(ScramCredentialUpsertion::default()
        .with_name(user.to_owned().into())
        .with_mechanism(SCRAM_SHA_512)
        .with_iterations(ITERATIONS.get().cast_signed())
        .with_salt(salt.into())
        .with_salted_password(salted.into()))
}
