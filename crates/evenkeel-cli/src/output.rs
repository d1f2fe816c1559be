//! What goes to the terminal. Colour is for a terminal alone, and honours `NO_COLOR`.

use std::io::{ErrorKind, Write};

use anstyle::{AnsiColor, Style};
use anyhow::Result;
use clap::ValueEnum;
use serde::Serialize;
use serde_json::{Value, json};

pub const PLAIN: Style = Style::new();
pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BUSY: Style = AnsiColor::Yellow.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Yaml,
    Json,
}

/// Anyone who can write an object chooses its text, which must not move the cursor or start a line.
pub fn paint(style: Style, text: &str) -> String {
    format!("{style}{}{style:#}", text.replace(char::is_control, " "))
}

/// Prints to standard output. Returns false if the reader has closed the pipe, as `head` does.
pub fn print(text: &str) -> Result<bool> {
    match anstream::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(false),
        written => Ok(written.map(|()| true)?),
    }
}

pub fn print_lines(lines: impl IntoIterator<Item = String>) -> Result<bool> {
    print(&lines.into_iter().map(|line| line + "\n").collect::<String>())
}

/// One line on standard error.
pub fn complain(severity: &str, message: &str) {
    let style = match severity {
        "error" => BAD,
        "warning" => BUSY,
        _ => DIM,
    };
    let _ = writeln!(anstream::stderr(), "{}: {}", paint(style, severity), paint(PLAIN, message));
}

impl Format {
    pub fn show(self, data: &impl Serialize) -> Result<String> {
        Ok(match self {
            Self::Yaml => format!("---\n{}", serde_saphyr::to_string(data)?),
            Self::Json => serde_json::to_string_pretty(data)? + "\n",
        })
    }

    /// As kubectl would take them.
    pub fn print_objects(self, objects: &[Value]) -> Result<()> {
        let text = match self {
            Self::Yaml => serde_saphyr::to_string_multiple(objects)?,
            Self::Json => self.show(&json!({"apiVersion": "v1", "kind": "List", "items": objects}))?,
        };
        print(&text).map(drop)
    }
}

/// "1 pod", "2 pods".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// "; did you mean …?", if `word` looks like a typo for one of `known`.
pub fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> Option<String> {
    let bare = |word: &str| word.to_lowercase().replace(['_', '-'], "");
    let (typed, tolerance): (String, usize) =
        (bare(word), [4, 8].iter().filter(|length| word.len() >= **length).count());
    let near = known.into_iter().filter(|known| known.len().abs_diff(word.len()) < 8);
    let (distance, nearest) = near.map(|known| (strsim::osa_distance(&typed, &bare(known)), known)).min()?;
    (distance <= tolerance).then(|| format!("; did you mean {nearest}?"))
}
