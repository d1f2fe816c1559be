//! The replica set that a worker logs in to.

use evenkeel::{Blocked, Observed, Stall, is_object_name};
use evenkeel_blocks::build;
use evenkeel_blocks::json::text;
use evenkeel_blocks::spec::require;
use k8s_openapi::api::core::v1::KeyToPath;
use serde::Deserialize;
use serde_json::json;

use super::pod::Mounts;
use crate::layout::{AUTHORITIES, KEYFILE_KEY, Layout, MAX_VOTERS};
use crate::mongod_config::MongodConfig;
use crate::spec::Spec;
use crate::stateful_set_json::{CONTAINER, claim, named, pod};
use crate::worker::Set;
use crate::{KIND, MongoDb};

pub struct Target {
    pub set: Set,
    /// Whether all its members have been in place at some time.
    pub has_started: bool,
    /// That of its mongod.
    pub image: String,
    /// Of a member's volume.
    pub size: String,
}

impl Target {
    pub fn read(
        settings: &MongoDb,
        namespace: &str,
        name: &str,
        observed: &Observed,
        mounts: &mut Mounts,
    ) -> Result<Self, Stall> {
        require(is_object_name(name), "spec.set", "write the name of a MongoDBCommunity")?;
        let assumed =
            observed.placeholder(|| json!({"spec": {"type": "ReplicaSet", "members": 1, "version": "8.0.0"}}));
        let missing =
            || Blocked::pending("SetMissing", format!("spec.set: this namespace has no {KIND} {name}; create it"));
        let live = observed.neighbour(KIND, name).or(assumed.as_ref()).ok_or_else(missing)?;
        let refused = || Blocked::stall("SetRefused", format!("the spec of {KIND} {name} is refused; see its status"));
        let spec = Spec::deserialize(&live["spec"]).map_err(|_| refused())?;
        let layout = Layout::of(name, namespace, &spec, &settings.cluster_domain);
        let port = MongodConfig::new(&layout, &spec).map_err(|_| refused())?.port;

        // The same Secret has the members' private key.
        let mut authorities = build::secret_volume("set-ca", &layout.tls_secret());
        let only = KeyToPath { key: AUTHORITIES.to_owned(), path: AUTHORITIES.to_owned(), mode: None };
        authorities.secret.get_or_insert_default().items = Some(vec![only]);
        let set = Set {
            name: layout.set.to_owned(),
            // Whatever the size, so that scaling restarts no worker. Any one member tells of the rest.
            seeds: (0..MAX_VOTERS).map(|ordinal| layout.host(ordinal, port)).collect(),
            keyfile: Some(mounts.add(build::secret_volume("keyfile", &layout.keyfile_secret())).join(KEYFILE_KEY)),
            authorities: spec.security.tls.enabled.then(|| mounts.add(authorities).join(AUTHORITIES)),
        };
        let overrides = &live["spec"]["statefulSet"];
        let image = named(&pod(overrides)["containers"], CONTAINER)["image"].as_str();
        let size = claim(overrides, layout.data_volume)
            .and_then(|claim| claim["spec"]["resources"]["requests"]["storage"].as_str());
        Ok(Self {
            set,
            has_started: !text(&live["status"]["mongoUri"]).is_empty(),
            image: image.map_or_else(|| settings.image.of(&spec.version), str::to_owned),
            size: size.unwrap_or(crate::children::DATA_SIZE).to_owned(),
        })
    }
}
