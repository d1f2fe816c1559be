//! What a pod reads as it starts, and that differs by member or by moment. In the template, it would restart them all.

use std::collections::BTreeSet;

use evenkeel::{Kind, Observed, Plan};
use serde_json::{Value, json};

use crate::MongoDb;
use crate::layout::{Layout, ordinals};
use crate::mongod_config::KEYFILE_DIR;
use crate::spec::Pairs;
use crate::tls::Mode;

pub const DIR: &str = "/etc/mongod/controls";
const TLS_MODE: &str = "tls-mode";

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

/// It takes the data's folder as `$0`. mongod refuses a keyfile that its group can read, as the group can any file of
/// a Secret volume.
pub fn start_script(tls: bool) -> String {
    let mode: String = if tls { format!(" --tlsMode \"`cat {DIR}/{TLS_MODE}`\"") } else { String::new() };
    format!(
        r#"set -e
trap exit TERM
while [ -e "{DIR}/disabled.$POD_NAME" ]; do sleep 1; done
if [ -e "{DIR}/wipe.$POD_NAME" ] && [ ! -e "$0/.wiped-`cat "{DIR}/wipe.$POD_NAME"`" ]; then
  for entry in "$0"/*; do [ "$entry" = "$0/lost+found" ] || rm -rf "$entry"; done
  touch "$0/.wiped-`cat "{DIR}/wipe.$POD_NAME"`"
fi
umask 077
rm -f {KEYFILE_DIR}/keyfile
cat /etc/mongod/secret/keyfile >{KEYFILE_DIR}/keyfile
umask 002
exec mongod --config /etc/mongod/config/mongod.conf{mode}
"#
    )
}
