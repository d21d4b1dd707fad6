//! Bringing the files of imported feeds into the store. No client sees them until the import is committed.

mod journal;
mod verify;

use std::collections::{BTreeMap, BTreeSet};
use std::io::Read;

use flotilla_signing::{Checked, Counted, Progress};
use flotilla_workflows::plan::{Import, ImportAll, Imported};
use flotilla_workflows::{BaseUrl, Custody, File, Result, is_usable_path};

use crate::control::Control;
use crate::package::{MAX_FILE_BYTES, Spool};
use journal::Journal;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum OnFailure {
    Stop,
    /// Leave that file at its old address.
    Skip,
}

pub struct Fetcher<'a> {
    pub control: &'a Control,
    /// Opens a URL. This crate does no HTTP of its own.
    pub download: &'a dyn Fn(&str) -> Result<Box<dyn Read>>,
    /// Its files keep their paths, as do those under the base URL.
    pub old_host: Option<&'a BaseUrl>,
    pub on_failure: OnFailure,
    pub progress: &'a dyn Progress,
    /// Is given a line for each file.
    pub tell: &'a dyn Fn(String),
}

impl Control {
    /// For when an import that fetched files has been committed.
    pub fn forget_fetches(&self) {
        Journal::open(&self.settings.folder).remove();
    }
}

impl Fetcher<'_> {
    pub fn fetch(&self, import: &mut Import) -> Result<()> {
        let mut read = import.clone();
        flotilla_feeds::read_import(self.control.state(), &mut read)?;
        import.fetched = self.fetch_files(read.files)?;
        Ok(())
    }

    pub fn fetch_all(&self, import: &mut ImportAll) -> Result<()> {
        let mut read = import.clone();
        flotilla_feeds::read_import_all(self.control.state(), &mut read)?;
        import.fetched = self.fetch_files(read.imports.into_iter().flat_map(|one| one.files).collect())?;
        Ok(())
    }

    fn fetch_files(&self, mut files: Vec<Imported>) -> Result<BTreeMap<String, File>> {
        files.retain(|imported| self.is_needed(imported));
        let count = BTreeSet::from_iter(files.iter().map(|imported| imported.file.elsewhere())).len();
        let mut journal = Journal::open(&self.control.settings.folder);
        let mut seen = BTreeSet::new();
        let mut fetched = BTreeMap::new();
        for imported in &files {
            let Some(url) = imported.file.elsewhere() else { continue };
            let key = format!("{} {url}", imported.release);
            // Two feeds may say different things of one file, and each must hold.
            let stored = fetched.get(url).map(|file: &File| file.sha256).or(journal.get(&key));
            let again = stored.map(|digest| {
                self.take(imported, url, Checked::new(self.control.blobs.open(digest, None)?, digest), false)
            });
            let is_first = seen.insert(url);
            if is_first {
                let verb = if matches!(again, Some(Ok(_))) { "already fetched" } else { "fetching" };
                (self.tell)(format!("{verb} {} ({} of {count})", imported.file.name, seen.len()));
            }
            let taken = match again {
                Some(taken) if taken.is_ok() || !is_first => taken,
                None if !is_first => continue,
                Some(_) | None => {
                    (self.download)(url).and_then(|stream| self.take(imported, url, stream, true))
                }
            };
            match taken.map_err(|problem| problem.about(format!("{} ({url})", imported.release))) {
                Ok(file) => {
                    journal.add(key, file.sha256);
                    fetched.insert(url.to_owned(), file);
                }
                Err(problem) if self.on_failure == OnFailure::Skip && is_first => {
                    (self.tell)(format!("warning: left where it is: {problem}"));
                }
                Err(problem) => return Err(problem),
            }
        }
        Ok(fetched)
    }

    /// Whether clients are sent to the file, and no earlier import has brought it in.
    fn is_needed(&self, Imported { release, file, .. }: &Imported) -> bool {
        let Some(outside) = &file.outside else { return false };
        let mut held = self.control.state().releases(&release.component).flat_map(|known| &known.files);
        let is_held = |known: &File| {
            known.elsewhere().is_none()
                && file.platform.platforms().all(|platform| known.platform.serves(platform))
                && known.signature == file.signature
                && known
                    .outside
                    .as_ref()
                    .is_some_and(|own| own.url == outside.url && own.item == outside.item)
        };
        outside.custody == Custody::Unverified && outside.opt_in.is_none() && !held.any(is_held)
    }

    fn take(
        &self,
        Imported { release, file, .. }: &Imported,
        url: &str,
        stream: impl Read,
        is_new: bool,
    ) -> Result<File> {
        let Self { control, progress, .. } = *self;
        progress.begin(&format!("reading {}", file.name), file.size);
        // Feeds state wrong lengths, which clients ignore, but not wrong by this much.
        let limit = file.known_size().map_or(MAX_FILE_BYTES, |size| {
            size.saturating_mul(4).saturating_add(1 << 30).min(MAX_FILE_BYTES)
        });
        let spool = Spool::fill(Counted(stream.take(limit), progress))?;
        if spool.size == limit || spool.size == 0 {
            return Err(verify::wrong("it is empty, or far longer than its feed says"));
        }
        let (package, custody) = verify::verified(control, &release.component, file, spool, progress)?;
        if is_new {
            package.store(&control.blobs, true, progress)?;
        }

        let hosts = [&control.state().config().base_url].into_iter().chain(self.old_host);
        let mut fetched = file.clone();
        fetched.sha256 = package.spool.sha256;
        fetched.size = package.spool.size;
        fetched.path = hosts.filter_map(|host| host.path_of(url)).find(|path| is_usable_path(path));
        fetched.details = package.details;
        fetched.outside.iter_mut().for_each(|outside| outside.custody = custody);
        Ok(fetched)
    }
}
