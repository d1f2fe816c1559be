//! How long the API server asks us to wait, when it answers 429.

use std::time::Duration;

use http::header::RETRY_AFTER;
use http::{Response, StatusCode};
use http_body_util::{Either, Full};
use hyper::body::Bytes;
use kube::core::Status;
use serde_json::json;

const MAX_PAUSE_SECONDS: u32 = 30;

/// Priority and fairness gives the wait in a header alone, and kube-rs hands on only the body. This copies it there.
pub fn restate<Body>(response: Response<Body>) -> Response<Either<Body, Full<Bytes>>> {
    let seconds: Option<u32> = response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
    let Some(seconds) = seconds.filter(|_| response.status() == StatusCode::TOO_MANY_REQUESTS) else {
        return response.map(Either::Left);
    };
    let status = json!({
        "status": "Failure",
        "code": 429,
        "reason": "TooManyRequests",
        "message": "too many requests",
        "details": {"retryAfterSeconds": seconds},
    });
    response.map(|_| Either::Right(status.to_string().into()))
}

pub fn pause(status: &Status) -> Duration {
    let seconds: u32 = status.details.as_ref().map_or(0, |details| details.retry_after_seconds);
    Duration::from_secs(seconds.clamp(1, MAX_PAUSE_SECONDS).into())
}
