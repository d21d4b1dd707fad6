//! The keys of an `Info.plist` that updaters read.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::fmt;
use std::io::Cursor;

use flotilla_archive::Metered;
use flotilla_workflows::{Code, Problem, Result};
use serde::Deserialize;
use serde::de::{self, Deserializer};

use crate::package::bad_package;
use crate::package::contents::MAX_MANIFEST_BYTES;

/// A binary plist can name one value many times, at each of many levels, and each time it is read again.
const MAX_READS: u64 = 16;
const FREE_BYTES: u64 = 1 << 20;

/// A value that should be a string, and that build scripts also write as a number or a boolean.
#[derive(Debug, Clone)]
pub(crate) struct Scalar {
    pub(crate) text: String,
    pub(crate) is_string: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct InfoPlist {
    #[serde(rename = "CFBundleExecutable", deserialize_with = "filled")]
    pub(super) executable: Option<Scalar>,
    #[serde(rename = "CFBundleVersion", deserialize_with = "filled")]
    pub(crate) build: Option<Scalar>,
    #[serde(rename = "CFBundleShortVersionString", deserialize_with = "filled")]
    pub(super) version: Option<Scalar>,
    #[serde(rename = "LSMinimumSystemVersion", deserialize_with = "filled")]
    pub(super) min_os: Option<Scalar>,
    #[serde(rename = "LSMinimumSystemVersionByArchitecture")]
    pub(super) min_os_by_architecture: BTreeMap<String, Scalar>,
    #[serde(rename = "SUFeedURL", deserialize_with = "filled")]
    pub(crate) feed_url: Option<Scalar>,
    #[serde(rename = "SUPublicEDKey", deserialize_with = "filled")]
    pub(crate) public_key: Option<Scalar>,
    #[serde(rename = "SURequireSignedFeed", deserialize_with = "switch")]
    pub(crate) requires_signed_feed: bool,
    #[serde(rename = "SUVerifyUpdateBeforeExtraction", deserialize_with = "switch")]
    pub(crate) verifies_before_extraction: bool,
}

impl InfoPlist {
    pub(super) fn parse(bundle: &str, bytes: &[u8]) -> Result<Self> {
        let path = format!("{bundle:.200}/Contents/Info.plist");
        let too_large = |why: String| Problem::input(Code::TooLarge, format!("its {path} {why}"));
        if bytes.len() as u64 > MAX_MANIFEST_BYTES {
            return Err(too_large(format!("is larger than the limit of {} KiB", MAX_MANIFEST_BYTES >> 10)));
        }
        // A Mac also reads one in UTF-16.
        let text = encoding_rs::Encoding::for_bom(bytes).map(|_| encoding_rs::UTF_8.decode(bytes).0);
        let bytes = text.as_deref().map_or(bytes, str::as_bytes);
        let left = Cell::new(bytes.len() as u64 * MAX_READS + FREE_BYTES);
        plist::from_reader(Metered { reader: Cursor::new(bytes), left: &left }).map_err(|_| {
            if left.get() == 0 {
                return too_large(format!("repeats its values to over {MAX_READS} times its size"));
            }
            bad_package(format!(
                "its {path} is not readable: it is no property list, or a version or a key in it is no string"
            ))
            .hint("check it with: plutil -lint Info.plist")
        })
    }
}

fn filled<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Scalar>, D::Error> {
    Scalar::deserialize(from).map(|value| Some(value).filter(|value| !value.text.is_empty()))
}

/// As Foundation reads a boolean: `YES`, `true` and any digit but 0.
fn switch<'de, D: Deserializer<'de>>(from: D) -> Result<bool, D::Error> {
    Scalar::deserialize(from)
        .map(|value| value.text.starts_with(|c| matches!(c, 'Y' | 'y' | 'T' | 't' | '1'..='9')))
}

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_any(ScalarVisitor)
    }
}

struct ScalarVisitor;

fn not_a_string<E>(text: String) -> Result<Scalar, E> {
    Ok(Scalar { text, is_string: false })
}

impl de::Visitor<'_> for ScalarVisitor {
    type Value = Scalar;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a string")
    }

    fn visit_str<E>(self, text: &str) -> Result<Scalar, E> {
        Ok(Scalar { text: text.trim().to_owned(), is_string: true })
    }

    fn visit_bool<E>(self, value: bool) -> Result<Scalar, E> {
        not_a_string(value.to_string())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Scalar, E> {
        not_a_string(value.to_string())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Scalar, E> {
        not_a_string(value.to_string())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Scalar, E> {
        not_a_string(format!("{value:?}"))
    }
}
