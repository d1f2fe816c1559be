//! The executor that acts on a copy. Where there is a cluster behind that, it works out each change in a dry run.

use std::collections::BTreeSet;

use async_trait::async_trait;
use kube::api::Patch;
use serde_json::Value;

use super::assume;
use super::copy::{ClusterCopy, Key, owner_topic};
use crate::api::{Definition, Dialer, Input, Mode};
use crate::object::{ApiError, Event, Kind, Live, Request, Role, Target, is_our_crd, names};
use crate::reconcile::Executor;

pub struct CopyExecutor<'a> {
    pub copy: &'a mut ClusterCopy,
    pub definition: &'a Definition,
    pub resource: &'a Key,
    pub dialer: Option<Dialer>,
    /// The kinds whose status comes from passes of their own.
    pub served: &'a [Kind],
    /// It only finds out what the resource reads, and ends the pass at the first write.
    pub is_probe: bool,
    /// The status that the pass wrote. It is not in the copy yet.
    pub status: Option<Value>,
    pub events: Vec<Event>,
}

impl<'a> CopyExecutor<'a> {
    pub fn new(copy: &'a mut ClusterCopy, definition: &'a Definition, resource: &'a Key) -> Self {
        Self {
            copy,
            definition,
            resource,
            dialer: None,
            served: &[],
            is_probe: false,
            status: None,
            events: Vec::new(),
        }
    }

    /// A kind that is served here is taken to have our CRD by then. Where the CRD cannot be read, any other is foreign.
    async fn foreign_crd(&mut self, kind: Kind) -> Option<Live> {
        if self.served.is_empty() || self.served.contains(&kind) {
            return None;
        }
        let entry = self.copy.entry(&Key::new(Kind::CRD, "", &kind.crd_name())).await;
        let crd = entry.ok().and_then(|entry| entry.after.clone()).unwrap_or_else(|| Live::new(Value::Null));
        (!is_our_crd(crd.json())).then_some(crd)
    }

    async fn apply(&mut self, key: &Key, body: &Value, dry_run: bool) -> Result<Live, ApiError> {
        let entry = self.copy.entry(key).await?;
        let (before, so_far, was_deleted) = (entry.before.clone(), entry.after.clone(), entry.was_deleted);
        let mut after = match self.copy.client.as_ref().filter(|_| before.is_some() && !was_deleted) {
            Some(client) => match client.try_patch(key.target(), names::MANAGER, &Patch::Apply(body)).await {
                Err(error) if !self.is_about_object(&error, "patch", key).await => {
                    return Err(ApiError::Unavailable(error.to_string()));
                }
                reply => reply?,
            },
            None => assume::applied(key, body, so_far.as_ref(), before.as_ref(), self.mode()),
        };
        if let Some(status) = so_far.as_ref().and_then(|so_far| so_far.json().get("status")) {
            after["status"] = status.clone();
        }
        if !self.served.contains(&key.kind) {
            assume::ready(key.kind, &mut after, before.as_ref());
        }
        let after = Live::new(after);
        if !dry_run {
            self.copy.entry(key).await?.applied = Some(body.clone());
            self.copy.write(key, Some(after.clone()));
        }
        Ok(after)
    }

    /// Whether the server refuses the object, and not merely whoever asks for the preview.
    async fn is_about_object(&self, error: &ApiError, verb: &str, key: &Key) -> bool {
        match (error, &self.copy.client) {
            (ApiError::Refused(why), Some(client)) => {
                why.code != 403 || client.may(verb, key.target()).await.unwrap_or(true)
            }
            _ => false,
        }
    }

    fn edit(&mut self, key: &Key, live: &Live, edit: impl FnOnce(&mut Value)) -> Live {
        let mut object = live.to_value();
        edit(&mut object);
        let after = Live::new(object);
        self.copy.write(key, Some(after.clone()));
        after
    }
}

#[async_trait]
impl Executor for CopyExecutor<'_> {
    fn mode(&self) -> Mode {
        if self.copy.client.is_some() { Mode::Preview } else { Mode::Render }
    }

    fn dialer(&self) -> Option<Dialer> {
        self.dialer.clone()
    }

    async fn owned(&mut self, kind: Kind, role: Role) -> Result<Option<Vec<(String, Live)>>, ApiError> {
        let (home, ours) = (&self.resource.namespace, format!("{}={}", names::MANAGED_BY, names::MANAGER));
        match self.copy.list(kind, home, &ours).await {
            Err(ApiError::Gone) => return Ok(None),
            listed => listed?,
        }
        // Whoever asks may have fewer rights there. A child that status lists is read by name in any case.
        for namespace in self.definition.other_namespaces.iter().filter(|_| role == Role::Child) {
            let _ = self.copy.list(kind, namespace, &ours).await;
        }
        let topic = (kind, owner_topic(self.resource.id().as_str()));
        self.copy.subscribe(topic.clone(), self.resource);
        let named = self.copy.find(&topic).filter_map(|(key, live)| match &key.namespace {
            namespace if namespace == home => Some((key.name.clone(), live.clone())),
            other => self.definition.reaches(other).then(|| (key.topic().1, live.clone())),
        });
        Ok(Some(named.collect()))
    }

    async fn subscribe(&mut self, input: &Input) -> Result<Vec<Live>, ApiError> {
        let (kind, home) = (input.kind(), &self.resource.namespace);
        let read = match input {
            Input::Existence(object) | Input::Content(object) | Input::Neighbour(object) => {
                self.copy.entry(&Key::new(kind, home, &object.name)).await.map(drop)
            }
            Input::In(namespace, object) => self.copy.entry(&Key::new(kind, namespace, &object.name)).await.map(drop),
            Input::Neighbours(_) => self.copy.list(kind, home, "").await,
            // A tenant may not look beyond its own namespace.
            Input::Indexed(..) if self.copy.list(kind, "", "").await.is_err() => self.copy.list(kind, home, "").await,
            Input::Indexed(..) => Ok(()),
            Input::ForeignCrd(kind) => return Ok(Vec::from_iter(self.foreign_crd(*kind).await)),
        };
        read.or_else(|error| if matches!(error, ApiError::Gone) { Ok(()) } else { Err(error) })?;
        let topic = (kind, input.topic(home));
        self.copy.subscribe(topic.clone(), self.resource);
        let is_list = matches!(input, Input::Neighbours(_) | Input::Indexed(..));
        let found = self.copy.find(&topic).filter(|(key, _)| is_list || key.topic() == topic);
        Ok(found.map(|(_, live)| live.clone()).collect())
    }

    fn unsubscribe(&mut self, _: &Input, _: &BTreeSet<Input>) {}

    async fn send(&mut self, target: Target<'_>, request: Request<'_>) -> Result<Live, ApiError> {
        let key = Key::new(target.kind, target.namespace, target.name);
        if self.is_probe && !matches!(request, Request::Get) && target.role != Role::Status {
            return Err(ApiError::Conflict);
        }
        // It is the engine's own record, and a preview needs no right to it.
        if key.kind == Kind::CONTROLLER_REVISION && self.copy.entry(&key).await.is_err() {
            self.copy.write(&key, None);
        }
        let live = self.copy.entry(&key).await?.after.clone();
        match (request, live) {
            (Request::Create { body, dry_run: true }, _) => {
                let Some(client) = &self.copy.client else { return Err(ApiError::Conflict) };
                match client.send(key.target(), Request::Create { body, dry_run: true }).await {
                    Err(error) if !self.is_about_object(&error, "create", &key).await => Err(ApiError::Conflict),
                    reply => reply,
                }
            }
            (Request::Apply { over: None, .. } | Request::Create { .. }, Some(_)) => Err(ApiError::Conflict),
            (Request::Apply { body, dry_run, .. } | Request::Create { body, dry_run }, _) => {
                self.apply(&key, body, dry_run).await
            }
            (_, None) => Err(ApiError::Gone),
            (Request::Get, Some(live)) => Ok(live),
            (Request::SetStatus { status, .. }, Some(live)) => {
                self.status = Some(status.clone());
                Ok(live)
            }
            (Request::SetMetadata { .. }, Some(live)) if target.role == Role::Status => Ok(live),
            (Request::SetMetadata { field, value, .. }, Some(live)) => {
                Ok(self.edit(&key, &live, |object| object["metadata"][field] = value.clone()))
            }
            (Request::Merge { patch, .. }, Some(live)) => {
                Ok(self.edit(&key, &live, |object| json_patch::merge(object, patch)))
            }
            (Request::SetPodCondition { condition, .. }, Some(live)) => {
                Ok(self.edit(&key, &live, |pod| assume::set_condition(&mut pod["status"], condition.clone())))
            }
            (Request::Delete { .. }, Some(_)) => {
                self.copy.entry(&key).await?.was_deleted = true;
                self.copy.write(&key, None);
                Err(ApiError::Gone)
            }
        }
    }

    async fn record(&mut self, event: Event) {
        self.events.push(event);
    }

    fn is_overtaken(&self, _: &Live) -> bool {
        false
    }

    fn may_step(&self) -> bool {
        false
    }

    fn has_backlog(&self) -> bool {
        false
    }

    fn release_worker(&mut self) {}

    async fn reclaim_worker(&mut self) {}
}
