//! Programs, installers and archives that have the marks of real ones.

use std::io::{Cursor, Write};

use zip::write::SimpleFileOptions;

use super::Product;

pub(crate) const PNG: &[u8] =
    b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x02\0\0\0\x90\x77\x53\xde\
    \0\0\0\x0cIDAT\x78\x9c\x63\x60\x64\x62\x06\0\0\x0e\0\x07\xd7\x6f\xe4\x78\0\0\0\0IEND\xae\x42\x60\x82";

/// The header of a program for a platform, or for `macos-universal`.
pub(crate) fn program(platform: &str) -> Vec<u8> {
    let mach_o = |processor: u8| [0xcf, 0xfa, 0xed, 0xfe, processor, 0, 0, 1].to_vec();
    let elf = |processor: u8| [&b"\x7fELF\x02\x01\x01"[..], &[0; 9], &[2, 0, processor, 0, 1]].concat();
    let pe = |processor: u8| [&b"MZ"[..], &[0; 58], b"\x40\0\0\0PE\0\0\x64", &[processor]].concat();
    let mut header = match platform {
        "macos-x64" => mach_o(7),
        "macos-arm64" => mach_o(12),
        "macos-universal" => {
            [&b"\xca\xfe\xba\xbe\0\0\0\x02\x01\0\0\x07"[..], &[0; 16], b"\x01\0\0\x0c"].concat()
        }
        "linux-x64" => elf(62),
        "linux-arm64" => elf(183),
        "windows-x64" => pe(0x86),
        "windows-arm64" => pe(0xaa),
        _ => panic!("no header for {platform}"),
    };
    header.resize(128, 0);
    header
}

/// What the name's extension says, around `content`. It is for x64 unless the name says `arm64`.
pub(crate) fn installer(name: &str, content: impl AsRef<[u8]>) -> Vec<u8> {
    let content = content.as_ref();
    let processor = if name.contains("arm64") { "arm64" } else { "x64" };
    let start = match name.rsplit('.').next().unwrap() {
        "dmg" => return [content, b"koly", &[0; 508]].concat(),
        "exe" => program(&format!("windows-{processor}")),
        "AppImage" => program(&format!("linux-{processor}")),
        "deb" => format!("!<arch>\n{:48}{:<10}`\n", "debian-binary", content.len()).into_bytes(),
        "rpm" => b"\xed\xab\xee\xdb".to_vec(),
        "msi" => b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1".to_vec(),
        "pkg" => b"xar!".to_vec(),
        other => panic!("no installer ends in {other}"),
    };
    [&start, content].concat()
}

#[derive(Clone)]
pub(crate) enum Item {
    File(Vec<u8>),
    /// A file with its execute bit.
    Program(Vec<u8>),
    Link(&'static str),
}

pub(crate) type Items = Vec<(String, Item)>;

pub(crate) fn file(path: &str, bytes: impl AsRef<[u8]>) -> (String, Item) {
    (path.to_owned(), Item::File(bytes.as_ref().to_vec()))
}

pub(crate) fn executable(path: &str, bytes: impl AsRef<[u8]>) -> (String, Item) {
    (path.to_owned(), Item::Program(bytes.as_ref().to_vec()))
}

pub(crate) fn link(path: &str, target: &'static str) -> (String, Item) {
    (path.to_owned(), Item::Link(target))
}

/// `Acme.app`, with its `Info.plist` first and its program second. `keys` is XML for that list.
pub(crate) fn app(platform: &str, version: &str, keys: &str) -> Items {
    let own = ["CFBundleVersion", "CFBundleShortVersionString"].map(|name| plist_key(name, version));
    vec![
        file("Acme.app/Contents/Info.plist", format!("<plist><dict>{}{keys}</dict></plist>", own.concat())),
        executable("Acme.app/Contents/MacOS/Acme", program(platform)),
    ]
}

pub(crate) fn plist_key(name: &str, text: &str) -> String {
    format!("<key>{name}</key><string>{text}</string>")
}

/// A zip or a tar, as the name's extension says.
pub(crate) fn archive(name: &str, items: &[(String, Item)]) -> Vec<u8> {
    match name.rsplit('.').next().unwrap() {
        "zip" => zip(items),
        "tar" => tar(items),
        "gz" => {
            let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
            packed.write_all(&tar(items)).unwrap();
            packed.finish().unwrap()
        }
        "bz2" => {
            let mut packed = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
            packed.write_all(&tar(items)).unwrap();
            packed.finish().unwrap()
        }
        other => panic!("no archive ends in {other}"),
    }
}

fn mode(item: &Item) -> u32 {
    if matches!(item, Item::File(_)) { 0o644 } else { 0o755 }
}

fn zip(items: &[(String, Item)]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, item) in items {
        let stored = SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored);
        match item {
            Item::File(bytes) | Item::Program(bytes) => {
                zip.start_file(path, stored.unix_permissions(mode(item))).unwrap();
                zip.write_all(bytes).unwrap();
            }
            Item::Link(target) => zip.add_symlink(path, target, stored).unwrap(),
        }
    }
    zip.finish().unwrap().into_inner()
}

fn tar(items: &[(String, Item)]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (path, item) in items {
        let mut header = tar::Header::new_gnu();
        // The library's own setter would tidy the path.
        header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
        let bytes = match item {
            Item::File(bytes) | Item::Program(bytes) => &bytes[..],
            Item::Link(target) => {
                header.set_entry_type(tar::EntryType::Symlink);
                header.set_link_name(target).unwrap();
                &[]
            }
        };
        header.set_mode(mode(item));
        header.set_size(bytes.len() as u64);
        header.set_cksum();
        tar.append(&header, bytes).unwrap();
    }
    tar.into_inner().unwrap()
}

impl Product {
    pub(crate) fn write_installer(&self, name: &str, content: impl AsRef<[u8]>) {
        self.write(name, installer(name, content));
    }

    pub(crate) fn write_archive(&self, name: &str, items: &[(String, Item)]) {
        self.write(name, archive(name, items));
    }

    /// A component of each kind, named after it, on every platform.
    pub(crate) fn of_every_kind() -> Self {
        let platforms =
            ["macos", "linux", "windows"].map(|os| format!("'{os}-arm64', '{os}-x64'")).join(", ");
        let components = ["app", "bundle", "cli", "crx", "electron", "resource", "tauri"]
            .map(|kind| format!("components.{kind} = {{ kind = '{kind}', platforms = [{platforms}] }}\n"));
        let product = Self::empty();
        let head =
            format!("product = 'acme'\nbase_url = '{}'\nsite = 'public'\nchannels = ['alpha']\n", Self::BASE);
        product.write("flotilla.toml", head + &components.concat());
        product.ok("init");
        product
    }
}
