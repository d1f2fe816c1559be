//! SCRAM-SHA-256 (RFC 7677) as the members' own account. The driver logs in to every member but an arbiter.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mongodb::Database;
use mongodb::bson::spec::BinarySubtype;
use mongodb::bson::{Binary, Document, doc};
use sha2::{Digest, Sha256};

use super::credentials::{keys, random, sign};
use super::error::Error;

/// mongod asks for 15,000.
const MAX_ROUNDS: u32 = 200_000;

/// Logs in the one connection of `local`'s client.
pub async fn log_in(local: &Database, key: &str) -> Result<(), Error> {
    let nonce = BASE64_STANDARD.encode(random(24)?);
    let first = format!("n=__system,r={nonce}");
    let start = doc! {
        "saslStart": 1,
        "mechanism": "SCRAM-SHA-256",
        "payload": binary(format!("n,,{first}")),
        "options": {"skipEmptyExchange": true},
    };
    let challenge = local.run_command(start).await?;
    // The server chooses how much work this is.
    let (key, text) = (key.to_owned(), payload(&challenge).to_owned());
    let responding = tokio::task::spawn_blocking(move || respond(&key, &nonce, &first, &text));
    let (response, signature) = responding.await.ok().flatten().ok_or(Error::ScramReply)?;
    let finish =
        doc! {"saslContinue": 1, "conversationId": challenge.get("conversationId"), "payload": binary(response)};
    (payload(&local.run_command(finish).await?) == signature).then_some(()).ok_or(Error::ScramReply)
}

/// Our last message, and the server's last if it has the key too.
fn respond(key: &str, nonce: &str, first: &str, challenge: &str) -> Option<(String, String)> {
    let field = |name: &str| challenge.split(',').find_map(|field| field.strip_prefix(name));
    let joint_nonce = field("r=").filter(|joint| joint.starts_with(nonce))?;
    let rounds: u32 = field("i=")?.parse().ok().filter(|rounds| (4096..=MAX_ROUNDS).contains(rounds))?;
    let (client_key, server_key) = keys::<Sha256>(key, &BASE64_STANDARD.decode(field("s=")?).ok()?, rounds)?;

    let last = format!("c=biws,r={joint_nonce}");
    let exchange = format!("{first},{challenge},{last}");
    let mask = sign::<Sha256>(&Sha256::digest(&client_key), &exchange)?;
    let proof: Vec<u8> = client_key.iter().zip(mask).map(|(byte, mask)| byte ^ mask).collect();
    let signature = sign::<Sha256>(&server_key, &exchange)?;
    Some((format!("{last},p={}", BASE64_STANDARD.encode(proof)), format!("v={}", BASE64_STANDARD.encode(signature))))
}

fn binary(text: String) -> Binary {
    Binary { subtype: BinarySubtype::Generic, bytes: text.into() }
}

fn payload(reply: &Document) -> &str {
    reply.get_binary_generic("payload").ok().and_then(|bytes| str::from_utf8(bytes).ok()).unwrap_or_default()
}
