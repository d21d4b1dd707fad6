use std::env::consts::EXE_SUFFIX;
use std::io::{Cursor, Write};
use std::path::Path;
use std::sync::LazyLock;

use zip::write::SimpleFileOptions;

/// The sample app's name in a package.
pub(crate) const APP: &str = if cfg!(windows) { "bin/app.exe" } else { "bin/app" };

static SAMPLE_APP: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let path = Path::new(super::INSTALLER).with_file_name(format!("examples/sample_app{EXE_SUFFIX}"));
    std::fs::read(path).expect("the sample app is built by: cargo test -p flotilla-install")
});

#[derive(Clone, Copy)]
pub(crate) enum Entry<'a> {
    File(&'a str, &'a [u8]),
    Folder(&'a str),
    Link(&'a str, &'a str),
}

/// Written as a stream, with each size after its data, as `ditto` does.
pub(crate) fn zip(entries: &[Entry]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new_stream(Cursor::new(Vec::new()));
    let options = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
    for entry in entries {
        match *entry {
            Entry::File(name, bytes) => {
                zip.start_file(name, options.unix_permissions(0o755)).unwrap();
                zip.write_all(bytes).unwrap();
            }
            Entry::Folder(name) => zip.add_directory(name, options).unwrap(),
            Entry::Link(name, target) => zip.add_symlink(name, target, options).unwrap(),
        }
    }
    zip.finish().unwrap().into_inner().into_inner()
}

pub(super) fn sample_app(version: &str, conduct: &str) -> Vec<u8> {
    zip(&[
        Entry::File(APP, &SAMPLE_APP),
        Entry::File("bin/app.txt", format!("{version} {conduct}").as_bytes()),
    ])
}
