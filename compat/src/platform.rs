//! The platforms that clients run on, and the spellings that toolchains use for them.

use std::fmt;
use std::str::FromStr;

use crate::text::{ParseError, listed, serde_as_text};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Os {
    Macos,
    Linux,
    Windows,
}

impl Os {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Macos => "macos",
            Self::Linux => "linux",
            Self::Windows => "windows",
        }
    }
}

impl FromStr for Os {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match recognise(&format!("{}-x64", text.trim())) {
            Some(Target::Only(platform)) => Ok(platform.os()),
            _ => Err(ParseError::new(text, "an operating system", "use macos, linux or windows")),
        }
    }
}

impl fmt::Display for Os {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

serde_as_text!(Os);

/// What one client runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Platform {
    MacosArm64,
    MacosX64,
    LinuxArm64,
    LinuxX64,
    WindowsArm64,
    WindowsX64,
}

impl Platform {
    pub const ALL: &[Self] = &[
        Self::MacosArm64,
        Self::MacosX64,
        Self::LinuxArm64,
        Self::LinuxX64,
        Self::WindowsArm64,
        Self::WindowsX64,
    ];

    pub fn os(self) -> Os {
        match self {
            Self::MacosArm64 | Self::MacosX64 => Os::Macos,
            Self::LinuxArm64 | Self::LinuxX64 => Os::Linux,
            Self::WindowsArm64 | Self::WindowsX64 => Os::Windows,
        }
    }

    pub fn is_arm(self) -> bool {
        matches!(self, Self::MacosArm64 | Self::LinuxArm64 | Self::WindowsArm64)
    }

    /// Names several platforms for a person.
    pub fn describe(platforms: &[Self]) -> String {
        if platforms.len() == Self::ALL.len() { "all platforms".to_owned() } else { listed(platforms) }
    }
}

/// What one file runs on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Target {
    // Declared from the most specific to the least: the lowest target that serves a platform wins.
    Only(Platform),
    MacosUniversal,
    Any,
}

impl Target {
    pub fn serves(self, platform: Platform) -> bool {
        match self {
            Self::Only(only) => only == platform,
            Self::MacosUniversal => platform.os() == Os::Macos,
            Self::Any => true,
        }
    }

    pub fn platforms(self) -> impl Iterator<Item = Platform> {
        Platform::ALL.iter().copied().filter(move |platform| self.serves(*platform))
    }
}

/// Reads Rust and Go triples, and Node, Tauri and Chromium pairs, by the words in them.
fn recognise(text: &str) -> Option<Target> {
    let text = text.trim().to_ascii_lowercase().replace("x86_64", "x64").replace("x86-64", "x64");
    let mut os = None;
    let mut arch = None;
    for word in text.split(['-', '_', '/', ' ']) {
        let repeated = match word {
            "any" | "all" if word == text => return Some(Target::Any),
            "macos" | "mac" | "darwin" | "osx" | "macosx" => os.replace(Os::Macos).is_some(),
            "linux" => os.replace(Os::Linux).is_some(),
            "windows" | "win" | "win32" => os.replace(Os::Windows).is_some(),
            "win64" | "linux64" => return recognise(&text.replace("64", "-x64")),
            "arm64" | "aarch64" => arch.replace("arm64").is_some(),
            "x64" | "amd64" | "intel" => arch.replace("x64").is_some(),
            "universal" | "universal2" | "all" => arch.replace("universal").is_some(),
            // Go's level of a processor, as in linux_arm64_v8.0.
            _ if arch.is_some()
                && word.strip_prefix('v').is_some_and(|level| level.parse::<f32>().is_ok()) =>
            {
                false
            }
            "apple" | "pc" | "unknown" | "gnu" | "musl" | "msvc" => false,
            _ => return None,
        };
        if repeated {
            return None;
        }
    }
    match (os?, arch?) {
        (os, "universal") => (os == Os::Macos).then_some(Target::MacosUniversal),
        (os, arch) => {
            let fits = |platform: &Platform| platform.os() == os && platform.is_arm() == (arch == "arm64");
            Platform::ALL.iter().copied().find(fits).map(Target::Only)
        }
    }
}

impl FromStr for Target {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        recognise(text).ok_or_else(|| {
            ParseError::new(
                text,
                "a platform",
                format!("use {}, macos-universal or any", listed(Platform::ALL)),
            )
        })
    }
}

impl FromStr for Platform {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        match recognise(text) {
            Some(Target::Only(platform)) => Ok(platform),
            _ => Err(ParseError::new(text, "a platform", format!("use one of {}", listed(Self::ALL)))),
        }
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}-{}", self.os().as_str(), if self.is_arm() { "arm64" } else { "x64" })
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Only(platform) => platform.fmt(f),
            Self::MacosUniversal => f.write_str("macos-universal"),
            Self::Any => f.write_str("any"),
        }
    }
}

serde_as_text!(Platform);
serde_as_text!(Target);
