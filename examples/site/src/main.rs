//! Runs the operator, or with `crd` prints its CustomResourceDefinition.

mod site;
#[cfg(test)]
mod tests;

use evenkeel::{Engine, Settings};

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let engine = Engine::default().with(site::Site);
    if std::env::args().nth(1).is_some_and(|word| word == "crd") {
        println!("{}", engine.crds()[0]);
        return Ok(());
    }
    tracing_subscriber::fmt().init();
    let stop = async { drop(tokio::signal::ctrl_c().await) };
    Ok(engine.run(evenkeel::load_config(None, None)?, Settings::default(), stop).await?)
}
