//! What a kubeconfig's user logs in with: a token, a password, a certificate, or whatever a plugin prints.

use std::collections::BTreeMap;
use std::io::IsTerminal;
use std::process::Stdio;
use std::time::SystemTime;

use http::HeaderValue;
use k8s_openapi::jiff::Timestamp;
use kube::Config;
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::kubeconfig::{data_or_file, drop_empty_fields, is_https, read};
use super::oidc::{expiry, id_token};
use super::transport::{basic, bearer};
use super::{ConnectError, Result, fail, is_near};
use crate::object::text;

#[derive(Clone, Default, PartialEq, Eq)]
pub struct Credential {
    pub authorization: Option<HeaderValue>,
    /// A certificate and its key, as PEM.
    pub keys: Option<[Vec<u8>; 2]>,
    pub expires: Option<SystemTime>,
}

/// What each exec plugin last gave. A plugin may ask for a password, so the clients of one process share this.
pub static FROM_PLUGINS: Mutex<BTreeMap<String, Credential>> = Mutex::const_new(BTreeMap::new());

impl Credential {
    pub async fn of(config: &Config) -> Result<Self> {
        // Like kubectl, it sends none in the clear.
        if !is_https(&config.cluster_url) {
            return Ok(Self::default());
        }
        let (user, fields) = (&config.auth_info, json!(config.auth_info));
        let given = |field: &str| fields[field].as_str().filter(|value| !value.is_empty());
        let pem = |field: &str| data_or_file(given(&format!("{field}-data")), given(field), &format!("user.{field}"));
        let keys: Option<[Vec<u8>; 2]> = match pem("client-certificate")? {
            Some(chain) => {
                Some([chain, pem("client-key")?.ok_or(ConnectError("user.client-key: it is missing".into()))?])
            }
            None => None,
        };
        let token = match given("tokenFile").map(|file| read(file.as_ref(), "user.tokenFile")) {
            Some(Ok(content)) => Some(String::from_utf8_lossy(&content).into_owned()),
            Some(Err(error)) if given("token").is_none() => return Err(error),
            _ => given("token").map(str::to_owned),
        };
        let (authorization, expires) = match (token, given("username"), &user.auth_provider, &user.exec) {
            (Some(token), ..) => (Some(bearer(&token)?), None),
            (_, Some(name), ..) => (Some(basic(name, text(&fields["password"]))?), None),
            (.., Some(provider), _) => {
                let token = id_token(provider).await?;
                (Some(bearer(&token)?), expiry(&token))
            }
            (.., Some(exec)) if keys.is_none() => return Self::from_plugin(exec).await,
            _ => (None, None),
        };
        Ok(Self { authorization, keys, expires })
    }

    async fn from_plugin(exec: &ExecConfig) -> Result<Self> {
        let (mut kept, key) = (FROM_PLUGINS.lock().await, json!([exec, exec.cluster]).to_string());
        if let Some(credential) = kept.get(&key).filter(|credential| !credential.has_expired()) {
            return Ok(credential.clone());
        }
        let status = run_plugin(exec).await?;
        let given = |field: &str| status[field].as_str().filter(|value| !value.is_empty());
        let expires = given("expirationTimestamp").and_then(|time| time.parse::<Timestamp>().ok());
        let credential = Self {
            authorization: given("token").map(bearer).transpose()?,
            keys: given("clientCertificateData")
                .zip(given("clientKeyData"))
                .map(|(chain, key)| [chain.into(), key.into()]),
            expires: expires.map(SystemTime::from),
        };
        if credential.authorization.is_none() && credential.keys.is_none() {
            return fail("user.exec: the plugin printed no ExecCredential with a token or a certificate");
        }
        kept.insert(key, credential.clone());
        Ok(credential)
    }

    pub fn has_expired(&self) -> bool {
        self.expires.is_some_and(is_near)
    }
}

/// The status of the ExecCredential that it prints.
async fn run_plugin(exec: &ExecConfig) -> Result<Value> {
    let program: &str = exec.command.as_deref().unwrap_or_default();
    let interactive = exec.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    let mut request = json!({
        "apiVersion": exec.api_version,
        "kind": "ExecCredential",
        "spec": {"interactive": interactive, "cluster": exec.cluster},
    });
    drop_empty_fields(&mut request);
    let variables = exec.env.iter().flatten();
    let variables = variables.filter_map(|own| Some((own.get("name")?, own.get("value").map_or("", String::as_str))));
    let mut command = tokio::process::Command::new(program);
    command.args(exec.args.iter().flatten()).envs(variables).env("KUBERNETES_EXEC_INFO", request.to_string());
    for name in exec.drop_env.iter().flatten() {
        command.env_remove(name);
    }
    command.stdin(if interactive { Stdio::inherit() } else { Stdio::null() }).stdout(Stdio::piped()).kill_on_drop(true);
    let output = async { command.spawn()?.wait_with_output().await }.await.or_else(|error| {
        let hint = exec.install_hint.as_deref().unwrap_or("install it");
        fail(format!("user.exec: cannot run {program:?}: {error}; {}", hint.trim()))
    })?;
    if !output.status.success() {
        return fail(format!("user.exec: {program:?} failed with {}", output.status));
    }
    Ok(serde_saphyr::from_slice::<Value>(&output.stdout).unwrap_or_default()["status"].clone())
}
