//! The Ingress back end. The API has no re-encryption, no passthrough, no timeout and no sign of acceptance.

use evenkeel::{Blocked, Child, Definition, Kind, Operator};
use k8s_openapi::api::networking::v1::{
    HTTPIngressPath, HTTPIngressRuleValue, IngressBackend, IngressRule, IngressServiceBackend, IngressSpec, IngressTLS,
    ServiceBackendPort,
};

use super::claims::is_root;
use super::{Publication, Tls, not_supported, scheme};
use crate::build::default;
use crate::partial::spec_of;

pub(super) const INGRESS: Kind = Kind::new("networking.k8s.io/v1", "Ingress", "ingresses");

/// Left to themselves, these controllers also serve an Ingress with TLS in the clear.
const TLS_ONLY: [(&str, &str); 2] =
    [("traefik.ingress.kubernetes.io/router.tls", "true"), ("kubernetes.io/ingress.allow-http", "false")];

pub(super) fn declare(definition: Definition) -> Definition {
    definition.index(INGRESS, |ingress| {
        let for_root = |path: &HTTPIngressPath| path.path.as_deref().is_none_or(is_root);
        let rules = spec_of::<IngressSpec>(ingress).rules.into_iter().flatten();
        rules.filter_map(|rule| rule.http?.paths.iter().any(for_root).then_some(rule.host?)).collect()
    })
}

pub(super) fn publish<O: Operator>(
    publication: &mut Publication<'_, O>,
    host: &str,
    class: &str,
) -> Result<String, Blocked> {
    let site = publication.site;
    if let Tls::Reencrypt(_) | Tls::Passthrough = site.tls {
        let message = "an Ingress can neither re-encrypt nor pass TLS through; start evenkeel with --gateway, \
                       or end TLS at the edge";
        return Err(not_supported(message));
    }
    if site.timeout.is_some() {
        publication.plan.unsupported("the timeout (an Ingress has none; use its controller's annotation)");
    }
    publication
        .claim(host, &[INGRESS], |other| spec_of::<IngressSpec>(other).ingress_class_name.is_none_or(|c| c == class))?;
    let (secret_name, certificate) = publication.certificate(host)?.map(|own| (own.secret, own.child)).unzip();

    let port = Some(ServiceBackendPort { number: Some(site.port.into()), name: None });
    let service = Some(IngressServiceBackend { name: site.service.clone(), port });
    let backend = IngressBackend { service, resource: None };
    let paths = vec![HTTPIngressPath { path: Some("/".to_owned()), path_type: "Prefix".to_owned(), backend }];
    let is_encrypted = site.tls != Tls::Plain;
    let spec = IngressSpec {
        ingress_class_name: Some(class.to_owned()),
        rules: Some(vec![IngressRule { host: Some(host.to_owned()), http: Some(HTTPIngressRuleValue { paths }) }]),
        tls: is_encrypted.then(|| vec![IngressTLS { hosts: Some(vec![host.to_owned()]), secret_name }]),
        ..default()
    };
    let url = format!("{}://{host}", scheme(&site.tls));
    let annotations = if is_encrypted { &TLS_ONLY[..] } else { &[] };
    let (ingress, live) = publication.want_route(INGRESS, &site.service, &url, annotations, spec);
    certificate.flatten().into_iter().fold(ingress, Child::after);
    live.map(|_| url).ok_or_else(|| Blocked::pending("RoutePending", format!("waiting for Ingress/{}", site.service)))
}
