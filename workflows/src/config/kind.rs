//! The kinds of component, and the one table of what each kind and its clients can do.

use flotilla_compat::{CHROMIUM, Comparator, Os, Platform};
use strum::{Display, EnumMessage, VariantArray};

use super::abilities::{Abilities, Excluding, OlderSystems, PlacedBy, Sharing, Urging};
use crate::words::serde_as_word;

/// What a component is, which picks its package checks and its feeds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum Kind {
    App,
    Crx,
    Bundle,
    Cli,
    Electron,
    Tauri,
    Velopack,
    /// It has no feed: builds pin it.
    Resource,
}

serde_as_word!(Kind, "a kind");

/// One row of the table.
struct Traits {
    /// Its key gives it an id, by which browsers know it.
    is_extension: bool,
    /// Its files are programs, which macOS and Windows want signed.
    is_signed_by_os: bool,
    /// The settings of a component that only this kind may have.
    settings: &'static [&'static str],
    on_macos: Abilities,
    on_windows: Abilities,
    on_linux: Abilities,
}

const SPARKLE: Abilities = Abilities {
    excluding: Excluding::AnyRange,
    urging: Urging::Enforced,
    ..Abilities::silent("Sparkle", Comparator::Sparkle, Sharing::Apart, PlacedBy::OwnGroups)
};
const WINSPARKLE: Abilities = Abilities {
    excluding: Excluding::BelowMinimum,
    urging: Urging::Enforced,
    ..Abilities::silent("WinSparkle", Comparator::WinSparkle, Sharing::Apart, PlacedBy::Nothing)
};
const BUNDLE_UPDATER: Abilities = Abilities {
    urging: Urging::Stated,
    ..Abilities::silent("the bundle updater", Comparator::Chromium, Sharing::Newest, PlacedBy::Nothing)
};
const CLI_UPDATER: Abilities = Abilities {
    urging: Urging::Stated,
    ..Abilities::silent("the CLI's updater", Comparator::Semver, Sharing::Newest, PlacedBy::Nothing)
};
const ELECTRON_UPDATER: Abilities = Abilities {
    older_systems: OlderSystems::GetNothing,
    excluding: Excluding::BelowMinimum,
    urging: Urging::Stated,
    ..Abilities::silent("electron-updater", Comparator::Semver, Sharing::Common, PlacedBy::Header)
};
const TAURI_UPDATER: Abilities = Abilities {
    older_systems: OlderSystems::TakeIt,
    keeps_its_type: true,
    urging: Urging::Stated,
    ..Abilities::silent("Tauri's updater", Comparator::SemverWithBuild, Sharing::Newest, PlacedBy::Nothing)
};
const VELOPACK: Abilities = Abilities {
    older_systems: OlderSystems::TakeIt,
    may_go_down: true,
    ..Abilities::silent("Velopack", Comparator::Semver, Sharing::Apart, PlacedBy::Header)
};
const BROWSER: Abilities = Abilities {
    client: "Chromium",
    comparator: Some(Comparator::Chromium),
    reports_version: true,
    reports: &[CHROMIUM],
    sharing: Sharing::Apart,
    placed_by: PlacedBy::Cookie,
    can_be_repacked: true,
    older_systems: OlderSystems::KeepTheirLast,
    keeps_its_type: false,
    may_go_down: false,
    excluding: Excluding::Nothing,
    urging: Urging::Impossible,
};
const PERSON: Abilities = Abilities::without_updater("a person downloading it");
const BUILD: Abilities = Abilities::without_updater("a build");

impl Traits {
    /// No settings of its own, and the same client on every system.
    const fn plain(client: Abilities) -> Self {
        Self {
            is_extension: false,
            is_signed_by_os: true,
            settings: &[],
            on_macos: client,
            on_windows: client,
            on_linux: client,
        }
    }
}

impl Kind {
    const fn traits(self) -> Traits {
        match self {
            Self::App => Traits {
                is_extension: false,
                is_signed_by_os: true,
                settings: &["build", "signed_feed", "public_key"],
                on_macos: SPARKLE,
                on_windows: WINSPARKLE,
                on_linux: PERSON,
            },
            Self::Crx => Traits {
                is_extension: true,
                is_signed_by_os: false,
                settings: &["extension_id", "pin"],
                ..Traits::plain(BROWSER)
            },
            Self::Bundle => {
                Traits { settings: &["executable", "public_key"], ..Traits::plain(BUNDLE_UPDATER) }
            }
            Self::Cli => Traits {
                settings: &["executable", "one_file", "public_key", "install"],
                ..Traits::plain(CLI_UPDATER)
            },
            Self::Electron => Traits {
                // There, each processor has a feed of its own.
                on_linux: Abilities { sharing: Sharing::Apart, keeps_its_type: true, ..ELECTRON_UPDATER },
                ..Traits::plain(ELECTRON_UPDATER)
            },
            Self::Tauri => Traits { settings: &["public_key"], ..Traits::plain(TAURI_UPDATER) },
            Self::Velopack => Traits::plain(VELOPACK),
            Self::Resource => Traits { is_signed_by_os: false, ..Traits::plain(BUILD) },
        }
    }

    /// What its clients can report and obey on a platform.
    pub fn abilities(self, platform: Platform) -> Abilities {
        match platform.os() {
            Os::Macos => self.traits().on_macos,
            Os::Windows => self.traits().on_windows,
            Os::Linux => self.traits().on_linux,
        }
    }

    /// Whether browsers know it by an extension id.
    pub fn is_extension(self) -> bool {
        self.traits().is_extension
    }

    /// Whether its installed clients have the component's Ed25519 key built in, and take nothing that another signs.
    pub fn has_key_built_in(self) -> bool {
        self.traits().settings.contains(&"public_key")
    }

    pub(crate) fn is_signed_by_os(self) -> bool {
        self.traits().is_signed_by_os
    }

    /// The kinds that may have a setting which is not for every component.
    pub(super) fn with_setting(setting: &str) -> Vec<Self> {
        Self::VARIANTS.iter().copied().filter(|kind| kind.traits().settings.contains(&setting)).collect()
    }
}
