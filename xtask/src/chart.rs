//! `cargo xtask chart`: the parts of the Helm chart that follow from the operators' definitions.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde_json::{Map, Value, json};

use crate::{host, operator};

const HEADER: &str = "# Written by `cargo xtask chart`.\n";
const OPERATORS: [&str; 5] = ["expose", "kafka", "mongodb", "openstack", "upgrade"];
/// The flag that chooses each way of publishing. The templates know them by these names.
const BACKENDS: [(&str, &[&str]); 4] = [
    ("gateway", &["--gateway=gateway/any"]),
    ("ingress", &["--ingress-class=any"]),
    ("inline", &["--openshift", "--route-keys=inline"]),
    ("referenced", &["--openshift"]),
];

/// The chart's folder.
pub fn folder() -> PathBuf {
    host::workspace().join("deploy/helm/evenkeel")
}

/// Asks `evenkeel install` what each kind needs when it is served alone.
pub fn generate() -> Result<()> {
    host::build_evenkeel(host::Build::Quick)?;
    let files = folder().join("files");
    let _ = fs::remove_dir_all(&files);
    fs::create_dir_all(files.join("crds"))?;
    let mut table: Map<String, Value> = Map::new();
    for name in OPERATORS {
        let chosen = [format!("--operators={name}"), "--serve-storage-clients".to_owned()];
        let crds: Vec<Value> =
            install(&chosen)?.into_iter().filter(|object| object["kind"] == "CustomResourceDefinition").collect();
        let mut kinds: Vec<&str> = Vec::new();
        for crd in &crds {
            let kind = crd["spec"]["names"]["kind"].as_str().context("a CRD has no kind")?;
            fs::write(files.join(format!("crds/{kind}.yaml")), [HEADER, &serde_saphyr::to_string(crd)?].concat())?;
            kinds.push(kind);
        }
        kinds.extend(kinds.is_empty().then_some("Service"));
        for kind in &kinds {
            let others = kinds.iter().filter(|other| *other != kind).map(|other| format!("--without={other}"));
            let alone: Vec<String> = chosen.iter().cloned().chain(others).collect();
            let always = rules(&alone, &[])?;
            let mut entry = json!({"operator": name, "always": always});
            for (backend, flags) in BACKENDS {
                let more: Vec<String> = rules(&alone, flags)?.difference(&always).cloned().collect();
                if !more.is_empty() {
                    entry[backend] = more.into();
                }
            }
            table.insert((*kind).to_owned(), entry);
        }
    }
    Ok(fs::write(files.join("rules.yaml"), [HEADER, &serde_saphyr::to_string(&table)?].concat())?)
}

/// Each as `scope|group|resource|verbs`, where the scope is `cluster`, `served`, `gateway` or `default`.
fn rules(flags: &[String], backend: &[&str]) -> Result<BTreeSet<String>> {
    let flags: Vec<String> = flags.iter().cloned().chain(backend.iter().map(|flag| (*flag).to_owned())).collect();
    let words =
        |list: &Value| list.as_array().into_iter().flatten().filter_map(Value::as_str).collect::<Vec<&str>>().join(",");
    let mut lines: BTreeSet<String> = BTreeSet::new();
    for role in install(&flags)?.iter().filter(|object| object["metadata"]["name"] != "evenkeel") {
        let scope = role["metadata"]["namespace"].as_str().unwrap_or("cluster");
        for rule in role["rules"].as_array().into_iter().flatten() {
            lines.insert(format!(
                "{scope}|{}",
                ["apiGroups", "resources", "verbs"].map(|field| words(&rule[field])).join("|")
            ));
        }
    }
    Ok(lines)
}

fn install(flags: &[String]) -> Result<Vec<Value>> {
    let usual = ["install", "--dry-run", "--output=json", "--image=any", "--watch-namespace=served"];
    let printed =
        operator::evenkeel(&usual.into_iter().chain(flags.iter().map(String::as_str)).collect::<Vec<&str>>())?;
    Ok(serde_json::from_value(serde_json::from_str::<Value>(&printed)?["items"].take())?)
}
