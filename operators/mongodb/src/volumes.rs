//! The StatefulSet's claim templates. They are immutable, so to grow a volume its claims are expanded first, and then
//! the StatefulSet is recreated around its running pods.

use evenkeel::{Kind, Observed, Plan, Quantity, Stall};
use evenkeel_blocks::json::{name, text};
use evenkeel_blocks::spec::require;
use serde_json::{Value, json};

use crate::MongoDb;
use crate::layout::{DATA_VOLUME, LOGS_VOLUME, MAX_MEMBERS};
use crate::mongod_config::MongodConfig;
use crate::overrides::{FIELD, Overrides, POD};
use crate::stateful_set_json::{CLAIMS, claim, claims, containers, each, mount_at, named, pod};

pub const ARBITER_SIZE: &str = "1G";
const SIZE: &str = "/spec/resources/requests/storage";

/// The volumes of one StatefulSet.
pub struct Volumes<'a> {
    pub set_name: &'a str,
    pub db_path: &'a str,
    pub overrides: &'a Overrides,
    pub observed: &'a Observed,
}

impl Volumes<'_> {
    /// Brings the claim templates in `set` to what can be asked for now. Returns whether the live StatefulSet has to be
    /// recreated for them.
    pub fn plan_claims(&self, plan: &mut Plan<MongoDb>, set: &mut Value) -> Result<bool, Stall> {
        let wanted = set.clone();
        if let Some(claims) = set["spec"]["volumeClaimTemplates"].as_array_mut() {
            claims.retain(|claim| !is_shadowed(&wanted, name(claim)) || self.must_stay(&wanted, name(claim)));
        }
        for claim in claims(set).iter().map(name).filter(|claim| named(&pod(set)["volumes"], claim).is_object()) {
            plan.unsupported(format!("{POD}.volumes[{claim}] (the set has claims of that name)"));
        }
        self.live().map_or(Ok(()), |live| self.check_change(live, set))?;
        let has_other_claims = self.live().is_some_and(|live| !has_same_claims(claims(live), claims(set)));
        Ok(self.grow(plan, set)? || has_other_claims)
    }

    /// Whether the logs get a claim. An unused one would only tie its pod to a node, and running pods cannot be given one.
    pub fn claims_logs(&self, config: &MongodConfig) -> bool {
        let is_used = config.writes_logs || self.overrides.mounts(LOGS_VOLUME);
        let without_live = || self.has_first_claim(LOGS_VOLUME) || (is_used && !self.has_first_claim(DATA_VOLUME));
        self.overrides.has_claim(LOGS_VOLUME)
            || self.live().map_or_else(without_live, |live| claim(live, LOGS_VOLUME).is_some())
    }

    /// An arbiter holds no data, so a claim of our own size is large enough for good, and none has to shrink.
    pub fn keep_arbiters_sizes(&self, set: &mut Value) {
        for claim in each(set, CLAIMS) {
            let Some(before) = self.live().and_then(|live| self::claim(live, name(claim))) else { continue };
            let (is_larger, old) = (size(before) > size(claim), before.pointer(SIZE).cloned().unwrap_or_default());
            if let Some(wanted) = claim.pointer_mut(SIZE).filter(|_| is_larger || old == ARBITER_SIZE) {
                *wanted = old;
            }
        }
    }

    /// Two mongods cannot use one folder.
    pub fn check_unshared(&self, set: &Value) -> Result<(), Stall> {
        let Some(mount) = mount_at(pod(set), self.db_path) else { return Ok(()) };
        let volume = text(&mount["name"]);
        let is_shared = |source: &&str| named(&pod(set)["volumes"], volume).get(source).is_some();
        require(
            claim(set, volume).is_some()
                || mount["subPathExpr"].is_string()
                || !["persistentVolumeClaim", "nfs"].iter().any(is_shared),
            &format!("{POD}.volumes[{volume}]"),
            "every member would keep its data in the same folder; use volumeClaimTemplates",
        )
    }

    /// Expands the claims to the sizes in `set`, which keeps its live sizes until every claim has its new one. Returns
    /// whether the sizes in `set` then differ from the live ones.
    fn grow(&self, plan: &mut Plan<MongoDb>, set: &mut Value) -> Result<bool, Stall> {
        let mut differs = false;
        for template in each(set, CLAIMS) {
            let volume = name(template).to_owned();
            let field = format!("{FIELD}.volumeClaimTemplates[{volume}]");
            let wanted = size(template).ok_or_else(|| Stall::invalid(&field, "ask for storage such as 20Gi"))?;
            let before = self.live().and_then(|live| claim(live, &volume));
            let Some(before) = before.filter(|before| size(before) != Some(wanted)) else { continue };
            let old = before.pointer(SIZE).cloned().unwrap_or_default();
            let remedy = format!("a volume cannot shrink; ask for at least {}", text(&old));
            require(size(before) < Some(wanted), &field, &remedy)?;
            // Those of former members too, since they may return.
            let names = (0..MAX_MEMBERS).map(|ordinal| format!("{volume}-{}-{ordinal}", self.set_name));
            let claims = names.filter_map(|name| self.observed.input(Kind::PERSISTENT_VOLUME_CLAIM, &name));
            let small = Vec::from_iter(claims.filter(|claim| size(claim) < Some(wanted)));
            let request = &mut template["spec"]["resources"]["requests"]["storage"];
            for claim in &small {
                let (patch, name) = (json!({"resources": {"requests": {"storage": request}}}), name(claim));
                plan.amend(Kind::PERSISTENT_VOLUME_CLAIM, claim, patch, format!("asked for {request} in {name}"));
            }
            if small.is_empty() {
                differs = true;
            } else {
                plan.wait("GrowingVolumes", format!("asking for {request} in each {volume}"));
                *request = old;
            }
        }
        Ok(differs)
    }

    fn live(&self) -> Option<&Value> {
        self.observed.child(Kind::STATEFUL_SET, self.set_name)
    }

    fn has_first_claim(&self, volume: &str) -> bool {
        self.observed.exists(Kind::PERSISTENT_VOLUME_CLAIM, &format!("{volume}-{}-0", self.set_name))
    }

    /// Kubernetes prefers a claim to a volume of the same name, so a set that has had both has its files in the claim.
    fn must_stay(&self, set: &Value, volume: &str) -> bool {
        let holds_data = || {
            mount_at(pod(set), self.db_path).is_some_and(|mount| mount["name"] == volume)
                && self.has_first_claim(volume)
        };
        let had_both = |live: &Value| claim(live, volume).is_some() && is_shadowed(live, volume);
        self.overrides.has_claim(volume) || self.live().map_or_else(holds_data, had_both)
    }

    fn check_change(&self, live: &Value, set: &Value) -> Result<(), Stall> {
        require(
            data_location(live, self.db_path).is_none_or(|home| Some(home) == data_location(set, self.db_path)),
            &format!("{POD}.volumes"),
            &format!("the set would lose sight of its data; mount at {} what it was made with", self.db_path),
        )?;
        // The StatefulSet's controller fails on a running pod that lacks one of the claims.
        let has_pods = [live, set].iter().all(|set| set["spec"]["replicas"] != 0);
        let is_new = |volume: &&str| has_pods && !claims(live).is_empty() && claim(live, volume).is_none();
        claims(set).iter().map(name).find(is_new).map_or(Ok(()), |volume| {
            let remedy = "running pods cannot get another claim; set evenkeel.dev/hibernate=true meanwhile";
            Err(Stall::invalid(&format!("{FIELD}.volumeClaimTemplates[{volume}]"), remedy))
        })
    }
}

/// All that decides which files mongod finds.
fn data_location(set: &Value, db_path: &str) -> Option<Value> {
    let mount = mount_at(pod(set), db_path)?;
    let volume = text(&mount["name"]);
    let source = named(&pod(set)["volumes"], volume);
    let place: Value = match claim(set, volume) {
        Some(_) => volume.into(),
        None => {
            json!([source["persistentVolumeClaim"]["claimName"], source["hostPath"]["path"], source["nfs"]["path"]])
        }
    };
    Some(json!([place, text(&mount["subPath"]), text(&mount["subPathExpr"])]))
}

/// Whether a volume of the pod, or another mount, takes the place of this claim.
fn is_shadowed(set: &Value, claim: &str) -> bool {
    let is_mounted = containers(pod(set)).any(|container| named(&container["volumeMounts"], claim).is_object());
    !is_mounted || named(&pod(set)["volumes"], claim).is_object()
}

fn has_same_claims(these: &[Value], those: &[Value]) -> bool {
    these.len() == those.len() && these.iter().all(|this| those.iter().any(|that| name(this) == name(that)))
}

fn size(claim: &Value) -> Option<Quantity> {
    Quantity::from_json(claim.pointer(SIZE)?)
}
