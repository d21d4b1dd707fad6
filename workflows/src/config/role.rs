//! The roles that a token or a trust rule can give.

/// Each role may do all that the ones before it may.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum TeamRole {
    Viewer,
    Stager,
    Manager,
    Admin,
}

words!(TeamRole, "a role", Viewer = "viewer", Stager = "stager", Manager = "manager", Admin = "admin");
