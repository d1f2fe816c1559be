//! The annotations by which a Service asks for a route.

use std::collections::BTreeMap;
use std::time::Duration;

use evenkeel::Blocked;
use schemars::JsonSchema;
use serde::Deserialize;

use super::site::{MAX_TIMEOUT, Site};
use crate::{dns, parse_duration};

/// Each is ours and then OpenStack's. If a Service has both, ours counts.
const WANTED: &[&str] = &["evenkeel.dev/expose", "core.openstack.org/ingress_create"];
const PREFIX: &[&str] = &["evenkeel.dev/expose-name", "core.openstack.org/ingress_name"];
const PORT: &[&str] = &["evenkeel.dev/expose-port", "core.openstack.org/ingress_target_port_name"];
const HOST: &[&str] = &["evenkeel.dev/expose-host"];
const TIMEOUT: &[&str] = &["evenkeel.dev/expose-timeout"];

/// What exposure reads of a Service's spec.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ServiceSpec {
    r#type: String,
    ports: Vec<ServicePort>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct ServicePort {
    name: Option<String>,
    port: u16,
    protocol: Option<String>,
    app_protocol: Option<String>,
}

impl ServiceSpec {
    /// Whether the site's port says that it speaks TLS.
    pub fn expects_tls(&self, site: &Site) -> bool {
        let says_so = |port: &ServicePort| matches!(port.app_protocol.as_deref(), Some("https" | "kubernetes.io/wss"));
        self.ports.iter().any(|port| port.port == site.port && says_so(port))
    }

    fn port(&self, service: &str, named: Option<(&str, &str)>) -> Result<&ServicePort, Blocked> {
        let ports = Vec::from_iter(self.ports.iter().filter(|port| port.protocol.as_deref().unwrap_or("TCP") == "TCP"));
        let (field, wanted, remedy) = match (named, ports.as_slice()) {
            (_, []) => return Err(Blocked::invalid("spec.ports", "add a TCP port")),
            (None, [only]) => return Ok(only),
            (Some((field, wanted)), _) => (field, wanted, "the Service has no such TCP port; write"),
            (None, _) => (PORT[0], service, "the Service has several ports; name"),
        };
        let choices = Vec::from_iter(ports.iter().map(|port| port.name.clone().unwrap_or(port.port.to_string())));
        let is_wanted = |port: &&ServicePort| port.name.as_deref() == Some(wanted) || wanted.parse() == Ok(port.port);
        let found = ports.into_iter().find(is_wanted);
        found.ok_or_else(|| Blocked::invalid(field, format!("{remedy} one of {}", choices.join(", "))))
    }
}

impl Site {
    /// The `evenkeel.dev` annotations that [`from_service`](Self::from_service) reads.
    pub const ANNOTATIONS: &[&str] = &[WANTED[0], PREFIX[0], PORT[0], HOST[0], TIMEOUT[0]];

    /// The site that a Service asks for, if it does. A LoadBalancer is public already, and gets none.
    pub fn from_service(
        namespace: &str,
        name: &str,
        annotations: &BTreeMap<String, String>,
        spec: &ServiceSpec,
    ) -> Result<Option<Self>, Blocked> {
        let given = |names: &[&'static str]| {
            let values = names.iter().filter_map(|name| Some((*name, annotations.get(*name)?.trim())));
            values.into_iter().find(|(_, value)| !value.is_empty())
        };
        let Some((field, wanted)) = given(WANTED).filter(|_| spec.r#type != "LoadBalancer") else { return Ok(None) };
        match wanted.to_ascii_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => {}
            "false" | "no" | "off" | "0" => return Ok(None),
            _ => return Err(Blocked::invalid(field, r#"write "true" or "false""#)),
        }
        // It could point the router at any host that the router can reach.
        if spec.r#type == "ExternalName" {
            return Err(Blocked::invalid("spec.type", "an ExternalName cannot be published; use a ClusterIP Service"));
        }
        let port = spec.port(name, given(PORT))?;
        let mut site = Self::new(namespace, name, port.port, port.name.as_deref());
        if let Some((field, prefix)) = given(PREFIX) {
            let remedy = "write a DNS label: at most 63 lower-case letters, digits and inner hyphens";
            site.prefix = dns::is_label(prefix).then(|| prefix.to_owned()).ok_or(Blocked::invalid(field, remedy))?;
        }
        if let Some((field, host)) = given(HOST) {
            site.set_host(field, host)?;
        }
        if let Some((field, timeout)) = given(TIMEOUT) {
            let timeout = parse_duration(timeout).map_err(|remedy| Blocked::invalid(field, remedy))?;
            if !timeout.is_zero() && !(Duration::from_millis(1)..=MAX_TIMEOUT).contains(&timeout) {
                return Err(Blocked::invalid(field, "write a timeout between 1ms and 24h, or 0s for none"));
            }
            site.timeout = Some(timeout);
        }
        Ok(Some(site))
    }

    /// Sets the host from what a user wrote in `field`.
    pub fn set_host(&mut self, field: &str, host: &str) -> Result<(), Blocked> {
        let host = host.trim_end_matches('.').to_ascii_lowercase();
        if !dns::is_host(&host) {
            return Err(Blocked::invalid(field, "write a host name such as shop.example.com, with no scheme or port"));
        }
        self.host = Some(host);
        Ok(())
    }
}
