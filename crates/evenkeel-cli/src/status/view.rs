//! Trees and tables.

use std::collections::BTreeMap;

use super::health::State;
use super::snapshot::Node;
use crate::output::{BAD, BUSY, DIM, GOOD, PLAIN, counted, paint};

/// The first column, and the node that it is for. A remark has none.
type Row<'a> = (String, Option<State>, &'a str);

pub fn tree(root: &Node) -> String {
    let mut rows: Vec<Row<'_>> = Vec::new();
    branch(root, "", "", &mut rows);
    table(&rows)
}

fn branch<'a>(node: &'a Node, twig: &str, indent: &str, rows: &mut Vec<Row<'a>>) {
    rows.push((format!("{twig}{}/{}", node.kind, node.name), Some(node.state), &node.message));
    let trunk = if node.children.is_empty() { "" } else { "│" };
    rows.extend(node.remarks.iter().map(|remark| (format!("{indent}{trunk}"), None, remark.as_str())));
    for (index, child) in node.children.iter().enumerate() {
        let (twig, below) = if index + 1 == node.children.len() { ("└─ ", "   ") } else { ("├─ ", "│  ") };
        branch(child, &format!("{indent}{twig}"), &format!("{indent}{below}"), rows);
    }
}

pub fn fleet(nodes: &[Node], namespace: Option<&str>) -> String {
    if nodes.is_empty() {
        return namespace.map_or("no resources\n".to_owned(), |own| {
            format!("no resources in the namespace {own}; -A looks in all\n")
        });
    }
    let width: usize =
        nodes.iter().filter(|_| namespace.is_none()).map(|node| node.namespace.len() + 2).max().unwrap_or(0);
    let (mut rows, mut counts): (Vec<Row<'_>>, BTreeMap<State, usize>) = Default::default();
    for node in nodes {
        let place = if namespace.is_none() { &node.namespace } else { "" };
        rows.push((format!("{place:width$}{}/{}", node.kind, node.name), Some(node.state), &node.message));
        rows.extend(node.remarks.iter().map(|remark| (String::new(), None, remark.as_str())));
        *counts.entry(node.state).or_default() += 1;
    }
    let counts: Vec<String> = counts.iter().map(|(state, count)| format!("{count} {state:?}").to_lowercase()).collect();
    format!("{}\n{}: {}\n", table(&rows), counted(nodes.len(), "resource"), counts.join(", "))
}

fn table(rows: &[Row<'_>]) -> String {
    let width: usize = rows.iter().map(|(title, ..)| title.chars().count()).max().unwrap_or(0);
    let line = |(title, state, message): &Row<'_>| {
        let word: String = state.map(|state| format!("{state:?}")).unwrap_or_default();
        let message = if message.is_empty() { String::new() } else { format!("{:1$}{message}", "", 10 - word.len()) };
        let style = match state {
            Some(State::Ready) => GOOD,
            Some(State::Stalled) => BAD,
            Some(State::Waiting | State::Deleting) => BUSY,
            _ => DIM,
        };
        format!("{}{}{}\n", paint(PLAIN, &format!("{title:width$}  ")), paint(style, &word), paint(PLAIN, &message))
    };
    rows.iter().map(line).collect()
}
