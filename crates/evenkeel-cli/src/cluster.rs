//! The cluster, for the commands that read it. Each failure is one line with its remedy.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use kube::api::{ApiResource, DynamicObject, ListParams};
use kube::{Api, Client, Config};
use serde_json::{Value, json};

use crate::json::{items, name, text};
use crate::output::suggestion;

const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(20);
const DISCOVERY_CONTENT_TYPE: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList";
const PAGE_SIZE: u32 = 200;

#[derive(Args)]
pub struct Connection {
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, or the pod's service account]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
}

pub struct Cluster {
    pub config: Config,
    pub client: Client,
    /// Each once, in its preferred version. The built-in ones come first.
    pub kinds: Vec<ApiKind>,
}

#[derive(Clone)]
pub struct ApiKind {
    pub resource: ApiResource,
    pub namespaced: bool,
    pub watchable: bool,
    /// The names that kubectl accepts for it.
    aliases: Vec<String>,
}

/// A kind's objects, and the version from which to watch them.
pub struct Listing {
    pub objects: Vec<Value>,
    pub version: String,
}

impl Connection {
    pub async fn open(&self) -> Result<Cluster> {
        let config = evenkeel::load_config(self.kubeconfig.as_deref(), self.context.as_deref())
            .context("no cluster to talk to; check --kubeconfig, --context and $KUBECONFIG")?;
        let mut own = config.clone();
        own.headers.push((http::header::USER_AGENT, concat!("evenkeel/", env!("CARGO_PKG_VERSION"), " cli").parse()?));
        let client = evenkeel::connect(own).await.context("the kubeconfig cannot be used")?;
        let unreachable = |why: &str| {
            anyhow!("cannot reach the cluster at {}: {why}; check that it is up, and --context", config.cluster_url)
        };
        let kinds = match tokio::time::timeout(DISCOVERY_TIMEOUT, discover(&client)).await {
            Ok(Ok(kinds)) if kinds.is_empty() => {
                return Err(unreachable("what answers is not Kubernetes 1.30 or later"));
            }
            Ok(Ok(kinds)) => kinds,
            Ok(Err(kube::Error::Api(status))) if [401, 403].contains(&status.code) => {
                bail!("the cluster at {} does not accept your credentials; log in again", config.cluster_url)
            }
            Ok(Err(error)) => match evenkeel::tls_refusal(&error) {
                Some(why) => bail!("TLS with the cluster at {} failed: {why}", config.cluster_url),
                None => return Err(unreachable(&explain(error).to_string())),
            },
            Err(_) => return Err(unreachable("it does not answer")),
        };
        Ok(Cluster { config, client, kinds })
    }
}

impl Cluster {
    /// Finds a kind by its name and the group in `api_version`.
    pub fn kind(&self, api_version: &str, name: &str) -> Option<&ApiKind> {
        let group = api_version.rsplit_once('/').map_or("", |(group, _)| group);
        self.kinds.iter().find(|kind| kind.resource.group == group && kind.resource.kind == name)
    }

    pub fn built_in(&self, api_version: &str, name: &str) -> Result<&ApiKind> {
        self.kind(api_version, name).with_context(|| format!("the cluster does not have the kind {name}"))
    }

    /// Finds a kind by any name that kubectl accepts for it.
    pub fn resolve(&self, word: &str) -> Result<&ApiKind> {
        let aliases = self.kinds.iter().flat_map(|kind| &kind.aliases).map(String::as_str);
        let remedy = || suggestion(word, aliases).unwrap_or("; `kubectl api-resources` lists them".to_owned());
        let found = self.kinds.iter().find(|kind| kind.aliases.iter().any(|alias| alias.eq_ignore_ascii_case(word)));
        found.with_context(|| format!("the cluster has no kind {word:?}{}", remedy()))
    }

    pub fn api(&self, kind: &ApiKind, namespace: Option<&str>) -> Api<DynamicObject> {
        match namespace.filter(|_| kind.namespaced) {
            Some(namespace) => Api::namespaced_with(self.client.clone(), namespace, &kind.resource),
            None => Api::all_with(self.client.clone(), &kind.resource),
        }
    }

    /// Of Secrets and ConfigMaps, it reads only the metadata.
    pub async fn list(&self, kind: &ApiKind, namespace: Option<&str>, params: &ListParams) -> Result<Listing> {
        let (api, mut params) = (self.api(kind, namespace), params.clone().limit(PAGE_SIZE));
        let mut objects: Vec<Value> = Vec::new();
        loop {
            let page = match kind.resource.plural.as_str() {
                "secrets" | "configmaps" => api.list_metadata(&params).await.map(|page| json!(page)),
                _ => api.list(&params).await.map(|page| json!(page)),
            };
            let mut page = page.map_err(explain).with_context(|| format!("cannot list {}", kind.resource.plural))?;
            for mut object in page["items"].as_array_mut().map(std::mem::take).unwrap_or_default() {
                (object["apiVersion"], object["kind"]) = (json!(kind.resource.api_version), json!(kind.resource.kind));
                objects.push(object);
            }
            params.continue_token =
                page["metadata"]["continue"].as_str().filter(|token| !token.is_empty()).map(str::to_owned);
            if params.continue_token.is_none() {
                return Ok(Listing { objects, version: text(&page["metadata"]["resourceVersion"]).to_owned() });
            }
        }
    }

    pub async fn get(&self, kind: &ApiKind, namespace: &str, wanted: &str) -> Result<Value> {
        let title = format!("{}/{wanted}", kind.resource.kind);
        let found = self.api(kind, Some(namespace)).get_opt(wanted).await.map_err(explain);
        if let Some(object) = found.with_context(|| format!("cannot read {title}"))? {
            return Ok(json!(object));
        }
        let others: Vec<Value> =
            self.list(kind, Some(namespace), &ListParams::default()).await.map(|all| all.objects).unwrap_or_default();
        let place = if kind.namespaced { format!(" in the namespace {namespace}") } else { String::new() };
        bail!(
            "there is no {title}{place}{}",
            suggestion(wanted, others.iter().map(name)).unwrap_or("; check the name and -n".to_owned())
        )
    }
}

async fn discover(client: &Client) -> kube::Result<Vec<ApiKind>> {
    let mut kinds: Vec<ApiKind> = Vec::new();
    for root in ["/api", "/apis"] {
        let request = http::Request::get(root)
            .header("accept", DISCOVERY_CONTENT_TYPE)
            .body(Vec::new())
            .map_err(kube::Error::HttpError)?;
        let reply: Value = serde_json::from_str(&client.request_text(request).await?).unwrap_or_default();
        for group in items(&reply["items"]) {
            let first = kinds.len();
            for version in items(&group["versions"]) {
                for kind in items(&version["resources"])
                    .iter()
                    .map(|entry| ApiKind::new(name(group), text(&version["version"]), entry))
                {
                    if kinds[first..].iter().all(|known| known.resource.plural != kind.resource.plural) {
                        kinds.push(kind);
                    }
                }
            }
        }
    }
    Ok(kinds)
}

impl ApiKind {
    fn new(group: &str, version: &str, entry: &Value) -> Self {
        let (kind, plural) = (text(&entry["responseKind"]["kind"]), text(&entry["resource"]));
        let names =
            [kind, plural].into_iter().chain(items(&entry["shortNames"]).iter().map(text)).map(str::to_lowercase);
        Self {
            resource: ApiResource::from_gvk_with_plural(
                &kube::api::GroupVersionKind::gvk(group, version, kind),
                plural,
            ),
            namespaced: entry["scope"] == "Namespaced",
            watchable: items(&entry["verbs"]).contains(&json!("watch")),
            aliases: names.flat_map(|name| [format!("{name}.{group}"), name]).collect(),
        }
    }
}

/// The server's message or the deepest cause, without the dump of all that is around it.
pub fn explain(error: kube::Error) -> anyhow::Error {
    match error {
        kube::Error::Api(status) if status.code == 403 => {
            anyhow!("{}; ask an administrator for that right", status.message)
        }
        kube::Error::Api(status) => anyhow!("{}", status.message),
        error => anyhow!("{}", anyhow::Error::new(error).root_cause().to_string().lines().next().unwrap_or_default()),
    }
}

/// `KIND/NAME`, `KIND NAME`, or a kind alone.
pub fn kind_and_name(words: &[String]) -> Result<(Option<&str>, Option<&str>)> {
    let parts: Vec<&str> = words.iter().flat_map(|word| word.split('/')).collect();
    let is_name =
        |part: &&str| !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || "-.:".contains(c));
    anyhow::ensure!(parts.len() <= 2 && parts.iter().all(is_name), "write KIND/NAME, such as statefulset/orders");
    Ok((parts.first().copied(), parts.get(1).copied()))
}
