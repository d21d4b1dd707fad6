//! Icons, each of which Chromium decodes before it installs anything.

use std::collections::BTreeSet;
use std::io::Cursor;

use flotilla_workflows::Result;
use image::{ImageFormat, ImageReader};
use serde_json::Value;

use super::{Review, file_path, has_extension};
use crate::package::crx::manifest::strings_at;
use crate::package::form::Look;

const LARGEST_SIZE: u32 = 2048;
/// Chromium passes over a file with any other. It goes by the contents of these, and reads no SVG.
const EXTENSIONS: &str = "png apng jpg jpeg jfif gif bmp ico webp avif svg xbm";

pub(super) fn check(review: &mut Review) -> Result<()> {
    let manifest = review.manifest;
    let for_action = &manifest["action"]["default_icon"];
    for (place, icons) in [("icons", &manifest["icons"]), ("action.default_icon", for_action)] {
        let is_size = |key: &&String| key.parse().is_ok_and(|size: u32| (1..=LARGEST_SIZE).contains(&size));
        for key in icons.as_object().into_iter().flat_map(|sizes| sizes.keys()).filter(|key| !is_size(key)) {
            review.reject(
                format!("its {place} has the size {key:.20?}"),
                format!("use a number from 1 to {LARGEST_SIZE}"),
            );
        }
    }
    if manifest["action"].get("default_icon").is_some_and(|icon| !names_icons(icon)) {
        review.reject("its action.default_icon is neither a path nor an object of paths", "correct it");
    }
    let named =
        ["icons.*", "action.default_icon", "action.default_icon.*"].map(|path| strings_at(manifest, path));
    for written in BTreeSet::from_iter(named.into_iter().flatten().map(|(_, written)| written)) {
        let path = file_path(written);
        if !has_extension(path.split('?').next().unwrap_or_default(), EXTENSIONS) {
            review.doubt(format!(
                "Chromium ignores its icon {written:.200?}, which does not have an image's extension"
            ));
        } else if review.require("icon", &path)
            && let Some(why) = why_unreadable(&review.read(&path)?)
        {
            review.reject(format!("its icon {path} {why}"), "make it a PNG");
        }
    }
    Ok(())
}

fn names_icons(value: &Value) -> bool {
    value.is_object() || value.as_str().is_some_and(|path| !path.is_empty())
}

fn why_unreadable(bytes: &[u8]) -> Option<String> {
    let start = &bytes[..bytes.len().min(1024)];
    let is_readable = match image::guess_format(bytes) {
        // The decoders here read less of these than Chromium's do.
        Ok(ImageFormat::Avif | ImageFormat::Ico) => true,
        // The decoder here stops at the last pixel, and Chromium's reads to the end mark.
        Ok(ImageFormat::Png) if memchr::memmem::rfind(bytes, b"IEND").is_none() => false,
        Ok(format) => ImageReader::with_format(Cursor::new(bytes), format).decode().is_ok(),
        Err(_) if bytes.is_empty() => return Some("is empty".to_owned()),
        Err(_) if memchr::memmem::find(start, b"<svg").is_some() => return Some("is an SVG".to_owned()),
        Err(_) => return Some(format!("is not an image, but {}", Look::of(start))),
    };
    (!is_readable).then(|| "is a damaged image, or one of a form that Chromium does not read".to_owned())
}
