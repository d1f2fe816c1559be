//! A provider goes from 4.14 to 4.17, and the channel follows as far as the platform lets it.

use anyhow::{Result, ensure};
use xtask_start::Step;

use super::heading;
use crate::host;
use crate::upgrade::provider::Provider;
use crate::upgrade::{PACKAGE, SERVING, UpgradeCluster};

/// Needs no root.
pub async fn run() -> Result<()> {
    Step::Programs.announce();
    let evenkeel = host::build_evenkeel(host::Build::Quick)?;
    Step::Run.announce();
    heading("starting a real etcd and API server, with a client operator at 4.14 on a platform at 4.16");
    println!("    OLM, OpenShift and the provider are stand-ins here; the provider is a real gRPC server over TLS");
    let (world, provider) =
        (UpgradeCluster::start(&evenkeel, &SERVING, "4.14", "4.16").await?, Provider::start("stable-4.14")?);
    let mut operator = world.run()?;
    world.apply(&provider.client("storage")).await?;
    world.wait_for_message("storageclient/storage", "Ready").await?;
    println!("    CHANNEL       CURRENT  DESIRED  PLATFORM  NEXT");
    show(&world, "Ready").await?;

    heading("the provider goes to 4.17");
    provider.state().wish = "stable-4.17".to_owned();
    show(&world, "install 4.15").await?;
    heading("killing the operator while OLM installs, and starting another");
    drop(operator);
    world.run_olm().await?;
    operator = world.run()?;
    show(&world, "install 4.16").await?;
    world.run_olm().await?;
    show(&world, "WaitingForPlatform").await?;

    heading("the platform goes to 4.17");
    world.set_platform(&[("4.17", "Completed"), ("4.16", "Completed")]).await?;
    show(&world, "install 4.17").await?;
    world.run_olm().await?;
    show(&world, "Ready").await?;
    operator.daemon.ensure_running()?;
    ensure!(world.channel().await? == "stable-4.17", "the channel did not get there");
    Ok(())
}

/// Waits until the policy says `text` of the channel as it is.
async fn show(world: &UpgradeCluster, text: &str) -> Result<()> {
    let status = evenkeel_testkit::eventually(text, async || {
        let status = world.wait_for_message(&format!("upgradepolicy/{PACKAGE}"), text).await?;
        let release: &str = text.strip_prefix("install ").unwrap_or_default();
        ensure!(
            status["channel"].as_str().is_some_and(|channel| channel.ends_with(release))
                && status["desiredVersion"].is_string()
        );
        Ok(status)
    })
    .await?;
    let [channel, current, desired, platform, next] =
        ["channel", "currentVersion", "desiredVersion", "platformVersion", "nextVersion"]
            .map(|field| status[field].as_str().unwrap_or("-"));
    let message: &str = status["conditions"][0]["message"].as_str().unwrap_or_default();
    println!("    {channel:<13} {current:<8} {desired:<8} {platform:<9} {next:<5} {message}");
    Ok(())
}
