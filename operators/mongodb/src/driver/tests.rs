//! What the driver sends, and to whom. The servers are stand-ins on loopback, which only listen.

use std::sync::Arc;
use std::time::Duration;

use mongodb::bson::doc;
use rustls::ServerConfig;
use rustls::crypto::aws_lc_rs;
use rustls::pki_types::PrivateKeyDer;
use rustls::pki_types::pem::PemObject;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::credentials::Login;
use super::session::connect;
use super::verifier::MemberVerifier;
use crate::certificates::{Certificates, from_pem};
use crate::report::ProbeFailure;
use crate::step::Password;
use crate::tests::authority::{Authority, MEMBERS, Pair};

async fn verdict(certificates: &Certificates, handshake: Option<&Pair>) -> Result<(), ProbeFailure> {
    let acceptor = handshake.map(|Pair { certificate, key }| {
        let (chain, key) = (from_pem(certificate.as_bytes()), PrivateKeyDer::from_pem_slice(key.as_bytes()));
        let builder = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        TlsAcceptor::from(Arc::new(builder.with_single_cert(chain.unwrap(), key.unwrap()).unwrap()))
    });
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let serve = async {
        let (mut stream, _) = listener.accept().await.unwrap();
        match acceptor {
            Some(acceptor) => drop(acceptor.accept(stream).await),
            None => drop(stream.write_all(b"no TLS here").await),
        }
    };
    let verifier = Arc::new(MemberVerifier::new(certificates, "db-0", "db-svc.ns.svc."));
    let ((), outcome) = tokio::join!(serve, connect(listener.local_addr().unwrap(), "key", Some(verifier)));
    outcome.map(drop).map_err(|error| error.probe_failure())
}

#[tokio::test]
async fn only_a_server_that_could_be_the_member_gets_a_login_and_never_in_plain_text() {
    let (old, new, other) = (Authority::new("old"), Authority::new("new"), Authority::new("new"));
    let (expired, current) = (old.issue(MEMBERS, 2001), new.issue(MEMBERS, 3000));
    let [chain, authorities, previous_leaves, previous_authorities] =
        [&current.certificate, &new.pem(), &expired.certificate, &old.pem()]
            .map(|pem| from_pem(pem.as_bytes()).unwrap());
    let mut certificates = Certificates { chain, authorities, previous_leaves, previous_authorities };
    for pair in [&current, &expired, &old.issue(MEMBERS, 3000), &new.issue("db-0.db-svc.ns.svc.cluster.local", 3000)] {
        assert_eq!(verdict(&certificates, Some(pair)).await, Ok(()));
    }
    for pair in [
        other.issue(MEMBERS, 3000),
        new.issue(MEMBERS, 2001),
        new.issue("*.db-svc.neighbour.svc.cluster.local", 3000),
        new.issue("*.db-svc.ns.svc.example.test", 3000),
    ] {
        assert_eq!(verdict(&certificates, Some(&pair)).await, Err(ProbeFailure::Untrusted));
    }
    assert_eq!(verdict(&certificates, None).await, Err(ProbeFailure::Unreachable));

    (certificates.previous_leaves, certificates.previous_authorities) = Default::default();
    assert_eq!(verdict(&certificates, Some(&old.issue(MEMBERS, 3000))).await, Err(ProbeFailure::Untrusted));
}

#[tokio::test]
async fn a_pod_is_dialled_at_an_ipv6_address() {
    let Ok(listener) = TcpListener::bind("[::1]:0").await else {
        return eprintln!("NOT RUN: this machine has no IPv6 loopback");
    };
    let (client, _) = connect(listener.local_addr().unwrap(), "key", None).await.ok().unwrap();
    let greeted = async { listener.accept().await.unwrap().0.read_u32_le().await.unwrap() };
    assert!(tokio::time::timeout(Duration::from_secs(60), greeted).await.unwrap() > 0);
    drop(client);
}

#[test]
fn a_credential_is_kept_if_it_is_for_the_password_and_is_otherwise_salted_anew() {
    // The example of RFC 7677.
    let stored = doc! {
        "iterationCount": 4096,
        "salt": "W22ZaJ0SNY7soEsUEjb6gQ==",
        "storedKey": "WG5d8oPm3OtcPnkdi4Uo7BkeZkBFzpcXkuLmtbsT4qY=",
        "serverKey": "wfPLwcE6nTWhTAmQ7tl2KeoiWGPlZqQxSrmfPwDl2dU=",
    };
    let credential = |password: &str| {
        let login = Login { user: "user".to_owned(), password: Password(password.to_owned()) };
        login.credential("SCRAM-SHA-256", 5000, Some(&stored)).ok().unwrap()
    };
    assert_eq!([credential("pencil"), credential("pen\u{ad}cil")], [stored.clone(), stored.clone()]);
    let other = credential("pen");
    assert!(other.get("salt") != stored.get("salt") && other.get_i32("iterationCount").unwrap() == 5000);
}
