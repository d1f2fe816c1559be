//! A client that gets a token, uploads an image and downloads it, over and over. It never tries a request twice.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use parking_lot::Mutex;
use reqwest::{Certificate, Client, RequestBuilder, Response};
use serde_json::{Value, json};
use tokio_util::task::AbortOnDropHandle;
use xtask::openstack::{Cloud, TIMEOUT};

#[derive(Clone, Default)]
pub struct Tally {
    /// The id of each image that made the round trip.
    pub images: Vec<String>,
    /// With the time at which each was known.
    pub failures: Vec<(Instant, String)>,
    /// The round trips since the last of those.
    streak: usize,
}

#[derive(Clone)]
struct Routes {
    client: Client,
    keystone: String,
    glance: String,
    password: String,
}

pub struct Traffic {
    routes: Routes,
    tally: Arc<Mutex<Tally>>,
    _task: AbortOnDropHandle<()>,
}

impl Traffic {
    pub async fn start(cloud: &Cloud, password: &str) -> Result<Self> {
        let authority = Certificate::from_pem(&std::fs::read(&cloud.authority)?)?;
        let client =
            Client::builder().no_proxy().tls_certs_only([authority]).timeout(Duration::from_secs(30)).build()?;
        let mut catalog = cloud.catalog().await?;
        let mut url = |name: &str| catalog.remove(&format!("{name} public")).context("it is not in the catalog");
        let routes =
            Routes { client, keystone: url("keystone")?, glance: url("glance")?, password: password.to_owned() };
        let tally: Arc<Mutex<Tally>> = Arc::default();
        let task = AbortOnDropHandle::new(tokio::spawn(go_round(routes.clone(), tally.clone())));
        let this = Self { routes, tally, _task: task };
        this.steady().await.map(|()| this)
    }

    pub fn tally(&self) -> Tally {
        self.tally.lock().clone()
    }

    /// Waits for ten more round trips in a row. With up to three replicas, each has then had its turn.
    pub async fn steady(&self) -> Result<()> {
        self.tally.lock().streak = 0;
        evenkeel_testkit::eventually_within(TIMEOUT, "ten round trips in a row", async || {
            let tally = self.tally.lock();
            ensure!(tally.streak >= 10, "the last failure was {:?}", tally.failures.last());
            Ok(())
        })
        .await
    }

    pub async fn assert_no_image_lost(&self) -> Result<()> {
        let token = self.routes.token().await?;
        for image in self.tally().images {
            self.routes.download(&token, &image).await?;
        }
        Ok(())
    }
}

async fn go_round(routes: Routes, tally: Arc<Mutex<Tally>>) {
    let mut pace = tokio::time::interval(Duration::from_secs(1));
    pace.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
    loop {
        pace.tick().await;
        let outcome = routes.round_trip().await;
        let mut tally = tally.lock();
        tally.streak = if outcome.is_ok() { tally.streak + 1 } else { 0 };
        match outcome {
            Ok(image) => tally.images.push(image),
            Err(error) => {
                eprintln!("a request failed: {error:#}");
                tally.failures.push((Instant::now(), format!("{error:#}")));
            }
        }
    }
}

impl Routes {
    async fn round_trip(&self) -> Result<String> {
        let token = self.token().await?;
        let image = json!({"name": "traffic", "disk_format": "raw", "container_format": "bare"});
        let create = self.client.post(format!("{}/v2/images", self.glance)).json(&image);
        let created: Value = send(create.header("X-Auth-Token", &token)).await?.json().await?;
        let id = created["id"].as_str().context("the image has no id")?;
        let upload = self.client.put(format!("{}/v2/images/{id}/file", self.glance)).body(contents(id));
        send(upload.header("X-Auth-Token", &token).header("Content-Type", "application/octet-stream")).await?;
        self.download(&token, id).await.map(|()| id.to_owned())
    }

    async fn token(&self) -> Result<String> {
        let domain = json!({"id": "default"});
        let user = json!({"name": "admin", "domain": domain, "password": self.password});
        let identity = json!({"methods": ["password"], "password": {"user": user}});
        let login = json!({"auth": {"identity": identity, "scope": {"project": {"name": "admin", "domain": domain}}}});
        let reply = send(self.client.post(format!("{}/v3/auth/tokens", self.keystone)).json(&login)).await?;
        Ok(reply.headers().get("X-Subject-Token").context("there is no token")?.to_str()?.to_owned())
    }

    async fn download(&self, token: &str, id: &str) -> Result<()> {
        let request = self.client.get(format!("{}/v2/images/{id}/file", self.glance)).header("X-Auth-Token", token);
        ensure!(send(request).await?.text().await? == contents(id), "the image {id} came back changed");
        Ok(())
    }
}

fn contents(id: &str) -> String {
    id.repeat(8192)
}

async fn send(request: RequestBuilder) -> Result<Response> {
    Ok(request.send().await?.error_for_status()?)
}
