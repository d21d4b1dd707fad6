//! The roles that a token, a group or a trust rule can give.

use strum::{Display, EnumMessage, VariantArray};

use crate::words::serde_as_word;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum TeamRole {
    Viewer,
    /// For whoever is on call: it reads, and halts.
    Responder,
    Stager,
    Manager,
    Admin,
}

serde_as_word!(TeamRole, "a role");

impl TeamRole {
    /// Whether it may do all that `other` may. A responder and a stager each lack the other's right.
    pub fn includes(self, other: Self) -> bool {
        match self {
            Self::Viewer | Self::Responder | Self::Stager => other == self || other == Self::Viewer,
            Self::Manager => other != Self::Admin,
            Self::Admin => true,
        }
    }
}
