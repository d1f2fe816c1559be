//! x
/// x
pub async fn run(_: &evenkeel_testkit::Cluster) -> anyhow::Result<()> {
    Ok(())
}
