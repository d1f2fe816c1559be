//! The cinder back end. Glance attaches each image's volume to its own node, so its pod is as good as root there.

use evenkeel_blocks::build::{self, default};
use k8s_openapi::api::core::v1::{HostPathVolumeSource, SecurityContext, Volume, VolumeMount};

use crate::pod::Pod;

/// Cinder's and Nova's pods on the node take the same locks.
pub const LOCK_DIR: &str = "/var/locks/openstack/os-brick";

/// Each volume's name, its folder, and whether the pod may write to it.
const HOST_FOLDERS: [(&str, &str, bool); 7] = [
    ("etc-iscsi", "/etc/iscsi", false),
    ("etc-nvme", "/etc/nvme", true),
    ("dev", "/dev", true),
    ("lib-modules", "/lib/modules", false),
    ("run", "/run", true),
    ("sys", "/sys", true),
    ("var-locks-brick", LOCK_DIR, true),
];

pub fn give_access_to_node(pod: &mut Pod) {
    // The image's storage tools enter the namespaces of the node's first process.
    pod.spec.host_pid = Some(true);
    pod.container.security_context =
        Some(SecurityContext { privileged: Some(true), read_only_root_filesystem: Some(true), ..default() });
    for (name, path, is_writable) in HOST_FOLDERS {
        let host_path =
            Some(HostPathVolumeSource { path: path.to_owned(), type_: Some("DirectoryOrCreate".to_owned()) });
        pod.add_volume(Volume { name: name.to_owned(), host_path, ..default() });
        pod.add_mount(VolumeMount { read_only: (!is_writable).then_some(true), ..build::mount(name, path) });
    }
}
