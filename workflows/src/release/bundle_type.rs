//! The types in which Electron and Tauri apps are installed. An install updates only from a file of its own type.

use flotilla_compat::Os;
use strum::{Display, IntoStaticStr};

use super::file::{File, Role};

/// Each is spelt as Tauri's updater sends it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum BundleType {
    App,
    Nsis,
    Msi,
    AppImage,
    Deb,
    Rpm,
    Pacman,
}

impl BundleType {
    /// `None` for a file that no install on that system updates from.
    pub fn of(file: &File, os: Os) -> Option<Self> {
        let is_payload = match file.role {
            Role::Update => true,
            Role::Download => false,
            Role::Delta | Role::Blockmap | Role::InstallerCopy => return None,
        };
        // Of an installer in a zip, staging has noted the name.
        let name =
            file.details.executable.as_deref().filter(|_| os == Os::Windows).unwrap_or(file.name.as_str());
        match Self::of_name(name, os) {
            None if is_payload && os == Os::Macos => Some(Self::App),
            None if is_payload && os == Os::Linux => Some(Self::AppImage),
            named => named,
        }
    }

    pub fn of_name(name: &str, os: Os) -> Option<Self> {
        let endings: &[(&str, Self)] = match os {
            Os::Macos => &[(".app.tar.gz", Self::App)],
            Os::Windows => &[
                (".exe", Self::Nsis),
                (".nsis.zip", Self::Nsis),
                (".msi", Self::Msi),
                (".msi.zip", Self::Msi),
            ],
            Os::Linux => &[
                (".appimage", Self::AppImage),
                (".appimage.tar.gz", Self::AppImage),
                (".deb", Self::Deb),
                (".rpm", Self::Rpm),
                (".pacman", Self::Pacman),
            ],
        };
        let name = name.to_ascii_lowercase();
        endings.iter().find(|(ending, _)| name.ends_with(ending)).map(|(_, own)| *own)
    }
}
