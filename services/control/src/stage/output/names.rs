//! What the name of a build's file says.

use std::sync::LazyLock;

use flotilla_compat::{Os, Platform, Target, Version};
use regex::bytes::Regex;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Processor {
    Arm64,
    X64,
    Both,
    Other,
}

impl Processor {
    pub(super) fn on(self, os: Os) -> Option<Target> {
        let only = |is_arm| {
            Platform::ALL
                .iter()
                .find(|one| one.os() == os && one.is_arm() == is_arm)
                .map(|one| Target::Only(*one))
        };
        match self {
            Self::Arm64 => only(true),
            Self::X64 => only(false),
            Self::Both => (os == Os::Macos).then_some(Target::MacosUniversal),
            Self::Other => None,
        }
    }
}

/// Last first, since the product's own name comes before what describes the file.
fn words(name: &str) -> Vec<String> {
    let name = name.to_ascii_lowercase().replace("x86_64", "x64").replace("x86-64", "x64");
    name.rsplit(|c: char| !c.is_ascii_alphanumeric()).map(str::to_owned).collect()
}

pub(super) fn os_in(name: &str) -> Option<Os> {
    if name.ends_with(".app.tar.gz") {
        return Some(Os::Macos);
    }
    words(name).iter().find_map(|word| match word.as_str() {
        "darwin" | "mac" | "macos" | "osx" => Some(Os::Macos),
        "linux" | "appimage" => Some(Os::Linux),
        "windows" | "win" | "win32" | "win64" | "nsis" | "msi" => Some(Os::Windows),
        _ => None,
    })
}

pub(super) fn processor_in(name: &str) -> Option<Processor> {
    const OTHERS: [&str; 13] = [
        "i386", "i586", "i686", "ia32", "x86", "arm", "armv", "armhf", "riscv", "ppc", "powerpc", "s390",
        "loong",
    ];
    words(name).iter().find_map(|word| match word.as_str() {
        "arm64" | "aarch64" => Some(Processor::Arm64),
        "x64" | "amd64" | "intel" | "win64" => Some(Processor::X64),
        "universal" | "universal2" | "all" => Some(Processor::Both),
        // A version may have that number too.
        "386" if name.contains("_386") || name == "386" => Some(Processor::Other),
        other => {
            let has_model = |stem: &str| {
                other
                    .strip_prefix(stem)
                    .is_some_and(|rest| rest.is_empty() || rest.starts_with(|c: char| c.is_ascii_digit()))
            };
            OTHERS.into_iter().any(has_model).then_some(Processor::Other)
        }
    })
}

/// A dash may also lead on to the processor, so only the usual words count as a pre-release.
pub(super) fn version_in(name: &str) -> Option<Version> {
    static VERSION: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?-u)[0-9]+\.[0-9]+\.[0-9]+([-~](alpha|beta|rc|pre|preview|dev|next|nightly|canary)(\.?[0-9]+)*)?(\+[0-9]+)?").ok()
    });
    let found = VERSION.as_ref()?.find(name.as_bytes())?;
    name[found.range()].replace('~', "-").parse().ok()
}

/// Whether nothing in a file's name says that it is of another version.
pub(super) fn is_of(name: &str, version: &Version) -> bool {
    let Some(own) = version_in(name) else { return true };
    let has_more = version.as_str().len() > own.as_str().len();
    own == *version
        || (has_more
            && own.numbers()[..3] == version.numbers()[..3]
            && name.replace('~', "-").contains(version.as_str()))
}
