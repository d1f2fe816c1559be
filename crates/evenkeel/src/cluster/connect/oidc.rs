//! The auth provider `oidc`: an ID token, renewed at its issuer.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::Path;
use std::time::{Duration, SystemTime};

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use http::Request;
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use kube::client::Body;
use kube::config::AuthProviderConfig;
use kube::{Client, Config};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;
use tokio::sync::Mutex;
use tower::BoxError;
use tracing::warn;

use super::kubeconfig::{ORIGIN, certificates, data_or_file, default_files, proxy_from_environment, read_yaml, url};
use super::tls::tls;
use super::transport::{basic, sender};
use super::{ConnectError, Result, fail, is_near};
use crate::object::text;

const ISSUER_DEADLINE: Duration = Duration::from_secs(30);

/// The OIDC settings that have replaced those with this refresh token, which may be good only once.
static FROM_ISSUERS: Mutex<BTreeMap<String, HashMap<String, String>>> = Mutex::const_new(BTreeMap::new());

/// The provider's ID token, or a new one if that has expired.
pub async fn id_token(provider: &AuthProviderConfig) -> Result<String> {
    if provider.name != "oidc" {
        return fail(format!(
            "user.auth-provider: kubectl no longer has {:?} either; use an exec plugin",
            provider.name
        ));
    }
    let mut kept = FROM_ISSUERS.lock().await;
    let settings = match provider.config.get("refresh-token") {
        Some(first) => kept.entry(first.clone()).or_insert_with(|| provider.config.clone()),
        None => &mut provider.config.clone(),
    };
    if let Some(token) = settings.get("id-token").filter(|token| !expiry(token).is_some_and(is_near)) {
        return Ok(token.clone());
    }
    let Some(spent) = settings.get("refresh-token").cloned() else {
        return fail("user.auth-provider: it has no valid id-token and no refresh-token; log in again");
    };
    let reply = tokio::time::timeout(ISSUER_DEADLINE, refresh(settings))
        .await
        .unwrap_or_else(|_| fail("the issuer does not answer"))
        .or_else(|error| fail(format!("user.auth-provider: cannot renew the id-token: {error}")))?;
    let tokens = [text(&reply["id_token"]), reply["refresh_token"].as_str().unwrap_or(&spent)];
    let renewed = [("id-token", tokens[0]), ("refresh-token", tokens[1])];
    settings.extend(renewed.map(|(name, token)| (name.to_owned(), token.to_owned())));
    for file in provider.other.get(ORIGIN).map_or_else(default_files, |origin| vec![text(origin).into()]) {
        if let Err(error) = save_tokens(&file, &spent, renewed) {
            warn!(%error, "cannot save the renewed tokens");
        }
    }
    Ok(tokens[0].to_owned())
}

pub fn expiry(id_token: &str) -> Option<SystemTime> {
    let claims: Vec<u8> = BASE64_URL_SAFE_NO_PAD.decode(id_token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    let seconds = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds).ok()?)
}

/// The issuer's reply to the refresh token.
async fn refresh(settings: &HashMap<String, String>) -> Result<Value> {
    let setting = |name: &str| settings.get(name).map(String::as_str);
    let field = "idp-certificate-authority";
    let authorities = data_or_file(setting("idp-certificate-authority-data"), setting(field), field)?;
    let authorities = authorities.map(|pem| certificates(&pem, field)).transpose()?;

    let issuer = setting("idp-issuer-url").unwrap_or_default().trim_end_matches('/');
    let discovery = url(&format!("{issuer}/.well-known/openid-configuration"), "idp-issuer-url")?;
    let metadata = ask_issuer(Request::get(discovery), String::new(), authorities.as_deref()).await?;
    let endpoint = url(text(&metadata["token_endpoint"]), "the issuer's token_endpoint")?;
    let post = || Request::post(&endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    let [token, id, secret] = ["refresh-token", "client-id", "client-secret"]
        .map(|name| utf8_percent_encode(setting(name).unwrap_or_default(), NON_ALPHANUMERIC).to_string());
    let grant = format!("grant_type=refresh_token&refresh_token={token}");
    // Some issuers want the client's login in a header, and others in the form.
    let mut reply =
        ask_issuer(post().header(AUTHORIZATION, basic(&id, &secret)?), grant.clone(), authorities.as_deref()).await;
    if reply.is_err() {
        let secret = if secret.is_empty() { secret } else { format!("&client_secret={secret}") };
        reply = ask_issuer(post(), format!("{grant}&client_id={id}{secret}"), authorities.as_deref()).await;
    }
    reply.and_then(|reply| if reply["id_token"].is_string() { Ok(reply) } else { fail("the issuer sent none") })
}

async fn ask_issuer(request: http::request::Builder, body: String, authorities: Option<&[Vec<u8>]>) -> Result<Value> {
    let request = request.body(Body::from(body.into_bytes())).or_else(|error| fail(error.to_string()))?;
    let mut config = Config::new(request.uri().clone());
    config.proxy_url = proxy_from_environment(request.uri())?;
    let send = sender(&config, tls(&config, authorities, None)?)?;
    let client = Client::new(tower::service_fn(move |request| send(request)), "");
    let unreachable = |error: kube::Error| {
        let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        ConnectError(format!("cannot reach the issuer: {}", causes.last().map(ToString::to_string).unwrap_or_default()))
    };
    let response = client.send(request).await.map_err(unreachable)?;
    if !response.status().is_success() {
        return fail(format!("the issuer answers {}; log in again", response.status()));
    }
    Ok(serde_json::from_slice(&response.into_body().collect_bytes().await.map_err(unreachable)?).unwrap_or_default())
}

/// Without this, kubectl would be left with a refresh token that is spent.
fn save_tokens(file: &Path, spent: &str, renewed: [(&str, &str); 2]) -> Result<(), BoxError> {
    let (mut content, mut is_changed) = (read_yaml(file)?, false);
    let users = content.get_mut("users").and_then(Value::as_array_mut).into_iter().flatten();
    for settings in users.filter_map(|user| user.pointer_mut("/user/auth-provider/config")) {
        if settings["refresh-token"] == spent {
            renewed.into_iter().for_each(|(name, token)| settings[name] = token.into());
            is_changed = true;
        }
    }
    if is_changed {
        fs::write(file, serde_saphyr::to_string(&content)?)?;
    }
    Ok(())
}
