//! The Ingress back end. The API has no re-encryption, no passthrough, no timeout and no sign of acceptance.

use evenkeel::{Blocked, Definition, Kind, Operator};
use serde_json::{Value, json};

use super::claims::is_root;
use super::{Publication, Site, Tls, scheme};
use crate::certificates::Certificate;
use crate::json::items;

pub(super) const INGRESS: Kind = Kind::new("networking.k8s.io/v1", "Ingress", "ingresses");

/// Left to themselves, these controllers also serve an Ingress with TLS in the clear.
const TLS_ONLY: [(&str, &str); 2] =
    [("traefik.ingress.kubernetes.io/router.tls", "true"), ("kubernetes.io/ingress.allow-http", "false")];

pub(super) fn declare(definition: Definition) -> Definition {
    definition.index(INGRESS, |ingress| {
        let for_root = |rule: &&Value| items(&rule["http"]["paths"]).iter().any(|path| is_root(&path["path"]));
        let rules = items(&ingress["spec"]["rules"]).iter().filter(for_root);
        rules.filter_map(|rule| rule["host"].as_str().map(str::to_owned)).collect()
    })
}

pub(super) fn publish<O: Operator>(
    publication: &mut Publication<'_, O>,
    host: &str,
    class: &str,
) -> Result<String, Blocked> {
    let site: &Site = publication.site;
    if let Tls::Reencrypt(_) | Tls::Passthrough = site.tls {
        let message: &str = "an Ingress can neither re-encrypt nor pass TLS through; start evenkeel with --gateway, \
                             or end TLS at the edge";
        return Err(Blocked::stall("NotSupported", message));
    }
    if site.timeout.is_some() {
        publication.plan.unsupported("the timeout (an Ingress has none; use its controller's annotation)");
    }
    publication
        .claim(host, &[INGRESS], |other| other["spec"]["ingressClassName"].as_str().is_none_or(|c| c == class))?;
    let certificate: Option<Certificate> = publication.certificate(host)?;

    let backend: Value = json!({"service": {"name": site.service, "port": {"number": site.port}}});
    let mut spec: Value = json!({
        "ingressClassName": class,
        "rules": [{"host": host, "http": {"paths": [{"path": "/", "pathType": "Prefix", "backend": backend}]}}],
    });
    let mut annotations: Vec<(&str, String)> = Vec::new();
    if site.tls != Tls::Plain {
        spec["tls"] = json!([{"hosts": [host], "secretName": certificate.as_ref().map(|own| &own.secret)}]);
        annotations.extend(TLS_ONLY.map(|(name, value)| (name, value.to_owned())));
    }
    let url: String = format!("{}://{host}", scheme(&site.tls));
    let (ingress, live) = publication.want_route(INGRESS, &site.service, &url, &annotations, spec);
    if let Some(certificate) = certificate.and_then(|certificate| certificate.child) {
        ingress.after(certificate);
    }
    live.map(|_| url).ok_or_else(|| Blocked::pending("RoutePending", format!("waiting for Ingress/{}", site.service)))
}
