//! A build lane that a policy demands.

use std::fmt;
use std::str::FromStr;

use flotilla_compat::{Name, ParseError, serde_as_text};
use strum::{Display, EnumMessage, VariantArray};

use crate::words::serde_as_word;

/// What the operating system's own code signing says of a lane's files.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum OsSigning {
    #[default]
    Unsigned,
    Signed,
    #[strum(to_string = "notarized", serialize = "notarised")]
    Notarized,
}

serde_as_word!(OsSigning, "a signing status");

/// Written like `linux` or `macos:notarized`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Lane {
    pub name: Name,
    /// The least that it needs.
    pub signing: OsSigning,
}

impl FromStr for Lane {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (name, signing) = text.split_once(':').unwrap_or((text, "unsigned"));
        Ok(Self { name: name.trim().parse()?, signing: signing.trim().parse()? })
    }
}

impl fmt::Display for Lane {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.signing {
            OsSigning::Unsigned => self.name.fmt(f),
            OsSigning::Signed | OsSigning::Notarized => write!(f, "{}:{}", self.name, self.signing),
        }
    }
}

serde_as_text!(Lane);
