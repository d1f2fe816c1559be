//! Text on its way into a broker's or a client's login configuration.
//!
//! Strimzi prints a listener's settings into `server.properties` as they are. Kafka reads that file as Java properties,
//! replaces each `${provider:name}`, and only then splits the JAAS line with Java's `StreamTokenizer`.

/// A JAAS line, ready for the properties file.
pub fn line(module: &str, options: &[(&str, String)]) -> String {
    property(&entry(module, options))
}

/// A JAAS line. The options' values must come from [`quoted`] or be references.
pub fn entry(module: &str, options: &[(&str, String)]) -> String {
    let options: String = options.iter().map(|(name, value)| format!(" {name}=\"{value}\"")).collect();
    format!("{module} required{options};")
}

/// A value as it is written in a properties file.
pub fn property(value: &str) -> String {
    let mut written = String::with_capacity(value.len());
    for c in value.chars() {
        match c {
            '\\' => written.push_str("\\\\"),
            '\n' => written.push_str("\\n"),
            ' '..='~' => written.push(c),
            // The file is read as Latin-1.
            _ => written.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}"))),
        }
    }
    written
}

/// What stands between the quotes. An octal escape also hides `$` from the replacement of references.
pub fn quoted(text: &str) -> String {
    let mut quoted = String::with_capacity(text.len());
    for c in text.chars() {
        if matches!(c, '"' | '\\' | '$') || c.is_ascii_control() {
            quoted.push_str(&format!("\\{:03o}", c as u32));
        } else {
            quoted.push(c);
        }
    }
    quoted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn fuzzed_text_stays_one_value_with_no_reference() {
        evenkeel_testkit::fuzz(3000, &["@.aud == 'kafka'", "https://sso.example.com/a?b=c"], |text| {
            let line = line("module", &[("name", quoted(text))]);
            assert!(
                line.chars().all(|c| (' '..='~').contains(&c) && c != '$') && line.matches('"').count() == 2,
                "{line}"
            );
        });
    }
}
