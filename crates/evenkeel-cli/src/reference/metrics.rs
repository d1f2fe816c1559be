//! A table of metrics, from a reply to `/metrics`.

use super::cell;

pub fn table(exposition: &str) -> String {
    let rows = exposition.split("# HELP ").skip(1).filter_map(|family| {
        let mut lines = family.lines();
        let (name, help) = lines.next()?.split_once(' ')?;
        let kind = lines.next()?.rsplit(' ').next()?;
        let labels = lines.next()?.split(['{', '}']).nth(1).unwrap_or_default().split(',');
        let labels: Vec<String> = labels.filter_map(|pair| Some(format!("`{}`", pair.split_once('=')?.0))).collect();
        let suffix = if kind == "counter" { "_total" } else { "" };
        Some(format!("| `{name}{suffix}` | {kind} | {} | {} |\n", labels.join(", "), cell(help)))
    });
    format!("| Metric | Type | Labels | Meaning |\n|---|---|---|---|\n{}", rows.collect::<String>())
}
