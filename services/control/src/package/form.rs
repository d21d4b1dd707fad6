//! What a file's name says that it is, and what its first bytes say.

use std::fmt;

use flotilla_compat::Os;
use flotilla_workflows::FileName;

use super::format::{Compression, Format};
use super::program::Program;

/// How much of a file is read to tell what it is.
pub(super) const HEAD_BYTES: u64 = 4096;

/// A form that staging knows by its extension.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Form {
    Archive(Archive),
    Installer(Installer),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Archive {
    Zip,
    Tar(Option<Compression>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Installer {
    Dmg,
    Pkg,
    Exe,
    Msi,
    Msix,
    AppImage,
    Deb,
    Rpm,
    Pacman,
}

pub(crate) const TAR_GZ: Archive = Archive::Tar(Some(Compression::Gzip));

/// Those that every client of a plain archive reads come first.
pub(super) const ARCHIVES: &[Form] = &[
    Form::Archive(TAR_GZ),
    Form::Archive(Archive::Zip),
    Form::Archive(Archive::Tar(Some(Compression::Xz))),
    Form::Archive(Archive::Tar(Some(Compression::Bzip2))),
    Form::Archive(Archive::Tar(Some(Compression::Zstd))),
];

/// The first extension of each is the usual one.
const EXTENSIONS: [(&str, Form); 15] = [
    ("zip", Form::Archive(Archive::Zip)),
    ("tar", Form::Archive(Archive::Tar(None))),
    ("tar.gz tgz", Form::Archive(TAR_GZ)),
    ("tar.xz txz", Form::Archive(Archive::Tar(Some(Compression::Xz)))),
    ("tar.bz2 tbz tbz2", Form::Archive(Archive::Tar(Some(Compression::Bzip2)))),
    ("tar.zst tzst", Form::Archive(Archive::Tar(Some(Compression::Zstd)))),
    ("dmg", Form::Installer(Installer::Dmg)),
    ("pkg mpkg", Form::Installer(Installer::Pkg)),
    ("exe", Form::Installer(Installer::Exe)),
    ("msi", Form::Installer(Installer::Msi)),
    ("msix msixbundle appx appxbundle", Form::Installer(Installer::Msix)),
    ("AppImage", Form::Installer(Installer::AppImage)),
    ("deb", Form::Installer(Installer::Deb)),
    ("rpm", Form::Installer(Installer::Rpm)),
    ("pacman", Form::Installer(Installer::Pacman)),
];

impl Form {
    pub(crate) fn of(name: &FileName) -> Option<Self> {
        let is_named =
            |extensions: &str| extensions.split(' ').any(|extension| name.has_extension(extension));
        EXTENSIONS.into_iter().find(|(extensions, _)| is_named(extensions)).map(|(_, form)| form)
    }

    pub(super) fn extension(self) -> &'static str {
        let own = EXTENSIONS.into_iter().find(|(_, form)| *form == self);
        own.and_then(|(extensions, _)| extensions.split(' ').next()).unwrap_or_default()
    }
}

impl Archive {
    /// Whether `flotilla-install` unpacks it. It places any other file as it is.
    pub(super) fn is_for_installer(self) -> bool {
        self == Self::Zip || self == TAR_GZ
    }

    pub(super) fn format(self) -> Format {
        match self {
            Self::Zip => Format::Zip,
            Self::Tar(None) => Format::Tar,
            Self::Tar(Some(compression)) => Format::Compressed(compression),
        }
    }
}

impl Installer {
    pub(crate) fn os(self) -> Os {
        match self {
            Self::Dmg | Self::Pkg => Os::Macos,
            Self::Exe | Self::Msi | Self::Msix => Os::Windows,
            Self::AppImage | Self::Deb | Self::Rpm | Self::Pacman => Os::Linux,
        }
    }
}

/// What a file's first bytes show it to be.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Look {
    Archive(Format),
    Program(Program),
    Msi,
    Pkg,
    Rpm,
    /// What a checkout holds in place of a file that Git LFS has not fetched.
    LfsPointer,
    /// Such as an error that was saved in place of a download.
    WebPage,
    Text,
    Unknown,
}

impl Look {
    pub(super) fn of(head: &[u8]) -> Self {
        let marks: [(&[u8], Self); 4] = [
            (b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", Self::Msi),
            (b"xar!", Self::Pkg),
            (b"\xed\xab\xee\xdb", Self::Rpm),
            (b"version https://git-lfs.", Self::LfsPointer),
        ];
        if let Some((_, look)) = marks.into_iter().find(|(mark, _)| head.starts_with(mark)) {
            return look;
        }
        if let Some(program) = Program::of(head) {
            return Self::Program(program);
        }
        if let Some(format) = Format::of(head) {
            return Self::Archive(format);
        }
        let start = head.trim_ascii_start();
        let starts_with =
            |tag: &[u8]| start.get(..tag.len()).is_some_and(|own| own.eq_ignore_ascii_case(tag));
        if starts_with(b"<!doctype html") || starts_with(b"<html") {
            Self::WebPage
        } else if head.iter().all(|byte| *byte >= b' ' || byte.is_ascii_whitespace()) {
            Self::Text
        } else {
            Self::Unknown
        }
    }

    /// What to do about a file that looks so, where something else was expected.
    pub(super) fn remedy(&self) -> &'static str {
        match self {
            Self::LfsPointer => "fetch the real file with: git lfs pull",
            Self::WebPage | Self::Text => "a download or a build may have failed; make the file again",
            Self::Unknown => "it may be damaged; make the file again",
            Self::Archive(_) | Self::Program(_) | Self::Msi | Self::Pkg | Self::Rpm => {
                "stage the right file, or give this one the extension of what it is"
            }
        }
    }
}

impl fmt::Display for Look {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Program(program) => return program.fmt(f),
            Self::Archive(Format::Zip) => "a zip",
            Self::Archive(Format::Tar) => "a tar that is not compressed",
            Self::Archive(Format::Asar) => "an asar",
            Self::Archive(Format::Ar) => "a deb, or another ar archive",
            Self::Archive(Format::Compressed(Compression::Gzip)) => "a gzip file",
            Self::Archive(Format::Compressed(Compression::Xz)) => "an xz file",
            Self::Archive(Format::Compressed(Compression::Bzip2)) => "a bzip2 file",
            Self::Archive(Format::Compressed(Compression::Zstd)) => "a zstd file",
            Self::Msi => "an MSI installer",
            Self::Pkg => "a Mac installer package",
            Self::Rpm => "an rpm",
            Self::LfsPointer => "a Git LFS pointer",
            Self::WebPage => "a web page",
            Self::Text => "plain text",
            Self::Unknown => "data of an unknown form",
        })
    }
}
