//! Text on its way into a broker's login configuration.
//!
//! Strimzi prints a listener's settings into `server.properties` as they are. Kafka reads that file as Java properties,
//! replaces each `${provider:name}`, and only then splits the JAAS line with Java's `StreamTokenizer`.

/// A JAAS line, ready for the properties file. The options' values must come from [`quoted`] or be references.
pub fn line(module: &str, options: &[(&str, String)]) -> String {
    let mut line: String = format!("{module} required");
    for (name, value) in options {
        line.extend([" ", name, "=\""]);
        for c in value.chars() {
            match c {
                '\\' => line.push_str("\\\\"),
                ' '..='~' => line.push(c),
                // The file is read as Latin-1.
                _ => line.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}"))),
            }
        }
        line.push('"');
    }
    line + ";"
}

/// What stands between the quotes. An octal escape also hides `$` from the replacement of references.
pub fn quoted(text: &str) -> String {
    let mut quoted: String = String::with_capacity(text.len());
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
