//! Staging refuses most of these archives, so they are tested here, below it.

use std::fs;
use std::io::{self, Cursor, Read};

use flate2::write::GzEncoder;
use flotilla_compat::Target;
use flotilla_signing::Digest;
use flotilla_workflows::Role;
use zip::write::SimpleFileOptions;

use super::*;

#[derive(Clone, Copy)]
enum Entry {
    File(&'static str),
    Zeros(&'static str, u64),
    Link(&'static str, &'static str),
    HardLink(&'static str, &'static str),
}

fn zip(entries: &[Entry]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default();
    for entry in entries {
        match *entry {
            Entry::File(name) => zip.start_file(name, options).unwrap(),
            Entry::Zeros(name, size) => {
                zip.start_file(name, options).unwrap();
                io::copy(&mut io::repeat(0).take(size), &mut zip).unwrap();
            }
            Entry::Link(name, target) | Entry::HardLink(name, target) => {
                zip.add_symlink(name, target, options).unwrap()
            }
        }
    }
    zip.finish().unwrap().into_inner()
}

fn tar_gz(entries: &[Entry]) -> Vec<u8> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::default()));
    for entry in entries {
        let (name, kind, size, target) = match *entry {
            Entry::File(name) => (name, tar::EntryType::Regular, 0, ""),
            Entry::Zeros(name, size) => (name, tar::EntryType::Regular, size, ""),
            Entry::Link(name, target) => (name, tar::EntryType::Symlink, 0, target),
            Entry::HardLink(name, target) => (name, tar::EntryType::Link, 0, target),
        };
        // Written raw, since the builder would refuse a bad name itself.
        let mut header = tar::Header::new_gnu();
        header.as_old_mut().name[..name.len()].copy_from_slice(name.as_bytes());
        header.as_old_mut().linkname[..target.len()].copy_from_slice(target.as_bytes());
        header.set_entry_type(kind);
        header.set_size(size);
        header.set_mode(0o6777);
        header.set_cksum();
        tar.append(&header, io::repeat(0).take(size)).unwrap();
    }
    tar.into_inner().unwrap().finish().unwrap()
}

/// Unpacks the entries in both formats, and checks that nothing appeared beside the folder.
fn unpacked(entries: &[Entry]) -> [(tempfile::TempDir, Result<()>); 2] {
    [("a.zip", zip(entries)), ("a.tar.gz", tar_gz(entries))].map(|(name, bytes)| {
        let place = tempfile::tempdir().unwrap();
        let archive = place.path().join(name);
        let into = place.path().join("into");
        fs::write(&archive, &bytes).unwrap();
        fs::write(place.path().join("secret"), "kept").unwrap();
        fs::create_dir(&into).unwrap();
        let file = flotilla_workflows::File::new(
            Target::Any,
            Role::Update,
            name.parse().unwrap(),
            Digest::of(&bytes),
            bytes.len() as u64,
        );
        let result = unpack(&archive, &Package::of(&file), &into);
        assert_eq!(fs::read_dir(place.path()).unwrap().count(), 3);
        assert_eq!(fs::read_to_string(place.path().join("secret")).unwrap(), "kept");
        (place, result)
    })
}

#[test]
fn an_archive_that_escapes_its_folder_is_refused() {
    use self::Entry::{File, HardLink, Link};
    let cases: [&[Entry]; 10] = [
        &[File("../secret")],
        &[File("a/../../secret")],
        &[File("..\\secret")],
        &[File("C:/secret")],
        &[Link("out", "..")],
        &[Link("out", "../nothing")],
        &[Link("out", "/")],
        &[Link("out", ".."), File("out/secret")],
        &[Link("a/up", ".."), Link("out", "a/up/../secret")],
        &[HardLink("out", "../secret")],
    ];
    for (index, entries) in cases.iter().enumerate() {
        for (_, result) in unpacked(entries) {
            assert_eq!(result.unwrap_err().code, "bad_package", "case {index}");
        }
    }
    assert!(inside(Path::new("into"), "/secret").is_err());
}

#[test]
fn an_archive_that_expands_without_bound_is_refused() {
    for (place, result) in unpacked(&[Entry::Zeros("bomb", 100 << 20)]) {
        assert!(result.unwrap_err().message.contains("expands to more than"));
        assert!(!place.path().join("into/bomb").exists());
    }
}

#[test]
#[cfg(unix)]
fn the_links_of_a_mac_framework_are_kept_and_setuid_is_not() {
    use std::os::unix::fs::PermissionsExt;
    let entries = [
        Entry::Link("F/Versions/Current", "A"),
        Entry::Link("F/lib", "Versions/Current/lib"),
        Entry::Link("bin/lib", "../F/lib"),
        Entry::Zeros("./F/Versions/A/lib", 5),
    ];
    for (place, result) in unpacked(&entries) {
        result.unwrap();
        let found = fs::metadata(place.path().join("into/bin/lib")).unwrap();
        assert_eq!((found.len(), found.permissions().mode() & 0o7000), (5, 0));
    }
}

#[test]
fn a_file_and_a_folder_of_one_name_are_the_packages_fault() {
    for entries in [[Entry::File("a"), Entry::File("a/b")], [Entry::File("a/b"), Entry::File("a")]] {
        for (_, result) in unpacked(&entries) {
            assert_eq!(result.unwrap_err().code, "bad_package");
        }
    }
}
