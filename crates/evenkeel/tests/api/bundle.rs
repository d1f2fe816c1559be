//! An operator whose spec simply lists its plan, so that each test can ask for the children it needs.

use std::collections::BTreeMap;
use std::time::Duration;

use evenkeel::pki::{Authority, Certificate};
use evenkeel::{Definition, Generate, GeneratedSecret, Kind, Lifetime, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::KeyRing;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value};
use tokio::sync::watch;

const YEAR: Duration = Duration::from_secs(365 * 86_400);

pub const KINDS: [Kind; 11] = [
    Kind::CONFIG_MAP,
    Kind::DEPLOYMENT,
    Kind::PERSISTENT_VOLUME_CLAIM,
    Kind::JOB,
    Kind::POD_DISRUPTION_BUDGET,
    Kind::SECRET,
    Kind::SERVICE,
    Kind::STATEFUL_SET,
    Kind::new("networking.k8s.io/v1", "Ingress", "ingresses"),
    Kind::new("rbac.authorization.k8s.io/v1", "RoleBinding", "rolebindings"),
    // Its CRD is missing until one test installs it.
    Kind::new("test.evenkeel.dev/v1", "Gadget", "gadgets"),
];

#[derive(Clone, Default)]
pub struct Bundles {
    /// The `poke` annotation of the resource that was last planned.
    pub poked: watch::Sender<String>,
    /// From 1 on, each pod template has a better default: a grace period of this many seconds.
    pub revision: u32,
    pub pods: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct Spec {
    #[serde(default)]
    children: Vec<Item>,
    /// The schema takes any value here, so that a test can store one that does not decode.
    #[serde(default)]
    #[schemars(with = "Value")]
    panic: bool,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Item {
    kind: String,
    name: String,
    #[serde(default)]
    body: Map<String, Value>,
    after: Option<String>,
    #[serde(default)]
    generate: bool,
    /// The size of a key ring.
    ring: Option<usize>,
    #[serde(default)]
    authority: bool,
    /// The authority of a certificate.
    signed_by: Option<String>,
    #[serde(default)]
    hold: bool,
    #[serde(default)]
    recreatable: bool,
    #[serde(default)]
    outlives: bool,
    #[serde(default)]
    needs_template: bool,
    /// A ConfigMap whose `text` becomes this child's. Without it, the child is held.
    copies: Option<String>,
    /// A Secret whose `password` the pods read as they start. For a ConfigMap it is only read.
    restarts_on: Option<String>,
    /// They read it as a line of a file.
    #[serde(default)]
    in_file: bool,
    /// A Secret that was made after this one.
    older_than: Option<String>,
}

impl Item {
    fn generated(&self) -> Option<GeneratedSecret> {
        Some(match (self.ring, self.signed_by.clone()) {
            _ if self.generate => GeneratedSecret::new("token", Generate::Hex(16)),
            _ if self.authority => {
                GeneratedSecret::managed(Authority { lifetime: Lifetime::new(YEAR), published: String::new() })
            }
            (Some(size), _) => GeneratedSecret::managed(KeyRing::new("k", size, YEAR, "rotated")),
            (_, authority) => GeneratedSecret::managed(Certificate {
                authority: authority?,
                names: ["host".into()].into(),
                lifetime: Lifetime::new(YEAR / 2),
            }),
        })
    }
}

impl Bundles {
    fn with_defaults(&self, mut body: Value) -> Value {
        if let Some(pod) = body.pointer_mut("/spec/template/spec").filter(|_| self.revision > 0) {
            pod["terminationGracePeriodSeconds"] = self.revision.into();
        }
        body
    }
}

impl Operator for Bundles {
    type Spec = Spec;
    type Status = ();
    type Driver = ();

    fn definition(&self) -> Definition {
        let kind = Kind::new("test.evenkeel.dev/v1", "Bundle", "bundles");
        let definition = Definition::new(kind).revision(self.revision).conditions(["Planned"]);
        let definition = if self.pods { definition.pods() } else { definition };
        definition.children(KINDS).inputs([Kind::CONFIG_MAP, Kind::SECRET])
    }

    fn plan(&self, resource: &Resource<Spec>, observed: &Observed, _: &(), plan: &mut Plan<Self>) -> Result<(), Stall> {
        self.poked.send_replace(resource.annotations.get("poke").cloned().unwrap_or_default());
        assert!(!resource.spec.panic, "the spec asked for this panic");
        let mut ids = BTreeMap::new();
        for item in &resource.spec.children {
            let kind = KINDS.into_iter().find(|kind| kind.to_string() == item.kind).expect("a known kind");
            let child = match item.copies.as_ref().map(|source| observed.config_map(source, "text")) {
                Some(Ok(text)) => plan.want(kind, &item.name, serde_json::json!({"data": {"text": text}})),
                Some(Err(missing)) => {
                    plan.wait("InputMissing", missing.to_string());
                    plan.hold(kind, &item.name)
                }
                None if item.hold => plan.hold(kind, &item.name),
                None => match item.generated() {
                    Some(secret) => {
                        let is_older = |other| observed.is_inherited(resource, Kind::SECRET, other);
                        plan.secret(&item.name, secret.existed(item.older_than.as_deref().is_some_and(is_older)))
                    }
                    None => plan.want(kind, &item.name, self.with_defaults(item.body.clone().into())),
                },
            };
            child.recreatable(item.recreatable);
            child.needs_template(item.needs_template);
            if item.outlives {
                child.outlives_resource();
            }
            if let Some(dependency) = &item.after {
                child.after(ids[dependency]);
            }
            if let Some(secret) = &item.restarts_on {
                let password =
                    observed.secret(secret, "password").map_err(|missing| Stall::invalid("restartsOn", missing))?;
                let value = if item.in_file { [b"password = ", &*password, b"\n"].concat() } else { password };
                if kind != Kind::CONFIG_MAP {
                    child.restarts_on(format!("Secret/{secret}"), value);
                }
            }
            ids.insert(&item.name, child.id());
        }
        plan.condition("Planned", true, "Planned", "");
        Ok(())
    }
}
