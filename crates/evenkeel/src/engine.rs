//! A set of operators, and the process that runs them.

use std::collections::BTreeMap;
use std::net::{Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::{info, warn};

use crate::api::{Definition, Dial, Dialer, Driver, Operator, Report, Step};
use crate::cluster::{self, Cache, Client, Fence, Leadership, Scope, Wake};
use crate::controller::metrics::{self, Metrics};
use crate::controller::{Controller, Queue, Shared};
use crate::manifests;
use crate::object::{Kind, Share};
use crate::pki::Generate;
use crate::reconcile::{Division, Registration};
use crate::simulate::{self, ClusterCopy, Inspection, Preview, PreviewError, Rendering};

/// How long a stop waits for the passes under way.
const GRACE: Duration = Duration::from_secs(10);
/// It is the value of a label.
const MAX_GROUP_NAME: usize = 63;

/// Operators that share one process and one cache.
#[derive(Default)]
pub struct Engine {
    operators: Vec<Registration>,
}

/// How to run.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Settings {
    /// Serve this namespace alone.
    pub namespace: Option<String>,
    /// Serve only the resources that match this label selector. The labels that it names are copied to their children.
    pub selector: Option<String>,
    /// Write only while holding the Lease with this namespace and name.
    pub lease: Option<(String, String)>,
    /// Divide the resources among all processes with the same `lease`. Each then has a Lease of its own, whose name
    /// begins with that one's.
    pub sharded: bool,
    /// Where to serve `/healthz`, `/readyz` and `/metrics`.
    pub metrics_address: Option<SocketAddr>,
    /// The default is direct inside a cluster, and port-forwarding outside.
    pub dial: Dial,
    /// Sent with each request.
    pub user_agent: String,
}

impl Default for Settings {
    fn default() -> Self {
        let in_cluster = std::env::var_os("KUBERNETES_SERVICE_HOST").is_some();
        Self {
            namespace: None,
            selector: None,
            lease: None,
            sharded: false,
            metrics_address: None,
            dial: if in_cluster { Dial::Direct } else { Dial::PortForward },
            user_agent: concat!("evenkeel/", env!("CARGO_PKG_VERSION")).to_owned(),
        }
    }
}

impl Settings {
    fn division(&self) -> Division {
        Division {
            selector_labels: self.selector.as_deref().map(label_keys).unwrap_or_default(),
            is_sharded: self.sharded,
        }
    }
}

/// Why [`Engine::run`] ended before it was asked to.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum RunError {
    /// A setting, or the client's configuration, cannot be used.
    #[error("{0}")]
    Start(String),
    /// Another process may lead now, or serve our share. Exit, and start again.
    #[error("lost the lease")]
    LeaseLost,
    /// A watch or a controller ended, which is a bug.
    #[error("a task of the engine ended early")]
    TaskEnded,
}

impl Engine {
    /// Adds an operator.
    pub fn with<O: Operator>(self, operator: O) -> Self {
        self.with_driver(operator, O::Driver::default)
    }

    /// Adds an operator whose resources each get a driver from `driver`, such as a model of the application in a test.
    pub fn with_driver<O, D>(mut self, operator: O, driver: impl Fn() -> D + Send + Sync + 'static) -> Self
    where
        O: Operator,
        D: Driver<O::Spec, Report = Report<O>, Step = Step<O>>,
    {
        self.operators.push(Registration::new(operator, driver, manifests::crd::<O>));
        self
    }

    /// The kinds that it serves.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> {
        self.definitions().map(|definition| definition.kind)
    }

    /// The conditions that each served kind has besides the engine's.
    pub fn conditions(&self) -> impl Iterator<Item = (Kind, &[&'static str])> {
        self.definitions().map(|definition| (definition.kind, &*definition.conditions))
    }

    /// What `/metrics` can have, with one made-up series of each metric. It is for writing a reference.
    pub fn sample_metrics(&self) -> String {
        Metrics::new(self.definitions()).sample(self.definitions())
    }

    /// Leaves a kind to another operator. Resources of it are still made and read as children.
    pub fn without(mut self, kind: Kind) -> Self {
        self.operators.retain(|operator| operator.definition.kind != kind);
        self
    }

    /// The CRDs of the served kinds. A kind is served only while its CRD has the label that these carry.
    pub fn crds(&self) -> Vec<Value> {
        let own = self.operators.iter().filter(|operator| !operator.definition.is_external);
        own.map(|operator| (operator.crd)(&operator.definition)).collect()
    }

    /// The RBAC rules that it needs to serve one namespace or all, by the namespace that they are needed in. `None` is
    /// the whole cluster.
    ///
    /// Beyond these it gets, creates and updates its Lease. A shard also lists and deletes Leases.
    pub fn rules(&self, served: Option<&str>) -> BTreeMap<Option<String>, Vec<Value>> {
        manifests::rules(self.definitions(), served)
    }

    /// What each resource among `manifests` leads to, and each of its descendants in turn, with no cluster. The other
    /// manifests are there to be read.
    pub fn render(&self, manifests: &[Value]) -> Result<Vec<Rendering>, PreviewError> {
        simulate::render(&self.operators, manifests)
    }

    /// What applying `manifests` would lead to, once all that is waited for is ready. Each must name its namespace.
    ///
    /// It changes nothing: it reads, makes dry runs, and lets drivers observe.
    pub async fn preview(
        &self,
        config: kube::Config,
        settings: Settings,
        manifests: &[Value],
    ) -> Result<Preview, PreviewError> {
        let (client, dialer) = uncached(config, &settings).await?;
        let copy = ClusterCopy::new(Some(client), self.definitions());
        simulate::preview(&self.operators, copy, dialer, settings.division(), manifests).await
    }

    /// Runs until `stop` completes. Dropping the future instead stops everything at once, as a crash would.
    pub async fn run(
        self,
        config: kube::Config,
        settings: Settings,
        stop: impl Future<Output = ()>,
    ) -> Result<(), RunError> {
        if settings.sharded && settings.lease.as_ref().is_none_or(|(_, name)| name.len() > MAX_GROUP_NAME) {
            return Err(RunError::Start(format!(
                "shards need a lease, with a name of at most {MAX_GROUP_NAME} characters"
            )));
        }
        let client = connect(config, &settings.user_agent).await?;
        let queues: Vec<Arc<Queue>> = self.operators.iter().map(|_| Arc::default()).collect();
        let wakes =
            queues.iter().cloned().map(|queue| -> Wake { Box::new(move |id, priority| queue.push(id, priority)) });
        let share = if settings.sharded { Share::NONE } else { Share::ALL };
        let cache = Arc::new(Cache::new(self.definitions().cloned().zip(wakes).collect(), share));
        let metrics = Arc::new(Metrics::new(self.definitions()));
        let fence: Arc<Fence> = Arc::default();
        let mut services: JoinSet<()> = JoinSet::new();
        if let Some(address) = settings.metrics_address {
            services.spawn(serve(address, metrics::router(metrics.clone(), cache.clone())).await?);
        }

        tokio::pin!(stop);
        let mut leadership: Option<Leadership> = None;
        if let Some((namespace, name)) = &settings.lease {
            let unique = Generate::Hex(8).value().map_err(|error| RunError::Start(error.to_string()))?;
            let name = if settings.sharded { format!("{name}-{unique}") } else { name.clone() };
            // The host name says where, and the rest tells two processes on one host apart.
            let identity = format!("{}_{unique}", std::env::var("HOSTNAME").unwrap_or("evenkeel".to_owned()));
            let election = Leadership::acquire(client.clone(), namespace, &name, identity, &fence);
            tokio::select! {
                won = election => leadership = Some(won),
                () = &mut stop => return Ok(()),
            }
        }
        metrics.leader.set(1);

        let shared = Arc::new(Shared {
            client: Client::new(client.clone(), Some(cache.clone()), fence.clone(), metrics.requests.clone()),
            cache: cache.clone(),
            dialer: cluster::dialer(&client, settings.dial),
            metrics,
            division: settings.division(),
            passes: Arc::default(),
        });
        let selector = settings.selector.filter(|selector| !selector.trim().is_empty());
        cache.start(&client, &Scope { namespace: settings.namespace, selector }, &mut services);
        let stopping = CancellationToken::new();
        let mut controllers: JoinSet<()> = JoinSet::new();
        for (operator, queue) in self.operators.into_iter().zip(queues) {
            info!(kind = %operator.definition.kind, "starting");
            controllers.spawn(Controller::new(operator, queue, shared.clone()).run(stopping.clone()));
        }

        let lead = async {
            match (&mut leadership, settings.lease.filter(|_| settings.sharded)) {
                (Some(own), Some((_, group))) => cluster::take_part(own, &group, &fence, &cache, &shared.passes).await,
                (Some(leadership), None) => leadership.keep(&fence).await,
                (None, _) => std::future::pending().await,
            }
        };
        let work = async {
            tokio::select! { () = stop => {}, Some(_) = controllers.join_next() => return Err(RunError::TaskEnded) }
            info!("stopping");
            stopping.cancel();
            if tokio::time::timeout(GRACE, async { while controllers.join_next().await.is_some() {} }).await.is_err() {
                warn!("cutting short the passes under way");
            }
            Ok(())
        };
        let outcome = tokio::select! {
            () = lead => Err(RunError::LeaseLost),
            outcome = work => outcome,
            Some(_) = services.join_next() => Err(RunError::TaskEnded),
        };
        controllers.shutdown().await;
        if let (Some(leadership), Ok(())) = (leadership, &outcome) {
            leadership.release(&fence).await;
        }
        outcome
    }

    fn definitions(&self) -> impl Iterator<Item = &Definition> {
        self.operators.iter().map(|operator| &operator.definition)
    }
}

/// Asks the application of a `live` resource as a pass would, from any process. It changes nothing.
///
/// It is for what changes by the second, and so is not in status.
pub async fn inspect<O: Operator>(
    operator: &O,
    config: kube::Config,
    settings: &Settings,
    live: &Value,
) -> Result<Inspection<O>, PreviewError> {
    let (client, dialer) = uncached(config, settings).await?;
    simulate::inspect(operator, client, &dialer, live).await
}

async fn uncached(config: kube::Config, settings: &Settings) -> Result<(Client, Dialer), PreviewError> {
    let inner = connect(config, &settings.user_agent).await.map_err(|error| PreviewError(error.to_string()))?;
    let dialer = cluster::dialer(&inner, settings.dial);
    Ok((Client::new(inner, None, Arc::default(), Default::default()), dialer))
}

async fn connect(mut config: kube::Config, user_agent: &str) -> Result<kube::Client, RunError> {
    let agent = user_agent.parse().map_err(|_| RunError::Start("the user agent must be printable ASCII".to_owned()))?;
    config.headers.push((http::header::USER_AGENT, agent));
    // A failed pass is planned again. A request that is merely sent again could outlive the lease.
    config.default_retry = false;
    cluster::connect(config).await.map_err(|error| RunError::Start(format!("cannot make a Kubernetes client: {error}")))
}

async fn serve(address: SocketAddr, router: axum::Router) -> Result<impl Future<Output = ()>, RunError> {
    let refused =
        |error| RunError::Start(format!("cannot listen on {address}: {error}; choose another metrics address"));
    // As in Go, "any address" means both families, where the kernel has both. A pod may have no IPv4 address.
    let both: Option<SocketAddr> =
        address.ip().is_unspecified().then(|| (Ipv6Addr::UNSPECIFIED, address.port()).into());
    let candidates: Vec<SocketAddr> = both.into_iter().chain([address]).collect();
    let listener = TcpListener::bind(&*candidates).await.map_err(refused)?;
    info!(address = %listener.local_addr().map_err(refused)?, "serving health and metrics");
    Ok(async { drop(axum::serve(listener, router).await) })
}

/// The keys that a label selector names. The server checks its syntax.
fn label_keys(selector: &str) -> Vec<String> {
    // Commas inside parentheses separate values.
    let outside_sets = selector.split(['(', ')']).step_by(2).flat_map(|terms| terms.split(','));
    let key = |term: &str| term.split([' ', '=', '!', '<', '>']).find(|word| !word.is_empty()).map(str::to_owned);
    outside_sets.filter_map(key).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_form_of_selector_gives_its_key() {
        let keys = super::label_keys("a=1, x.io/b != 2,c in (3, 4),!d,e notin (5),f");
        assert_eq!(keys, ["a", "x.io/b", "c", "d", "e", "f"]);
    }
}
