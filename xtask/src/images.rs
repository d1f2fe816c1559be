//! Container images, built from `deploy/` with no registry, as OCI archives in `target/images`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result};
use evenkeel_testkit::packages::{ETCD, Package, cache_dir};
use evenkeel_testkit::process::Scratch;
use sha2::{Digest, Sha256};

use crate::{Subject, host, pins};

/// The operator.
pub const EVENKEEL: &str = "localhost/evenkeel:dev";
/// The sandbox image.
pub const PAUSE: &str = "localhost/pause:1";
/// The name that the operator asks for, in full, so that manifests need no edits.
pub const MONGOD: &str = "docker.io/mongodb/mongodb-community-server:8.0.23-ubi8";
const BASE: &str = "localhost/base:1";

/// The name that `examples/expose.yaml` asks for.
const NGINX: &str = "docker.io/nginxinc/nginx-unprivileged:1.22";

/// The one that `examples/etcd/cluster.yaml` asks for.
const ETCD_IMAGE: &str = "localhost/etcd:3.4";

/// Compiles what runs on the node. Meanwhile it downloads, and has root build the images that need nothing compiled.
pub fn prepare(subjects: &[Subject], build: host::Build) -> Result<()> {
    let mut root = host::xtask_as_root()?;
    root.args(["root", "other-images"]).args(subjects.iter().map(|subject| subject.name()));
    let mut programs = vec!["evenkeel"];
    programs.extend(subjects.contains(&Subject::Tests).then_some("kubectl-evenkeel"));
    programs.extend((subjects.contains(&Subject::Etcd) && build == host::Build::Quick).then_some("etcd-operator"));
    std::thread::scope(|scope| {
        let others = scope.spawn(|| pins::fetch_all(subjects).and_then(|()| host::run(&mut root)));
        let compiled = host::build_programs(build, &programs);
        compiled.and(others.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

/// Builds the operator's image under this name, and returns the archive. Needs root.
pub fn build_evenkeel(file: &str, tag: &str) -> Result<PathBuf> {
    Builder::with(|builder| builder.image(file, tag, &fs::read(host::evenkeel()?)?, gather_evenkeel))
}

/// Builds each of these subjects' own images whose inputs have changed, and returns the archives. Needs root.
pub fn build_others(subjects: &[Subject]) -> Result<Vec<PathBuf>> {
    Builder::with(|builder| {
        let plain = |name: &str, tag: &str| builder.image(name, tag, b"", |_| Ok(()));
        let mut archives = vec![plain("pause", PAUSE)?];
        for subject in subjects {
            match subject {
                Subject::Mongodb | Subject::Backup => archives.push(builder.mongod(&[pins::MONGODB])?),
                Subject::OldMongodb => {
                    for packages in [&pins::MONGODB_7[..], &pins::MONGODB_6, &pins::MONGODB_5] {
                        archives.push(builder.mongod(packages)?);
                    }
                }
                Subject::Expose => archives.push(plain("nginx", NGINX)?),
                Subject::Openstack => {
                    for name in ["keystone", "glance", "placement", "mariadb", "memcached"] {
                        archives.push(plain(name, &format!("localhost/evenkeel/{name}:1"))?);
                    }
                }
                Subject::Etcd => {
                    archives.push(builder.image("etcd", ETCD_IMAGE, ETCD.sha256.as_bytes(), gather_etcd)?)
                }
                // The node has no way out, and Maven is there only once root has installed it.
                Subject::Kafka => drop(crate::kafka::java::fetch()?),
                Subject::Upgrade | Subject::Tests => {}
            }
        }
        archives.dedup();
        Ok(archives)
    })
}

/// Both of these.
pub fn build(subjects: &[Subject]) -> Result<Vec<PathBuf>> {
    Ok([build_others(subjects)?, vec![build_evenkeel("evenkeel", EVENKEEL)?]].concat())
}

struct Builder {
    /// Holds buildah's store, so that the machine's own is left alone.
    scratch: Scratch,
    cache: PathBuf,
}

impl Builder {
    /// What `work` leaves belongs to the user afterwards, even if it fails.
    fn with<T>(work: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let builder = Self { scratch: Scratch::new()?, cache: cache_dir()?.join("images") };
        let outcome = work(&builder);
        for dir in [builder.cache.clone(), host::target_dir()?.join("images")].iter().filter(|dir| dir.exists()) {
            host::restore_owner(dir)?;
        }
        outcome
    }

    /// The server is the first of `packages`, and the rest are libraries of its own.
    fn mongod(&self, packages: &[Package]) -> Result<PathBuf> {
        let (server, own) = packages.split_first().context("there is no server")?;
        let version = server.file.split('-').nth(1).context("the package has no version")?;
        let libraries = [&pins::MONGODB_LIBRARIES[..], own].concat();
        let inputs: String = libraries.iter().chain([server]).map(|pin| pin.sha256).collect();
        let gather = |context: &Path| gather_mongod(server, &libraries, context);
        self.image(&format!("mongod-{version}"), &MONGOD.replace("8.0.23", version), inputs.as_bytes(), gather)
    }

    /// Builds an archive from the Containerfile of this name less any version, unless that and `inputs` are as they
    /// were.
    fn image(&self, name: &str, tag: &str, inputs: &[u8], gather: impl Fn(&Path) -> Result<()>) -> Result<PathBuf> {
        let archive = host::target_dir()?.join(format!("images/{name}.tar"));
        let recipe = host::workspace().join(format!("deploy/{}.Containerfile", name.split('-').next().unwrap_or(name)));
        let digest = hex::encode(Sha256::digest([&fs::read(&recipe)?, tag.as_bytes(), inputs].concat()));
        let stamp = archive.with_extension("inputs");
        if archive.exists() && fs::read_to_string(&stamp).is_ok_and(|built| built == digest) {
            return Ok(archive);
        }

        self.load_base()?;
        eprintln!("building the image {tag}");
        let context = self.scratch.path().join(name);
        fs::create_dir(&context)?;
        gather(&context)?;
        let mut build = self.buildah(&["build", "--isolation=chroot", "--pull=never", "--tag", tag]);
        build.arg(format!("--build-arg=BASE={BASE}")).arg("--build-arg=BINARY=prebuilt").arg("--file").arg(recipe);
        host::output(build.arg(context))?;
        self.export(tag, &archive)?;
        fs::write(stamp, digest)?;
        Ok(archive)
    }

    /// The base is this machine's own release from its own apt sources, so a binary compiled here runs on it.
    fn load_base(&self) -> Result<()> {
        if host::output(&mut self.buildah(&["inspect", "--type=image", BASE])).is_ok() {
            return Ok(());
        }
        let release = fs::read_to_string("/etc/os-release")?;
        let suite = release
            .lines()
            .find_map(|line| line.strip_prefix("VERSION_CODENAME="))
            .context("/etc/os-release has no VERSION_CODENAME; images are built on Debian or Ubuntu")?;
        let archive = self.cache.join(format!("base-{suite}.tar"));
        if archive.exists() {
            let id = host::output(self.buildah(&["pull", "--quiet"]).arg(oci(&archive, BASE)))?;
            return host::output(&mut self.buildah(&["tag", id.trim(), BASE])).map(drop);
        }

        eprintln!("building a base image from this machine's apt sources ({suite})");
        let root = self.scratch.path().join("base.tar");
        let mut bootstrap = Command::new("mmdebstrap");
        bootstrap
            .args(["doc", "info", "locale", "man"].map(|dir| format!("--dpkgopt=path-exclude=/usr/share/{dir}/*")));
        host::output(bootstrap.args(["--variant=apt", suite]).arg(&root).args(system_apt_sources()))?;
        let container = host::output(&mut self.buildah(&["from", "scratch"]))?;
        host::output(self.buildah(&["add", container.trim()]).arg(&root))?;
        let path = "--env=PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
        host::output(&mut self.buildah(&["config", path, container.trim()]))?;
        host::output(&mut self.buildah(&["commit", "--rm", container.trim(), BASE]))?;
        self.export(BASE, &archive)
    }

    /// An interrupted export leaves no archive that would pass for a whole one.
    fn export(&self, tag: &str, archive: &Path) -> Result<()> {
        fs::create_dir_all(archive.parent().context("an archive has no folder")?)?;
        let partial = archive.with_extension("partial");
        host::output(self.buildah(&["push", "--compression-format=gzip", tag]).arg(oci(&partial, tag)))?;
        Ok(fs::rename(partial, archive)?)
    }

    fn buildah(&self, args: &[&str]) -> Command {
        let mut buildah = Command::new("buildah");
        // Unlike overlay, vfs works on any file system.
        buildah.arg("--storage-driver=vfs").arg("--root").arg(self.scratch.path().join("store"));
        buildah.arg("--runroot").arg(self.scratch.path().join("run")).args(args);
        buildah
    }
}

fn oci(archive: &Path, tag: &str) -> String {
    format!("oci-archive:{}:{tag}", archive.display())
}

/// The distribution's own sources. Third parties' are left out, since one that is down would fail the build.
fn system_apt_sources() -> impl Iterator<Item = PathBuf> {
    let files = ["sources.list.d/debian.sources", "sources.list.d/ubuntu.sources", "sources.list"];
    files.into_iter().map(|file| Path::new("/etc/apt").join(file)).filter(|file| file.exists()).take(1)
}

fn gather_evenkeel(context: &Path) -> Result<()> {
    for tool in ["mongodump", "mongorestore"] {
        fs::copy(pins::MONGO_TOOLS.program(tool)?, context.join(tool))?;
    }
    Ok(fs::copy(host::evenkeel()?, context.join("evenkeel")).map(drop)?)
}

fn gather_etcd(context: &Path) -> Result<()> {
    Ok(fs::copy(ETCD.program("etcd")?, context.join("etcd")).map(drop)?)
}

fn gather_mongod(server: &Package, libraries: &[Package], context: &Path) -> Result<()> {
    let (bin, lib) = (context.join("bin"), context.join("lib"));
    fs::create_dir(&bin)?;
    fs::create_dir(&lib)?;
    fs::copy(server.program("mongod")?, bin.join("mongod"))?;
    fs::copy(pins::OPENSSL.program("openssl")?, bin.join("openssl"))?;
    for package in libraries {
        for entry in fs::read_dir(package.fetch()?.join("lib"))? {
            let file = entry?.path();
            if file.file_name().is_some_and(|name| name.to_string_lossy().contains(".so")) {
                host::output(
                    Command::new("cp").args(["--no-dereference", "--remove-destination"]).arg(&file).arg(&lib),
                )?;
            }
        }
    }
    Ok(())
}
