//! The reasons in a crate's source. One is a CamelCase word that is passed on just before a message.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use anyhow::Result;
use syn::punctuated::Punctuated;
use syn::visit::{self, Visit};
use syn::{Expr, ExprLit, Lit, Token};
use walkdir::WalkDir;

pub const SOURCES: [(&str, &str); 6] = [
    ("Any kind", "crates/evenkeel/src"),
    ("Routes, certificates and placement", "crates/evenkeel-blocks/src"),
    ("MongoDB", "operators/mongodb/src"),
    ("Kafka", "operators/kafka/src"),
    ("OpenStack", "operators/openstack/src"),
    ("OLM upgrades", "operators/upgrade/src"),
];

/// What a call does with its reason.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    MayStall,
    Reports,
}

impl Effect {
    fn of(owner: &str, function: &str) -> Option<Self> {
        match (owner, function) {
            ("Stall" | "Failure", "new") | (_, "stall" | "pending") => Some(Self::MayStall),
            ("Note", "new") | ("Event", _) | (_, "wait" | "resting" | "condition") => Some(Self::Reports),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Uses {
    pub may_stall: bool,
    pub messages: BTreeSet<String>,
}

pub fn in_folder(folder: &Path) -> Result<BTreeMap<String, Uses>> {
    let files = WalkDir::new(folder).sort_by_file_name().into_iter();
    let files = files.filter_entry(|entry| !entry.file_name().to_string_lossy().starts_with("tests")).flatten();
    let files = files.filter(|file| file.path().extension().is_some_and(|extension| extension == "rs"));
    let files = files.map(|file| Ok(syn::parse_file(&fs::read_to_string(file.path())?)?));
    let (files, mut search) = (files.collect::<Result<Vec<syn::File>>>()?, Search::default());
    // The first round learns the constants of other files.
    for _ in 0..2 {
        search.found.clear();
        files.iter().for_each(|file| search.visit_file(file));
    }
    Ok(search.found)
}

#[derive(Default)]
struct Search {
    /// The latest text of each constant and variable.
    texts: BTreeMap<String, String>,
    /// The call in hand is followed by `.stall_after`.
    stalls_later: bool,
    found: BTreeMap<String, Uses>,
}

impl Search {
    fn text(&self, expression: &Expr) -> Option<String> {
        match expression {
            Expr::Lit(ExprLit { lit: Lit::Str(literal), .. }) => Some(literal.value()),
            Expr::Path(path) => match last_two(&path.path) {
                (owner, variant) if owner == "Reason" => Some(variant),
                (_, name) => self.texts.get(&name).cloned(),
            },
            Expr::Macro(call) if call.mac.path.is_ident("format") => {
                let arguments = call.mac.parse_body_with(Punctuated::<Expr, Token![,]>::parse_terminated).ok()?;
                let template = self.text(arguments.first()?)?;
                Some(template.split(['{', '}']).step_by(2).collect::<Vec<_>>().join("…"))
            }
            _ => None,
        }
    }

    fn learn(&mut self, name: &syn::Ident, value: &Expr) {
        match self.text(value) {
            Some(text) => self.texts.insert(name.to_string(), text),
            None => self.texts.remove(&name.to_string()),
        };
    }

    fn note(&mut self, effect: Option<Effect>, arguments: &Punctuated<Expr, Token![,]>) {
        let effect = if std::mem::take(&mut self.stalls_later) { Some(Effect::MayStall) } else { effect };
        let mut texts = arguments.iter().rev().map(|argument| self.text(argument));
        let (Some(message), Some(Some(reason))) = (texts.next(), texts.next()) else { return };
        // One that is mostly placeholders would tell a reader nothing.
        let message = message.filter(|text| text.split(' ').filter(|word| !word.contains('…')).count() >= 4);
        let is_word = reason.starts_with(char::is_uppercase) && reason.chars().all(char::is_alphabetic);
        if is_word && reason.contains(char::is_lowercase) && (effect.is_some() || message.is_some()) {
            let uses = self.found.entry(reason).or_default();
            uses.may_stall |= effect == Some(Effect::MayStall);
            uses.messages.extend(message);
        }
    }
}

fn last_two(path: &syn::Path) -> (String, String) {
    let mut names = path.segments.iter().rev().map(|segment| segment.ident.to_string());
    let last = names.next().unwrap_or_default();
    (names.next().unwrap_or_default(), last)
}

impl<'ast> Visit<'ast> for Search {
    fn visit_item_mod(&mut self, module: &'ast syn::ItemMod) {
        if module.ident != "tests" {
            visit::visit_item_mod(self, module);
        }
    }

    fn visit_signature(&mut self, _: &'ast syn::Signature) {
        self.texts.retain(|name, _| name.starts_with(char::is_uppercase));
    }

    fn visit_item_const(&mut self, constant: &'ast syn::ItemConst) {
        self.learn(&constant.ident, &constant.expr);
    }

    fn visit_local(&mut self, local: &'ast syn::Local) {
        visit::visit_local(self, local);
        if let (syn::Pat::Ident(pattern), Some(init)) = (&local.pat, &local.init) {
            self.learn(&pattern.ident, &init.expr);
        }
    }

    fn visit_expr(&mut self, expression: &'ast Expr) {
        match expression {
            Expr::Call(call) => {
                let (owner, function) =
                    if let Expr::Path(it) = &*call.func { last_two(&it.path) } else { Default::default() };
                self.note(Effect::of(&owner, &function), &call.args);
            }
            Expr::MethodCall(call) if call.method == "stall_after" => {
                self.stalls_later = matches!(*call.receiver, Expr::Call(_));
            }
            Expr::MethodCall(call) => self.note(Effect::of("", &call.method.to_string()), &call.args),
            Expr::Tuple(tuple) => self.note(None, &tuple.elems),
            _ => {}
        }
        visit::visit_expr(self, expression);
    }
}
