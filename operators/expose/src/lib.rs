//! Gives each annotated Service a route, and hands its URL back in the annotation `evenkeel.dev/url`.

mod overrides;
#[cfg(test)]
mod tests;

use evenkeel::{Blocked, Definition, Kind, Observed, Operator, Plan, Resource, Stall};
use evenkeel_blocks::certificates::{self, Issuer};
use evenkeel_blocks::exposure::{Exposure, Identity, ServiceSpec, Site, Tls, voids_url};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use overrides::{Mode, Overrides};

/// A control plane, ours or upstream's, publishes the Services that have this label.
const CONTROL_PLANE_LABEL: &str = "osctlplane";

/// The operator for annotated Services.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Expose {
    /// How the cluster publishes them.
    pub exposure: Exposure,
}

/// What a Service is told.
#[derive(Default, Serialize, Deserialize, JsonSchema)]
pub struct Status {
    url: Option<String>,
}

impl Operator for Expose {
    type Spec = ServiceSpec;
    type Status = Status;
    type Driver = ();

    fn definition(&self) -> Definition {
        self.exposure.declare(Definition::external(Kind::SERVICE).inputs([Kind::CONFIG_MAP]))
    }

    fn plan(
        &self,
        service: &Resource<ServiceSpec>,
        observed: &Observed,
        _: &(),
        plan: &mut Plan<Self>,
    ) -> Result<(), Stall> {
        let site = match service.labels.contains_key(CONTROL_PLANE_LABEL) {
            true => None,
            false => Site::from_service(&service.namespace, &service.name, &service.annotations, &service.spec)?,
        };
        let Some(site) = site else {
            plan.tear_down();
            return Ok(());
        };
        let overrides = Overrides::read(&service.annotations)?;
        let site = self.apply_overrides(service, site, overrides, observed, plan);
        let site = site.inspect_err(|_| self.exposure.hold(plan, observed, &service.name));
        match site.and_then(|site| self.exposure.publish(plan, observed, &site)) {
            Ok(url) => plan.status.url = Some(url),
            Err(blocked) => {
                // The route that is live may still need these.
                certificates::hold_authority(plan, &authority_name(service));
                certificates::hold(plan, &backend_name(service));
                let live = self.exposure.live_urls(observed, &service.name);
                plan.status.url.take_if(|url| voids_url(&blocked) || !live.contains(url));
                plan.block(blocked);
            }
        }
        Ok(())
    }
}

impl Expose {
    /// Gives the site its overrides, and wants the certificates that nobody else provides.
    fn apply_overrides(
        &self,
        service: &Resource<ServiceSpec>,
        mut site: Site,
        overrides: Overrides,
        observed: &Observed,
        plan: &mut Plan<Self>,
    ) -> Result<Site, Blocked> {
        let Overrides { mode, identity, backend_ca, lifetime, ca_lifetime, labels, annotations } = overrides;
        if mode.is_none() && service.spec.expects_tls(&site) {
            let remedy = "the port's appProtocol is TLS; write reencrypt or passthrough";
            return Err(Blocked::invalid(overrides::MODE, remedy));
        }
        let built_in = Issuer::BuiltIn(authority_name(service));
        let issues_for_host =
            identity.is_none() && self.exposure.lacks_default_certificate() && matches!(mode, None | Some(Mode::Edge));
        let issues_for_pod = matches!(mode, Some(Mode::Reencrypt | Mode::Passthrough)) && backend_ca.is_none();
        if issues_for_host || issues_for_pod {
            certificates::authority(plan, observed, &authority_name(service), ca_lifetime);
        }
        let mut issue = |hosts| certificates::want(plan, observed, &backend_name(service), hosts, &built_in, lifetime);
        site.tls = match (mode, backend_ca) {
            (None, _) => Tls::Preferred,
            (Some(Mode::Plain), _) => Tls::Plain,
            (Some(Mode::Edge), _) => Tls::Edge,
            (Some(Mode::Passthrough), _) => {
                issue(self.exposure.host(&site).into_iter().chain([site.backend_host()]).collect())?;
                Tls::Passthrough
            }
            (Some(Mode::Reencrypt), Some(map)) => {
                let missing = |missing| Blocked::invalid(overrides::BACKEND_CA, format!("{missing}; create it"));
                Tls::Reencrypt(observed.config_map(&map, "ca.crt").map_err(missing)?)
            }
            (Some(Mode::Reencrypt), None) => Tls::Reencrypt(issue([site.backend_host()].into())?.authorities),
        };
        site.identity =
            identity.unwrap_or(if issues_for_host { Identity::Issued(built_in, lifetime) } else { Identity::Default });
        (site.labels, site.annotations) = (labels, annotations);
        Ok(site)
    }
}

fn authority_name(service: &Resource<ServiceSpec>) -> String {
    format!("{}-ca", service.name)
}

fn backend_name(service: &Resource<ServiceSpec>) -> String {
    format!("{}-svc", service.name)
}
