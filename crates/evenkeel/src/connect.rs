//! From a kubeconfig to a client, by kubectl's rules.
//!
//! kube-rs has a loader and a client of its own, but they refuse some kubeconfigs that kubectl takes, and renew few of
//! the credentials that kubectl does.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::io::IsTerminal;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use base64::Engine as _;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderValue, Request, StatusCode, Uri};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_timeout::TimeoutConnector;
use hyper_util::client::legacy::connect::proxy::{SocksV5, Tunnel};
use hyper_util::client::legacy::connect::{Connection, HttpConnector};
use hyper_util::client::legacy::{self, ResponseFuture};
use hyper_util::client::proxy::matcher::Matcher;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use kube::client::retry::RetryPolicy;
use kube::client::{Body, ConfigExt};
use kube::config::{AuthProviderConfig, ExecAuthCluster, ExecConfig, ExecInteractiveMode};
use kube::{Client, Config};
use percent_encoding::{NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_name};
use rustls::crypto::CryptoProvider;
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use time::OffsetDateTime;
use time::format_description::well_known::Rfc3339;
use tokio::sync::Mutex;
use tower::retry::RetryLayer;
use tower::{BoxError, Service, ServiceBuilder};
use tracing::warn;
use x509_parser::certificate::X509Certificate;
use x509_parser::oid_registry::{OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA};

use crate::live::{items, text};

/// Tokens, certificates and authorities that are in files are read again this often.
const REREAD: Duration = Duration::from_secs(60);
/// A credential is renewed this long before it expires.
const MARGIN: Duration = Duration::from_secs(10);
const ISSUER_DEADLINE: Duration = Duration::from_secs(30);
/// Added to an auth provider: the file that its renewed tokens go back to.
const ORIGIN: &str = "evenkeel.dev/kubeconfig";

/// A kubeconfig, or a credential in it, cannot be used. The text never has a secret value.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct ConnectError(String);

type Result<T, E = ConnectError> = std::result::Result<T, E>;

fn fail<T>(message: impl Into<String>) -> Result<T> {
    Err(ConnectError(message.into()))
}

// Reading a kubeconfig.

/// Where the cluster is, as kubectl would find it: in `file`, in the files of `$KUBECONFIG`, in `~/.kube/config`, or
/// else by the pod's service account. `context` is in place of the current one.
pub fn load_config(file: Option<&Path>, context: Option<&str>) -> Result<Config> {
    let paths: Vec<PathBuf> = file.map_or_else(default_files, |file| vec![file.to_owned()]);
    let files: Vec<(PathBuf, Value)> =
        paths.into_iter().map(|path| read_yaml(&path).map(|content| (path, content))).collect::<Result<_>>()?;
    let mut chosen = context.into_iter().chain(files.iter().map(|(_, file)| text(&file["current-context"])));
    let Some(name) = chosen.find(|name| !name.is_empty()) else {
        return Config::incluster().or_else(|_| fail("no kubeconfig has a current context, and this is not a pod"));
    };
    let missing = |what: &str, name: &str| ConnectError(format!("no kubeconfig has the {what} {name:?}"));
    let context: Value = entry(&files, "context", name).ok_or_else(|| missing("context", name))?;
    let cluster: &str = text(&context["cluster"]);
    let cluster: Value = entry(&files, "cluster", cluster).ok_or_else(|| missing("cluster", cluster))?;
    let user: Value = entry(&files, "user", text(&context["user"])).unwrap_or(json!({}));

    let mut config = Config::new(url(text(&cluster["server"]), "cluster.server")?);
    config.default_namespace = context["namespace"].as_str().unwrap_or("default").to_owned();
    config.tls_server_name = cluster["tls-server-name"].as_str().map(str::to_owned);
    config.accept_invalid_certs = cluster["insecure-skip-tls-verify"] == true;
    config.proxy_url = match cluster["proxy-url"].as_str() {
        Some(proxy) => Some(url(proxy, "cluster.proxy-url")?),
        None => proxy_from_environment(&config.cluster_url)?,
    };
    let [data, file] = ["certificate-authority-data", "certificate-authority"].map(|field| cluster[field].as_str());
    let authorities: Option<Vec<u8>> = data_or_file(data, file, "cluster.certificate-authority")?;
    if authorities.is_some() && config.accept_invalid_certs {
        return fail("the cluster has both a certificate-authority and insecure-skip-tls-verify; remove the latter");
    }
    config.root_cert =
        authorities.as_deref().map(|pem| certificates(pem, "cluster.certificate-authority")).transpose()?;
    config.root_cert_file = file.filter(|_| data.is_none()).map(PathBuf::from);
    config.auth_info = decode(user, "user")?;
    if let Some(exec) = config.auth_info.exec.as_mut().filter(|exec| exec.provide_cluster_info) {
        let for_exec = |extension: &&Value| extension["name"] == "client.authentication.k8s.io/exec";
        exec.cluster = Some(ExecAuthCluster {
            server: cluster["server"].as_str().map(str::to_owned),
            insecure_skip_tls_verify: cluster["insecure-skip-tls-verify"].as_bool(),
            certificate_authority_data: authorities,
            proxy_url: cluster["proxy-url"].as_str().map(str::to_owned),
            tls_server_name: config.tls_server_name.clone(),
            config: items(&cluster["extensions"]).iter().find(for_exec).map(|found| found["extension"].clone()),
        });
    }
    Ok(config)
}

fn default_files() -> Vec<PathBuf> {
    let paths: Vec<PathBuf> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
    };
    paths.into_iter().filter(|path| path.exists()).collect()
}

fn read_yaml(path: &Path) -> Result<Value> {
    let options = serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
    let content: Vec<u8> = read(path, "the kubeconfig")?;
    // The parser's own words can quote the file.
    let documents: Vec<Value> = serde_saphyr::from_slice_multiple_with_options(&content, options).or_else(|error| {
        fail(format!("{}:{}: this is not valid YAML", path.display(), error.location().map_or(1, |at| at.line())))
    })?;
    Ok(documents.into_iter().next().unwrap_or_default())
}

/// A cluster, context or user from the first file that has it, with its paths resolved and no empty fields.
fn entry(files: &[(PathBuf, Value)], what: &str, name: &str) -> Option<Value> {
    let (path, mut entry): (&Path, Value) = files.iter().find_map(|(path, file)| {
        let named: &Value = items(&file[format!("{what}s")]).iter().find(|named| text(&named["name"]) == name)?;
        Some((&**path, named[what].as_object().cloned().unwrap_or_default().into()))
    })?;
    drop_empty_fields(&mut entry);
    let path: PathBuf = std::path::absolute(path).unwrap_or(path.to_owned());
    // A command with no slash is looked for in $PATH.
    let command: Option<&str> = text(&entry["exec"]["command"]).contains('/').then_some("/exec/command");
    for field in
        ["/certificate-authority", "/client-certificate", "/client-key", "/tokenFile"].into_iter().chain(command)
    {
        if let Some(Value::String(relative)) = entry.pointer_mut(field) {
            *relative = path.parent().unwrap_or(&path).join(&*relative).display().to_string();
        }
    }
    if let Some(Value::Object(provider)) = entry.get_mut("auth-provider") {
        provider.insert(ORIGIN.to_owned(), path.display().to_string().into());
    }
    if what == "user" {
        entry.as_object_mut()?.remove("extensions");
    }
    Some(entry)
}

fn drop_empty_fields(value: &mut Value) {
    match value {
        Value::Object(fields) => {
            fields.retain(|_, inner| !inner.is_null() && *inner != "");
            fields.values_mut().for_each(drop_empty_fields);
        }
        Value::Array(list) => list.iter_mut().for_each(drop_empty_fields),
        _ => {}
    }
}

/// serde's own words can quote the value.
fn decode<T: DeserializeOwned>(value: Value, what: &str) -> Result<T> {
    serde_path_to_error::deserialize(value)
        .or_else(|error| fail(format!("{what}.{}: it has the wrong type, or lacks a field", error.path())))
}

fn url(text: &str, field: &str) -> Result<Uri> {
    let whole: String = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    whole.parse().or_else(|_| fail(format!("{field}: write a URL such as https://example.com:6443")))
}

/// As in Go, this machine itself is never reached through it.
fn proxy_from_environment(server: &Uri) -> Result<Option<Uri>> {
    let variable = |name: &str| {
        let mut values = [name.to_owned(), name.to_lowercase()].into_iter().filter_map(|name| std::env::var(name).ok());
        values.find(|value| !value.is_empty())
    };
    let (name, default_port) = if is_https(server) { ("HTTPS_PROXY", 443) } else { ("HTTP_PROXY", 80) };
    let host: &str = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local: bool = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    let Some(proxy) = variable(name).filter(|_| !is_local) else { return Ok(None) };
    // The matcher knows neither ports nor `*.example.com`.
    let (listed, port) = (variable("NO_PROXY").unwrap_or_default(), server.port_u16().unwrap_or(default_port));
    let exempt: Vec<String> = listed
        .split(',')
        .map(|entry| entry.trim().trim_end_matches(&format!(":{port}")).trim_matches(['[', ']']).replace("*.", "."))
        .collect();
    let matcher: Matcher = Matcher::builder().all("http://proxy").no(exempt.join(",")).build();
    matcher.intercept(server).map(|_| url(&proxy, name)).transpose()
}

fn is_https(url: &Uri) -> bool {
    url.scheme_str() == Some("https")
}

fn read(path: &Path, what: &str) -> Result<Vec<u8>> {
    fs::read(path).or_else(|error| fail(format!("cannot read {what} {}: {error}", path.display())))
}

/// The content of a field that may be given as base64 or as a path.
fn data_or_file(data: Option<&str>, file: Option<&str>, field: &str) -> Result<Option<Vec<u8>>> {
    match (data.filter(|data| !data.is_empty()), file.filter(|file| !file.is_empty())) {
        (Some(data), _) => BASE64_STANDARD
            .decode(data.replace(['\r', '\n'], ""))
            .map(Some)
            .or_else(|_| fail(format!("{field}-data: it is not base64"))),
        (None, file) => file.map(|file| read(file.as_ref(), field)).transpose(),
    }
}

fn certificates(pem: &[u8], field: &str) -> Result<Vec<Vec<u8>>> {
    let found: Vec<Vec<u8>> = CertificateDer::pem_slice_iter(pem).flatten().map(|der| der.to_vec()).collect();
    if found.is_empty() { fail(format!("{field}: it has no certificate in PEM")) } else { Ok(found) }
}

// The client.

/// A client that logs in as kubectl does, and again whenever its credentials expire or are refused.
pub async fn connect(config: Config) -> Result<Client> {
    let headers = config.extra_headers_layer().or_else(|_| fail("user.as: an HTTP header cannot hold these names"))?;
    let layers = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.default_retry.then(|| RetryLayer::new(RetryPolicy::server_retry())))
        .layer(headers);
    let namespace: String = config.default_namespace.clone();
    let link = Arc::new(Link { session: Mutex::new(Session::open(&config, None).await?), config });
    let send = move |mut request: Request<Body>| {
        let link: Arc<Link> = link.clone();
        async move {
            let session: Session = link.current_session().await?;
            request.headers_mut().extend(session.credential.authorization.clone().map(|value| (AUTHORIZATION, value)));
            let response = (session.send)(request).await?;
            if response.status() == StatusCode::UNAUTHORIZED {
                link.discard(&session.credential).await;
            }
            Ok::<_, BoxError>(response)
        }
    };
    Ok(Client::new(layers.service_fn(send), namespace))
}

struct Link {
    config: Config,
    session: Mutex<Session>,
}

/// A pool of connections, and the credential that goes with it.
#[derive(Clone)]
struct Session {
    send: Sender,
    authorities: Option<Vec<Vec<u8>>>,
    credential: Credential,
    renew_at: SystemTime,
}

type Sender = Arc<dyn Fn(Request<Body>) -> ResponseFuture + Send + Sync>;

impl Link {
    async fn current_session(&self) -> Result<Session> {
        let mut session = self.session.lock().await;
        if session.renew_at <= SystemTime::now() {
            match Session::open(&self.config, Some(&*session)).await {
                Ok(renewed) => *session = renewed,
                Err(error) if session.credential.has_expired() => return Err(error),
                // A file may be halfway through being replaced.
                Err(error) => {
                    warn!(%error, "keeping the credentials that were read last");
                    session.renew_at = SystemTime::now() + MARGIN;
                }
            }
        }
        Ok(session.clone())
    }

    async fn discard(&self, refused: &Credential) {
        FROM_PLUGINS.lock().await.retain(|_, kept| kept != refused);
        self.session.lock().await.renew_at = SystemTime::UNIX_EPOCH;
    }
}

impl Session {
    async fn open(config: &Config, earlier: Option<&Self>) -> Result<Self> {
        let credential: Credential = Credential::of(config).await?;
        let authorities: Option<Vec<Vec<u8>>> = match &config.root_cert_file {
            Some(file) => Some(certificates(&read(file, "certificate-authority")?, "certificate-authority")?),
            None => config.root_cert.clone(),
        };
        let is_same =
            |earlier: &&Self| earlier.authorities == authorities && earlier.credential.keys == credential.keys;
        let send: Sender = match earlier.filter(is_same) {
            Some(earlier) => earlier.send.clone(),
            None => sender(config, tls(config, authorities.as_deref(), credential.keys.as_ref())?)?,
        };
        let reread: SystemTime = SystemTime::now() + REREAD;
        let renew_at: SystemTime = credential.expires.map_or(reread, |expires| reread.min(expires - MARGIN));
        Ok(Self { send, authorities, credential, renew_at })
    }
}

fn sender(config: &Config, tls: ClientConfig) -> Result<Sender> {
    let name = config.tls_server_name.clone().filter(|name| !name.is_empty()).map(ServerName::try_from);
    let name = name.transpose().or_else(|_| fail("cluster.tls-server-name: write a host name or an address"))?;
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    let Some(proxy) = config.proxy_url.clone() else { return Ok(pool(config, secured(tcp, &tls, name))) };
    let login: Option<(String, String)> = proxy.authority().and_then(|authority| {
        let login: &str = authority.as_str().rsplit_once('@')?.0;
        let (user, password) = login.split_once(':').unwrap_or((login, ""));
        Some([user, password].map(|part| percent_decode_str(part).decode_utf8_lossy().into_owned()).into())
    });
    match proxy.scheme_str() {
        Some("socks5" | "socks5h") => {
            let socks =
                login.into_iter().fold(SocksV5::new(proxy, tcp), |socks, (user, key)| socks.with_auth(user, key));
            Ok(pool(config, secured(socks, &tls, name)))
        }
        Some("http" | "https") => {
            let login: Option<HeaderValue> = login.map(|(user, password)| basic(&user, &password)).transpose()?;
            let tunnel = login.into_iter().fold(Tunnel::new(proxy, secured(tcp, &tls, None)), Tunnel::with_auth);
            Ok(pool(config, secured(tunnel, &tls, name)))
        }
        _ => fail("cluster.proxy-url: begin it with http://, https:// or socks5://"),
    }
}

fn secured<C>(connector: C, tls: &ClientConfig, name: Option<ServerName<'static>>) -> HttpsConnector<C> {
    let builder = HttpsConnectorBuilder::new().with_tls_config(tls.clone()).https_or_http();
    match name {
        Some(name) => builder.with_server_name_resolver(FixedServerNameResolver::new(name)),
        None => builder,
    }
    .enable_http1()
    .wrap_connector(connector)
}

fn pool<C>(config: &Config, connector: C) -> Sender
where
    C: Service<Uri, Error = BoxError, Future: Send + 'static> + Clone + Send + Sync + 'static,
    C::Response: Connection + hyper::rt::Read + hyper::rt::Write + Send + Unpin + 'static,
{
    let mut connector = TimeoutConnector::new(connector);
    connector.set_connect_timeout(config.connect_timeout);
    connector.set_read_timeout(config.read_timeout);
    connector.set_write_timeout(config.write_timeout);
    connector.set_reset_reader_on_write(config.reset_reader_on_write);
    let client = legacy::Builder::new(TokioExecutor::new()).pool_timer(TokioTimer::new()).build(connector);
    Arc::new(move |request| client.request(request))
}

// Credentials.

#[derive(Clone, Default, PartialEq, Eq)]
struct Credential {
    authorization: Option<HeaderValue>,
    /// A certificate and its key, as PEM.
    keys: Option<[Vec<u8>; 2]>,
    expires: Option<SystemTime>,
}

/// What each exec plugin last gave. A plugin may ask for a password, so the clients of one process share this.
static FROM_PLUGINS: Mutex<BTreeMap<String, Credential>> = Mutex::const_new(BTreeMap::new());
/// The OIDC settings that have replaced those with this refresh token, which may be good only once.
static FROM_ISSUERS: Mutex<BTreeMap<String, HashMap<String, String>>> = Mutex::const_new(BTreeMap::new());

impl Credential {
    async fn of(config: &Config) -> Result<Self> {
        // Like kubectl, it sends none in the clear.
        if !is_https(&config.cluster_url) {
            return Ok(Self::default());
        }
        let (user, fields): (_, Value) = (&config.auth_info, json!(config.auth_info));
        let given = |field: &str| fields[field].as_str().filter(|value| !value.is_empty());
        let pem = |field: &str| data_or_file(given(&format!("{field}-data")), given(field), &format!("user.{field}"));
        let keys: Option<[Vec<u8>; 2]> = match pem("client-certificate")? {
            Some(chain) => {
                Some([chain, pem("client-key")?.ok_or(ConnectError("user.client-key: it is missing".into()))?])
            }
            None => None,
        };
        let token: Option<String> = match given("tokenFile").map(|file| read(file.as_ref(), "user.tokenFile")) {
            Some(Ok(content)) => Some(String::from_utf8_lossy(&content).into_owned()),
            Some(Err(error)) if given("token").is_none() => return Err(error),
            _ => given("token").map(str::to_owned),
        };
        let (authorization, expires) = match (token, given("username"), &user.auth_provider, &user.exec) {
            (Some(token), ..) => (Some(bearer(&token)?), None),
            (_, Some(name), ..) => (Some(basic(name, text(&fields["password"]))?), None),
            (.., Some(provider), _) => {
                let token: String = id_token(provider).await?;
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
        let status: Value = run_plugin(exec).await?;
        let given = |field: &str| status[field].as_str().filter(|value| !value.is_empty());
        let expires = given("expirationTimestamp").and_then(|time| OffsetDateTime::parse(time, &Rfc3339).ok());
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

    fn has_expired(&self) -> bool {
        self.expires.is_some_and(is_near)
    }
}

fn is_near(expiry: SystemTime) -> bool {
    expiry <= SystemTime::now() + MARGIN
}

/// The status of the ExecCredential that it prints.
async fn run_plugin(exec: &ExecConfig) -> Result<Value> {
    let program: &str = exec.command.as_deref().unwrap_or_default();
    let interactive: bool = exec.interactive_mode != Some(ExecInteractiveMode::Never) && std::io::stdin().is_terminal();
    let mut request: Value = json!({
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
        let hint: &str = exec.install_hint.as_deref().unwrap_or("install it");
        fail(format!("user.exec: cannot run {program:?}: {error}; {}", hint.trim()))
    })?;
    if !output.status.success() {
        return fail(format!("user.exec: {program:?} failed with {}", output.status));
    }
    Ok(serde_saphyr::from_slice::<Value>(&output.stdout).unwrap_or_default()["status"].clone())
}

/// The provider's ID token, or a new one if that has expired.
async fn id_token(provider: &AuthProviderConfig) -> Result<String> {
    if provider.name != "oidc" {
        return fail(format!(
            "user.auth-provider: kubectl no longer has {:?} either; use an exec plugin",
            provider.name
        ));
    }
    let mut kept = FROM_ISSUERS.lock().await;
    let settings: &mut HashMap<String, String> = match provider.config.get("refresh-token") {
        Some(first) => kept.entry(first.clone()).or_insert_with(|| provider.config.clone()),
        None => &mut provider.config.clone(),
    };
    if let Some(token) = settings.get("id-token").filter(|token| !expiry(token).is_some_and(is_near)) {
        return Ok(token.clone());
    }
    let Some(spent) = settings.get("refresh-token").cloned() else {
        return fail("user.auth-provider: it has no valid id-token and no refresh-token; log in again");
    };
    let reply: Value = tokio::time::timeout(ISSUER_DEADLINE, refresh(settings))
        .await
        .unwrap_or_else(|_| fail("the issuer does not answer"))
        .or_else(|error| fail(format!("user.auth-provider: cannot renew the id-token: {error}")))?;
    let tokens = [text(&reply["id_token"]), reply["refresh_token"].as_str().unwrap_or(&spent)];
    let renewed: [(&str, &str); 2] = [("id-token", tokens[0]), ("refresh-token", tokens[1])];
    settings.extend(renewed.map(|(name, token)| (name.to_owned(), token.to_owned())));
    for file in provider.other.get(ORIGIN).map_or_else(default_files, |origin| vec![text(origin).into()]) {
        if let Err(error) = save_tokens(&file, &spent, renewed) {
            warn!(%error, "cannot save the renewed tokens");
        }
    }
    Ok(tokens[0].to_owned())
}

fn expiry(id_token: &str) -> Option<SystemTime> {
    let claims: Vec<u8> = BASE64_URL_SAFE_NO_PAD.decode(id_token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    let seconds: f64 = serde_json::from_slice::<Value>(&claims).ok()?["exp"].as_f64()?;
    SystemTime::UNIX_EPOCH.checked_add(Duration::try_from_secs_f64(seconds).ok()?)
}

/// The issuer's reply to the refresh token.
async fn refresh(settings: &HashMap<String, String>) -> Result<Value> {
    let setting = |name: &str| settings.get(name).map(String::as_str);
    let field: &str = "idp-certificate-authority";
    let authorities = data_or_file(setting("idp-certificate-authority-data"), setting(field), field)?;
    let authorities: Option<Vec<Vec<u8>>> = authorities.map(|pem| certificates(&pem, field)).transpose()?;

    let issuer: &str = setting("idp-issuer-url").unwrap_or_default().trim_end_matches('/');
    let discovery: Uri = url(&format!("{issuer}/.well-known/openid-configuration"), "idp-issuer-url")?;
    let metadata: Value = ask_issuer(Request::get(discovery), String::new(), authorities.as_deref()).await?;
    let endpoint: Uri = url(text(&metadata["token_endpoint"]), "the issuer's token_endpoint")?;
    let post = || Request::post(&endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
    let [token, id, secret] = ["refresh-token", "client-id", "client-secret"]
        .map(|name| utf8_percent_encode(setting(name).unwrap_or_default(), NON_ALPHANUMERIC).to_string());
    let grant: String = format!("grant_type=refresh_token&refresh_token={token}");
    // Some issuers want the client's login in a header, and others in the form.
    let mut reply =
        ask_issuer(post().header(AUTHORIZATION, basic(&id, &secret)?), grant.clone(), authorities.as_deref()).await;
    if reply.is_err() {
        let secret: String = if secret.is_empty() { secret } else { format!("&client_secret={secret}") };
        reply = ask_issuer(post(), format!("{grant}&client_id={id}{secret}"), authorities.as_deref()).await;
    }
    reply.and_then(|reply| if reply["id_token"].is_string() { Ok(reply) } else { fail("the issuer sent none") })
}

async fn ask_issuer(request: http::request::Builder, body: String, authorities: Option<&[Vec<u8>]>) -> Result<Value> {
    let request = request.body(Body::from(body.into_bytes())).or_else(|error| fail(error.to_string()))?;
    let mut config = Config::new(request.uri().clone());
    config.proxy_url = proxy_from_environment(request.uri())?;
    let send: Sender = sender(&config, tls(&config, authorities, None)?)?;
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

fn bearer(token: &str) -> Result<HeaderValue> {
    sensitive(format!("Bearer {}", token.trim()))
}

fn basic(user: &str, password: &str) -> Result<HeaderValue> {
    sensitive(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))))
}

fn sensitive(text: String) -> Result<HeaderValue> {
    let mut value = HeaderValue::try_from(text).or_else(|_| fail("the token has a control character in it"))?;
    value.set_sensitive(true);
    Ok(value)
}

// TLS.

/// With no authorities, it trusts the system's.
fn tls(config: &Config, authorities: Option<&[Vec<u8>]>, keys: Option<&[Vec<u8>; 2]>) -> Result<ClientConfig> {
    // The drivers' libraries count on a default too. This fails only if there is one already.
    let _ = default_provider().install_default();
    let provider: Arc<CryptoProvider> =
        CryptoProvider::get_default().map_or_else(|| default_provider().into(), Arc::clone);
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_safe_default_protocol_versions();
    let builder = builder.or_else(|error| fail(format!("cannot set up TLS: {error}")))?;
    let trust: Trust = match authorities {
        _ if config.accept_invalid_certs => Trust::Anyone,
        Some(authorities) => {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(authorities.iter().map(|der| CertificateDer::from(&der[..])));
            let verifier = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build();
            let verifier = verifier.or_else(|_| fail("certificate-authority: none of its certificates can be read"))?;
            Trust::Authorities(verifier, authorities.to_vec())
        }
        None => match rustls_platform_verifier::Verifier::new(provider.clone()) {
            Ok(verifier) => Trust::Authorities(Arc::new(verifier), Vec::new()),
            Err(_) if !is_https(&config.cluster_url) => Trust::NoOne,
            Err(error) => return fail(format!("cannot load the system's authorities: {error}")),
        },
    };
    let verifier = Arc::new(Verifier { trust, provider: provider.clone() });
    let builder = builder.dangerous().with_custom_certificate_verifier(verifier);
    let Some([chain, key]) = keys else { return Ok(builder.with_no_client_auth()) };
    let chain = certificates(chain, "user.client-certificate")?.into_iter().map(CertificateDer::from).collect();
    let key = PrivateKeyDer::from_pem_slice(key).ok().and_then(|key| provider.key_provider.load_private_key(key).ok());
    let Some(key) = key else { return fail("user.client-key: write an unencrypted RSA, EC or Ed25519 key in PEM") };
    // The usual way parses the certificate, and refuses the version 1 that `openssl x509 -req` makes.
    Ok(builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key)))))
}

#[derive(Debug)]
struct Verifier {
    trust: Trust,
    provider: Arc<CryptoProvider>,
}

#[derive(Debug)]
enum Trust {
    /// The usual verifier, and the certificates that the kubeconfig gave it.
    Authorities(Arc<dyn ServerCertVerifier>, Vec<Vec<u8>>),
    /// The kubeconfig says `insecure-skip-tls-verify`.
    Anyone,
    NoOne,
}

type Verified<T> = Result<T, rustls::Error>;

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Verified<ServerCertVerified> {
        match &self.trust {
            Trust::Anyone => Ok(ServerCertVerified::assertion()),
            Trust::NoOne => Err(rustls::CertificateError::UnknownIssuer.into()),
            Trust::Authorities(usual, given) => match usual.verify_server_cert(own, intermediates, name, ocsp, now) {
                Err(_) if is_vouched_for(own, given, now) => {
                    verify_server_name(&ParsedCertificate::try_from(own)?, name)
                        .map(|()| ServerCertVerified::assertion())
                }
                verdict => verdict,
            },
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        rustls::crypto::verify_tls12_signature(
            message,
            own,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Verified<HandshakeSignatureValid> {
        rustls::crypto::verify_tls13_signature(
            message,
            own,
            signature,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

/// Two servers that Go trusts and webpki does not: one whose own certificate is among the `trusted`, and one whose
/// certificate is marked as an authority and is signed by one of them. Either must be in date and meant for a server.
fn is_vouched_for(own: &[u8], trusted: &[Vec<u8>], now: UnixTime) -> bool {
    let is_usable = |certificate: &X509Certificate<'_>| {
        let (validity, usage) = (certificate.validity(), certificate.extended_key_usage());
        (validity.not_before.timestamp()..=validity.not_after.timestamp()).contains(&now.as_secs().cast_signed())
            && usage.is_ok_and(|usage| usage.is_none_or(|usage| usage.value.any || usage.value.server_auth))
    };
    let Ok((_, server)) = x509_parser::parse_x509_certificate(own) else { return false };
    let has_signed = |der: &Vec<u8>| {
        x509_parser::parse_x509_certificate(der).is_ok_and(|(_, signer)| {
            signer.is_ca()
                && is_usable(&signer)
                && signer.key_usage().is_ok_and(|usage| usage.is_none_or(|usage| usage.value.key_cert_sign()))
                && signer.name_constraints().is_ok_and(|constraints| constraints.is_none())
                && signer.subject() == server.issuer()
                && ![OID_PKCS1_SHA1WITHRSA, OID_SHA1_WITH_RSA].contains(&server.signature_algorithm.algorithm)
                && server.verify_signature(Some(signer.public_key())).is_ok()
        })
    };
    is_usable(&server) && (trusted.iter().any(|der| der == own) || (server.is_ca() && trusted.iter().any(has_signed)))
}
