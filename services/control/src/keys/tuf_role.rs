//! The roles of TUF, each of which has keys of its own.

use std::fmt;

use tough::schema::RoleType;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TufRole {
    Root,
    Targets,
    Snapshot,
    Timestamp,
}

impl TufRole {
    pub const ALL: [Self; 4] = [Self::Root, Self::Targets, Self::Snapshot, Self::Timestamp];

    pub(super) fn kind(self) -> RoleType {
        match self {
            Self::Root => RoleType::Root,
            Self::Targets => RoleType::Targets,
            Self::Snapshot => RoleType::Snapshot,
            Self::Timestamp => RoleType::Timestamp,
        }
    }
}

impl fmt::Display for TufRole {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.kind().fmt(f)
    }
}
