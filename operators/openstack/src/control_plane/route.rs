//! From a public Service, and upstream's override of its Route, to a site.

use std::time::Duration;

use evenkeel::Blocked;
use evenkeel_blocks::exposure::{Backend, Identity, Site, Tls};
use evenkeel_blocks::json::{name, text};
use evenkeel_blocks::parse_duration;
use evenkeel_blocks::partial::spec_of;
use evenkeel_blocks::spec::given;
use serde::Deserialize;
use serde_json::{Map, Value};

use super::Planner;
use super::api::Instance;
use super::spec::RouteOverride;
use super::trust::Ca;
use crate::checks::{Outcome, ensure};

const TIMEOUT: &str = "haproxy.router.openshift.io/timeout";

/// The site, if the Service asks for one. Its TLS is `Preferred` if that depends on the pod: see [`set_backend_tls`].
pub fn site(planner: &Planner<'_>, instance: &Instance<'_>, service: &Value) -> Outcome<Option<Site>> {
    let (name, backend) = (name(service), &planner.settings.exposure.backend);
    let annotations = Deserialize::deserialize(&service["metadata"]["annotations"]).unwrap_or_default();
    let site = Site::from_service(&planner.resource.namespace, name, &annotations, &spec_of(service));
    let in_service = |blocked: Blocked| Blocked::invalid(&format!("Service/{name}"), blocked.message());
    let Some(mut site) = site.map_err(in_service)? else { return Ok(None) };

    site.tls = if planner.trust.ingress { Tls::Preferred } else { Tls::Plain };
    if matches!(backend, Some(Backend::Route(_))) {
        site.timeout = site.timeout.or(Some(Duration::from_secs(instance.timeout)));
        site.annotations
            .extend(instance.service.route_annotations.iter().map(|(name, value)| ((*name).into(), (*value).into())));
    }
    if let Some(route) = instance.route {
        apply(&mut site, route, &instance.route_field)?;
    }
    // A Route's timeout is for silence. A Gateway's is for the whole request, and its own default would cut an upload short.
    if matches!(backend, Some(Backend::Gateway { .. })) && !passes_through(&site) {
        site.timeout = site.timeout.or(Some(Duration::ZERO));
    }
    let shows_certificate =
        !matches!(site.tls, Tls::Plain | Tls::Passthrough) && !matches!(backend, Some(Backend::Gateway { .. }));
    if shows_certificate && matches!(site.identity, Identity::Default) {
        let public = planner.trust.signer(Ca::Public);
        site.identity = Identity::Issued(public.issuer.clone(), public.lifetime);
    }
    Ok(Some(site))
}

/// What every back end can do is taken out of the override. The rest is for an OpenShift Route alone.
fn apply(site: &mut Site, RouteOverride { route, tls: own }: &RouteOverride, field: &str) -> Outcome {
    site.labels.extend(route.metadata.labels.clone());
    site.annotations.extend(route.metadata.annotations.clone());
    if let Some(timeout) = site.annotations.remove(TIMEOUT).or_else(|| route.timeout.clone()) {
        let invalid =
            |remedy: &str| Blocked::invalid(&format!("{field}.route.metadata.annotations: {TIMEOUT}"), remedy);
        site.timeout = Some(parse_duration(&timeout).map_err(invalid)?);
    }
    let mut spec = route.spec.clone();
    let take = |fields: &mut Map<String, Value>, name: &str| {
        fields.remove(name).map(|value| text(&value).to_owned()).filter(|t| !t.is_empty())
    };
    if let Some(host) = take(&mut spec, "host") {
        site.set_host(&format!("{field}.route.spec.host"), &host)?;
    }
    let mut tls: Map<String, Value> = spec.remove("tls").and_then(|tls| tls.as_object().cloned()).unwrap_or_default();
    let invalid = |path: &str, remedy: &str| Blocked::invalid(&format!("{field}.route.spec.{path}"), remedy);
    site.tls = match (take(&mut tls, "termination").as_deref(), take(&mut tls, "destinationCACertificate")) {
        (None, None) => site.tls.clone(),
        (Some("edge"), _) => Tls::Edge,
        (Some("passthrough"), _) => Tls::Passthrough,
        (Some("reencrypt") | None, authorities) => Tls::Reencrypt(authorities.unwrap_or_default()),
        _ => return Err(invalid("tls.termination", "write edge, reencrypt or passthrough")),
    };
    let external = tls.remove("externalCertificate").and_then(|reference| Some(reference["name"].as_str()?.to_owned()));
    let authorities: String = take(&mut tls, "caCertificate").unwrap_or_default();
    site.identity =
        match (take(&mut tls, "certificate"), take(&mut tls, "key"), external.as_deref().or(given(&own.secret_name))) {
            (Some(chain), Some(key), _) => Identity::Pem { chain, key, authorities },
            (None, None, secret) => secret.map_or(Identity::Default, |secret| Identity::Secret(secret.to_owned())),
            _ => return Err(invalid("tls", "give both certificate and key, or neither")),
        };
    spec.extend((!tls.is_empty()).then(|| ("tls".to_owned(), tls.into())));
    site.route_spec = spec;
    Ok(())
}

pub fn reaches_pod_by_tls(site: &Site) -> bool {
    !matches!(site.tls, Tls::Plain | Tls::Edge)
}

pub fn passes_through(site: &Site) -> bool {
    site.tls == Tls::Passthrough
}

/// Sets how the router talks to the pod. `authorities` are those of the pod's certificate, if it has one.
pub fn set_backend_tls(site: &mut Site, authorities: Option<String>, field: &str) -> Outcome {
    let agrees = site.tls == Tls::Preferred || reaches_pod_by_tls(site) == authorities.is_some();
    let remedy = "the route and the pod disagree about TLS; see spec.tls, and the template's own certificate";
    ensure(agrees, field, remedy)?;
    site.tls = match (site.tls.clone(), authorities) {
        (Tls::Preferred, None) => Tls::Edge,
        (Tls::Preferred, Some(authorities)) => Tls::Reencrypt(authorities),
        (Tls::Reencrypt(given), Some(authorities)) if given.is_empty() => Tls::Reencrypt(authorities),
        (tls, _) => tls,
    };
    Ok(())
}
