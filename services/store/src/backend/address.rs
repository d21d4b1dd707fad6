//! Naming a store.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use flotilla_workflows::{Problem, Result};

use super::Store;
use super::directory::Directory;
use super::s3::{Bucket, Credentials};
use super::typed_path::typed_path;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    Folder(PathBuf),
    /// The prefix is empty, or ends in a slash.
    S3 {
        bucket: String,
        prefix: String,
    },
}

impl Address {
    /// Reads `s3://bucket/prefix`, or a path that starts from `base`.
    pub fn parse(text: &str, base: &Path) -> Result<Self> {
        let bad = || {
            Problem::input("bad_config", "a store or site is a folder, or s3://bucket/prefix")
                .hint("a login or another endpoint goes in the AWS_* variables")
        };
        let Some((scheme, rest)) = text.trim().split_once("://") else {
            return if text.trim().is_empty() {
                Err(bad())
            } else {
                typed_path(text, base).map(Self::Folder)
            };
        };
        let mut parts = rest.split('/').filter(|part| !part.is_empty());
        let is_bucket = |name: &&str| name.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        let bucket =
            parts.next().filter(is_bucket).filter(|_| scheme.eq_ignore_ascii_case("s3")).ok_or_else(bad)?;
        Ok(Self::S3 { bucket: bucket.to_owned(), prefix: parts.flat_map(|part| [part, "/"]).collect() })
    }

    pub fn open(&self, credentials: Credentials) -> Result<Store> {
        Ok(match self {
            Self::Folder(path) => Arc::new(Directory::new(path.clone())),
            Self::S3 { bucket, prefix } => Arc::new(Bucket::connect(bucket, prefix, credentials)?),
        })
    }

    /// How a config in any folder would name it.
    pub fn as_setting(&self) -> String {
        match self {
            Self::Folder(path) => resolved(path).display().to_string(),
            Self::S3 { bucket, prefix } => format!("s3://{bucket}/{prefix}").trim_end_matches('/').to_owned(),
        }
    }

    /// Whether `other` is this place, or inside it.
    pub fn contains(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Folder(outer), Self::Folder(inner)) => resolved(inner).starts_with(resolved(outer)),
            (Self::S3 { bucket, prefix }, Self::S3 { bucket: other, prefix: inner }) => {
                bucket == other && inner.starts_with(prefix)
            }
            _ => false,
        }
    }
}

/// The real place of a path that may not exist yet.
fn resolved(path: &Path) -> PathBuf {
    let mut real = PathBuf::new();
    for part in std::path::absolute(Path::new(".").join(path)).unwrap_or_default().components() {
        if part == Component::ParentDir {
            real.pop();
        } else {
            real.push(part);
            real = real.canonicalize().unwrap_or(real);
        }
    }
    real
}
