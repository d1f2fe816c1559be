//! `cargo xtask manual`: the reference and the site. Tests read the manual through this too.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use evenkeel_testkit::process::Scratch;
use walkdir::{DirEntry, WalkDir};

use crate::{host, pins};

/// Has the tests that check `docs/reference` write it instead.
pub fn refresh_reference() -> Result<()> {
    let mut tests = host::cargo(&["test", "--locked", "--workspace", "--bin=evenkeel", "--", "are_current"]);
    host::run(tests.env("UPDATE_EXPECT", "1"))
}

/// Builds the site in `target/manual`.
pub fn build_site() -> Result<()> {
    // Pages link to examples and to code, so the book's source is the whole tree. mdBook would copy `target` too.
    let (tree, site) = (Scratch::new()?, host::target_dir()?.join("manual"));
    for entry in fs::read_dir(host::workspace())? {
        let path = entry?.path();
        if !path.ends_with(".git") && !site.starts_with(&path) {
            host::output(Command::new("cp").arg("--recursive").arg(path).arg(tree.path()))?;
        }
    }
    host::run(Command::new(pins::MDBOOK.program("mdbook")?).arg("build").arg(tree.path()).arg("--dest-dir").arg(site))
}

/// Each page, with its text.
pub fn pages() -> Result<Vec<(PathBuf, String)>> {
    Ok([files("docs", "md")?, files("README.md", "md")?, files("CHANGELOG.md", "md")?].concat())
}

/// Each file with that extension at or below a path of the workspace, with its text.
pub fn files(path: &str, extension: &str) -> Result<Vec<(PathBuf, String)>> {
    let entries = WalkDir::new(host::workspace().join(path)).sort_by_file_name().into_iter();
    let paths: Vec<PathBuf> = entries.map(|entry| entry.map(DirEntry::into_path)).collect::<Result<_, _>>()?;
    let paths = paths.into_iter().filter(|path| path.extension().is_some_and(|own| own == extension));
    paths.map(|path| Ok((path.clone(), fs::read_to_string(path)?))).collect()
}

/// A page's blocks of code in one language.
pub fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```").skip(1).step_by(2).filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// The words of each command in the manual that begins with `program`. A variable stands for its own name.
pub fn commands(program: &str) -> Result<Vec<Vec<String>>> {
    let scripts: String = pages()?.iter().flat_map(|(_, page)| blocks(page, "sh")).collect();
    let (scripts, mut commands) = (scripts.replace("\\\n", "").replace('$', ""), Vec::new());
    for line in scripts.lines().filter(|line| line.contains(program)) {
        let words = shlex::split(line).with_context(|| format!("a quote is not closed in {line}"))?;
        let parts = words.split(|word| ["|", "&&", "&", ">", "2>"].contains(&word.as_str()));
        commands.extend(parts.filter(|part| (part.join(" ") + " ").starts_with(&format!("{program} "))).map(Vec::from));
    }
    Ok(commands)
}
