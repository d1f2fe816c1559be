//! The manual's examples, commands and links are true of the product.

use std::fs;
use std::process::Command;

use anyhow::{Context, Result};
use evenkeel_testkit::packages::KUBERNETES_CLIENT;
use serde_json::Value;
use xtask::HELM;
use xtask::host::{self, workspace};
use xtask::manual::{self, files};

use crate::routers::DOMAIN;
use crate::stage::cluster;
use crate::{EVENKEEL, evenkeel};

/// The example of `kind`, with `part` merged into its resource.
fn completed(kind: &str, part: &str) -> Result<String> {
    let file = match kind {
        "MongoDBCommunity" => "mongodb",
        "MongoDBBackupPolicy" => "mongodb-backups",
        "ManagedKafka" => "kafka",
        _ => anyhow::bail!("{kind} has no example"),
    };
    let example = fs::read_to_string(workspace().join(format!("examples/{file}.yaml")))?;
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(&example)?;
    json_patch::merge(objects.last_mut().context("it is empty")?, &serde_saphyr::from_str(part)?);
    Ok(objects.iter().map(|object| format!("---\n{object}\n")).collect())
}

#[tokio::test]
async fn every_manifest_renders_and_applies() -> Result<()> {
    let cluster = cluster().await?;
    let mut examples = files("examples", "yaml")?;
    for (path, page) in manual::pages()? {
        for block in manual::blocks(&page, "yaml") {
            let kind = block.strip_prefix("# In the ").and_then(|rest| rest.split(':').next());
            examples.push((path.clone(), kind.map_or(Ok(block.to_owned()), |kind| completed(kind, block))?));
        }
    }
    assert!(examples.len() >= 25);
    for (index, (path, example)) in examples.iter().enumerate() {
        if ["tutorial.evenkeel.dev", "monitoring.coreos.com"].iter().any(|others| example.contains(others)) {
            serde_saphyr::from_str::<Value>(example).with_context(|| format!("in {}", path.display()))?;
            continue;
        }
        let rendered = evenkeel(&["render", "-f-", DOMAIN, "--gateway=edge/main", "--image=evenkeel"], example)?;
        assert_eq!((rendered.code, &*rendered.stderr), (Some(0), ""), "in {}", path.display());
        let namespace = cluster.namespace(&format!("example-{index}")).await?;
        cluster.kubectl(&["apply", "--validate=strict", "-n", namespace.name(), "-f-"], example).await?;
    }
    Ok(())
}

/// The commands of `evenkeel` and `cargo xtask` are checked beside their own parsers.
#[test]
fn every_script_parses_and_so_does_each_command_of_kubectl_and_helm() -> Result<()> {
    for (_, page) in manual::pages()? {
        for script in manual::blocks(&page, "sh") {
            host::output(Command::new("bash").args(["-n", "-c", script]))?;
        }
    }
    for (name, package) in [("kubectl", KUBERNETES_CLIENT), ("helm", HELM)] {
        let commands = manual::commands(name)?;
        assert!(!commands.is_empty());
        for words in commands {
            // They read all their flags before they act on this one.
            let mut command = Command::new(package.program(name)?);
            host::output(command.args(&words[1..]).arg("--help").env("KUBECONFIG", "/dev/null"))?;
            let mut named = words.iter().filter(|word| word.starts_with("examples/") || word.starts_with("deploy/"));
            assert!(named.all(|file| workspace().join(file).exists()), "{words:?}");
        }
    }
    Ok(())
}

#[test]
fn every_link_leads_somewhere_and_every_page_is_in_the_summary() -> Result<()> {
    let anchor = |heading: &str| {
        heading.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !" -".contains(c), "").trim().replace(' ', "-")
    };
    let (summary, mut broken) = (fs::read_to_string(workspace().join("SUMMARY.md"))?, Vec::new());
    for (path, page) in manual::pages()? {
        let name = path.strip_prefix(workspace())?.display().to_string();
        assert!(summary.contains(&format!("({name})")), "SUMMARY.md lacks {name}");
        let links = page.split("](").skip(1).filter_map(|rest| rest.split(')').next());
        for link in links.filter(|link| !link.contains("://")) {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_section = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == section);
            let is_there =
                if section.is_empty() { target.exists() } else { fs::read_to_string(target).is_ok_and(has_section) };
            broken.extend((!is_there).then(|| format!("{name} links to {link}")));
        }
    }
    assert_eq!(broken, [""; 0]);
    Ok(())
}

#[test]
fn the_tutorials_quote_the_real_code() -> Result<()> {
    let tutorial = fs::read_to_string(workspace().join("docs/authors/tutorial.md"))?;
    let mut quoted: Vec<&str> = manual::blocks(&tutorial, "rust").chain(manual::blocks(&tutorial, "yaml")).collect();
    let site = [files("examples/site", "rs")?, files("examples/site", "yaml")?].concat();
    let mut whole: Vec<&str> = site.iter().map(|(_, text)| text.as_str()).collect();
    quoted.sort_unstable();
    whole.sort_unstable();
    assert_eq!(quoted, whole);

    let code: String = files("examples/etcd/src", "rs")?.into_iter().map(|(_, code)| code).collect();
    let walk = fs::read_to_string(workspace().join("docs/authors/members.md"))?;
    let quoted: Vec<&str> = manual::blocks(&walk, "rust").flat_map(str::lines).map(str::trim).collect();
    assert!(quoted.len() > 20);
    assert_eq!(quoted.into_iter().filter(|line| !code.contains(line)).collect::<Vec<_>>(), [""; 0]);
    Ok(())
}

#[tokio::test]
async fn the_dashboard_and_the_alerts_use_metrics_that_exist() -> Result<()> {
    let cluster = cluster().await?;
    cluster.namespace("metrics").await?;
    cluster.kubectl(&["apply", "-nmetrics", "-f-"], crate::EXAMPLE).await?;
    let operator =
        xtask::process::Process::start(&cluster, &cluster.kubeconfig(), EVENKEEL.as_ref(), &["run", "-nmetrics"])?;
    operator.settles(r#"evenkeel_resources{kind="MongoDBCommunity",state="reconciling"}"#, 1).await?;
    let exposed = operator.metrics().await?;
    // These have no series without a secondary, TLS, a worker and a provider. The node tier and the upgrade tests read them.
    let elsewhere = [
        "mongodb_member_lag_milliseconds",
        "mongodb_certificate_expiration_timestamp_seconds",
        "mongodb_backup_restorable_until_timestamp_seconds",
        "mongodb_backup_verified",
        "provider_silent",
    ];
    for file in ["dashboard.json", "alerts.yaml"] {
        let text = fs::read_to_string(workspace().join("deploy/monitoring").join(file))?;
        for name in text
            .split("evenkeel_")
            .skip(1)
            .filter_map(|rest| rest.split(|c: char| !c.is_ascii_lowercase() && c != '_').next())
        {
            assert!(exposed.contains(&format!("\nevenkeel_{name}")) || elsewhere.contains(&name), "{file} uses {name}");
        }
    }
    Ok(())
}
