//! The list of the new tree's entries, and where each file comes from.
//!
//! It is compressed against the paths of the old tree, so that it costs only what has changed.

use std::io::{self, Read, Write};

use flotilla_archive::MAX_LISTING_BYTES;
use integer_encoding::VarIntReader;

use super::tree::{Node, Tree};
use super::{damaged, put, read_count};

const LEVEL: i32 = 19;
/// The largest listing, and as much again for the old one.
const WINDOW_LOG: u32 = 27;
const MAX_ROWS: usize = 1 << 19;
const MAX_TEXT_BYTES: usize = 1 << 13;

/// An old file is named by its place among the old tree's sorted paths.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Recipe {
    Same {
        old: usize,
    },
    /// Steps that add new bytes and copy old ones. A file with no `old` is all added.
    Steps {
        old: Option<usize>,
        size: u64,
    },
}

fn put_text(into: &mut Vec<u8>, text: &[u8]) {
    put(into, text.len());
    into.extend(text);
}

fn read_text(from: &mut &[u8]) -> io::Result<Vec<u8>> {
    let mut text = vec![0; read_count(from, MAX_TEXT_BYTES)?];
    from.read_exact(&mut text)?;
    Ok(text)
}

fn utf8(bytes: Vec<u8>) -> io::Result<String> {
    String::from_utf8(bytes).map_err(|_| damaged("a path is not UTF-8"))
}

/// Each path as a change to the end of the one before, which stays the same when a folder is renamed.
fn paths<'a>(sorted: impl IntoIterator<Item = &'a String>) -> Vec<u8> {
    let mut bytes = Vec::new();
    let mut last: &[u8] = &[];
    for path in sorted.into_iter().map(String::as_bytes) {
        let shared = last.iter().zip(path).take_while(|(before, now)| before == now).count();
        put(&mut bytes, last.len() - shared);
        put_text(&mut bytes, &path[shared..]);
        last = path;
    }
    bytes
}

pub(crate) fn write(tree: &Tree<Recipe>, old_paths: &[String]) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    put(&mut bytes, tree.len());
    bytes.extend(paths(tree.keys()));
    let mut next_old = 0;
    let mut put_old = |bytes: &mut Vec<u8>, old: usize| {
        put(bytes, old as i64 - next_old);
        next_old = old as i64 + 1;
    };
    for node in tree.values() {
        match node {
            Node::Folder => bytes.push(0),
            Node::Link(target) => {
                bytes.push(1);
                put_text(&mut bytes, target.as_bytes());
            }
            Node::HardLink(original) => {
                bytes.push(2);
                put_text(&mut bytes, original.as_bytes());
            }
            Node::File { contents, is_executable } => {
                let (kind, old, size) = match *contents {
                    Recipe::Same { old } => (3, Some(old), None),
                    Recipe::Steps { old: None, size } => (4, None, Some(size)),
                    Recipe::Steps { old: Some(old), size } => (5, Some(old), Some(size)),
                };
                bytes.extend([kind, u8::from(*is_executable)]);
                old.into_iter().for_each(|old| put_old(&mut bytes, old));
                size.into_iter().for_each(|size| put(&mut bytes, size));
            }
        }
    }
    let known = paths(old_paths);
    let mut encoder = zstd::Encoder::with_ref_prefix(Vec::new(), LEVEL, &known)?;
    encoder.window_log(WINDOW_LOG)?;
    encoder.set_pledged_src_size(Some(bytes.len() as u64))?;
    encoder.write_all(&bytes)?;
    encoder.finish()
}

pub(crate) fn read(packed: impl io::BufRead, old_paths: &[String]) -> io::Result<Tree<Recipe>> {
    let known = paths(old_paths);
    let mut bytes = Vec::new();
    zstd::Decoder::with_ref_prefix(packed, &known)?.take(MAX_LISTING_BYTES).read_to_end(&mut bytes)?;
    let from = &mut bytes.as_slice();
    let names = read_paths(from)?;
    let mut next_old: usize = 0;
    let mut read_old = |from: &mut &[u8]| {
        let old = next_old.checked_add_signed(from.read_varint()?).filter(|old| *old < old_paths.len());
        next_old = old.ok_or_else(|| damaged("it names a file that the old tree lacks"))? + 1;
        io::Result::Ok(next_old - 1)
    };
    let mut tree = Tree::new();
    for path in names {
        let node = match from.read_varint::<u8>()? {
            0 => Node::Folder,
            1 => Node::Link(utf8(read_text(from)?)?),
            2 => Node::HardLink(utf8(read_text(from)?)?),
            kind => {
                let is_executable = from.read_varint::<u8>()? == 1;
                let contents = match kind {
                    3 => Recipe::Same { old: read_old(from)? },
                    4 => Recipe::Steps { old: None, size: from.read_varint()? },
                    5 => Recipe::Steps { old: Some(read_old(from)?), size: from.read_varint()? },
                    _ => return Err(damaged("an entry is of an unknown kind")),
                };
                Node::File { contents, is_executable }
            }
        };
        tree.insert(path, node);
    }
    Ok(tree)
}

fn read_paths(from: &mut &[u8]) -> io::Result<Vec<String>> {
    let mut names = Vec::new();
    let mut path = Vec::new();
    let mut listed_bytes = 0;
    for _ in 0..read_count(from, MAX_ROWS)? {
        path.truncate(path.len() - read_count(from, path.len())?);
        path.extend(read_text(from)?);
        listed_bytes += path.len() as u64;
        if listed_bytes > MAX_LISTING_BYTES {
            return Err(damaged("its paths are too long"));
        }
        names.push(utf8(path.clone())?);
    }
    Ok(names)
}
