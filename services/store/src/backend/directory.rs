//! An object store in a folder.

use std::fmt;
use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use flotilla_signing::{Digest, copy_hashed};
use flotilla_workflows::{Code, Problem, Result};
use jiff::Timestamp;
use tempfile::NamedTempFile;

use super::scratch::{SCRATCH, WRITE_PREFIX, probe_key};
use super::{Headers, ObjectStore, Stat, Stream, Tag, Upload, Written};

#[derive(Debug)]
pub(crate) struct Directory {
    root: PathBuf,
}

impl Directory {
    /// The folder is made by the first write.
    pub(crate) fn new(root: PathBuf) -> Self {
        Self { root }
    }

    fn failed(&self, verb: &str, key: &str) -> impl Fn(io::Error) -> Problem + use<> {
        let root = self.root.clone();
        let path = self.root.join(key);
        let failed = Problem::io(format!("{verb} {}", path.display()));
        move |error| obstacle(&root, &path).unwrap_or_else(|| failed(error))
    }

    /// Writes and syncs a scratch file, has `place` give it its name, and syncs that name.
    fn write<T>(
        &self,
        key: &str,
        from: &mut dyn Read,
        size: u64,
        place: impl FnOnce(NamedTempFile, &Path) -> io::Result<T>,
    ) -> io::Result<T> {
        let path = self.root.join(key);
        let scratch = self.root.join(SCRATCH);
        let folder = path.parent().unwrap_or(&self.root);
        // Both are made now, so that a store which goes away during a long write is not made anew.
        make_folder(&scratch)?;
        make_folder(folder)?;
        // Opened in the ordinary way so that the umask decides who may read it: a replica or a web
        // server usually runs as another user.
        let file =
            tempfile::Builder::new().prefix(WRITE_PREFIX).make_in(scratch, |path| File::create_new(path))?;
        let mut writer = BufWriter::with_capacity(1 << 20, file.as_file());
        if io::copy(from, &mut writer)? != size {
            return Err(io::Error::other(format!("the source does not hold {size} bytes")));
        }
        writer.flush()?;
        drop(writer);
        file.as_file().sync_all()?;
        let placed = place(file, &path)?;
        sync_folder(folder)?;
        Ok(placed)
    }
}

/// A folder at `path`, or a file at one of the folders that lead to it from `root`.
fn obstacle(root: &Path, path: &Path) -> Option<Problem> {
    let mut folders = path.ancestors().skip(1).take_while(|folder| *folder != root);
    let message = match folders.find(|folder| folder.is_file()) {
        Some(file) => format!("{} is a file, where Flotilla needs a folder", file.display()),
        None if path.is_dir() => format!("{} is a folder, where Flotilla needs a file", path.display()),
        None => return None,
    };
    Some(Problem::refused(Code::InTheWay, message).hint("move it away, and run the command again"))
}

/// Like `create_dir_all`, but each new folder survives a power cut.
fn make_folder(folder: &Path) -> io::Result<()> {
    let Some(parent) = folder.parent().filter(|_| !folder.is_dir()) else { return Ok(()) };
    make_folder(parent)?;
    fs::create_dir_all(folder)?;
    sync_folder(parent)
}

/// Windows cannot open a folder as a file, and its file system journals names by itself.
fn sync_folder(folder: &Path) -> io::Result<()> {
    if cfg!(windows) { Ok(()) } else { File::open(Path::new(".").join(folder))?.sync_all() }
}

fn unless_missing<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

fn digest_of(path: &Path) -> io::Result<Option<Digest>> {
    unless_missing(File::open(path).and_then(|file| copy_hashed(file, |_| Ok(()))).map(|(digest, _)| digest))
}

fn tag(digest: Digest) -> Tag {
    Tag(digest.to_string())
}

impl ObjectStore for Directory {
    fn is_remote(&self) -> bool {
        false
    }

    fn prepare_to_write(&self) -> Result<()> {
        Ok(())
    }

    fn open(&self, key: &str, range: Option<Range<u64>>) -> Result<Option<Stream>> {
        let opened = File::open(self.root.join(key)).and_then(|mut file| {
            if file.metadata()?.is_dir() {
                return Err(io::ErrorKind::IsADirectory.into());
            }
            let range = range.unwrap_or(0..u64::MAX);
            file.seek(SeekFrom::Start(range.start))?;
            Ok(Box::new(file.take(range.end - range.start)) as Stream)
        });
        unless_missing(opened).map_err(self.failed("read", key))
    }

    fn local_path(&self, key: &str) -> Option<PathBuf> {
        Some(self.root.join(key))
    }

    fn read_tagged(&self, key: &str, limit: u64) -> Result<Option<(Vec<u8>, Tag)>> {
        Ok(self
            .read(key, limit)?
            .map(|bytes| (tag(Digest::of(&bytes)), bytes))
            .map(|(tag, bytes)| (bytes, tag)))
    }

    /// A folder may be on another machine, so it writes a file and reads its date.
    fn time(&self) -> Result<Timestamp> {
        let key = probe_key();
        let _fresh_key = self.create(&key, key.as_bytes())?;
        let stat = self.stat(&key)?;
        self.delete(&key)?;
        // A folder that dates nothing must not make everything look old.
        let time = stat.map(|stat| stat.modified).filter(|time| *time != Timestamp::MAX);
        time.ok_or_else(|| Problem::environment(Code::Io, format!("{self} does not date its files")))
    }

    fn digest(&self, key: &str) -> Result<Option<Digest>> {
        digest_of(&self.root.join(key)).map_err(self.failed("read", key))
    }

    fn stat(&self, key: &str) -> Result<Option<Stat>> {
        let path = self.root.join(key);
        let stat = fs::metadata(&path).and_then(|metadata| {
            // A new link to an old file is new.
            let modified = fs::symlink_metadata(&path)?.modified()?.try_into().map_err(io::Error::other)?;
            Ok(Stat { size: metadata.len(), modified })
        });
        unless_missing(stat).map_err(self.failed("read", key))
    }

    fn list(&self, prefix: &str, after: &str) -> Result<Vec<String>> {
        let mut keys = Vec::new();
        // In a long ledger nearly every name is too low, and is passed over before a key is made of it.
        let floor = after.strip_prefix(prefix).and_then(|rest| rest.strip_prefix('/')).unwrap_or_default();
        let is_wanted = |found: &walkdir::DirEntry| {
            found.depth() != 1
                || found.file_type().is_dir()
                || found.file_name() > std::ffi::OsStr::new(floor)
        };
        for found in walkdir::WalkDir::new(self.root.join(prefix)).into_iter().filter_entry(is_wanted) {
            let found = unless_missing(found.map_err(io::Error::from))
                .map_err(Problem::io(format!("list {}", self.root.join(prefix).display())))?;
            let Some(file) = found.filter(|found| !found.file_type().is_dir()) else { continue };
            let parts =
                file.path().strip_prefix(&self.root).into_iter().flatten().map(|part| part.to_string_lossy());
            let key = parts.collect::<Vec<_>>().join("/");
            if key.as_str() > after {
                keys.push(key);
            }
        }
        keys.sort();
        Ok(keys)
    }

    fn write_if(&self, key: &str, expected: Option<&Tag>, mut bytes: &[u8], _: Headers) -> Result<Written> {
        let place = |file: NamedTempFile, path: &Path| {
            let Some(expected) = expected else {
                return match file.persist_noclobber(path).map_err(io::Error::from) {
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(Written::Conflict),
                    placed => placed.map(|_| Written::Yes),
                };
            };
            // The system releases the lock if this process dies.
            let lock = File::options().create(true).append(true).open(self.root.join(".lock"))?;
            lock.lock()?;
            if digest_of(path)?.map(tag).as_ref() != Some(expected) {
                return Ok(Written::Conflict);
            }
            file.persist(path).map(|_| Written::Yes).map_err(io::Error::from)
        };
        let size = bytes.len() as u64;
        self.write(key, &mut bytes, size, place).map_err(self.failed("write", key))
    }

    /// A failure is never seen through: a file that could not be synced may be there, and yet not last.
    fn create(&self, key: &str, bytes: &[u8]) -> Result<Written> {
        match self.write_if(key, None, bytes, Headers::PRIVATE)? {
            Written::Conflict if self.digest(key)? == Some(Digest::of(bytes)) => Ok(Written::Yes),
            written => Ok(written),
        }
    }

    fn delete(&self, key: &str) -> Result<()> {
        let path = self.root.join(key);
        let removed = fs::remove_file(&path).and_then(|()| sync_folder(path.parent().unwrap_or(&self.root)));
        unless_missing(removed).map(drop).map_err(self.failed("delete", key))
    }

    #[cfg(unix)]
    fn link(&self, key: &str, target: &str, sha256: Digest) -> Result<bool> {
        if self.digest(target)? != Some(sha256) {
            return Ok(false);
        }
        let path = self.root.join(key);
        let scratch = self.root.join(SCRATCH);
        let folder = path.parent().unwrap_or(&self.root);
        make_folder(&scratch).and_then(|()| make_folder(folder)).map_err(self.failed("write", key))?;
        // It is relative, so that the folder can be moved or copied.
        let way = "../".repeat(key.matches('/').count()) + target;
        if folder.join(&way).canonicalize().ok() != self.root.join(target).canonicalize().ok() {
            return Ok(false);
        }
        let made = tempfile::Builder::new()
            .prefix(WRITE_PREFIX)
            .make_in(scratch, |path| std::os::unix::fs::symlink(&way, path));
        // Not every file system has links.
        let Ok(link) = made else { return Ok(false) };
        let placed = link.persist(&path).map_err(io::Error::from).and_then(|()| sync_folder(folder));
        placed.map(|()| true).map_err(self.failed("write", key))
    }

    fn put(&self, key: &str, Upload { from, size, .. }: Upload) -> Result<()> {
        let rename = |file: NamedTempFile, path: &Path| file.persist(path).map(drop).map_err(io::Error::from);
        self.write(key, from, size, rename).map_err(self.failed("write", key))
    }
}

impl fmt::Display for Directory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.root.display().fmt(f)
    }
}
