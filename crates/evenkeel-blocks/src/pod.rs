//! Parts of a pod template.

use k8s_openapi::api::core::v1::{
    Affinity, Capabilities, PodAffinityTerm, PodAntiAffinity, PodSecurityContext, SeccompProfile, SecurityContext,
    WeightedPodAffinityTerm,
};

use crate::build::{Strings, default, selector};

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
    let topology_key = "kubernetes.io/hostname".to_owned();
    let apart = PodAffinityTerm { label_selector: Some(selector(labels)), topology_key, ..default() };
    let preferred = Some(vec![WeightedPodAffinityTerm { weight: 100, pod_affinity_term: apart }]);
    let anti = PodAntiAffinity { preferred_during_scheduling_ignored_during_execution: preferred, ..default() };
    Affinity { pod_anti_affinity: Some(anti), ..default() }
}
