//! Writing an extension's zip. The same contents give the same bytes on every machine, so staging
//! a folder twice is no change.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::Path;

use flotilla_workflows::{Code, Problem, Result};
use walkdir::WalkDir;
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::manifest;
use super::source::Source;
use crate::package::spool::scratch_failed;
use crate::package::{Spool, bad_package};
use crate::text::unreadable;

const MAX_FILES: usize = 100_000;

fn options() -> SimpleFileOptions {
    SimpleFileOptions::default()
        .last_modified_time(zip::DateTime::default())
        .system(zip::System::Unix)
        .unix_permissions(0o644)
}

fn new_zip() -> Result<ZipWriter<File>> {
    tempfile::tempfile().map(ZipWriter::new).map_err(scratch_failed)
}

/// Zips a folder, leaving out hidden files as Chromium's own packer does.
pub(crate) fn folder(root: &Path) -> Result<Spool> {
    let real_root = root.canonicalize().map_err(unreadable(root))?;
    let is_hidden =
        |found: &walkdir::DirEntry| found.depth() > 0 && found.file_name().to_string_lossy().starts_with('.');
    let mut files = Vec::new();
    for found in WalkDir::new(root).follow_links(true).into_iter().filter_entry(|found| !is_hidden(found)) {
        let found = found.map_err(|cause| Problem::input("unreadable_file", cause))?;
        let path = found.path();
        if !path.canonicalize().map_err(unreadable(path))?.starts_with(&real_root) {
            return Err(bad_package(format!("{} is a link to something outside the folder", path.display())));
        }
        if found.file_type().is_file() {
            let parts: Option<Vec<&str>> =
                path.strip_prefix(root).into_iter().flatten().map(|part| part.to_str()).collect();
            let name = parts
                .ok_or_else(|| bad_package(format!("the name of {} is not UTF-8", path.display())))?
                .join("/");
            files.push((name, path.to_owned()));
        }
        if files.len() > MAX_FILES {
            return Err(Problem::input(Code::TooLarge, format!("it holds more than {MAX_FILES} files")));
        }
    }
    files.sort();

    let mut zip = new_zip()?;
    for (name, path) in files {
        zip.start_file(name, options()).map_err(scratch_failed)?;
        io::copy(&mut File::open(&path).map_err(unreadable(&path))?, &mut zip).map_err(scratch_failed)?;
    }
    let mut file = zip.finish().map_err(scratch_failed)?;
    file.rewind().map_err(scratch_failed)?;
    Spool::fill(file)
}

/// Copies a zip, with another manifest.
pub(super) fn with_manifest(source: &mut Source, text: &str) -> Result<File> {
    let mut zip = new_zip()?;
    zip.start_file(manifest::PATH, options()).map_err(scratch_failed)?;
    zip.write_all(text.as_bytes()).map_err(scratch_failed)?;
    let others = source.files().filter(|path| *path != manifest::PATH).map(|path| source.entries[path]);
    for index in BTreeSet::from_iter(others) {
        source.archive.by_index(index).and_then(|entry| zip.raw_copy_file(entry)).map_err(bad_package)?;
    }
    zip.finish().map_err(scratch_failed)
}
