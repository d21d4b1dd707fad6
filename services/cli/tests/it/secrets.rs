//! Staging refuses a package that holds a secret.
