//! Turns a backup's oplog into changes to the target. This does no I/O.
//!
//! `mongorestore` replays an oplog only whole: with the source's users, under the old names, and one entry at a time.
//!
//! Up to the backup's end, the dump may be ahead of the entry at hand. Each change is such that the later ones then bring
//! the same result: a write is an upsert, a new collection starts empty, and one that the dump did not find is passed over.

use std::collections::{BTreeMap, BTreeSet};

use mongodb::bson::{Document, RawDocument, RawDocumentBuf, cstr, doc, rawdoc};

use super::catalog::Catalog;
use super::failure::{Failure, Reason};
use super::mongo::split;
use super::oplog;
use super::position::Position;
use super::selection::{SCRIPTS, Selection, VIEWS, is_user_data};
use crate::driver::documents;

/// Entries that change no data, or whose effect a later entry brings.
const IGNORED: [&str; 5] = ["startIndexBuild", "abortIndexBuild", "dbCheck", "setMultikeyMetadata", "dropIdent"];

#[derive(Debug, PartialEq)]
pub enum Change {
    /// For `applyOps`, together with its neighbours.
    Write(RawDocumentBuf),
    /// For `applyOps`, alone.
    Alone(RawDocumentBuf),
    Rename {
        from: String,
        to: String,
    },
}

pub struct Replay {
    /// By the backup's names.
    pub catalog: Catalog,
    /// Each, in order, by the backup's names.
    pub renames: Vec<(String, String)>,
    selection: Selection,
    /// The collections in the target. `None` only follows the catalog.
    present: Option<BTreeSet<String>>,
    consistent: Position,
    position: Position,
    /// The writes of the transactions that have not committed yet, by session and number.
    open: BTreeMap<(Vec<u8>, i64), Vec<RawDocumentBuf>>,
    changes: Vec<Change>,
}

impl Replay {
    /// The dump has all up to `start`, and nothing past `consistent`.
    pub fn new(
        catalog: Catalog,
        selection: Selection,
        present: Option<BTreeSet<String>>,
        [start, consistent]: [Position; 2],
    ) -> Self {
        let (renames, open, changes) = Default::default();
        Self { catalog, renames, selection, present, consistent, position: start, open, changes }
    }

    /// The changes of a chunk's entries up to `until`. Chunks may overlap.
    pub fn take(&mut self, chunk: &[u8], until: Position) -> Result<Vec<Change>, Failure> {
        for entry in oplog::documents(chunk) {
            let position = oplog::position(entry.clone()?)?;
            if self.position < position && position <= until {
                self.position = position;
                self.entry(entry?)?;
            }
        }
        Ok(std::mem::take(&mut self.changes))
    }

    fn entry(&mut self, entry: &RawDocument) -> Result<(), Failure> {
        let namespace = entry.get_str("ns")?;
        match entry.get_str("op")? {
            "i" | "u" | "d" if split(namespace).1 == VIEWS => self.view(entry),
            operation @ ("i" | "u" | "d") => {
                let Some(target) = self.target(namespace)? else { return Ok(()) };
                let mut write = rawdoc! {"op": operation, "ns": target, "o": entry.get_document("o")?.to_owned()};
                if operation == "u" {
                    write.append(cstr!("o2"), entry.get_document("o2")?.to_owned());
                    write.append(cstr!("b"), true);
                }
                self.changes.push(Change::Write(write));
                Ok(())
            }
            "c" => self.command(entry, split(namespace).0),
            _ => Ok(()),
        }
    }

    /// A transaction's writes count at its last entry, all together.
    fn command(&mut self, entry: &RawDocument, database: &str) -> Result<(), Failure> {
        let command = entry.get_document("o")?;
        let verb = command.iter().next().transpose()?.map_or("", |(verb, _)| verb.as_str());
        if !["applyOps", "commitTransaction", "abortTransaction"].contains(&verb) {
            return self.definition(verb, Document::try_from(command)?, database);
        }
        let session = entry.get_document("lsid").map(|session| session.as_bytes().to_vec()).unwrap_or_default();
        let key = (session, entry.get_i64("txnNumber").unwrap_or_default());
        let mut writes = self.open.remove(&key).unwrap_or_default();
        for write in command.get_array("applyOps").into_iter().flatten() {
            writes.extend(write?.as_document().map(RawDocument::to_owned));
        }
        if ["partialTxn", "prepare"].iter().any(|flag| command.get_bool(flag).unwrap_or(false)) {
            self.open.insert(key, writes);
        } else if verb != "abortTransaction" {
            writes.iter().try_for_each(|write| self.entry(write))?;
        }
        Ok(())
    }

    fn definition(&mut self, verb: &str, mut command: Document, database: &str) -> Result<(), Failure> {
        let namespace = format!("{database}.{}", command.get_str(verb).unwrap_or_default());
        match verb {
            "renameCollection" => return self.rename(command.get_str(verb)?, command.get_str("to")?),
            _ if IGNORED.contains(&verb) || !is_user_data(&namespace) => {}
            // Each of its collections has had an entry of its own.
            "dropDatabase" => self.drop_views(database)?,
            "drop" if split(&namespace).1 == VIEWS => self.drop_views(database)?,
            "create" if split(&namespace).1 == VIEWS => {}
            "drop" => {
                self.catalog.0.remove(&namespace);
                self.selection.map(&namespace).into_iter().try_for_each(|target| self.drop(&target))?;
            }
            "create" => {
                self.catalog.0.insert(namespace.clone(), Some(BTreeMap::new()));
                let is_kept = |target: &String| {
                    split(target).1 == SCRIPTS && self.present.as_ref().is_some_and(|all| all.contains(target))
                };
                if let Some(target) = self.selection.map(&namespace).filter(|target| !is_kept(target)) {
                    self.drop(&target)?;
                    self.create(&target, command)?;
                }
            }
            "createIndexes" if command.contains_key("spec") => {
                self.catalog.add_indexes(&namespace, [command.get_document("spec")?]);
            }
            "createIndexes" => self.catalog.add_indexes(&namespace, [&command]),
            "commitIndexBuild" => self.catalog.add_indexes(&namespace, documents(&command, "indexes")),
            "dropIndexes" => self.catalog.drop_index(&namespace, command.get_str("index")?),
            "collMod" => {
                if let Some(change) = command.remove("index") {
                    change.as_document().into_iter().for_each(|change| self.catalog.change_index(&namespace, change));
                }
                if let Some(target) = self.target(&namespace)?.filter(|_| command.len() > 1) {
                    self.run(&target, verb, command)?;
                }
            }
            _ if self.selection.from.database.as_ref().is_some_and(|chosen| chosen != database) => {}
            _ => return Err(self.unreplayable(&format!("has the command {verb}, which this release cannot replay"))),
        }
        Ok(())
    }

    /// The target's own name for a namespace, if it is restored and there.
    fn target(&self, namespace: &str) -> Result<Option<String>, Failure> {
        match self.selection.map(namespace).zip(self.present.as_ref()) {
            Some((target, present)) if present.contains(&target) => Ok(Some(target)),
            Some(_) if self.position > self.consistent => {
                Err(self.unreplayable(&format!("changes {namespace}, which the backup does not have")))
            }
            _ => Ok(None),
        }
    }

    fn rename(&mut self, from: &str, to: &str) -> Result<(), Failure> {
        self.renames.push((from.to_owned(), to.to_owned()));
        let indexes = self.catalog.0.remove(from).unwrap_or_default();
        self.catalog.0.insert(to.to_owned(), indexes.or(Some(BTreeMap::new())));
        match (self.target(from)?, self.selection.map(to)) {
            (Some(from), Some(to)) => {
                self.present.iter_mut().for_each(|present| _ = (present.remove(&from), present.insert(to.clone())));
                self.changes.push(Change::Rename { from, to });
            }
            (Some(from), None) => self.drop(&from)?,
            // Only a borrowed name, and only after it has been of use.
            (None, Some(to)) => {
                self.drop(&to)?;
                self.create(&to, Document::new())?;
            }
            (None, None) => {}
        }
        Ok(())
    }

    /// A view is a document in its database's `system.views`, whose id is its namespace.
    fn view(&mut self, entry: &RawDocument) -> Result<(), Failure> {
        let mut view = Document::try_from(entry.get_document("o")?)?;
        let namespace = entry.get_document("o2").or(entry.get_document("o"))?.get_str("_id")?;
        if entry.get_str("op")? == "d" {
            return self.drop_view(namespace);
        }
        self.catalog.0.insert(namespace.to_owned(), None);
        let Some(target) = self.selection.map(namespace) else { return Ok(()) };
        if let Some(source) = self.selection.map(&format!("{}.{}", split(namespace).0, view.get_str("viewOn")?)) {
            view.insert("viewOn", split(&source).1);
        }
        view.insert("_id", &target);
        let views = format!("{}.{VIEWS}", split(&target).0);
        if self.present.as_ref().is_some_and(|present| !present.contains(&views)) {
            self.create(&views, Document::new())?;
        }
        self.alone(doc! {"op": "u", "ns": views, "o2": {"_id": target}, "o": view, "b": true})
    }

    fn drop_views(&mut self, database: &str) -> Result<(), Failure> {
        self.catalog.views_in(database).iter().try_for_each(|view| self.drop_view(view))
    }

    fn drop_view(&mut self, namespace: &str) -> Result<(), Failure> {
        self.catalog.0.remove(namespace);
        let Some(target) = self.selection.map(namespace) else { return Ok(()) };
        let views = format!("{}.{VIEWS}", split(&target).0);
        match self.present.as_ref().is_some_and(|present| present.contains(&views)) {
            true => self.alone(doc! {"op": "d", "ns": views, "o": {"_id": target}}),
            false => Ok(()),
        }
    }

    fn create(&mut self, target: &str, options: Document) -> Result<(), Failure> {
        self.present.iter_mut().for_each(|present| _ = present.insert(target.to_owned()));
        self.run(target, "create", options)
    }

    fn drop(&mut self, target: &str) -> Result<(), Failure> {
        match self.present.as_mut().is_some_and(|present| present.remove(target)) {
            true => self.run(target, "drop", Document::new()),
            false => Ok(()),
        }
    }

    fn run(&mut self, target: &str, verb: &str, options: Document) -> Result<(), Failure> {
        let (database, collection) = split(target);
        let mut command = doc! {verb: collection};
        command.extend(options.into_iter().filter(|(option, _)| option != verb));
        self.alone(doc! {"op": "c", "ns": format!("{database}.$cmd"), "o": command})
    }

    fn alone(&mut self, operation: Document) -> Result<(), Failure> {
        self.changes.push(Change::Alone(RawDocumentBuf::try_from(&operation)?));
        Ok(())
    }

    fn unreplayable(&self, why: &str) -> Failure {
        let time = super::format_time(self.position.0);
        Failure::new(
            Reason::NotRestorable,
            format!("the oplog at {time} {why}; restore to that time, or from a later backup"),
        )
    }
}
