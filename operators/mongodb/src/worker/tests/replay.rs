use mongodb::bson::{Document, Timestamp, doc};

use crate::worker::catalog::Catalog;
use crate::worker::position::Position;
use crate::worker::replay::{Change, Replay};
use crate::worker::{Scope, Selection};

const END: Position = Position(u32::MAX, 0);

fn insert(namespace: &str, id: i32) -> Document {
    doc! {"op": "i", "ns": namespace, "o": {"_id": id}, "ui": "of the source"}
}

fn command(command: Document) -> Document {
    doc! {"op": "c", "ns": "db.$cmd", "o": command}
}

fn in_session(session: i32, command: Document) -> Document {
    doc! {"op": "c", "ns": "admin.$cmd", "lsid": {"id": session}, "txnNumber": 1_i64, "o": command}
}

/// The first is at the second 1.
fn chunk(entries: &[Document]) -> Vec<u8> {
    let dated = |(time, entry): (u32, &Document)| {
        let mut entry = entry.clone();
        entry.insert("ts", Timestamp { time, increment: 1 });
        entry.to_vec().unwrap()
    };
    (1..).zip(entries).flat_map(dated).collect()
}

/// The dump has the collections `a` and `b`, and is consistent from the second 2 on.
fn replay(selection: Selection) -> Replay {
    let catalog = Catalog(["db.a", "db.b"].map(|name| (name.to_owned(), Some([].into()))).into());
    let present = catalog.0.keys().filter_map(|name| selection.map(name)).collect();
    Replay::new(catalog, selection, Some(present), [Position(0, 0), Position(2, 1)])
}

fn said(changes: Vec<Change>) -> Vec<String> {
    let text = |change| match change {
        Change::Write(raw) | Change::Alone(raw) => {
            let operation = Document::try_from(raw).unwrap();
            let first =
                operation.get_document("o").unwrap().iter().next().map(|(name, value)| format!("{name}={value}"));
            format!("{} {} {}", operation.get_str("op").unwrap(), operation.get_str("ns").unwrap(), first.unwrap())
        }
        Change::Rename { from, to } => format!("{from} to {to}"),
    };
    changes.into_iter().map(text).collect()
}

#[test]
fn a_transaction_counts_whole_at_its_last_entry_or_not_at_all() {
    let entries = chunk(&[
        in_session(1, doc! {"applyOps": [insert("db.a", 1)], "partialTxn": true}),
        in_session(2, doc! {"applyOps": [insert("db.a", 2)], "prepare": true}),
        in_session(3, doc! {"applyOps": [insert("db.a", 3)], "prepare": true}),
        in_session(1, doc! {"applyOps": [insert("db.b", 1)]}),
        in_session(2, doc! {"abortTransaction": 1}),
        in_session(3, doc! {"commitTransaction": 1}),
    ]);
    let until = |second| said(replay(Selection::default()).take(&entries, Position(second, 0)).unwrap());
    assert_eq!(until(4), [""; 0]);
    assert_eq!(until(5), ["i db.a _id=1", "i db.b _id=1"]);
    assert_eq!(until(7), ["i db.a _id=1", "i db.b _id=1", "i db.a _id=3"]);
}

#[test]
fn chunks_that_overlap_change_nothing_twice_and_the_sources_users_stay_out() {
    let entries =
        [insert("db.a", 1), insert("admin.system.users", 1), insert("config.transactions", 1), insert("db.a", 2)];
    let mut replay = replay(Selection::default());
    assert_eq!(said(replay.take(&chunk(&entries[..2]), END).unwrap()), ["i db.a _id=1"]);
    assert_eq!(said(replay.take(&chunk(&entries), END).unwrap()), ["i db.a _id=2"]);
}

#[test]
fn a_dump_that_is_ahead_of_its_oplog_is_brought_back_and_later_nothing_is_passed_over() {
    let early = [insert("db.dropped", 1), command(doc! {"create": "a"})];
    let changes = replay(Selection::default()).take(&chunk(&early), END).unwrap();
    assert_eq!(said(changes), [r#"c db.$cmd drop="a""#, r#"c db.$cmd create="a""#]);
    for (late, why) in
        [(insert("db.dropped", 1), "changes db.dropped"), (command(doc! {"novelty": "a"}), "the command novelty")]
    {
        let failure = replay(Selection::default()).take(&chunk(&[&early[..], &[late]].concat()), END).unwrap_err();
        assert!(
            failure.message.starts_with("the oplog at 1970-01-01T00:00:03Z") && failure.message.contains(why),
            "{failure}"
        );
    }
}

#[test]
fn one_collection_gets_the_data_of_whatever_was_renamed_to_it() {
    let rename = |from: &str, to: &str| command(doc! {"renameCollection": from, "to": to});
    let entries = chunk(&[
        insert("db.b", 1),
        insert("db.a", 2),
        rename("db.a", "db.old"),
        rename("db.b", "db.a"),
        insert("db.old", 3),
    ]);
    let scope = |collection: &str| Scope { database: Some("db".into()), collection: Some(collection.into()) };
    let mut selection = Selection { from: scope("a"), into: scope("back"), ..Selection::default() };
    let mut survey = replay(selection.clone());
    survey.take(&entries, END).unwrap();
    selection.borrow(&survey.renames);
    assert!(selection.flags().contains(&"--nsTo=db.evenkeel.borrowed.b".to_owned()));
    assert_eq!(
        said(replay(selection).take(&entries, END).unwrap()),
        [
            "i db.evenkeel.borrowed.b _id=1",
            "i db.back _id=2",
            r#"c db.$cmd drop="back""#,
            "db.evenkeel.borrowed.b to db.back"
        ]
    );
}

#[test]
fn indexes_are_only_noted_and_follow_their_collection() {
    let (key, mut replay) = (doc! {"z": 1, "a": -1}, replay(Selection::default()));
    let entries = chunk(&[
        command(doc! {"createIndexes": "a", "name": "gone", "key": {"x": 1}}),
        command(doc! {"commitIndexBuild": "a", "indexes": [{"name": "kept", "key": &key}]}),
        command(doc! {"startIndexBuild": "a", "indexes": [{"name": "unfinished", "key": {"y": 1}}]}),
        command(doc! {"collMod": "a", "index": {"name": "kept", "unique": true}}),
        command(doc! {"dropIndexes": "a", "index": "gone"}),
        command(doc! {"renameCollection": "db.a", "to": "db.b"}),
    ]);
    assert_eq!(said(replay.take(&entries, END).unwrap()), ["db.a to db.b"]);
    let indexes = [("kept".to_owned(), doc! {"name": "kept", "key": key, "unique": true})].into();
    assert_eq!(
        Catalog::from_bytes(&replay.catalog.to_bytes().unwrap()).unwrap(),
        Catalog([("db.b".into(), Some(indexes))].into())
    );
}

#[test]
fn no_bytes_make_it_panic() {
    let good = chunk(&[
        insert("db.a", 1),
        command(doc! {"drop": "a"}),
        in_session(1, doc! {"applyOps": [insert("db.system.views", 1)]}),
    ]);
    let mut failures = 0;
    for (index, byte) in (0..good.len()).flat_map(|index| [(index, 0), (index, 0xff)]) {
        let mut bad = good.clone();
        bad[index] = byte;
        failures += usize::from(replay(Selection::default()).take(&bad[..good.len() - index % 2], END).is_err());
    }
    assert!(failures > good.len());
}
