//! memcached asks for no login, and Keystone keeps tokens in it. So only pods of its own namespace may reach it.

use evenkeel::{Kind, Observed, Operator, Plan};
use evenkeel_blocks::json::{items, name, text};
use serde_json::{Value, json};

use super::{PORT, TLS_PORT};

pub const NETWORK_POLICY: Kind = Kind::new("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies");

/// Policies add up, so beside someone else's ours could only let more in. It gives way then.
pub fn want<O: Operator>(plan: &mut Plan<O>, observed: &Observed, instance: &str, labels: &Value) {
    let own: String = format!("{instance}-cache");
    let guards_pods = |policy: &Value| {
        items(&policy["spec"]["policyTypes"]).iter().any(|direction| direction == "Ingress")
            && selects(&policy["spec"]["podSelector"], labels)
    };
    if observed.neighbours(NETWORK_POLICY).any(|policy| name(policy) != own && guards_pods(policy)) {
        return;
    }
    let sidecars_ports: Value = json!([
        {"protocol": "TCP", "port": 1, "endPort": PORT - 1},
        {"protocol": "TCP", "port": TLS_PORT + 1, "endPort": u16::MAX},
        {"protocol": "UDP", "port": 1, "endPort": u16::MAX},
    ]);
    let spec: Value = json!({
        "podSelector": {"matchLabels": labels},
        "policyTypes": ["Ingress"],
        "ingress": [{"from": [{"podSelector": {}}]}, {"ports": sidecars_ports}],
    });
    plan.want(NETWORK_POLICY, &own, json!({"spec": spec}));
}

fn selects(selector: &Value, labels: &Value) -> bool {
    let holds = |requirement: &Value| {
        let value: &Value = &labels[text(&requirement["key"])];
        match text(&requirement["operator"]) {
            "In" => items(&requirement["values"]).contains(value),
            "NotIn" => !items(&requirement["values"]).contains(value),
            "Exists" => !value.is_null(),
            _ => value.is_null(),
        }
    };
    selector["matchLabels"].as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value)
        && items(&selector["matchExpressions"]).iter().all(holds)
}
