//! Deletes what no time in the window needs.

use super::archive::{Archive, BACKUPS, OPLOG};
use super::failure::{Failure, Reason};
use super::position::Position;

/// A backup with no manifest, to which nothing was added for this long, is not being taken any more.
const ABANDONED_SECONDS: i64 = 86_400;

/// `horizon` is the start of the window, if there is one. It and `now` are in seconds since 1970.
///
/// The window's first second needs the newest backup from before it. That one stays, if it is whole, with all that is later.
pub async fn prune(archive: &Archive, horizon: Option<u32>, now: u32) -> Result<(), Failure> {
    let mut backups = Vec::new();
    archive.refresh(&mut backups).await?;
    for id in archive.bucket.folders(BACKUPS).await?.iter().filter(|id| backups.iter().all(|known| known.id != **id)) {
        let objects = archive.bucket.list(&format!("{BACKUPS}/{id}")).await?;
        if objects.iter().all(|object| object.written + ABANDONED_SECONDS < now.into())
            && !archive.has_manifest(id).await?
        {
            archive.delete_backup(id).await?;
        }
    }
    let Some(horizon) = horizon else { return Ok(()) };
    // While the newest is known to be bad, an older one may be the last good one.
    if archive.verification().await?.is_some_and(|last| !last.is_good) {
        return Ok(());
    }
    for (index, anchor) in backups.iter().enumerate().rev().filter(|(_, backup)| backup.time() <= horizon) {
        let is_whole = async {
            archive.parts(anchor).await?;
            archive.catalog(anchor).await?;
            archive.chain(&anchor.path("oplog"), anchor.start, anchor.end).await
        };
        match is_whole.await {
            Err(failure) if failure.reason == Reason::Damaged => continue,
            outcome => outcome?,
        };
        for older in &backups[..index] {
            archive.delete_backup(&older.id).await?;
        }
        let earlier = archive.chunks(OPLOG, Position::default(), anchor.end).await?.into_iter();
        return archive.bucket.delete(earlier.filter(|chunk| chunk.last < anchor.end).map(|chunk| chunk.object)).await;
    }
    Ok(())
}
