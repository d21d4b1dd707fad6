//! Listing the files in archives of each format that staging can open.
//!
//! Nothing here checks an archive. One that is damaged gives what can be read of it.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io::{self, BufReader, Read, Seek};

use flotilla_archive::{MAX_LISTING_BYTES, Metered};
use serde::Deserialize;

const MAX_PATH_CHARS: usize = 1024;

/// Takes the path and the contents of one file. An error ends the listing.
pub(super) type Visit<'a> = &'a mut dyn FnMut(&str, &mut dyn Read) -> io::Result<()>;

/// The path of `name` inside `folder`, spelt so that it can be shown, and typed again.
pub(super) fn join(folder: &str, name: &str) -> String {
    let parts = folder.split('/').chain(name.split(['/', '\\'])).filter(|part| !matches!(*part, "" | "."));
    let path = Vec::from_iter(parts).join("/").replace(char::is_control, "\u{fffd}");
    // The end of a path says the most about a file.
    let start = path.char_indices().nth_back(MAX_PATH_CHARS).map_or(0, |(at, _)| at);
    path[start..].to_owned()
}

pub(super) fn zip(from: impl Read + Seek, visit: Visit) -> io::Result<()> {
    let left = Cell::new(MAX_LISTING_BYTES);
    let opened = zip::ZipArchive::new(Metered { reader: BufReader::new(from), left: &left });
    if left.replace(u64::MAX) == 0 {
        return Err(io::ErrorKind::FileTooLarge.into());
    }
    let mut archive = opened.map_err(io::Error::other)?;
    for index in 0..archive.len() {
        // An entry may be encrypted, or packed in a way that is not known here.
        let Ok(mut entry) = archive.by_index(index) else { continue };
        let name = String::from_utf8_lossy(entry.name_raw()).into_owned();
        visit(&name, &mut entry)?;
    }
    Ok(())
}

pub(super) fn tar(from: &mut dyn Read, visit: Visit) -> io::Result<()> {
    let left = Cell::new(MAX_LISTING_BYTES);
    let mut archive = tar::Archive::new(Metered { reader: from, left: &left });
    // Archives may have been joined end to end.
    archive.set_ignore_zeros(true);
    for entry in archive.entries()? {
        let mut entry = entry?;
        left.set(u64::MAX);
        let name = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        visit(&name, &mut entry)?;
        left.set(MAX_LISTING_BYTES);
    }
    Ok(())
}

fn skip(from: &mut dyn Read, count: u64) -> io::Result<()> {
    io::copy(&mut from.take(count), &mut io::sink()).map(drop)
}

pub(super) fn ar(from: &mut dyn Read, visit: Visit) -> io::Result<()> {
    skip(from, 8)?;
    let mut header = [0; 60];
    while from.read_exact(&mut header).is_ok() {
        let size: u64 = String::from_utf8_lossy(&header[48..58]).trim().parse().map_err(io::Error::other)?;
        visit(String::from_utf8_lossy(&header[..16]).trim(), &mut from.take(size))?;
        skip(from, size % 2)?;
    }
    Ok(())
}

/// A folder or a file in the header of an asar. A file with no offset lies outside the archive.
#[derive(Default, Deserialize)]
#[serde(default)]
struct AsarNode {
    files: BTreeMap<String, AsarNode>,
    offset: Option<String>,
    size: u64,
}

impl AsarNode {
    /// Adds the path and the size of each file, by its offset.
    fn list(&self, path: &str, files: &mut BTreeMap<u64, (String, u64)>) {
        if let Some(offset) =
            self.offset.as_ref().and_then(|text| text.parse().ok()).filter(|_| self.size > 0)
        {
            files.insert(offset, (path.to_owned(), self.size));
        }
        self.files.iter().for_each(|(name, node)| node.list(&join(path, name), files));
    }
}

pub(super) fn asar(from: &mut dyn Read, visit: Visit) -> io::Result<()> {
    let mut words = [[0; 4]; 4];
    from.read_exact(words.as_flattened_mut())?;
    let [_, padded_length, _, length] = words.map(|word| u64::from(u32::from_le_bytes(word)));
    let root: AsarNode = serde_json::from_reader(BufReader::new(from.take(length.min(MAX_LISTING_BYTES))))?;
    skip(from, padded_length.saturating_sub(8 + length))?;
    let mut files = BTreeMap::new();
    root.list("", &mut files);
    let mut position = 0;
    for (offset, (path, size)) in files {
        let Some(gap) = offset.checked_sub(position) else { continue };
        skip(from, gap)?;
        visit(&path, &mut from.take(size))?;
        position = offset.saturating_add(size);
    }
    Ok(())
}
