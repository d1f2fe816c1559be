//! Text as oslo.config must be given it.

use std::collections::BTreeMap;

/// A name, and options with their values. A `None` leaves its option out.
type Section<'a> = (&'a str, &'a [(&'a str, Option<&'a str>)]);

pub fn file(sections: &[Section<'_>]) -> String {
    let section = |(name, options): &Section<'_>| {
        let lines = options.iter().filter_map(|(option, text)| Some(format!("{option} = {}\n", value((*text)?))));
        format!("[{name}]\n{}", lines.collect::<String>())
    };
    sections.iter().map(section).collect::<Vec<String>>().join("\n")
}

/// One pair of quotes is taken off, which keeps spaces and quotes at the ends.
fn value(text: &str) -> String {
    format!("\"{}\"", escaped(text))
}

/// `$` begins a reference. `$$` is the usual escape, but does not survive a backslash before it. A line break would
/// begin another option, and inputs are checked for those, so this is only a second line of defence.
fn escaped(text: &str) -> String {
    text.replace('$', r"\$").replace(['\n', '\r'], " ")
}

/// Fills in the `{{ .Name }}` placeholders of a user's file. Anything else stays as it was written.
pub fn expand(template: &str, variables: &BTreeMap<&str, &str>) -> String {
    template.split_inclusive('\n').map(|line| expand_line(line, variables)).collect()
}

fn expand_line(line: &str, variables: &BTreeMap<&str, &str>) -> String {
    let (mut done, mut rest): (String, &str) = (String::new(), line);
    while let Some((before, (inside, after))) =
        rest.split_once("{{").and_then(|(b, tail)| Some((b, tail.split_once("}}")?)))
    {
        done.push_str(before);
        let is_whole_value: bool =
            done.split_once('=').is_some_and(|(_, v)| v.trim().is_empty()) && after.trim().is_empty();
        match inside.trim().strip_prefix('.').and_then(|name| variables.get(name)) {
            Some(text) if is_whole_value => done.push_str(&value(text)),
            Some(text) => done.push_str(&escaped(text)),
            None => done.extend(["{{", inside, "}}"]),
        }
        rest = after;
    }
    done + rest
}
