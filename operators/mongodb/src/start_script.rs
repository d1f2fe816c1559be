//! The shell script that mongod's container runs. It takes the data's folder as `$0`, and a log file as `$1`.
//!
//! The kubelet reads `$$` as `$`, and expands `$(NAME)`, so the script has neither.

use evenkeel_blocks::build::literal;

use crate::controls::TLS_MODE;
use crate::layout::{CONFIG_DIR, CONTROLS_DIR, KEYFILE_DIR, SECRET_DIR};
use crate::logs::LogFile;
use crate::mongod_config::MongodConfig;
use crate::readiness_probe::CAUGHT_UP_FILE;

pub fn command(config: &MongodConfig, has_tls: bool) -> Vec<String> {
    let log: Option<&LogFile> = config.log.as_ref();
    let script = [prepare(), log.map(rotate).unwrap_or_default(), start(has_tls)].concat();
    let paths = [&config.db_path].into_iter().chain(log.map(|log| &log.path));
    ["/bin/sh".into(), "-c".into(), script].into_iter().chain(paths.map(|path| literal(path))).collect()
}

/// A wipe spares other volumes in the data's folder, such as the two that stock images declare, but not a journal on
/// one. mongod refuses a keyfile that its group can read, as the group can any file of a Secret volume.
fn prepare() -> String {
    format!(
        r#"set -e
trap exit TERM
while [ -e "{CONTROLS_DIR}/disabled.$POD_NAME" ]; do sleep 1; done
data=`cd "$0" && pwd -P`
[ -w "$data" ] || {{ echo "user `id -u` cannot write to $data; set fsGroup in the pod's securityContext" >&2; exit 1; }}
has_mount() {{
  while read -r _ _ _ _ point _; do case "$point/" in "$1"/*) return 0 ;; esac; done </proc/self/mountinfo
  return 1
}}
if [ -e "{CONTROLS_DIR}/wipe.$POD_NAME" ] && [ ! -e "$data/.wiped-`cat "{CONTROLS_DIR}/wipe.$POD_NAME"`" ]; then
  for entry in "$data"/journal/* "$data"/*; do
    [ "${{entry##*/}}" = lost+found ] || has_mount "$entry" || rm -rf "$entry"
  done
  touch "$data/.wiped-`cat "{CONTROLS_DIR}/wipe.$POD_NAME"`"
fi
umask 077
rm -f {KEYFILE_DIR}/keyfile {CAUGHT_UP_FILE}
cat {SECRET_DIR}/keyfile >{KEYFILE_DIR}/keyfile
umask 002
"#
    )
}

/// The pod rotates its own log, so the volume does not fill while the operator is down. SIGUSR1 has mongod begin a new
/// file, after renaming the old one itself unless it was told to reopen.
fn rotate(log: &LogFile) -> String {
    let LogFile { seconds, files, uncompressed, permille, .. } = log;
    let bytes = log
        .bytes
        .map_or_else(|| "$((disk / 20 < 100000000 ? disk / 20 : 100000000))".to_owned(), |bytes| bytes.to_string());
    let rename = if log.reopens { "rename; " } else { "" };
    format!(
        r#"log=$1
mkdir -p "${{log%/*}}"
read -r mongod _ </proc/self/stat
disk=$((`stat -f -c '%b * %S' "${{log%/*}}"`))
size() {{ stat -c %s "$1" 2>/dev/null || echo 0; }}
is_full() {{ [ `size "$log"` -gt {bytes} ]; }}
rename() {{ mv "$log" "$log.`date -u +%Y-%m-%dT%H-%M-%S`"; }}
prune() {{
  count=0 used=0
  ls -dr "$log".????-??-??T* 2>/dev/null | while read -r old; do
    count=$((count + 1)) used=$((used + `size "$old"`))
    if [ $count -ge {files} ] || [ $used -gt $((disk / 1000 * {permille})) ]; then rm -f "$old"
    elif [ $count -gt {uncompressed} ] && [ "$old" = "${{old%.gz}}" ]; then gzip -f "$old" || true; fi
  done
}}
if is_full; then rename; fi
prune
(
  set +e
  since=`date +%s`
  while sleep 5; do
    is_full || [ $((`date +%s` - since)) -ge {seconds} ] || continue
    {rename}kill -USR1 $mongod
    since=`date +%s`
    sleep 1
    prune
  done
) &
"#
    )
}

fn start(has_tls: bool) -> String {
    let mode = if has_tls { format!(" --tlsMode \"`cat {CONTROLS_DIR}/{TLS_MODE}`\"") } else { String::new() };
    format!("exec mongod --config {CONFIG_DIR}/mongod.conf{mode}\n")
}
