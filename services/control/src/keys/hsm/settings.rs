//! The `[hsm]` table of the config file.

use std::collections::BTreeSet;
use std::fmt;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What a key is for. Each asks something else of a device.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum KeyUse {
    Ledger,
    Tuf,
    Extensions,
    /// Every component that is not an extension.
    Components,
}

impl KeyUse {
    pub(crate) const ALL: [Self; 4] = [Self::Ledger, Self::Tuf, Self::Extensions, Self::Components];

    pub(crate) fn is_rsa(self) -> bool {
        match self {
            Self::Extensions => true,
            Self::Ledger | Self::Tuf | Self::Components => false,
        }
    }
}

impl fmt::Display for KeyUse {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ledger => "ledger",
            Self::Tuf => "tuf",
            Self::Extensions => "extensions",
            Self::Components => "components",
        })
    }
}

/// It stays out of the ledger, since each machine may reach the keys in its own way.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct HsmSettings {
    /// The maker's PKCS #11 library.
    pub(crate) module: PathBuf,
    /// The label of the token.
    pub(crate) token: String,
    pub(crate) pin_file: Option<PathBuf>,
    /// Which new keys are made in the device.
    #[serde(default = "every_use")]
    pub(crate) keys: BTreeSet<KeyUse>,
}

fn every_use() -> BTreeSet<KeyUse> {
    KeyUse::ALL.into()
}
