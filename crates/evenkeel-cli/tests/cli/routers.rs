//! Stand-ins for OpenShift's router, a gateway and cert-manager. Each answers once, when a test tells it to.

use anyhow::Result;
use serde_json::{Value, json};

use crate::stage::Stage;

pub const DOMAIN: &str = "--domain=apps.example.com";

/// `refusal` is a reason.
fn condition(object: &Value, name: &str, refusal: Option<&str>) -> Value {
    json!({
        "type": name,
        "status": if refusal.is_some() { "False" } else { "True" },
        "reason": refusal.unwrap_or(name),
        "message": "so says the stand-in",
        "observedGeneration": object["metadata"]["generation"],
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    })
}

/// A certificate and its key.
pub fn key_pair() -> Result<Value> {
    let pair = rcgen::generate_simple_self_signed(["own.example.com".to_owned()])?;
    Ok(json!({"tls.crt": pair.cert.pem(), "tls.key": pair.signing_key.serialize_pem()}))
}

impl Stage {
    /// A Gateway in `edge` that is named like the stage's namespace.
    pub async fn make_gateway(&self) -> Result<()> {
        let listener = |name: &str, port: u16| {
            let everyone = json!({"namespaces": {"from": "All"}});
            json!({"name": name, "protocol": name.to_uppercase(), "port": port, "allowedRoutes": everyone})
        };
        let mut listeners = [listener("http", 80), listener("https", 443), listener("tls", 8443)];
        listeners[1]["tls"] = json!({"certificateRefs": [{"name": "wildcard"}]});
        listeners[2]["tls"] = json!({"mode": "Passthrough"});
        let gateway = json!({
            "apiVersion": "gateway.networking.k8s.io/v1",
            "kind": "Gateway",
            "metadata": {"namespace": "edge", "name": self.namespace.name()},
            "spec": {
                "gatewayClassName": "x",
                "listeners": listeners,
                "allowedListeners": {"namespaces": {"from": "All"}},
            },
        });
        self.cluster.kubectl(&["apply", "-f-"], &gateway.to_string()).await.map(drop)
    }

    /// Waits for an object, and accepts it as it is then.
    pub async fn accept(&self, kind: &str, name: &str) -> Result<Value> {
        self.answer(kind, name, None).await
    }

    pub async fn answer(&self, kind: &str, name: &str, refusal: Option<&str>) -> Result<Value> {
        let mut object = self.get(kind, name).await?;
        let conditions = json!([condition(&object, "Accepted", refusal), condition(&object, "ResolvedRefs", None)]);
        let entry = |field: &str, parent: &Value| {
            json!([{
                field: parent,
                "controllerName": "example.com/x",
                "conditions": conditions,
            }])
        };
        let status = match kind {
            "Ingress" => return Ok(object),
            "Route" => {
                // As OpenShift's API server would have.
                if object["spec"]["host"].is_null() {
                    object["spec"]["host"] = format!("{name}-{}.generated.example.com", self.namespace.name()).into();
                    self.edit(kind, name, json!({"spec": {"host": object["spec"]["host"]}})).await?;
                }
                let mut admitted = condition(&object, "Admitted", refusal);
                admitted["observedGeneration"].take();
                json!({
                    "ingress": [{"host": object["spec"]["host"], "routerName": "default", "conditions": [admitted]}],
                })
            }
            "Certificate" => {
                let secret = json!({
                    "metadata": object["spec"]["secretTemplate"],
                    "type": "kubernetes.io/tls",
                    "stringData": key_pair()?,
                });
                self.put("Secret", object["spec"]["secretName"].as_str().unwrap_or_default(), secret).await?;
                json!({"conditions": [condition(&object, "Ready", refusal)]})
            }
            "ListenerSet" => json!({"conditions": conditions}),
            "BackendTLSPolicy" => json!({"ancestors": entry("ancestorRef", &json!({"name": self.namespace.name()}))}),
            _ => json!({"parents": entry("parentRef", &object["spec"]["parentRefs"][0])}),
        };
        self.set_status(kind, name, status).await?;
        Ok(object)
    }
}
