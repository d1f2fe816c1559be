//! Pinned programs from conda-forge, fetched once per user.

use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use rattler_conda_types::{Channel, ChannelConfig, Subdir};
use sha2::{Digest, Sha256};
use ureq::tls::{RootCerts, TlsConfig};

const MAX_ATTEMPTS: u32 = 3;

/// etcd.
pub const ETCD: Package = Package {
    file: "etcd-3.4.16-ha8f183a_0.tar.bz2",
    sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
};

/// The API server, controller manager and scheduler.
pub const KUBERNETES_SERVER: Package = Package {
    file: "kubernetes-server-1.34.3-h6950dcc_0.conda",
    sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
};

/// kubectl.
pub const KUBERNETES_CLIENT: Package = Package {
    file: "kubernetes-client-1.34.3-h6950dcc_0.conda",
    sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
};

/// One build of one package, for Linux on x86-64.
#[derive(Clone, Copy, Debug)]
pub struct Package {
    /// The archive's file name in the channel.
    pub file: &'static str,
    /// The archive's SHA-256, in hexadecimal.
    pub sha256: &'static str,
}

impl Package {
    /// The folder that holds the package's `bin` and `lib`. It is downloaded first if it is not cached.
    pub fn fetch(&self) -> Result<PathBuf> {
        ensure!(
            cfg!(all(target_os = "linux", target_arch = "x86_64")),
            "the local cluster's programs are pinned for Linux on x86-64 only"
        );
        let packages = cache_dir()?.join("packages");
        let home = packages.join(self.name());
        if home.exists() {
            return Ok(home);
        }
        fs::create_dir_all(&packages).with_context(|| format!("creating {}", packages.display()))?;

        // Test binaries may start together. One downloads, and the others wait for it.
        let lock = File::open(&packages)?;
        lock.lock()?;
        if !home.exists() {
            let archive = self.download_with_retries()?;
            let erase = if io::stderr().is_terminal() { "\r\x1b[K" } else { "" };
            progress(&format!("{erase}fetched {} ({:.1} MB)\n", self.name(), archive.metadata()?.len() as f64 / 1e6));
            let staging = tempfile::tempdir_in(&packages)?;
            self.unpack(archive, &staging.path().join("package"))
                .with_context(|| format!("unpacking {}", self.file))?;
            fs::rename(staging.path().join("package"), &home)?;
        }
        Ok(home)
    }

    /// The path of one of the package's programs.
    pub fn program(&self, name: &str) -> Result<PathBuf> {
        Ok(self.fetch()?.join("bin").join(name))
    }

    fn name(&self) -> &'static str {
        self.file.trim_end_matches(".conda").trim_end_matches(".tar.bz2")
    }

    fn download_with_retries(&self) -> Result<File> {
        for _ in 1..MAX_ATTEMPTS {
            match self.download() {
                Ok(archive) => return Ok(archive),
                Err(error) => progress(&format!("{error:#}; trying again\n")),
            }
        }
        self.download()
    }

    fn download(&self) -> Result<File> {
        let channel = Channel::from_str("conda-forge", &ChannelConfig::default_with_root_dir(PathBuf::new()))?;
        let url = channel.platform_url(Subdir::Linux64).join(self.file)?;

        // This fails only if a provider is installed already, which serves as well.
        let _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
        let agent: ureq::Agent = ureq::Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .timeout_connect(Some(Duration::from_secs(30)))
            .timeout_global(Some(Duration::from_secs(15 * 60)))
            .build()
            .into();
        let body = agent.get(url.as_str()).call().with_context(|| format!("fetching {}", self.file))?.into_body();
        let size = body.content_length();
        self.verified(body.into_reader(), size)
    }

    /// Copies `source` to a temporary file, so that nothing is unpacked before its checksum is known.
    fn verified(&self, mut source: impl Read, size: Option<u64>) -> Result<File> {
        let mut archive = tempfile::tempfile()?;
        let mut hasher = Sha256::new();
        let mut buffer: Vec<u8> = vec![0; 1 << 16];
        let (mut done, mut shown): (u64, u64) = (0, u64::MAX);
        loop {
            let count = source.read(&mut buffer).with_context(|| format!("fetching {}", self.file))?;
            if count == 0 {
                break;
            }
            hasher.update(&buffer[..count]);
            archive.write_all(&buffer[..count])?;
            done += count as u64;
            let percent: u64 = done * 100 / size.unwrap_or(u64::MAX).max(1);
            if percent != shown && io::stderr().is_terminal() {
                progress(&format!("\rfetching {} {percent}%", self.name()));
                shown = percent;
            }
        }
        let sha256 = hex::encode(hasher.finalize());
        ensure!(sha256 == self.sha256, "{} has SHA-256 {sha256}, but {} is pinned", self.file, self.sha256);

        archive.rewind()?;
        Ok(archive)
    }

    fn unpack(&self, archive: File, into: &Path) -> Result<()> {
        if self.file.ends_with(".tar.bz2") {
            return Ok(tar::Archive::new(bzip2::read::MultiBzDecoder::new(archive)).unpack(into)?);
        }
        // A .conda file is a zip that holds the payload as one tarball.
        let mut zip = zip::ZipArchive::new(archive)?;
        let payload = zip.by_name(&format!("pkg-{}.tar.zst", self.name()))?;
        Ok(tar::Archive::new(zstd::Decoder::new(payload)?).unpack(into)?)
    }
}

/// Where downloads and images are kept: `EVENKEEL_CACHE`, or `evenkeel` in the user's cache folder.
pub fn cache_dir() -> Result<PathBuf> {
    let variable = |name: &str| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    match (variable("EVENKEEL_CACHE"), variable("XDG_CACHE_HOME"), variable("HOME")) {
        (Some(cache), _, _) => Ok(std::path::absolute(cache)?),
        (_, Some(caches), _) => Ok(caches.join("evenkeel")),
        (_, _, Some(home)) => Ok(home.join(".cache/evenkeel")),
        _ => bail!("HOME is not set; set EVENKEEL_CACHE to a folder for downloads"),
    }
}

/// Unlike `eprint!`, this gets past the test harness's capture, so a first run does not look hung.
fn progress(text: &str) {
    let _ = io::stderr().write_all(text.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_pinned_bytes_are_accepted() {
        let abc =
            Package { file: "abc.conda", sha256: "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad" };
        assert_eq!(io::read_to_string(abc.verified(&b"abc"[..], None).unwrap()).unwrap(), "abc");
        assert!(abc.verified(&b"abd"[..], None).unwrap_err().to_string().contains("is pinned"));
    }
}
