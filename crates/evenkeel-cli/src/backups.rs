//! `evenkeel backups`.

use std::io::{IsTerminal, Write};
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use evenkeel::Settings;
use evenkeel_mongodb::worker::{Archive, Listing, Progress, Provider, Store, format_time};
use evenkeel_mongodb::{POLICY, Policies};

use crate::cluster::Connection;
use crate::options::dns_label;
use crate::output::{self, BAD, BOLD, BUSY, Format, GOOD, PLAIN, complain, paint};

const SCHEMES: [(&str, Provider); 4] =
    [("s3", Provider::S3), ("gs", Provider::Gcs), ("az", Provider::Azure), ("file", Provider::Folder)];

#[derive(Args)]
pub struct Backups {
    /// A MongoDBBackupPolicy's name, or s3://BUCKET/PREFIX, gs://BUCKET/PREFIX, az://CONTAINER/PREFIX or file:///FOLDER.
    /// A bucket's credentials and endpoint come from the provider's usual environment variables
    #[arg(value_name = "POLICY|URL")]
    source: String,
    /// The policy's namespace [default: the context's]
    #[arg(short, long, value_parser = dns_label)]
    namespace: Option<String>,
    /// A file with the key that a bucket's backups are encrypted with
    #[arg(long, value_name = "FILE")]
    key_file: Option<PathBuf>,
    /// A file with a bucket's private authority
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,
    /// Write this backup from a bucket to standard output, checked and decrypted, for `mongorestore --archive`
    #[arg(long, value_name = "ID", conflicts_with = "output")]
    export: Option<String>,
    /// Print it as data
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
    #[command(flatten)]
    connection: Connection,
}

impl Backups {
    pub async fn run(self) -> Result<()> {
        let Some((scheme, place)) = self.source.split_once("://") else { return self.ask_policy().await };
        let archive = Archive::open(&self.store(scheme, place)?).await?;
        let listing = archive.listing().await?;
        ensure!(!listing.backups.is_empty(), "there is no backup at {}; check the bucket and the prefix", self.source);
        let Some(id) = &self.export else { return self.show(&listing, None) };
        let backup = listing
            .backups
            .iter()
            .find(|backup| backup.id == *id)
            .with_context(|| format!("there is no backup {id}"))?;
        let mut stdout = std::io::stdout();
        ensure!(!stdout.is_terminal(), "--export writes an archive; send it to a file, or to mongorestore --archive");
        archive.read_backup(backup, async |part| stdout.write_all(&part).context("cannot write the archive")).await?;
        Ok(stdout.flush()?)
    }

    fn store(&self, scheme: &str, place: &str) -> Result<Store> {
        let mut store = Store::default();
        let provider = SCHEMES.iter().find(|(known, _)| *known == scheme);
        store.provider = provider.context("begin the URL with s3://, gs://, az:// or file://")?.1;
        let (bucket, prefix) = match store.provider {
            Provider::Folder => (place, ""),
            _ => place.split_once('/').unwrap_or((place, "")),
        };
        ensure!(!bucket.is_empty(), "the URL names no bucket; write one such as s3://backups/orders");
        for file in self.key_file.iter().chain(&self.ca_file) {
            std::fs::metadata(file).with_context(|| format!("cannot read {}", file.display()))?;
        }
        (store.bucket, store.prefix) = (bucket.to_owned(), prefix.trim_matches('/').to_owned());
        (store.key, store.authorities) = (self.key_file.clone(), self.ca_file.clone());
        Ok(store)
    }

    /// Its worker is asked, since the bucket may be out of reach from here.
    async fn ask_policy(&self) -> Result<()> {
        if self.export.is_some() || self.key_file.is_some() || self.ca_file.is_some() {
            bail!("--export, --key-file and --ca-file are for a bucket; write its URL, such as s3://backups/orders");
        }
        let cluster = self.connection.open().await?;
        let home = self.namespace.as_deref().unwrap_or(&cluster.config.default_namespace);
        let name = self.source.rsplit('/').next().unwrap_or_default();
        let policy = cluster.get(cluster.resolve(&POLICY.to_string())?, home, name).await?;
        let mut settings = Settings::default();
        settings.user_agent += " cli";
        let report = evenkeel::inspect(&Policies::default(), cluster.config.clone(), &settings, &policy).await?.report;
        let report = report.context(
            "the policy's worker does not answer, or you may not use pods/portforward; see `evenkeel status`, or write the \
             bucket's URL",
        )?;
        report.stream_failure.iter().chain(&report.failure).for_each(|failure| complain("warning", &failure.message));
        self.show(&report.listing, report.progress.as_ref())
    }

    fn show(&self, listing: &Listing, progress: Option<&Progress>) -> Result<()> {
        if let Some(format) = self.output {
            return output::print(&format.show(listing)?).map(drop);
        }
        let width = listing.backups.iter().map(|backup| backup.id.len()).max().unwrap_or(0);
        let row = |[id, time, size, version]: [&str; 4]| format!("{id:width$}  {time:20}  {size:>12}  {version}");
        let mut lines = vec![paint(BOLD, &row(["BACKUP", "AS OF", "SIZE", "VERSION"]))];
        for backup in &listing.backups {
            let size = format!("{:.1} MB", backup.bytes as f64 / 1e6);
            lines.push(paint(PLAIN, &row([&backup.id, &format_time(backup.time()), &size, &backup.version])));
        }
        lines.push(String::new());
        for window in &listing.windows {
            let [from, until] = [window.from, window.until].map(format_time);
            lines.push(paint(GOOD, &format!("Any second from {from} to {until} can be restored.")));
        }
        if listing.windows.is_empty() && !listing.backups.is_empty() {
            lines.push(paint(BUSY, "No later write is archived, so a restore can name a `backup` but no `time`."));
        }
        lines.extend(listing.verification.iter().map(|last| {
            let (style, verdict) = if last.is_good { (PLAIN, "Verified") } else { (BAD, "Not verified") };
            paint(style, &format!("{verdict} at {}: {}.", format_time(last.time), last.message))
        }));
        lines.extend(progress.map(|Progress { stage, percent, .. }| {
            paint(BUSY, &format!("Now {stage}{}.", percent.map(|percent| format!(": {percent}%")).unwrap_or_default()))
        }));
        output::print_lines(lines).map(drop)
    }
}
