//! Text as oslo.config must be given it.

use std::collections::BTreeMap;

use evenkeel::Blocked;

use crate::checks::Outcome;

/// The most that a Secret holds.
pub const LARGEST: usize = 1 << 20;

/// A name, and options with their values. A `None` leaves its option out.
type Section<'a> = (&'a str, &'a [(&'a str, Option<&'a str>)]);

pub fn file(sections: &[Section<'_>]) -> String {
    let section = |(name, options): &Section<'_>| {
        let lines = options.iter().filter_map(|(option, text)| Some(format!("{option} = {}\n", value((*text)?))));
        format!("[{name}]\n{}\n", lines.collect::<String>())
    };
    sections.iter().map(section).collect()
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

/// One line of a user's file that sets an option.
pub struct Setting<'a> {
    pub section: &'a str,
    pub option: &'a str,
    /// With the lines that continue it.
    pub value: String,
}

/// A line that oslo.config refuses, which stops its program. Its text may be secret, so only its number is here.
pub struct SyntaxError {
    pub line: usize,
    pub remedy: &'static str,
}

/// Reads a file by oslo.config's rules.
pub fn parse(text: &str) -> Result<Vec<Setting<'_>>, SyntaxError> {
    let (mut settings, mut section): (Vec<Setting<'_>>, Option<&str>) = (Vec::new(), None);
    let mut can_continue = false;
    for (line, number) in text.lines().map(str::trim_end).zip(1..) {
        let error = |remedy: &'static str| SyntaxError { line: number, remedy };
        if line.starts_with([' ', '\t']) {
            let last = settings.last_mut().filter(|_| can_continue).ok_or(error("remove its indentation"))?;
            last.value.extend(["\n", line.trim_start()]);
            continue;
        }
        can_continue = false;
        if let Some(header) = line.strip_prefix('[') {
            let name = header.strip_suffix(']').filter(|name| !name.is_empty());
            section = Some(name.ok_or(error("write [SECTION], with nothing after it"))?);
        } else if !line.is_empty() && !line.starts_with(['#', ';']) {
            let assignment = line.split_once(['=', ':']).filter(|(option, _)| !option.is_empty());
            let (option, value) = assignment.ok_or(error("write OPTION = VALUE"))?;
            let section = section.ok_or(error("put a section such as [DEFAULT] before it"))?;
            settings.push(Setting { section, option: option.trim(), value: unquoted(value.trim()).to_owned() });
            can_continue = true;
        }
    }
    Ok(settings)
}

/// As [`parse`], for the text of `field`.
pub fn parse_field<'a>(field: &str, text: &'a str) -> Outcome<Vec<Setting<'a>>> {
    parse(text).map_err(|SyntaxError { line, remedy }| Blocked::invalid(field, format!("line {line}: {remedy}")))
}

fn unquoted(value: &str) -> &str {
    ['"', '\''].into_iter().find_map(|quote| value.strip_prefix(quote)?.strip_suffix(quote)).unwrap_or(value)
}

/// The names in the `{{ .Name }}` placeholders of a text.
pub fn placeholders(text: &str) -> impl Iterator<Item = &str> {
    text.split("{{").skip(1).filter_map(|rest| rest.split_once("}}")?.0.trim().strip_prefix('.'))
}

/// Fills in the `{{ .Name }}` placeholders of a user's file. Anything else stays as it was written, and so does all
/// that comes once the file is too large for a Secret anyway.
pub fn expand(template: &str, variables: &BTreeMap<&str, &str>) -> String {
    let mut done = String::new();
    for line in template.split_inclusive('\n') {
        let (start, mut rest) = (done.len(), line);
        while done.len() <= LARGEST
            && let Some((before, tail)) = rest.split_once("{{")
            && let Some((inside, after)) = tail.split_once("}}")
        {
            done.push_str(before);
            let is_whole_value = after.trim_start().is_empty()
                && done[start..].split_once('=').is_some_and(|(_, value)| value.trim().is_empty());
            match inside.trim().strip_prefix('.').and_then(|name| variables.get(name)) {
                Some(text) if is_whole_value => done.push_str(&value(text)),
                Some(text) => done.push_str(&escaped(text)),
                None => done.extend(["{{", inside, "}}"]),
            }
            rest = after;
        }
        done.push_str(rest);
    }
    done
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fuzzed_template_or_value_gains_no_line_and_no_reference() {
        evenkeel_testkit::fuzz(3000, &["[a]\nkey = {{ .Word }}\nurl = x/{{.Word}}/{{ .Other }}\n"], |text| {
            assert_eq!(expand(text, &BTreeMap::new()), text);
            assert!(parse(text).err().is_none_or(|error| error.line <= text.lines().count()));
            assert!(expand(text, &[("Word", "a\nb")].into()).matches('\n').count() <= text.matches('\n').count());
            let filled = expand("key = {{ .Word }}", &[("Word", text)].into());
            assert!(!filled.contains(['\n', '\r']) && filled.matches('$').count() == filled.matches(r"\$").count());
        });
    }

    #[test]
    fn placeholders_cannot_multiply_a_value_without_bound() {
        let filled = expand(&"{{.Word}}".repeat(100_000), &[("Word", &*"x".repeat(4096))].into());
        assert!((LARGEST..2 * LARGEST).contains(&filled.len()));
    }
}
