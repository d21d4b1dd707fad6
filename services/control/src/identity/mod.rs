//! Finding out who someone is: a CI job by its OIDC token, and a person by single sign-on or a session.

pub(crate) mod issuers;
pub(crate) mod presented;
pub(crate) mod session;
pub(crate) mod sign_on;
