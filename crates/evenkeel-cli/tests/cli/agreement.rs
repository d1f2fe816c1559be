//! What `render` prints, `plan` foresees and `run` writes are the same objects.
//!
//! No pod runs here, so `run` cannot make what waits for an application: a MongoDB user's connection Secret.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use evenkeel::Quantity;
use evenkeel_testkit::eventually;
use serde_json::{Map, Value, json};

use crate::routers::{DOMAIN, key_pair};
use crate::stage::{Stage, items};
use crate::{EXAMPLE, evenkeel, evenkeel_on, upstream_samples};

/// These say how an object is ordered and kept. Our other annotations are digests and notes.
const MARKS: [&str; 4] = ["owner", "wave", "holds-data", "outlives-owner"];

/// By `Kind/name`.
pub type Objects = BTreeMap<String, Value>;

/// Manifests with every input that they need, and what they lead to.
pub struct Forecast {
    pub manifests: String,
    pub objects: Objects,
}

impl Stage {
    /// Checks `render` against `plan`.
    pub fn forecast(&self, setup: &str, sample: &str) -> Result<Forecast> {
        let namespace = format!("-n{}", self.namespace.name());
        let render = |manifests: &str| {
            let args = ["render", "-f-", "-ojson", &namespace].into_iter().chain(setup.split_whitespace());
            evenkeel(&args.collect::<Vec<_>>(), manifests)
        };
        let manifests = with_inputs(sample, &render(sample)?.stdout)?;
        let rendered = render(&manifests)?;
        let planned = evenkeel_on(&self.cluster, &format!("plan -f- -ojson {namespace} {setup}"), &manifests)?;
        ensure!(rendered.success == (planned.code != Some(2)), "{}but plan says {}", rendered.stderr, planned.stderr);

        let created = |change: &Value| {
            let lines = change["diff"].as_str().unwrap_or_default().lines().filter_map(|line| line.strip_prefix('+'));
            serde_saphyr::from_str::<Value>(&lines.map(|line| format!("{line}\n")).collect::<String>())
        };
        let foreseen =
            by_title(&items(&planned.json()?["changes"]).iter().map(created).collect::<Result<Vec<_>, _>>()?);
        let objects = by_title(items(&rendered.json()?["items"]));
        agree(&objects, &foreseen).and(agree(&foreseen, &objects)).with_context(|| planned.stderr.clone())?;
        Ok(Forecast { manifests, objects })
    }

    /// Checks a forecast against `run`. `converge` plays the other controllers.
    pub async fn come_true(&self, forecast: &Forecast, converge: impl AsyncFn() -> Result<()>) -> Result<()> {
        let namespace = self.namespace.name();
        self.cluster.kubectl(&["apply", "-n", namespace, "-f-"], &forecast.manifests).await?;
        let mut kinds: Vec<&str> = forecast.objects.keys().filter_map(|title| title.split('/').next()).collect();
        kinds.dedup();
        let get = ["get", &kinds.join(","), "-ojson", "-lapp.kubernetes.io/managed-by=evenkeel", "-n", namespace];
        eventually("run to do the same", async || {
            converge().await?;
            let mut live =
                by_title(items(&serde_json::from_str::<Value>(&self.cluster.kubectl(&get, "").await?)?["items"]));
            // Pods and revisions take our label from a template.
            live.retain(|_, object| object["metadata"]["annotations"]["evenkeel.dev/owner"].is_string());
            agree(&forecast.objects, &live)
        })
        .await
    }
}

/// Adds the Secrets and ConfigMaps that `rendered` has placeholders for.
fn with_inputs(sample: &str, rendered: &str) -> Result<String> {
    let (pair, mut inputs) = (key_pair()?, BTreeMap::<&str, Map<String, Value>>::new());
    let placeholders = rendered.split('<').filter_map(|rest| rest.split_once('>')?.0.split_once(" from "));
    for (key, title) in
        placeholders.filter(|(_, title)| title.starts_with("Secret/") || title.starts_with("ConfigMap/"))
    {
        let value = pair.get(key.replace("ca.crt", "tls.crt")).cloned().unwrap_or("value".into());
        inputs.entry(title).or_default().insert(key.to_owned(), value);
    }
    let documents = inputs.into_iter().filter_map(|(title, data)| {
        let (kind, name) = title.split_once('/')?;
        let field = if kind == "Secret" { "stringData" } else { "data" };
        Some(format!("\n---\n{}", json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, field: data})))
    });
    Ok([sample.to_owned()].into_iter().chain(documents).collect())
}

fn by_title(objects: &[Value]) -> Objects {
    let comparable = |object: &Value| {
        let mut object = object.clone();
        if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
            annotations.retain(|name, _| name.strip_prefix("evenkeel.dev/").is_none_or(|name| MARKS.contains(&name)));
            annotations.remove("keystone.openstack.org/rotatedat");
        }
        // It is a digest of the database's uid.
        object.pointer_mut("/spec/template/metadata/annotations/evenkeel.dev~1cause").map(Value::take);
        if let (true, Value::Object(data)) = (object["kind"] == "Secret", object["data"].clone()) {
            let decode = |value: Value| String::from_utf8(BASE64_STANDARD.decode(value.as_str()?).ok()?).ok();
            object["stringData"] =
                data.into_iter().map(|(key, value)| (key, decode(value.clone()).map_or(value, Value::from))).collect();
            object["data"].take();
        }
        (format!("{}/{}", object["kind"], object["metadata"]["name"]).replace('"', ""), object)
    };
    objects.iter().map(comparable).collect()
}

/// Fails unless `found` has the same objects, with all that `expected` says of them. A server adds its defaults.
fn agree(expected: &Objects, found: &Objects) -> Result<()> {
    ensure!(expected.keys().eq(found.keys()), "{:?} is not {:?}", expected.keys(), found.keys());
    expected.iter().try_for_each(|(title, object)| covers(title, object, &found[title]))
}

fn covers(path: &str, expected: &Value, found: &Value) -> Result<()> {
    let is_same = match (expected, found) {
        (Value::Object(fields), _) => {
            return fields.iter().try_for_each(|(name, field)| covers(&format!("{path}.{name}"), field, &found[name]));
        }
        (Value::Array(list), _) if list.len() == items(found).len() => {
            return (0..list.len())
                .try_for_each(|index| covers(&format!("{path}[{index}]"), &list[index], &found[index]));
        }
        (Value::String(one), Value::String(other)) if fits(one, other) || fits(other, one) => true,
        (Value::Null, _) => true,
        // A server leaves out empty values.
        (_, Value::Null) => expected == "" || expected == false,
        _ => {
            expected == found
                || Quantity::from_json(expected).is_some_and(|amount| Some(amount) == Quantity::from_json(found))
        }
    };
    ensure!(is_same, "{path} is {expected} in one and {found} in the other");
    Ok(())
}

/// Whether `text` is `pattern` with something in place of each mask and each `<placeholder>`.
fn fits(pattern: &str, text: &str) -> bool {
    let pattern = pattern.replace("%3C", "<").replace("%3E", ">").replace("***", "<>");
    let mut pieces = pattern.split('<');
    let Some(rest) = pieces.next().and_then(|first| text.strip_prefix(first)) else { return false };
    let mut literals = pieces.map(|piece| piece.split_once('>').map_or(piece, |(_, literal)| literal));
    literals.try_fold(rest, |rest, literal| Some(rest.split_once(literal)?.1)).is_some()
        && (pattern.contains('<') || rest.is_empty())
}

#[test]
fn the_comparison_sees_a_difference_beside_a_placeholder() {
    let url = |text: &str| json!({"url": [text]});
    assert!(covers("", &url("db://a:<password>@host"), &url("db://a:hunter2@host")).is_ok());
    for other in [url("db://a:hunter2@elsewhere"), url("db://b:hunter2@host"), json!({"url": []}), json!({})] {
        assert!(covers("", &url("db://a:<password>@host"), &other).is_err(), "{other}");
    }
    assert!(covers("", &url("a"), &url("ab")).is_err());
}

async fn replica_sets(prefix: &str, samples: Vec<String>) -> Result<()> {
    for (index, sample) in samples.iter().enumerate() {
        let stage =
            Stage::new(&format!("{prefix}-{index}"), &["--operators=mongodb", "--openshift", "--image=e:1"]).await?;
        // One sample names a version that is too old, and one a namespace that nobody has allowed.
        let sample = sample.replace("4.2.6", "4.4.0").replace("connectionStringSecretNamespace", "#");
        let mut forecast = stage.forecast(&stage.setup(), &sample).context(sample.clone())?;
        forecast.objects.retain(|_, object| object["stringData"]["connectionString.standard"].is_null());
        stage.come_true(&forecast, async || stage.settle(1).await).await.context(sample)?;
    }
    Ok(())
}

async fn kafkas(prefix: &str, samples: Vec<String>) -> Result<()> {
    for (index, sample) in samples.iter().enumerate() {
        let flags = [&["--operators=kafka", "--openshift", DOMAIN], &xtask::fleet::IMAGES[..]].concat();
        let stage = Stage::new(&format!("{prefix}-{index}"), &flags).await?;
        let strimzi = async || {
            for kind in ["KafkaNodePool", "Kafka", "KafkaUser"] {
                for object in stage.all(kind).await? {
                    let ready = json!([{"type": "Ready", "status": "True"}]);
                    let mut status =
                        json!({"observedGeneration": object["metadata"]["generation"], "conditions": ready});
                    status["listeners"] = (kind == "Kafka").then(xtask::fleet::strimzi::listeners).into();
                    stage.set_status(kind, object["metadata"]["name"].as_str().unwrap_or_default(), status).await?;
                }
            }
            stage.settle(1).await
        };
        stage.come_true(&stage.forecast(&stage.setup(), sample)?, strimzi).await.context(sample.clone())?;
    }
    Ok(())
}

#[tokio::test]
async fn for_the_examples() -> Result<()> {
    let password = EXAMPLE.split_inclusive("---\n").next().unwrap_or_default();
    let passwords = [password, &password.replace("orders-app", "orders-metrics")].concat();
    let production = [&passwords, include_str!("../../../../examples/mongodb-production.yaml")].concat();
    replica_sets("agree-mongodb", vec![EXAMPLE.to_owned(), production]).await?;
    kafkas("agree-kafka", vec![include_str!("../../../../examples/kafka.yaml").to_owned()]).await?;

    let stage = Stage::new("agree-expose", &["--operators=expose", "--openshift", DOMAIN]).await?;
    let forecast = stage.forecast(&stage.setup(), include_str!("../../../../examples/expose.yaml"))?;
    stage.come_true(&forecast, async || stage.settle(1).await).await
}

#[tokio::test]
#[ignore = "each sample has an operator of its own"]
async fn for_upstreams_samples() -> Result<()> {
    replica_sets("agree-upstream-mongodb", upstream_samples("mongodb", "MongoDBCommunity")?).await?;
    kafkas("agree-upstream-kafka", upstream_samples("kafka", "ManagedKafka")?).await
}
