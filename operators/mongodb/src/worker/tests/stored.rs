use std::fs;

use tempfile::TempDir;

use crate::worker::archive::{Chunk, OPLOG, part_stem};
use crate::worker::position::Position;
use crate::worker::{Archive, Manifest, Provider, Reason, Store, Verification, retention};

const KEY: &str = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY=";

fn store(folder: &TempDir, key: Option<&str>) -> Store {
    let key = key.map(|key| (fs::write(folder.path().join("key"), key).unwrap(), folder.path().join("key")).1);
    Store {
        provider: Provider::Folder,
        bucket: folder.path().display().to_string(),
        prefix: "db".into(),
        key,
        ..Store::default()
    }
}

fn at(second: u32) -> Position {
    Position(second, 1)
}

/// Backups that end at these seconds, and an oplog in chunks of ten seconds that begin at these.
async fn archive(folder: &TempDir, backups: &[u32], chunks: impl IntoIterator<Item = u32>) -> Archive {
    let archive = Archive::open(&store(folder, None)).await.unwrap();
    for end in backups {
        let backup = Manifest { id: end.to_string(), parts: 1, start: at(*end), end: at(*end), ..Manifest::default() };
        for stem in [part_stem(&backup, 0), backup.path("catalog/0")] {
            archive.bucket.put(&stem, Vec::new()).await.unwrap();
        }
        archive.publish(&backup).await.unwrap();
    }
    for after in chunks {
        archive.bucket.put(&Chunk::stem(OPLOG, at(after), at(after + 10)), Vec::new()).await.unwrap();
    }
    archive
}

async fn held(archive: &Archive) -> (Vec<String>, Vec<(u32, u32)>) {
    let listing = archive.listing().await.unwrap();
    let windows = listing.windows.iter().map(|window| (window.from, window.until));
    (listing.backups.iter().map(|backup| backup.id.clone()).collect(), windows.collect())
}

#[tokio::test]
async fn a_time_is_restored_from_the_newest_backup_that_reaches_it_or_is_refused_with_the_windows() {
    let folder = TempDir::new().unwrap();
    let inventory = archive(&folder, &[5, 15, 55], [0, 10, 20, 50, 60]).await.inventory().await.unwrap();
    let route =
        |time, id| inventory.route(time, id).map(|(backup, until)| (backup.id.clone(), until)).map_err(|f| f.message);
    for (time, id) in [(6, "5"), (15, "5"), (16, "15"), (30, "15"), (56, "55"), (70, "55")] {
        assert_eq!(route(Some(time), None), Ok((id.to_owned(), Position(time, 0))));
    }
    let windows =
        "from 1970-01-01T00:00:06Z to 1970-01-01T00:00:30Z, and from 1970-01-01T00:00:56Z to 1970-01-01T00:01:10Z";
    for time in [5, 31, 55, 71] {
        assert!(route(Some(time), None).unwrap_err().ends_with(windows));
    }
    assert_eq!([route(None, None), route(None, Some("5"))], [Ok(("55".into(), at(70))), Ok(("5".into(), at(5)))]);
    assert_eq!(route(Some(20), Some("5")), Ok(("5".into(), Position(20, 0))));
    assert!(route(None, Some("6")).unwrap_err().starts_with("spec.backup: there is no backup 6"));
}

#[tokio::test]
async fn the_latest_is_never_taken_to_be_where_an_object_is_missing() {
    let folder = TempDir::new().unwrap();
    let inventory = archive(&folder, &[5], [0, 20]).await.inventory().await.unwrap();
    let failure = inventory.route(None, None).unwrap_err();
    assert!(failure.message.starts_with("the object v1/oplog/0000000010.0000000001_* is missing"), "{failure}");
}

#[tokio::test]
async fn pruning_keeps_all_that_the_window_needs_and_the_last_good_backup() {
    let folder = TempDir::new().unwrap();
    let archive = archive(&folder, &[5, 25, 45, 65], (0..80).step_by(10)).await;
    let prune = async |horizon| {
        retention::prune(&archive, horizon, 100).await.unwrap();
        held(&archive).await
    };
    let ids = |ends: &[u32]| Vec::from_iter(ends.iter().map(u32::to_string));
    assert_eq!([prune(None).await, prune(Some(25)).await], [0, 0].map(|_| (ids(&[5, 25, 45, 65]), vec![(6, 80)])));
    archive.bucket.delete(archive.bucket.list("v1/backups/45/archive").await.unwrap()).await.unwrap();
    assert_eq!(prune(Some(50)).await, (ids(&[25, 45, 65]), vec![(26, 80)]), "45 is not whole");
    archive.record(&Verification { time: 1, is_good: false, ..Verification::default() }).await.unwrap();
    assert_eq!(prune(Some(1000)).await.0, ids(&[25, 45, 65]));
    archive.record(&Verification { time: 2, is_good: true, ..Verification::default() }).await.unwrap();
    assert_eq!(prune(Some(1000)).await, (ids(&[65]), vec![(66, 80)]));
    assert_eq!(archive.bucket.list("v1").await.unwrap().len(), 6);
}

#[tokio::test]
async fn a_backup_that_was_never_finished_is_removed_after_a_day() {
    let folder = TempDir::new().unwrap();
    let (archive, now) = (archive(&folder, &[5], []).await, crate::worker::position::now());
    archive.bucket.put("v1/backups/unfinished/archive/0", Vec::new()).await.unwrap();
    for (hours, left) in [(23, 2), (25, 1)] {
        retention::prune(&archive, None, now + hours * 3600).await.unwrap();
        assert_eq!(archive.bucket.folders("v1/backups").await.unwrap().len(), left);
    }
}

#[tokio::test]
async fn a_prefix_belongs_to_one_set_and_one_key() {
    let folder = TempDir::new().unwrap();
    let archive = Archive::open(&store(&folder, Some(KEY))).await.unwrap();
    let mut claims = Vec::new();
    for set in ["first", "first", "second"] {
        claims.push(archive.claim(set).await.err().map(|failure| failure.reason));
    }
    assert_eq!(claims, [None, None, Some(Reason::PrefixTaken)]);
    for key in [None, Some(&*KEY.replace('M', "N")), Some("short")] {
        assert_eq!(Archive::open(&store(&folder, key)).await.err().unwrap().reason, Reason::WrongKey);
    }
}

#[tokio::test]
async fn an_encrypted_object_shows_nothing_and_cannot_pass_for_another() {
    let folder = TempDir::new().unwrap();
    let bucket = Archive::open(&store(&folder, Some(KEY))).await.unwrap().bucket;
    bucket.put("x/first", b"secret".to_vec()).await.unwrap();
    let first = bucket.list("x").await.unwrap().remove(0);
    assert_eq!(bucket.get(&first).await.unwrap(), b"secret");
    let file = folder.path().join("db").join(&first.name);
    assert_eq!(fs::read(&file).unwrap().len(), 12 + 26 + 16);
    assert!(!fs::read(&file).unwrap().windows(6).any(|bytes| bytes == b"secret"));
    fs::rename(file, folder.path().join("db").join(first.name.replace("first", "second"))).unwrap();
    let second = bucket.list("x").await.unwrap().remove(0);
    assert!(bucket.get(&second).await.unwrap_err().message.ends_with("was not written under that name with this key"));
    assert!(bucket.get(&first).await.unwrap_err().message.ends_with("is missing"));
}

/// What a release has written must open in every later one.
#[tokio::test]
async fn the_first_version_of_the_layout_still_opens_and_a_later_one_is_named() {
    let folder = TempDir::new().unwrap();
    let archive = archive(&folder, &[], []).await;
    let manifest = r#"{"id":"old","request":null,"version":"8.0.23","bytes":7,"parts":1,"start":[4,1],"end":[5,2]}"#;
    archive.bucket.put("v1/manifests/old", manifest.into()).await.unwrap();
    archive.bucket.put("v1/oplog/0000000005.0000000001_0000000009.0000000001", Vec::new()).await.unwrap();
    assert_eq!(held(&archive).await, (vec!["old".to_owned()], vec![(6, 9)]));
    fs::rename(folder.path().join("db/v1"), folder.path().join("db/v2")).unwrap();
    assert!(Archive::open(&store(&folder, None)).await.err().unwrap().message.starts_with("a later release"));
}

#[test]
fn a_verification_does_not_stand_once_the_next_is_a_day_late() {
    let last = Some(crate::worker::Verification { time: 100, is_good: true, message: String::new() });
    let is_good = |last, now| crate::worker::policy::unless_overdue(last, "@daily", 0, now).map(|last| last.is_good);
    assert_eq!([is_good(last.clone(), 172_800), is_good(last, 172_801)], [Some(true), Some(false)]);
    assert_eq!([is_good(None, 172_800), is_good(None, 172_801)], [None, Some(false)]);
}
