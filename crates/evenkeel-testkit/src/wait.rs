//! Waiting on a condition.

use std::time::{Duration, Instant};

use anyhow::Result;

/// Repeats `check` until it succeeds, for a minute at most.
pub async fn eventually<T>(what: &str, check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    eventually_within(Duration::from_secs(60), what, check).await
}

/// Repeats `check` until it succeeds. Past `limit`, its last error is returned, so that should say what it saw.
pub async fn eventually_within<T>(limit: Duration, what: &str, mut check: impl AsyncFnMut() -> Result<T>) -> Result<T> {
    let started = Instant::now();
    loop {
        match check().await {
            Ok(value) => return Ok(value),
            Err(error) if started.elapsed() > limit => {
                return Err(error.context(format!("waited {limit:?} for {what}")));
            }
            Err(_) => tokio::time::sleep((started.elapsed() / 10).clamp(MIN_POLL_INTERVAL, MAX_POLL_INTERVAL)).await,
        }
    }
}

const MIN_POLL_INTERVAL: Duration = Duration::from_millis(10);
const MAX_POLL_INTERVAL: Duration = Duration::from_millis(250);
