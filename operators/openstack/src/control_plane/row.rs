//! What the table of [services](super::services) can say of one.
//!
//! A path is relative to the child's spec. In it, `*` is each key of a map, and `name?` is followed only if it is
//! there. In a text, `{*}` is that key, `{child}` the child's name, `{type}` the API's type, `{role}` internal or
//! public, and `{namespace}` the control plane's. [`paths::holds`](super::paths::holds) has the form of a condition.

use evenkeel::Kind;
use evenkeel_blocks::certificates::Usage;

use super::rules::Rule;
use super::trust::Ca;
use crate::kinds::KEYSTONE_API;

/// One kind of child.
pub struct Service {
    /// Its section of the spec.
    pub section: &'static str,
    pub kind: Kind,
    /// The path of each child's spec, in the section's `template` or `templates`.
    pub at: &'static str,
    /// The child's name, if that is not the section's.
    pub name: Option<&'static str>,
    /// The condition on its spec under which there is a child.
    pub when: &'static str,
    /// The control plane's condition for the children.
    pub ready: &'static str,
    /// The same for their routes.
    pub exposed: Option<&'static str>,
    /// Whether a section that does not say is enabled.
    pub on_by_default: bool,
    /// It is made before Keystone, and deleted after all services.
    pub is_infrastructure: bool,
    /// evenkeel serves the kind, unless upstream's operator has installed it.
    pub is_ours: bool,
    /// The sections that must be enabled too.
    pub needs: &'static [&'static str],
    /// What makes a whole spec of the template, in order.
    pub rules: &'static [Rule],
    pub certificates: &'static [Certificate],
    /// For an OpenShift Route, unless the user sets them.
    pub route_annotations: &'static [(&'static str, &'static str)],
    pub apis: &'static [Api],
}

/// One whose names are known before the child exists. With `tls.podLevel`, the child is written with it or not at all.
pub struct Certificate {
    pub name: &'static str,
    /// The path of the part of the spec that has it.
    pub at: &'static str,
    pub when: &'static str,
    pub ca: Ca,
    pub usage: Usage,
    /// One that ends in `.svc` is there with the cluster's domain too. One with `{n}` is there for each replica.
    pub hosts: &'static [&'static str],
    /// The paths in that part that get its Secret's name. If the user has filled in the first, none is issued.
    pub secret: &'static [&'static str],
    /// What else that part needs if it is.
    pub then: &'static [Rule],
}

/// The Services that a child makes for one API. They are found by label, whatever their names.
pub struct Api {
    /// The path of its `override` and `tls`.
    pub at: &'static str,
    pub when: &'static str,
    /// The value of the label `osctlplane-service`.
    pub label: &'static str,
    /// More labels that tell its Services from its siblings'.
    pub extra_labels: &'static [(&'static str, &'static str)],
    pub shape: Shape,
    /// The path of its route's override, in the section.
    pub route: &'static str,
    /// The seconds of silence that a Route allows, unless the spec has an `apiTimeout`.
    pub timeout: u64,
    /// Its Services' usual name and port, for as long as there are none to look at.
    pub default_service: (&'static str, u16),
    /// The condition under which its public Service will ask for a route.
    pub routed_when: &'static str,
}

pub enum Shape {
    /// An internal and a public Service, each with an override and a Secret under its role.
    Pair,
    /// One Service, with the path of its Secret's name.
    Public(&'static str),
    Internal(&'static str),
}

/// What a row leaves out.
pub const SERVICE: Service = Service {
    section: "",
    kind: KEYSTONE_API,
    at: "",
    name: None,
    when: "",
    ready: "",
    exposed: None,
    on_by_default: true,
    is_infrastructure: false,
    is_ours: false,
    needs: &[],
    rules: &[],
    certificates: &[],
    route_annotations: &[],
    apis: &[],
};

pub const fn certificate(
    name: &'static str,
    hosts: &'static [&'static str],
    secret: &'static [&'static str],
) -> Certificate {
    Certificate { name, at: "", when: "", ca: Ca::Internal, usage: Usage::Server, hosts, secret, then: &[] }
}

pub const fn pair(
    at: &'static str,
    label: &'static str,
    route: &'static str,
    default_service: (&'static str, u16),
) -> Api {
    Api {
        at,
        when: "",
        label,
        extra_labels: &[],
        shape: Shape::Pair,
        route,
        timeout: 60,
        default_service,
        routed_when: "",
    }
}
