//! A stand-in for an identity provider. It serves its key over HTTPS, and signs whatever a test asks for.

use std::fs;
use std::path::Path;

use anyhow::Result;
use aws_lc_rs::rand::SystemRandom;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, KeyPair};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD as BASE64;
use evenkeel_testkit::process::Daemon;
use serde_json::{Value, json};

use super::authority::Authority;
use crate::node::ADDRESS;

/// It stops when this is dropped.
pub struct Issuer {
    /// The `oauth` of an instance that trusts it, and that asks for the audience `kafka`.
    pub oauth: Value,
    key: EcdsaKeyPair,
    _server: Daemon,
}

impl Issuer {
    /// Runs inside the node.
    pub fn start(dir: &Path, port: u16) -> Result<Self> {
        let (key, authority) = (EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING)?, Authority::new()?);
        let (x, y) = key.public_key().as_ref()[1..].split_at(32);
        let public = json!({"kty": "EC", "crv": "P-256", "use": "sig", "kid": "1", "x": BASE64.encode(x), "y": BASE64.encode(y)});
        let body = json!({"keys": [public]}).to_string();
        fs::create_dir_all(dir)?;
        let head = format!("HTTP/1.0 200 OK\r\nContent-Type: application/json\r\nContent-Length: {}", body.len());
        fs::write(dir.join("keys"), format!("{head}\r\n\r\n{body}"))?;
        fs::write(dir.join("issuer.pem"), authority.issue("issuer", vec![ADDRESS.to_string()])?)?;
        let mut server = Daemon::command("openssl");
        server
            .args(["s_server", "-HTTP", "-cert", "issuer.pem", "-accept", &format!("{ADDRESS}:{port}")])
            .current_dir(dir);
        let url = format!("https://{ADDRESS}:{port}");
        let oauth = json!({
            "jwksEndpointURI": format!("{url}/keys"),
            "validIssuerEndpointURI": url,
            "tlsTrustedCertificate": authority.pem(),
            "userNameClaim": "preferred_username",
            "audience": "kafka",
        });
        Ok(Self { oauth, key, _server: Daemon::spawn(server, dir.join("issuer.log"))? })
    }

    /// A token that lasts for a day.
    pub fn token(&self, name: &str, audience: Value) -> Result<String> {
        let (issuer, now) = (&self.oauth["validIssuerEndpointURI"], crate::backup::now().as_secs());
        let claims = json!({"iss": issuer, "aud": audience, "sub": "1", "preferred_username": name, "typ": "Bearer", "exp": now + 86_400});
        let signed =
            [json!({"alg": "ES256", "kid": "1"}), claims].map(|part| BASE64.encode(part.to_string())).join(".");
        let signature = self.key.sign(&SystemRandom::new(), signed.as_bytes())?;
        Ok(format!("{signed}.{}", BASE64.encode(signature)))
    }
}
