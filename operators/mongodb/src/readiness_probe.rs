//! A pod asks its own mongod whether it serves, so it becomes ready with no operator running.
//!
//! `mongosh` takes seconds and over 100 MB to start, and not every image has it. `isMaster` needs no login, so bash sends
//! its bytes and looks for a few others in the reply. As in the start script, there is no `$$` and no `$(NAME)`.

use evenkeel_blocks::build::default;
use k8s_openapi::api::core::v1::{ExecAction, Probe};

use crate::report::TOLERATED_LAG_MILLIS;

/// An `OP_MSG` of 55 bytes with `{isMaster: 1, $db: "admin"}`.
const REQUEST: &[u8] = b"\x37\0\0\0\x01\0\0\0\0\0\0\0\xdd\x07\0\0\0\0\0\0\0\
    \x22\0\0\0\x10isMaster\0\x01\0\0\0\x02$db\0\x06\0\0\0admin\0\0";
/// An idle primary writes this often, and a secondary can tell its lag only by the age of its last write.
const IDLE_WRITE_MILLIS: i64 = 10_000;
/// Lag comes and goes, so it counts only until this file exists. The start script removes it.
pub const CAUGHT_UP_FILE: &str = "/tmp/.caught-up";

pub fn probe(port: u16, has_tls: bool) -> Probe {
    let tools = if has_tls { "command -v bash && command -v openssl" } else { "command -v bash" };
    // Without them the pod is ready once it listens, and the budget that the operator keeps is the only guard.
    let launcher = format!("{{ {tools}; }} >/dev/null || exit 0; exec bash -c \"$0\"");
    let command = ["/bin/sh", "-c", &launcher, &script(port, has_tls)].map(str::to_owned).into();
    let exec = Some(ExecAction { command: Some(command) });
    Probe { exec, period_seconds: Some(5), timeout_seconds: Some(10), ..default() }
}

/// mongod is the container's first process, and reaps nothing. So `openssl` is waited for.
fn script(port: u16, has_tls: bool) -> String {
    let request: String = REQUEST.iter().map(|byte| format!("\\x{byte:02x}")).collect();
    let (connect, disconnect) = if has_tls {
        let client = format!("timeout 8 openssl s_client -quiet -connect localhost:{port} 2>/dev/null");
        (format!("coproc {{ exec {client}; }}\nexec 3<&${{COPROC[0]}} 4>&${{COPROC[1]}}"), "kill $! && wait\n")
    } else {
        (format!("exec 3<>/dev/tcp/localhost/{port} 4>&3 || exit"), "")
    };
    let [primary, arbiter, secondary] =
        ["ismaster", "arbiterOnly", "secondary"].map(|flag| spaced_hex(&format!("\x08{flag}\0\x01")));
    let (last_write, most) = (spaced_hex("\x09lastWriteDate\0"), TOLERATED_LAG_MILLIS + IDLE_WRITE_MILLIS);
    format!(
        r#"{connect}
printf '{request}' >&4
reply=`timeout 8 dd bs=65536 count=1 <&3 2>/dev/null | od -An -v -tx1 | tr -d '\n'`
{disconnect}case $reply in
  *'{primary}'* | *'{arbiter}'*) ;;
  *'{secondary}'*)
    set -- ${{reply#*'{last_write}'}}
    if [ ! -e {CAUGHT_UP_FILE} ] && [ $((`date +%s` * 1000 - 0x$6$5$4$3$2$1)) -gt {most} ]; then
      echo mongod is catching up; exit 1
    fi ;;
  *) echo mongod is not a primary, a secondary or an arbiter; exit 1 ;;
esac
: >{CAUGHT_UP_FILE}
"#
    )
}

/// As `od` prints it.
fn spaced_hex(text: &str) -> String {
    text.bytes().map(|byte| format!(" {byte:02x}")).collect()
}
