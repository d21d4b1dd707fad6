//! Going through an archive once: to check it, to note what it holds, and to search it for secrets.

use std::collections::BTreeMap;
use std::io::{self, Read};

use flotilla_archive::{
    Entry, EntryKind, Layout, apple_double, expands_past, plain_path, unreadable_tar, walk_tar, walk_zip,
};
use flotilla_compat::Os;
use flotilla_signing::{Counted, Progress};
use flotilla_workflows::{Code, Problem, Result};

use super::Spool;
use super::form::{Archive, Form, HEAD_BYTES, Look};
use super::format::Compression;
use super::secrets::Scan;
use super::spool::scratch_failed;

pub(super) const MAX_MANIFEST_BYTES: u64 = 4 << 20;
/// How many bundles at the top of an archive have their `Info.plist` kept.
const MOST_BUNDLES: usize = 8;

pub(super) struct Item {
    pub(super) kind: EntryKind,
    pub(super) look: Look,
}

impl Item {
    pub(super) fn is_file(&self) -> bool {
        matches!(self.kind, EntryKind::File { .. })
    }

    pub(super) fn is_executable(&self) -> bool {
        matches!(self.kind, EntryKind::File { is_executable: true, .. })
    }
}

#[derive(Default)]
pub(super) struct Contents {
    /// By plain path. The entries that hold only a Mac's attributes are not among them.
    pub(super) items: BTreeMap<String, Item>,
    /// The files that hold only a Mac's attributes.
    pub(super) attribute_files: Vec<String>,
    /// The `Info.plist` of each Mac bundle that is not inside another, by the bundle's path.
    pub(super) bundles: BTreeMap<String, Vec<u8>>,
    /// An entry whose name starts with `./`.
    pub(super) dotted: Option<String>,
    /// An entry whose name has Windows's separator in it.
    pub(super) backslashed: Option<String>,
    pub(super) unpacked_bytes: u64,
    /// Why the installer would refuse it on some system, if it would.
    pub(super) unfit: Option<(Os, Problem)>,
    layouts: Vec<(Os, Layout)>,
}

impl Contents {
    /// Checks an archive to its last byte. It will be unpacked on `systems`, and may come to `limit` bytes.
    pub(super) fn read(
        spool: &Spool,
        archive: Archive,
        systems: &[Os],
        limit: u64,
        scan: &mut Scan,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let layouts = systems.iter().map(|os| (*os, Layout::new(*os))).collect();
        let mut contents = Self { layouts, ..Self::default() };
        progress.begin("checking the archive", spool.size);
        let mut packed = scan.watch(Counted(spool.read(), progress));
        match archive {
            Archive::Zip => walk_zip(spool.read(), limit, &mut |entry| contents.see(entry, scan))?,
            Archive::Tar(compression) => contents.read_tar(&mut packed, compression, limit, scan)?,
        }
        if let Some(cause) = scan.end(packed)? {
            return Err(scratch_failed(cause));
        }
        let faults =
            contents.layouts.iter().filter_map(|(os, layout)| Some((*os, layout.check_links().err()?)));
        contents.unfit = contents.unfit.take().into_iter().chain(faults).next();
        Ok(contents)
    }

    fn read_tar(
        &mut self,
        packed: &mut dyn Read,
        compression: Option<Compression>,
        limit: u64,
        scan: &mut Scan,
    ) -> Result<()> {
        let form = Form::Archive(Archive::Tar(compression)).extension();
        let plain: Box<dyn Read> = match compression {
            Some(compression) => compression.undo(packed).map_err(Problem::io("unpack it"))?,
            None => Box::new(packed),
        };
        // It has room for the padding that the walk does not count.
        let mut plain = plain.take(limit.saturating_mul(2));
        let mut watched = scan.watch(&mut plain);
        let walked = walk_tar(form, &mut watched, limit, &mut |entry| self.see(entry, scan));
        if let Some(cause) = watched.failure() {
            return Err(unreadable_tar(form, cause));
        }
        walked?;

        // The walk stops halfway through the end mark. Without a checksum, only the rest of it shows that nothing is missing.
        let mut mark = Vec::new();
        watched.by_ref().take(512).read_to_end(&mut mark).map_err(scratch_failed)?;
        if compression.is_none() && mark.is_empty() {
            return Err(unreadable_tar(form, &io::ErrorKind::UnexpectedEof.into()));
        }
        scan.further_tars(&mut mark.chain(&mut watched))?;
        match scan.end(watched)? {
            Some(cause) => Err(unreadable_tar(form, &cause)),
            None if plain.limit() == 0 => Err(expands_past(limit)),
            None => Ok(()),
        }
    }

    fn see(&mut self, Entry { name, kind, contents }: Entry, scan: &mut Scan) -> Result<()> {
        let path = plain_path(name)?;
        let bundle = path.strip_suffix("/Contents/Info.plist").filter(|bundle| {
            !bundle.contains("/Contents/")
                && !bundle.contains(".app/")
                && !bundle.starts_with("__MACOSX/")
                && self.bundles.len() < MOST_BUNDLES
        });
        let mut head = Vec::new();
        let wanted = if bundle.is_some() { MAX_MANIFEST_BYTES + 1 } else { HEAD_BYTES };
        // Where the archive is at fault, the walk says so in place of this.
        contents.take(wanted).read_to_end(&mut head).map_err(scratch_failed)?;
        if kind != EntryKind::Folder {
            scan.entry(name, &mut head.chain(contents))?;
        }
        if let EntryKind::File { size, .. } = kind {
            self.unpacked_bytes += size;
        }
        if apple_double::is_left_out(name, &head) {
            self.attribute_files.extend((kind != EntryKind::Folder).then_some(path));
            return Ok(());
        }
        if name.starts_with("./") && !path.is_empty() {
            self.dotted.get_or_insert_with(|| name.to_owned());
        }
        if name.contains('\\') {
            self.backslashed.get_or_insert_with(|| name.to_owned());
        }
        for (os, layout) in &mut self.layouts {
            match layout.admit(name, &kind) {
                Err(problem) if problem.is(Code::TooLarge) => return Err(problem),
                Err(problem) => drop(self.unfit.get_or_insert((*os, problem))),
                Ok(_) => {}
            }
        }
        let look = Look::of(&head[..head.len().min(HEAD_BYTES as usize)]);
        if let Some(bundle) = bundle {
            self.bundles.insert(bundle.to_owned(), head);
        }
        if !path.is_empty() {
            self.items.insert(path, Item { kind, look });
        }
        Ok(())
    }

    /// All that is not a folder.
    pub(super) fn files(&self) -> impl Iterator<Item = (&String, &Item)> {
        self.items.iter().filter(|(_, item)| item.kind != EntryKind::Folder)
    }

    /// The entries under a folder, whose path ends in `/`.
    pub(super) fn under<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = (&'a String, &'a Item)> {
        self.items.range(folder.to_owned()..).take_while(move |(path, _)| path.starts_with(folder))
    }

    /// The file that a path leads to on a system, through any links.
    pub(super) fn file_at(&self, os: Os, path: &str) -> Option<&Item> {
        let (_, layout) = self.layouts.iter().find(|(own, _)| *own == os)?;
        let item = self.items.get(&layout.resolve(path)?).or(self.items.get(path))?;
        match &item.kind {
            EntryKind::HardLink(original) => self.items.get(&plain_path(original).ok()?),
            EntryKind::File { .. } => Some(item),
            EntryKind::Folder | EntryKind::Link(_) | EntryKind::Other => None,
        }
    }
}
