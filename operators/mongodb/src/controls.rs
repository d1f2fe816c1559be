//! What a pod reads as it starts, and that differs by member or by moment. In the template, it would restart them all.

use std::collections::BTreeSet;

use evenkeel::{Kind, Observed, Plan};
use serde_json::{Value, json};

use crate::MongoDb;
use crate::layout::{Layout, ordinals};
use crate::spec::Pairs;
use crate::tls::Mode;

pub const DIR: &str = "/etc/mongod/controls";
pub const TLS_MODE: &str = "tls-mode";

#[derive(Default, PartialEq, Eq)]
pub struct Controls {
    pub tls_mode: Option<Mode>,
    pub disabled: BTreeSet<u32>,
    /// The member whose data is to be wiped, and the uid of the pod that was found too stale. A volume is wiped only
    /// once for each uid, so an order that lingers does no harm.
    pub wipe: Option<(u32, String)>,
}

impl Controls {
    pub fn live(layout: &Layout<'_>, observed: &Observed) -> Self {
        let data: &Value =
            observed.child(Kind::CONFIG_MAP, &layout.controls()).map_or(&Value::Null, |map| &map["data"]);
        let entry = |verb: &str, ordinal: u32| data[format!("{verb}.{}", layout.pod(ordinal))].as_str();
        Self {
            tls_mode: data[TLS_MODE].as_str().and_then(Mode::parse),
            disabled: ordinals().filter(|ordinal| entry("disabled", *ordinal).is_some()).collect(),
            wipe: ordinals().find_map(|ordinal| Some((ordinal, entry("wipe", ordinal)?.to_owned()))),
        }
    }

    pub fn want(&self, plan: &mut Plan<MongoDb>, layout: &Layout<'_>) {
        let mut data: Pairs = self
            .disabled
            .iter()
            .map(|ordinal| (format!("disabled.{}", layout.pod(*ordinal)), "true".to_owned()))
            .collect();
        data.extend(self.wipe.iter().map(|(ordinal, uid)| (format!("wipe.{}", layout.pod(*ordinal)), uid.clone())));
        data.insert(TLS_MODE.to_owned(), self.tls_mode.unwrap_or_default().name().to_owned());
        plan.want(Kind::CONFIG_MAP, &layout.controls(), json!({"data": data}));
    }
}
