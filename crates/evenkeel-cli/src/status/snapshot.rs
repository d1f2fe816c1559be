//! Lists each kind once, builds trees from the lists, and can then wait for one of them to change.

use std::collections::BTreeMap;

use anyhow::{Context, Result, anyhow};
use evenkeel_mongodb::MongoDb;
use futures::StreamExt;
use futures::future::select_ok;
use kube::api::{ListParams, WatchParams};
use serde::Serialize;
use serde_json::Value;

use super::health::{State, health, remarks};
use crate::cluster::{ApiKind, Cluster, Listing, explain};
use crate::json::{annotation, items, name, namespace, text};
use crate::members::{self, Member};
use crate::options::Operators;
use crate::output::complain;

pub const MANAGED_BY_SELECTOR: &str = "app.kubernetes.io/managed-by=evenkeel";
const OWNER_ANNOTATION: &str = "evenkeel.dev/owner";
/// Real trees have five levels. The limit guards against annotations that form a cycle.
const MAX_DEPTH: usize = 8;

#[derive(Serialize)]
pub struct Node {
    pub kind: String,
    pub namespace: String,
    pub name: String,
    pub state: State,
    pub message: String,
    pub remarks: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub member: Option<Member>,
    pub children: Vec<Node>,
}

/// A kind, a namespace and a selector, with what the server listed for them.
type CachedList<'a> = (&'a ApiKind, Option<String>, ListParams, Result<Listing>);

pub struct Snapshot<'a> {
    cluster: &'a Cluster,
    lists: BTreeMap<String, CachedList<'a>>,
}

impl Node {
    fn of(object: &Value) -> Self {
        let (state, message) = health(object);
        let [kind, namespace, name] = [text(&object["kind"]), namespace(object), name(object)].map(str::to_owned);
        let remarks = remarks(object, &message);
        Self { kind, namespace, name, state, remarks, message, member: None, children: Vec::new() }
    }
}

impl<'a> Snapshot<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        Self { cluster, lists: BTreeMap::new() }
    }

    /// With no kind, it leaves out the resources that are another's children, whose trouble shows in their parents.
    pub async fn fleet(&mut self, only: Option<&'a ApiKind>, namespace: Option<&str>) -> Result<Vec<Node>> {
        let served = Operators::all_kinds()
            .into_iter()
            .filter_map(|kind| self.cluster.kind(kind.api_version(), &kind.to_string()));
        let kinds: Vec<&ApiKind> = only.map_or_else(|| served.collect(), |kind| vec![kind]);
        let (mut nodes, mut refusals): (Vec<Node>, Vec<anyhow::Error>) = Default::default();
        for kind in &kinds {
            let is_shown = |object: &&Value| match text(&object["kind"]) {
                "Service" => annotation(object, "evenkeel.dev/status").is_some(),
                _ => only.is_some() || annotation(object, OWNER_ANNOTATION).is_none(),
            };
            match self.list(kind, namespace, ListParams::default()).await {
                Ok(objects) => nodes.extend(objects.iter().filter(is_shown).map(Node::of)),
                Err(error) => refusals.push(error),
            }
        }
        match refusals.first() {
            Some(first) if refusals.len() == kinds.len() => return Err(anyhow!("{first}")),
            Some(first) => complain("warning", &format!("{} of the kinds are left out: {first}", refusals.len())),
            None => {}
        }
        nodes.sort_by_key(|node| (node.state, node.remarks.is_empty()));
        Ok(nodes)
    }

    /// The current version of an object, if it still exists.
    pub async fn refetch(&mut self, kind: &'a ApiKind, object: &Value) -> Result<Option<Value>> {
        let params = ListParams::default().fields(&format!("metadata.name={}", name(object)));
        Ok(self.list(kind, Some(namespace(object)), params).await?.first().cloned())
    }

    pub async fn tree(&mut self, root: &Value) -> Node {
        let mut tree = self.branch(root, MAX_DEPTH).await;
        if members::is_replica_set(root)
            && let Err(error) = self.ask_members(root, &mut tree).await
        {
            tree.remarks.push(format!("{error:#}"));
        }
        tree
    }

    async fn ask_members(&self, set: &Value, tree: &mut Node) -> Result<()> {
        let children = tree.children.iter_mut().flat_map(|workload| &mut workload.children);
        let mut pods = BTreeMap::from_iter(children.map(|pod| (pod.name.clone(), pod)));
        if pods.is_empty() {
            return Ok(());
        }
        for survey in MongoDb::survey(&members::inspect(self.cluster, set).await?) {
            let is_placed = survey.pod.as_ref().is_some_and(|pod| pod.node.is_some());
            if let Some(pod) = pods.get_mut(&survey.name).filter(|_| is_placed) {
                let member = pod.member.insert(Member::new(self.cluster, &survey).await).describe();
                pod.message = if pod.message.is_empty() { member } else { format!("{member}; {}", pod.message) };
            }
        }
        Ok(())
    }

    async fn branch(&mut self, object: &Value, depth: usize) -> Node {
        let mut node = Node::of(object);
        let annotated =
            annotation(object, "evenkeel.dev/children").into_iter().flat_map(|children| children.split(','));
        let listed = items(&object["status"]["children"]).iter().map(text).chain(annotated);
        for (kind, place) in listed.filter_map(|child| child.split_once('/')).filter(|_| depth > 0) {
            let (home, name) = place.split_once('/').unwrap_or((&node.namespace, place));
            let owner = format!("{}/{}/{}", node.kind, node.namespace, node.name);
            let [kind, namespace, name] = [kind, home, name].map(str::to_owned);
            let unread = |state: State, message: &str| {
                let (kind, namespace, name) = (kind.clone(), namespace.clone(), name.clone());
                Node {
                    kind,
                    namespace,
                    name,
                    state,
                    message: message.to_owned(),
                    remarks: Vec::new(),
                    member: None,
                    children: Vec::new(),
                }
            };
            node.children.push(match self.child(&owner, &kind, &namespace, &name).await {
                Ok(Some(child)) => Box::pin(self.branch(&child, depth - 1)).await,
                Ok(None) => unread(State::Waiting, "it is missing"),
                Err(_) => unread(State::Unknown, "you may not list its kind"),
            });
        }
        if ["StatefulSet", "Deployment", "Job"].contains(&node.kind.as_str())
            && !(node.kind == "Job" && node.state == State::Ready)
        {
            node.children = self.pods(object).await.unwrap_or_default();
        }
        node
    }

    /// Several groups can have a kind of this name.
    async fn child(&mut self, owner: &str, kind: &str, namespace: &str, wanted: &str) -> Result<Option<Value>> {
        let mut outcome: Result<Option<Value>> = Ok(None);
        for candidate in self.cluster.kinds.iter().filter(|candidate| candidate.resource.kind == kind) {
            let is_it = |object: &&Value| name(object) == wanted && annotation(object, OWNER_ANNOTATION) == Some(owner);
            match self
                .list(candidate, Some(namespace), ListParams::default().labels(MANAGED_BY_SELECTOR))
                .await
                .map(|all| all.iter().find(is_it))
            {
                Ok(Some(child)) => return Ok(Some(child.clone())),
                Ok(None) => {}
                Err(error) => outcome = Err(error),
            }
        }
        outcome
    }

    async fn pods(&mut self, workload: &Value) -> Result<Vec<Node>> {
        let labels = workload["spec"]["selector"]["matchLabels"].as_object().context("it has no selector")?;
        // MongoDB's members and arbiters share their labels.
        let is_another_sets = |owner: &Value| owner["kind"] == "StatefulSet" && owner["name"] != name(workload);
        let is_its = |pod: &&Value| {
            labels.iter().all(|(key, value)| pod["metadata"]["labels"][key] == *value)
                && !is_another_sets(&pod["metadata"]["ownerReferences"][0])
        };
        let pods =
            self.list(self.cluster.built_in("v1", "Pod")?, Some(namespace(workload)), ListParams::default()).await?;
        Ok(pods.iter().filter(is_its).map(Node::of).collect())
    }

    async fn list(&mut self, kind: &'a ApiKind, namespace: Option<&str>, params: ListParams) -> Result<&[Value]> {
        let key = format!("{:?}", (&kind.resource, namespace, &params));
        if !self.lists.contains_key(&key) {
            let listing = self.cluster.list(kind, namespace, &params).await;
            self.lists.insert(key.clone(), (kind, namespace.map(str::to_owned), params, listing));
        }
        self.lists[&key].3.as_ref().map(|listing| &listing.objects[..]).map_err(|error| anyhow!("{error:#}"))
    }

    /// Returns when a list changes or its watch ends. The caller then takes a new snapshot.
    pub async fn until_changed(&self) -> Result<()> {
        let watches = self.lists.values().filter_map(|(kind, namespace, listed, listing)| {
            let (label_selector, field_selector) = (listed.label_selector.clone(), listed.field_selector.clone());
            let params = WatchParams { label_selector, field_selector, bookmarks: false, ..Default::default() };
            let (api, version) = (self.cluster.api(kind, namespace.as_deref()), &listing.as_ref().ok()?.version);
            Some(Box::pin(async move {
                match api.watch_metadata(&params, version).await?.boxed().next().await {
                    Some(Err(kube::Error::Api(status))) if status.code == 403 => Err(kube::Error::Api(status)),
                    _ => Ok(()),
                }
            }))
        });
        select_ok(watches).await.map(drop).map_err(explain).context("cannot watch")
    }
}
