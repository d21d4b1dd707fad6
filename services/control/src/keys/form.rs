//! Which form of key each kind of component has.

use flotilla_workflows::Kind;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum KeyForm {
    Ed25519,
    /// An Ed25519 key that its users keep, and are shown, as minisign writes it.
    Minisign,
    /// It signs CRX files, and gives an extension its id.
    Rsa,
}

impl KeyForm {
    pub(crate) fn of(kind: Kind) -> Self {
        match kind {
            Kind::App | Kind::Bundle | Kind::Cli | Kind::Electron | Kind::Velopack | Kind::Resource => {
                Self::Ed25519
            }
            Kind::Tauri => Self::Minisign,
            Kind::Crx => Self::Rsa,
        }
    }

    pub(crate) fn is_ed25519(self) -> bool {
        match self {
            Self::Ed25519 | Self::Minisign => true,
            Self::Rsa => false,
        }
    }
}
