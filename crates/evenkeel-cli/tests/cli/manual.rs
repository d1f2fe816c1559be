//! The manual's examples, commands and links are true of the product.

use std::fs;
use std::path::PathBuf;

use anyhow::Result;
use xtask::host::workspace;

use crate::routers::DOMAIN;
use crate::stage::cluster;
use crate::{EVENKEEL, evenkeel};

fn files(folder: &str, extension: &str) -> Result<Vec<(PathBuf, String)>> {
    let paths = fs::read_dir(workspace().join(folder))?.flatten().map(|entry| entry.path());
    let paths = paths.filter(|path| path.extension().is_some_and(|own| own == extension));
    paths.map(|path| Ok((path.clone(), fs::read_to_string(path)?))).collect()
}

fn pages() -> Result<Vec<(PathBuf, String)>> {
    Ok([files(".", "md")?, files("docs", "md")?].concat())
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[tokio::test]
async fn every_example_renders_and_applies() -> Result<()> {
    let cluster = cluster().await?;
    let mut examples = [files("examples", "yaml")?, files("examples/openstack", "yaml")?].concat();
    for (path, page) in pages()? {
        examples.extend(
            blocks(&page, "yaml")
                .filter(|block| block.contains("apiVersion"))
                .map(|block| (path.clone(), block.into())),
        );
    }
    assert!(examples.len() >= 10);
    for (index, (path, example)) in examples.iter().enumerate() {
        let rendered = evenkeel(&["render", "-f-", DOMAIN, "--gateway=edge/main"], example)?;
        assert_eq!((rendered.code, &*rendered.stderr), (Some(0), ""), "in {}", path.display());
        let namespace = cluster.namespace(&format!("example-{index}")).await?;
        cluster.kubectl(&["apply", "--validate=strict", "-n", namespace.name(), "-f-"], example).await?;
    }
    Ok(())
}

#[test]
fn every_flag_and_link_exists_and_the_tutorial_quotes_the_real_code() -> Result<()> {
    let anchor = |heading: &str| {
        heading.to_lowercase().replace(|c: char| !c.is_alphanumeric() && !" -".contains(c), "").trim().replace(' ', "-")
    };
    for (path, page) in pages()? {
        for line in blocks(&page, "sh").flat_map(str::lines).filter_map(|line| line.strip_prefix("evenkeel ")) {
            let words: Vec<&str> = line.split_whitespace().take_while(|word| !["#", "|", ">"].contains(word)).collect();
            let help = evenkeel(&[words[0], "--help"], "")?;
            assert!(
                help.success
                    && words.iter().filter(|word| word.starts_with("--")).all(|flag| help.stdout.contains(flag)),
                "{line}"
            );
        }
        for link in
            page.split("](").skip(1).filter_map(|rest| rest.split(')').next()).filter(|link| !link.contains("://"))
        {
            let (file, section) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_section = |text: String| text.lines().any(|line| line.starts_with('#') && anchor(line) == section);
            let is_there =
                if section.is_empty() { target.exists() } else { fs::read_to_string(target).is_ok_and(has_section) };
            assert!(is_there, "{} links to {link}", path.display());
        }
    }

    let code: String = files("examples/etcd/src", "rs")?.into_iter().map(|(_, code)| code).collect();
    let tutorial = fs::read_to_string(workspace().join("docs/tutorial.md"))?;
    let quoted: Vec<&str> = blocks(&tutorial, "rust").flat_map(str::lines).map(str::trim).collect();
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
