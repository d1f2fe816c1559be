//! The ConfigMap that a pod reads as it starts. In the pod template, a change for one member would restart them all.

use std::collections::BTreeSet;

use evenkeel::{Blocked, Kind, Observed, Plan};
use evenkeel_blocks::build::config_map;
use evenkeel_blocks::placement::Move;
use k8s_openapi::api::core::v1::ConfigMap;
use serde_json::json;

use crate::MongoDb;
use crate::layout::{Layout, ordinals};
use crate::tls_mode::TlsMode;

pub const TLS_MODE: &str = "tls-mode";
const MOVE: &str = "move";

#[derive(Default, PartialEq, Eq)]
pub struct Controls {
    pub tls_mode: Option<TlsMode>,
    pub disabled: BTreeSet<u32>,
    /// The member whose data is to be wiped, and the uid of the pod that was found too stale. A volume is wiped only
    /// once for each uid, so an entry that lingers does no harm.
    pub wipe: Option<(u32, String)>,
    /// Only the operator reads this.
    pub last_move: Option<Move>,
}

impl Controls {
    pub fn live(layout: &Layout<'_>, observed: &Observed) -> Result<Self, Blocked> {
        let live = observed.child_as::<ConfigMap>(Kind::CONFIG_MAP, &layout.controls())?;
        let data = live.and_then(|map| map.data).unwrap_or_default();
        let entry = |verb: &str, ordinal: u32| data.get(&format!("{verb}.{}", layout.pod(ordinal)));
        Ok(Self {
            tls_mode: data.get(TLS_MODE).and_then(|name| TlsMode::parse(name)),
            disabled: ordinals().filter(|ordinal| entry("disabled", *ordinal).is_some()).collect(),
            wipe: ordinals().find_map(|ordinal| Some((ordinal, entry("wipe", ordinal)?.clone()))),
            last_move: data.get(MOVE).and_then(|text| serde_json::from_str(text).ok()),
        })
    }

    pub fn want(&self, plan: &mut Plan<MongoDb>, layout: &Layout<'_>) {
        let disabled = self.disabled.iter().map(|ordinal| (format!("disabled.{}", layout.pod(*ordinal)), "true"));
        let wipe = self.wipe.iter().map(|(ordinal, uid)| (format!("wipe.{}", layout.pod(*ordinal)), uid.as_str()));
        let tls_mode = (TLS_MODE.to_owned(), self.tls_mode.unwrap_or_default().name());
        let last_move = self.last_move.as_ref().map(|last| json!(last).to_string());
        let last_move = last_move.as_deref().map(|text| (MOVE.to_owned(), text));
        let entries = disabled.chain(wipe).chain(last_move).chain([tls_mode]);
        plan.want(Kind::CONFIG_MAP, &layout.controls(), config_map(entries));
    }
}
