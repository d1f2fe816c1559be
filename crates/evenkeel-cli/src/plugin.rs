//! `kubectl evenkeel`: kubectl finds this program by its name, and it becomes the `evenkeel` beside it.

use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

fn main() -> ExitCode {
    let error = match std::env::current_exe() {
        Ok(plugin) => Command::new(plugin.with_file_name("evenkeel"))
            .arg0("kubectl evenkeel")
            .args(std::env::args_os().skip(1))
            .exec(),
        Err(error) => error,
    };
    eprintln!("error: cannot start evenkeel: {error}; keep it in the same folder as kubectl-evenkeel");
    ExitCode::from(2)
}
