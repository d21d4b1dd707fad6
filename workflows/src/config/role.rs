//! The roles that a token or a trust rule can give.

use strum::{Display, EnumMessage, VariantArray};

use crate::words::serde_as_word;

/// Each role may do all that the ones before it may.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Display, EnumMessage, VariantArray)]
#[strum(serialize_all = "lowercase")]
pub enum TeamRole {
    Viewer,
    Stager,
    Manager,
    Admin,
}

serde_as_word!(TeamRole, "a role");
