//! Parts of a pod template.

use k8s_openapi::api::core::v1::{
    Affinity, Capabilities, PodAffinityTerm, PodAntiAffinity, PodSecurityContext, SeccompProfile, SecurityContext,
    WeightedPodAffinityTerm,
};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, LabelSelectorRequirement};

use crate::build::{Strings, default, selector};
use crate::placement::{HOSTNAME, SPARE, ZONE};

const NODES_THEN_ZONES: [(&str, i32); 2] = [(HOSTNAME, 100), (ZONE, 50)];

/// A security context with no capabilities, no way to gain any, and a read-only root.
pub fn locked_down() -> SecurityContext {
    SecurityContext {
        allow_privilege_escalation: Some(false),
        read_only_root_filesystem: Some(true),
        capabilities: Some(Capabilities { drop: Some(vec!["ALL".to_owned()]), ..default() }),
        ..default()
    }
}

/// A pod's security context that meets the `restricted` standard. With an `id`, it runs as that user and owns its
/// volumes as that group.
pub fn non_root(id: Option<i64>) -> PodSecurityContext {
    PodSecurityContext {
        run_as_non_root: Some(true),
        run_as_user: id,
        fs_group: id,
        fs_group_change_policy: Some("OnRootMismatch".to_owned()),
        seccomp_profile: Some(SeccompProfile { type_: "RuntimeDefault".to_owned(), ..default() }),
        ..default()
    }
}

/// Puts the pods with these labels on different nodes where it can.
pub fn spread(labels: &Strings) -> Affinity {
    apart(&selector(labels), &[(HOSTNAME, 100)])
}

/// As [`spread`], and in different zones too.
pub fn spread_over_zones(labels: &Strings) -> Affinity {
    apart(&selector(labels), &NODES_THEN_ZONES)
}

/// As [`spread_over_zones`], for members that may be [moved](crate::placement::Mover). A spare repels nobody, since it
/// holds the place that another member is to take.
pub fn spread_members(labels: &Strings) -> Affinity {
    let no_spare =
        LabelSelectorRequirement { key: SPARE.to_owned(), operator: "DoesNotExist".to_owned(), values: None };
    apart(&LabelSelector { match_expressions: Some(vec![no_spare]), ..selector(labels) }, &NODES_THEN_ZONES)
}

fn apart(pods: &LabelSelector, weights: &[(&str, i32)]) -> Affinity {
    let term = |(key, weight): &(&str, i32)| {
        let (label_selector, topology_key) = (Some(pods.clone()), (*key).to_owned());
        let pod_affinity_term = PodAffinityTerm { label_selector, topology_key, ..default() };
        WeightedPodAffinityTerm { weight: *weight, pod_affinity_term }
    };
    let preferred = Some(weights.iter().map(term).collect());
    let anti = PodAntiAffinity { preferred_during_scheduling_ignored_during_execution: preferred, ..default() };
    Affinity { pod_anti_affinity: Some(anti), ..default() }
}
