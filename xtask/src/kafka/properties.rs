//! A node's `server.properties`, from a Kafka, as Strimzi 1.2 would have it but for its addresses and files.

use std::path::PathBuf;

use serde_json::Value;

use super::services;
use crate::node::ADDRESS;

/// There is one, whatever its pool says.
pub const CONTROLLER: i64 = 1000;
const REPLICATION: &str = "REPLICATION-9091";
const CONTROL_PLANE: &str = "CONTROLPLANE-9090";
/// Two cores carry seven nodes.
const THRIFT: [&str; 2] = ["log.cleaner.dedupe.buffer.size=4194304", "offsets.topic.num.partitions=6"];

/// Where one cluster's nodes are. They all have the machine's address, so each has ports of its own.
#[derive(Clone)]
pub struct Site {
    pub dir: PathBuf,
    pub first_port: u16,
}

impl Site {
    /// The listener 0 is for replication, and the Kafka's own follow.
    pub fn port(&self, broker: i64, listener: usize) -> u16 {
        self.first_port + 10 * (broker as u16 + 1) + listener as u16
    }

    /// Those of a node or of a super user, each with `prefix` before its name.
    pub fn tls(&self, prefix: &str) -> String {
        let stores = [("keystore", "node.pem"), ("truststore", "ca.crt")].map(|(store, file)| {
            format!("{prefix}ssl.{store}.type=PEM\n{prefix}ssl.{store}.location={}", self.dir.join(file).display())
        });
        stores.join("\n")
    }

    pub fn properties(&self, kafka: &Value, id: i64) -> String {
        let (spec, name) = (&kafka["spec"]["kafka"], text(&kafka["metadata"]["name"]));
        let mut lines = vec![
            format!("node.id={id}\nlog.dirs={}", self.dir.join(format!("data-{id}")).display()),
            format!("controller.listener.names={CONTROL_PLANE}"),
            format!("controller.quorum.voters={CONTROLLER}@{ADDRESS}:{}", self.first_port),
            "config.providers=strimzienv\nsasl.enabled.mechanisms=\nssl.client.auth=none".to_owned(),
            "config.providers.strimzienv.class=org.apache.kafka.common.config.provider.EnvVarConfigProvider".to_owned(),
            THRIFT.join("\n"),
            self.tls(""),
        ];
        lines.extend([CONTROL_PLANE, REPLICATION].map(|own| format!("{}ssl.client.auth=required", prefix(own))));
        lines.extend(entries("", &spec["config"]));
        if spec["authorization"].is_object() {
            let own = list(&spec["authorization"]["superUsers"]).map(|user| format!(";User:{}", text(user)));
            lines.push("authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer".to_owned());
            lines.push(format!("super.users=User:CN={name}-kafka,O=io.strimzi{}", String::from_iter(own)));
        }
        if id == CONTROLLER {
            lines.push(format!("process.roles=controller\nlistener.security.protocol.map={CONTROL_PLANE}:SSL"));
            lines.push(format!("listeners={CONTROL_PLANE}://{ADDRESS}:{}", self.first_port));
        } else {
            lines.push(format!("process.roles=broker\ninter.broker.listener.name={REPLICATION}"));
            lines.extend(self.listeners(spec, id));
        }
        // A controller gets them too, so it restarts with each change of size.
        lines.extend(self.quotas(&spec["quotas"], &name, id % CONTROLLER));
        lines.join("\n") + "\n"
    }

    fn listeners(&self, spec: &Value, id: i64) -> Vec<String> {
        let (mut lines, mut protocols) = (Vec::new(), format!("{CONTROL_PLANE}:SSL,{REPLICATION}:SSL"));
        let mut addresses = format!("{REPLICATION}://{ADDRESS}:{}", self.port(id, 0));
        let mut advertised = addresses.clone();
        for (index, listener) in (1..).zip(list(&spec["listeners"])) {
            let name = format!("{}-{}", text(&listener["name"]).to_uppercase(), listener["port"]);
            let (own, login, limits) = (prefix(&name), &listener["authentication"], &listener["configuration"]);
            let address = format!(",{name}://{ADDRESS}:{}", self.port(id, index));
            addresses += &address;
            advertised += &match limits.get("advertisedPortTemplate").map_or("443".to_owned(), text) {
                port if listener["type"] == "tlsroute" => format!(",{name}://{}:{port}", services::host(limits, id)),
                _ => address,
            };
            protocols += &format!(",{name}:{}", if login.is_null() { "SSL" } else { "SASL_SSL" });
            lines.extend(entries(&own, &login["listenerConfig"]));
            if login["type"] == "scram-sha-512" {
                let module = "org.apache.kafka.common.security.scram.ScramLoginModule required;";
                lines.push(format!(
                    "{own}sasl.enabled.mechanisms=SCRAM-SHA-512\n{own}scram-sha-512.sasl.jaas.config={module}"
                ));
            }
            let keys =
                [("max.connections", "maxConnections"), ("max.connection.creation.rate", "maxConnectionCreationRate")];
            lines.extend(keys.iter().filter_map(|(key, field)| Some(format!("{own}{key}={}", limits.get(field)?))));
        }
        lines.push(format!(
            "listeners={addresses}\nadvertised.listeners={advertised}\nlistener.security.protocol.map={protocols}"
        ));
        lines
    }

    fn quotas(&self, quotas: &Value, name: &str, id: i64) -> [String; 5] {
        let own = "client.quota.callback.static.";
        let excluded = String::from_iter(list(&quotas["excludedPrincipals"]).map(|user| format!(";{}", text(user))));
        [
            "client.quota.callback.class=io.strimzi.kafka.quotas.StaticQuotaCallback".to_owned(),
            format!(
                "{own}kafka.admin.bootstrap.servers={ADDRESS}:{}\n{own}kafka.admin.security.protocol=SSL",
                self.port(id, 0)
            ),
            self.tls(&format!("{own}kafka.admin.")),
            format!("{own}produce={}\n{own}fetch={}", quotas["producerByteRate"], quotas["consumerByteRate"]),
            format!(
                "{own}storage.per.volume.limit.min.available.bytes={}\n\
                 {own}excluded.principal.name.list=User:CN={name}-kafka,O=io.strimzi{excluded}",
                quotas["minAvailableBytesPerVolume"]
            ),
        ]
    }
}

fn prefix(listener: &str) -> String {
    format!("listener.name.{}.", listener.to_lowercase())
}

/// Strimzi prints values as they are.
fn entries(prefix: &str, map: &Value) -> Vec<String> {
    map.as_object().into_iter().flatten().map(|(key, value)| format!("{prefix}{key}={}", text(value))).collect()
}

pub fn text(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

pub fn list(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_array().into_iter().flatten()
}
