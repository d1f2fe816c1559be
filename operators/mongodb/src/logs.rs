//! mongod's log file, if it has one: where it can be written, and when it is rotated.

use std::path::Path;

use evenkeel::Stall;
use evenkeel_blocks::json::{items, text};
use evenkeel_blocks::spec::{given, require};
use serde_json::{Value, json};

use crate::layout::{LOGS_DIR, LOGS_VOLUME};
use crate::spec::Spec;
use crate::stateful_set_json::named;

const STANDARD_STREAMS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/proc/1/fd/1", "/proc/self/fd/1"];

pub struct LogFile {
    pub path: String,
    /// Where the spec gives the path.
    field: &'static str,
    /// Whether mongod leaves the renaming to us.
    pub reopens: bool,
    /// The size at which it is rotated. `None` leaves that to the size of its volume.
    pub bytes: Option<u64>,
    pub seconds: u64,
    /// How many files there may be, with the current one.
    pub files: u32,
    pub uncompressed: u32,
    /// The old files' share of the volume.
    pub permille: u32,
}

impl LogFile {
    /// `system_log` is that section of mongod's configuration.
    pub fn new(spec: &Spec, system_log: &mut Value) -> Result<Option<Self>, Stall> {
        let path = text(&system_log["path"]).to_owned();
        let is_agents = spec.agent.system_log.as_ref().is_some_and(|log| log.get("path") == Some(&json!(path)));
        let field = if is_agents { "spec.agent.systemLog.path" } else { "spec.additionalMongodConfig.systemLog.path" };
        let is_file = system_log["destination"] == "file";
        if !is_file || STANDARD_STREAMS.contains(&path.as_str()) {
            require(path.is_empty() || !text(&system_log["destination"]).is_empty(), field, "add destination: file")?;
            // Upstream asks for a path even with syslog, and mongod would try to rename a stream.
            if let Some(options) = system_log.as_object_mut() {
                options.retain(|name, _| name != "path" && !(is_file && name == "destination"));
            }
            return Ok(None);
        }
        let is_plain = path.starts_with('/') && !path.ends_with('/') && !path.contains("/../");
        require(
            is_plain && !path.contains(char::is_control),
            field,
            &format!("write one such as {LOGS_DIR}/mongod.log"),
        )?;
        let reopens = system_log["logRotate"] == "reopen";
        require(
            !reopens || system_log["logAppend"] == true,
            "spec.additionalMongodConfig.systemLog.logRotate",
            "reopen needs logAppend: true",
        )?;
        if path == "/dev/null" {
            return Ok(None);
        }

        let asked = &spec.agent.log_rotate;
        let megabytes: Option<f64> = amount(&asked.size_threshold_mb, "sizeThresholdMB", 1e9)?;
        // The agent's own default is written .02, and means 2%.
        let share = |percent: f64| if percent < 1.0 { percent } else { percent / 100.0 };
        let share: f64 = amount(&asked.percent_of_diskspace, "percentOfDiskspace", 100.0)?.map_or(0.5, share);
        let positive = |number: Option<u32>| number.filter(|number| *number > 0);
        Ok(Some(Self {
            path,
            field,
            reopens,
            bytes: megabytes.map(|megabytes| (megabytes * 1024.0 * 1024.0) as u64),
            seconds: u64::from(positive(asked.time_threshold_hrs).unwrap_or(24)) * 3600,
            files: positive(asked.num_total).unwrap_or(10),
            uncompressed: positive(asked.num_uncompressed).unwrap_or(5),
            permille: (share * 1000.0).ceil() as u32,
        }))
    }

    /// Mounts the volume for logs at its folder too, if that is what it takes to write there.
    pub fn mount_folder(&self, pod: &mut Value) -> Result<(), Stall> {
        if is_writable(pod, &self.path) {
            return Ok(());
        }
        let folder = self.path.rsplit_once('/').map_or("", |(folder, _)| folder);
        // Anywhere else, it might hide a part of the image.
        let is_free = Path::new(folder).starts_with("/var/log") && mount_of(pod, &self.path).is_none();
        require(is_free, self.field, "mongod cannot write there; choose a file under /var/log, or mount a volume")?;
        if let Some(mounts) = pod["containers"][0]["volumeMounts"].as_array_mut() {
            mounts.push(json!({"name": LOGS_VOLUME, "mountPath": folder}));
        }
        Ok(())
    }
}

/// Whether mongod's container has a volume to write this file to.
pub fn is_writable(pod: &Value, file: &str) -> bool {
    mount_of(pod, file).is_some_and(|mount| {
        let volume = named(&pod["volumes"], text(&mount["name"]));
        let is_projected = |source: &&str| volume.get(source).is_some();
        mount["readOnly"] != true && !["configMap", "secret", "downwardAPI", "projected"].iter().any(is_projected)
    })
}

fn mount_of<'a>(pod: &'a Value, file: &str) -> Option<&'a Value> {
    let mounts = items(&pod["containers"][0]["volumeMounts"]).iter();
    let holding = mounts.filter(|mount| Path::new(file).starts_with(text(&mount["mountPath"])));
    holding.max_by_key(|mount| text(&mount["mountPath"]).len())
}

/// Upstream takes 0 for absent.
fn amount(text: &Option<String>, field: &str, most: f64) -> Result<Option<f64>, Stall> {
    let Some(text) = given(text) else { return Ok(None) };
    let remedy = || Stall::invalid(&format!("spec.agent.logRotate.{field}"), format!("write a number up to {most}"));
    let amount: f64 = text.parse().ok().filter(|amount| (0.0..=most).contains(amount)).ok_or_else(remedy)?;
    Ok(Some(amount).filter(|amount| *amount > 0.0))
}
