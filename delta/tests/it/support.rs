use std::collections::BTreeMap;
use std::fs;
use std::io::{Cursor, Read};

use flate2::Compression;
use flate2::write::GzEncoder;
use flotilla_archive::EntryKind;
use flotilla_delta::{Base, Unpacked, make, walk_delta};
use flotilla_signing::Silent;
use flotilla_workflows::Result;
use tar::EntryType;
use tempfile::TempDir;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) enum Item {
    File(Vec<u8>),
    Program(Vec<u8>),
    Folder,
    Link(String),
    HardLink(String),
}

pub(crate) type Items = BTreeMap<String, Item>;

pub(crate) fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut bytes = vec![0; length];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

pub(crate) fn one_file(bytes: Vec<u8>) -> Items {
    Items::from([("file".to_owned(), Item::File(bytes))])
}

pub(crate) fn unpacked<'a>(items: impl IntoIterator<Item = (&'a String, &'a Item)>) -> Result<Unpacked> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::none()));
    for (path, item) in items {
        let (kind, mode, bytes): (_, _, &[u8]) = match item {
            Item::File(bytes) => (EntryType::Regular, 0o644, bytes),
            Item::Program(bytes) => (EntryType::Regular, 0o755, bytes),
            Item::Folder => (EntryType::Directory, 0o755, &[]),
            Item::Link(_) => (EntryType::Symlink, 0o777, &[]),
            Item::HardLink(_) => (EntryType::Link, 0o644, &[]),
        };
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(bytes.len() as u64);
        if let Item::Link(target) | Item::HardLink(target) = item {
            header.set_link_name(target).unwrap();
        }
        tar.append_data(&mut header, path, bytes).unwrap();
    }
    let bytes = tar.into_inner().unwrap().finish().unwrap();
    Unpacked::read(&"package.tar.gz".parse().unwrap(), bytes.len() as u64, Cursor::new(bytes))
}

pub(crate) fn delta(old: &Items, new: &Items) -> Vec<u8> {
    let made = make(&unpacked(old).unwrap(), &unpacked(new).unwrap(), u64::MAX, &Silent);
    let mut bytes = Vec::new();
    made.unwrap().unwrap().read_to_end(&mut bytes).unwrap();
    bytes
}

/// The files of a tree, on a disk.
pub(crate) struct Installed {
    folder: TempDir,
    base: Base,
}

impl Installed {
    pub(crate) fn new(items: &Items) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("tree");
        let mut paths = Vec::new();
        for (path, item) in items {
            let item = if let Item::HardLink(original) = item { &items[original] } else { item };
            if let Item::File(bytes) | Item::Program(bytes) = item {
                fs::create_dir_all(root.join(path).parent().unwrap()).unwrap();
                fs::write(root.join(path), bytes).unwrap();
                paths.push(path.clone());
            }
        }
        Self { base: Base::new(&root, paths), folder }
    }

    pub(crate) fn apply(&self, delta: &[u8]) -> Result<Items> {
        let path = self.folder.path().join("delta");
        fs::write(&path, delta).unwrap();
        let mut items = Items::new();
        walk_delta(&path, &self.base, &mut |entry| {
            let mut bytes = Vec::new();
            let _the_digest_tells = entry.contents.take(1 << 26).read_to_end(&mut bytes);
            let item = match entry.kind {
                EntryKind::File { is_executable: true, .. } => Item::Program(bytes),
                EntryKind::File { .. } => Item::File(bytes),
                EntryKind::Link(target) => Item::Link(target),
                EntryKind::HardLink(original) => Item::HardLink(original),
                EntryKind::Folder | EntryKind::Other => Item::Folder,
            };
            items.insert(entry.name.to_owned(), item);
            Ok(())
        })?;
        Ok(items)
    }
}

/// The size of a delta that is seen to give `new`.
pub(crate) fn size(old: &Items, new: &Items) -> usize {
    let delta = delta(old, new);
    assert!(Installed::new(old).apply(&delta).unwrap() == *new, "the delta gives another tree");
    delta.len()
}
