//! Writes `docs/reference` from the code, as tests that fail when a page is stale. `cargo xtask manual` refreshes them.

mod fields;
mod metrics;
mod reasons;

use std::collections::BTreeSet;
use std::fmt::Write;
use std::fs;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use evenkeel::Engine;
use expect_test::expect_file;
use xtask::host::workspace;
use xtask::manual;

use crate::Command;
use crate::json::text;
use crate::options::Operators;

const FOLDER: &str = "docs/reference";

fn assert_current(page: &str, content: &str) {
    let notice = "<!-- Written from the code by `cargo xtask manual`. -->";
    expect_file![workspace().join(FOLDER).join(page)].assert_eq(&format!("{notice}\n\n{}\n", content.trim_end()));
}

/// Text as one cell of a table.
fn cell(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|").replace('<', "&lt;")
}

fn engine() -> Engine {
    Operators::all().engine()
}

#[test]
fn the_commands_are_current() {
    let options = clap_markdown::MarkdownOptions::new()
        .title("Commands and flags".to_owned())
        .show_footer(false)
        .show_table_of_contents(false);
    assert_current("commands.md", &clap_markdown::help_markdown_command_custom(&Command::command(), &options));
}

#[test]
fn the_fields_are_current() -> Result<()> {
    let mut index = String::from(
        "# Fields\n\n`kubectl explain` shows the same. A field that is not listed is kept, and has no effect. The resource's condition \
         `UnsupportedFields` names it.\n\n| Kind | `apiVersion` |\n|---|---|\n",
    );
    for crd in engine().crds() {
        let kind = text(&crd["spec"]["names"]["kind"]);
        writeln!(index, "| [{kind}](fields/{kind}.md) | `{}` |", fields::api_version(&crd))?;
        assert_current(&format!("fields/{kind}.md"), &fields::page(&crd));
    }
    assert_current("fields.md", &index);
    assert_eq!(fs::read_dir(workspace().join(FOLDER).join("fields"))?.count(), engine().crds().len());
    Ok(())
}

#[test]
fn the_metrics_are_current() {
    let operator = metrics::table(&engine().sample_metrics());
    let canary = metrics::table(&evenkeel_kafka::canary::sample_metrics());
    let others = "A replica set's members have [metrics of their own](../mongodb/monitor.md).";
    assert_current(
        "metrics.md",
        &format!("# Metrics\n\n{others}\n\n## The operator\n\n{operator}\n## Kafka's canary\n\n{canary}"),
    );
}

#[test]
fn the_conditions_are_current() -> Result<()> {
    let mut page = String::from(
        "# Conditions\n\nEvery kind has the [usual conditions](../troubleshooting.md#read-a-resources-state). These kinds have more:\n\n\
         | Kind | Conditions |\n|---|---|\n",
    );
    for (kind, names) in engine().conditions().filter(|(_, names)| !names.is_empty()) {
        writeln!(page, "| {kind} | `{}` |", names.join("`, `"))?;
    }
    page += "\nThe rest of this page lists reasons that conditions and Events give, with the wording of their messages where that \
             is fixed. [Troubleshooting](../troubleshooting.md) has the remedies.\n";
    for (title, folder) in reasons::SOURCES {
        writeln!(page, "\n## {title}\n\n| Reason | Messages |\n|---|---|")?;
        for (reason, uses) in reasons::in_folder(&workspace().join(folder))? {
            let messages: Vec<String> = uses.messages.iter().map(|message| cell(message)).collect();
            writeln!(page, "| `{reason}` | {} |", messages.join("<br>"))?;
        }
    }
    assert_current("conditions.md", &page);
    Ok(())
}

#[test]
fn the_manual_says_what_to_do_about_every_stall() -> Result<()> {
    let written = manual::pages()?.into_iter().filter(|(path, _)| !path.starts_with(workspace().join(FOLDER)));
    let (written, mut stalls): (String, _) = (written.map(|(_, page)| page).collect(), BTreeSet::new());
    for (_, folder) in reasons::SOURCES {
        let found = reasons::in_folder(&workspace().join(folder))?.into_iter();
        stalls.extend(found.filter(|(_, uses)| uses.may_stall).map(|(reason, _)| reason));
    }
    assert!(stalls.len() > 40, "{stalls:?}");
    stalls.retain(|reason| !written.contains(&format!("`{reason}`")));
    assert_eq!(stalls, BTreeSet::new());
    Ok(())
}

#[test]
fn every_command_in_the_manual_parses() -> Result<()> {
    let commands = manual::commands("evenkeel")?;
    assert!(commands.len() > 30);
    commands.iter().try_for_each(|words| Command::try_parse_from(words).map(drop).with_context(|| words.join(" ")))
}
