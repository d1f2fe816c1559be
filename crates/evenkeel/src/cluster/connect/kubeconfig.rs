//! Reads a kubeconfig as kubectl does.

use std::fs;
use std::net::IpAddr;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use http::Uri;
use hyper_util::client::proxy::matcher::Matcher;
use kube::Config;
use kube::config::ExecAuthCluster;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{ConnectError, Result, fail};
use crate::object::{items, text};

/// Added to an auth provider: the file that its renewed tokens go back to.
pub const ORIGIN: &str = "evenkeel.dev/kubeconfig";

/// Where the cluster is, as kubectl would find it: in `file`, in the files of `$KUBECONFIG`, in `~/.kube/config`, or
/// else by the pod's service account. `context` is in place of the current one.
pub fn load_config(file: Option<&Path>, context: Option<&str>) -> Result<Config> {
    let paths = file.map_or_else(default_files, |file| vec![file.to_owned()]);
    let files: Vec<(PathBuf, Value)> =
        paths.into_iter().map(|path| read_yaml(&path).map(|content| (path, content))).collect::<Result<_>>()?;
    let mut chosen = context.into_iter().chain(files.iter().map(|(_, file)| text(&file["current-context"])));
    let Some(name) = chosen.find(|name| !name.is_empty()) else {
        return Config::incluster().or_else(|_| fail("no kubeconfig has a current context, and this is not a pod"));
    };
    let missing = |what: &str, name: &str| ConnectError(format!("no kubeconfig has the {what} {name:?}"));
    let context = entry(&files, "context", name).ok_or_else(|| missing("context", name))?;
    let cluster = text(&context["cluster"]);
    let cluster = entry(&files, "cluster", cluster).ok_or_else(|| missing("cluster", cluster))?;
    let user = entry(&files, "user", text(&context["user"])).unwrap_or(json!({}));

    let mut config = Config::new(url(text(&cluster["server"]), "cluster.server")?);
    config.default_namespace = context["namespace"].as_str().unwrap_or("default").to_owned();
    config.tls_server_name = cluster["tls-server-name"].as_str().map(str::to_owned);
    config.accept_invalid_certs = cluster["insecure-skip-tls-verify"] == true;
    config.proxy_url = match cluster["proxy-url"].as_str() {
        Some(proxy) => Some(url(proxy, "cluster.proxy-url")?),
        None => proxy_from_environment(&config.cluster_url)?,
    };
    let [data, file] = ["certificate-authority-data", "certificate-authority"].map(|field| cluster[field].as_str());
    let authorities = data_or_file(data, file, "cluster.certificate-authority")?;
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

pub fn default_files() -> Vec<PathBuf> {
    let paths: Vec<PathBuf> = match std::env::var_os("KUBECONFIG").filter(|list| !list.is_empty()) {
        Some(list) => std::env::split_paths(&list).collect(),
        None => Vec::from_iter(std::env::home_dir().map(|home| home.join(".kube/config"))),
    };
    paths.into_iter().filter(|path| path.exists()).collect()
}

pub fn read_yaml(path: &Path) -> Result<Value> {
    let options = serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
    let content = read(path, "the kubeconfig")?;
    // The parser's own words can quote the file.
    let documents = serde_saphyr::from_slice_multiple_with_options(&content, options).or_else(|error| {
        fail(format!("{}:{}: this is not valid YAML", path.display(), error.location().map_or(1, |at| at.line())))
    })?;
    Ok(documents.into_iter().next().unwrap_or_default())
}

/// A cluster, context or user from the first file that has it, with its paths resolved and no empty fields.
fn entry(files: &[(PathBuf, Value)], what: &str, name: &str) -> Option<Value> {
    let (path, mut entry): (&Path, Value) = files.iter().find_map(|(path, file)| {
        let named = items(&file[format!("{what}s")]).iter().find(|named| text(&named["name"]) == name)?;
        Some((&**path, named[what].as_object().cloned().unwrap_or_default().into()))
    })?;
    drop_empty_fields(&mut entry);
    let path = std::path::absolute(path).unwrap_or(path.to_owned());
    // A command with no slash is looked for in $PATH.
    let command = text(&entry["exec"]["command"]).contains('/').then_some("/exec/command");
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

pub fn drop_empty_fields(value: &mut Value) {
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

pub fn url(text: &str, field: &str) -> Result<Uri> {
    let whole = if text.contains("://") { text.to_owned() } else { format!("http://{text}") };
    whole.parse().or_else(|_| fail(format!("{field}: write a URL such as https://example.com:6443")))
}

/// As in Go, this machine itself is never reached through it.
pub fn proxy_from_environment(server: &Uri) -> Result<Option<Uri>> {
    let variable = |name: &str| {
        let mut values = [name.to_owned(), name.to_lowercase()].into_iter().filter_map(|name| std::env::var(name).ok());
        values.find(|value| !value.is_empty())
    };
    let (name, default_port) = if is_https(server) { ("HTTPS_PROXY", 443) } else { ("HTTP_PROXY", 80) };
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']);
    let is_local: bool = host == "localhost" || host.parse().is_ok_and(|address: IpAddr| address.is_loopback());
    let Some(proxy) = variable(name).filter(|_| !is_local) else { return Ok(None) };
    // The matcher knows neither ports nor `*.example.com`.
    let (listed, port) = (variable("NO_PROXY").unwrap_or_default(), server.port_u16().unwrap_or(default_port));
    let exempt: Vec<String> = listed
        .split(',')
        .map(|entry| entry.trim().trim_end_matches(&format!(":{port}")).trim_matches(['[', ']']).replace("*.", "."))
        .collect();
    let matcher = Matcher::builder().all("http://proxy").no(exempt.join(",")).build();
    matcher.intercept(server).map(|_| url(&proxy, name)).transpose()
}

pub fn is_https(url: &Uri) -> bool {
    url.scheme_str() == Some("https")
}

pub fn read(path: &Path, what: &str) -> Result<Vec<u8>> {
    fs::read(path).or_else(|error| fail(format!("cannot read {what} {}: {error}", path.display())))
}

/// The content of a field that may be given as base64 or as a path.
pub fn data_or_file(data: Option<&str>, file: Option<&str>, field: &str) -> Result<Option<Vec<u8>>> {
    match (data.filter(|data| !data.is_empty()), file.filter(|file| !file.is_empty())) {
        (Some(data), _) => BASE64_STANDARD
            .decode(data.replace(['\r', '\n'], ""))
            .map(Some)
            .or_else(|_| fail(format!("{field}-data: it is not base64"))),
        (None, file) => file.map(|file| read(file.as_ref(), field)).transpose(),
    }
}

pub fn certificates(pem: &[u8], field: &str) -> Result<Vec<Vec<u8>>> {
    let found: Vec<Vec<u8>> = CertificateDer::pem_slice_iter(pem).flatten().map(|der| der.to_vec()).collect();
    if found.is_empty() { fail(format!("{field}: it has no certificate in PEM")) } else { Ok(found) }
}
