//! The results as a table and as a chart.

use std::collections::BTreeMap;

use super::implementation::Implementation;
use super::measurement::Figures;
use crate::bench::stats::quantile;

type Results = BTreeMap<Implementation, Vec<Figures>>;

const CHARTED: [&str; 6] = [
    "Operator CPU to converge (s)",
    "Peak memory to converge (MB)",
    "Peak memory in a restart (MB)",
    "Time to converge (s)",
    "Writes to converge",
    "Drift repair p99 (ms)",
];
const COLOURS: [&str; 3] = ["#0b7285", "#868e96", "#ced4da"];

fn median(rounds: &[Figures], measure: &str) -> f64 {
    quantile(rounds.iter().flatten().filter(|(name, _)| *name == measure).map(|(_, value)| *value).collect(), 0.5)
}

fn shown(value: f64) -> String {
    if value.fract() == 0.0 || value >= 100.0 { format!("{value:.0}") } else { format!("{value:.1}") }
}

pub fn table(results: &Results) -> String {
    let peers: Vec<&Implementation> = results.keys().skip(1).collect();
    let ratios = peers.iter().map(|peer| format!("÷ {}", peer.name()));
    let headings: Vec<String> =
        results.keys().map(|implementation| implementation.name().to_owned()).chain(ratios).collect();
    let mut table = format!("| Measure | {} |\n|---|{}\n", headings.join(" | "), "---:|".repeat(headings.len()));
    for (measure, _) in results.values().flatten().next().into_iter().flatten() {
        let medians: Vec<f64> = results.values().map(|rounds| median(rounds, measure)).collect();
        let ratio = |peer: &f64| if *peer > 0.0 { format!("{:.2}", medians[0] / peer) } else { String::new() };
        let cells: Vec<String> = medians.iter().copied().map(shown).chain(medians[1..].iter().map(ratio)).collect();
        table += &format!("| {measure} | {} |\n", cells.join(" | "));
    }
    table
}

pub fn chart(title: &str, results: &Results) -> String {
    let (mut marks, mut y): (Vec<String>, usize) = (Vec::new(), 28);
    marks.push(format!(r#"<text x="16" y="{y}" font-size="15" font-weight="bold">{title}; shorter is better</text>"#));
    for measure in CHARTED {
        let longest: f64 = results.values().map(|rounds| median(rounds, measure)).fold(0.0, f64::max);
        if longest == 0.0 {
            continue;
        }
        y += 30;
        marks.push(format!(r#"<text x="16" y="{y}" font-weight="bold">{measure}</text>"#));
        for (implementation, rounds) in results {
            y += 18;
            let (value, colour) = (median(rounds, measure), COLOURS[*implementation as usize]);
            let width: f64 = 470.0 * value / longest;
            marks.push(format!(r#"<text x="16" y="{y}">{}</text>"#, implementation.name()));
            marks.push(format!(r#"<rect x="90" y="{}" width="{width:.1}" height="14" fill="{colour}"/>"#, y - 11));
            marks.push(format!(r#"<text x="{:.1}" y="{y}">{}</text>"#, 96.0 + width, shown(value)));
        }
    }
    let open = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="640" height="{}" font-family="sans-serif" font-size="12">"#,
        y + 20
    );
    format!("{open}\n<rect width=\"100%\" height=\"100%\" fill=\"white\"/>\n{}\n</svg>\n", marks.join("\n"))
}
