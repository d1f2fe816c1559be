//! memcached asks for no login, and Keystone keeps tokens in it. So only pods of its own namespace may reach it.

use evenkeel::{Kind, Observed, Operator, Plan};
use evenkeel_blocks::build::{Strings, default, selector};
use evenkeel_blocks::json::name;
use evenkeel_blocks::partial::spec_of;
use k8s_openapi::api::networking::v1::{
    NetworkPolicy, NetworkPolicyIngressRule as Rule, NetworkPolicyPeer, NetworkPolicyPort, NetworkPolicySpec,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use super::{PORT, TLS_PORT};

pub const NETWORK_POLICY: Kind = Kind::new("networking.k8s.io/v1", "NetworkPolicy", "networkpolicies");

/// Policies add up, so beside someone else's ours could only let more in. Ours is left out then.
pub fn want<O: Operator>(plan: &mut Plan<O>, observed: &Observed, instance: &str, labels: &Strings) {
    let own = format!("{instance}-cache");
    let guards_pods = |policy: NetworkPolicySpec| {
        policy.policy_types.iter().flatten().any(|direction| direction == "Ingress")
            && selects(&policy.pod_selector.unwrap_or_default(), labels)
    };
    if observed.neighbours(NETWORK_POLICY).any(|policy| name(policy) != own && guards_pods(spec_of(policy))) {
        return;
    }
    let range = |protocol: &str, first: u16, last: u16| NetworkPolicyPort {
        protocol: Some(protocol.to_owned()),
        port: Some(IntOrString::Int(first.into())),
        end_port: Some(last.into()),
    };
    let sidecar_ports =
        vec![range("TCP", 1, PORT - 1), range("TCP", TLS_PORT + 1, u16::MAX), range("UDP", 1, u16::MAX)];
    let same_namespace = vec![NetworkPolicyPeer { pod_selector: Some(default()), ..default() }];
    let rules = vec![Rule { from: Some(same_namespace), ports: None }, Rule { from: None, ports: Some(sidecar_ports) }];
    let (pod_selector, policy_types) = (Some(selector(labels)), Some(vec!["Ingress".to_owned()]));
    let spec = NetworkPolicySpec { pod_selector, policy_types, ingress: Some(rules), egress: None };
    plan.want(NETWORK_POLICY, &own, NetworkPolicy { spec: Some(spec), ..default() });
}

fn selects(selector: &LabelSelector, labels: &Strings) -> bool {
    selector.match_labels.iter().flatten().all(|(key, value)| labels.get(key) == Some(value))
        && selector.match_expressions.iter().flatten().all(|requirement| {
            let value = labels.get(&requirement.key);
            let is_listed = requirement.values.iter().flatten().any(|listed| Some(listed) == value);
            match requirement.operator.as_str() {
                "In" => is_listed,
                "NotIn" => !is_listed,
                "Exists" => value.is_some(),
                _ => value.is_none(),
            }
        })
}
