//! The worker, the pages and the storage schema that a manifest names.

use flotilla_workflows::Result;
use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};
use url::Url;

use super::{Review, file_path};
use crate::package::crx::json::{self, Dialect};
use crate::package::crx::manifest::strings_at;

/// What becomes of an extension whose page is at fault.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Outcome {
    Rejected,
    Ignored,
}

use Outcome::{Ignored, Rejected};

const OVERRIDES: [&str; 3] = ["newtab", "history", "bookmarks"];

/// Each with what follows if its file is missing, and if it is on the web.
const PAGES: &[(&str, &str, Outcome, Outcome)] = &[
    ("background.service_worker", "service worker", Rejected, Rejected),
    ("options_page", "options page", Rejected, Rejected),
    ("options_ui.page", "options page", Rejected, Ignored),
    ("side_panel.default_path", "side panel", Rejected, Rejected),
    ("chrome_url_overrides.newtab", "new-tab page", Rejected, Rejected),
    ("chrome_url_overrides.history", "history page", Rejected, Rejected),
    ("chrome_url_overrides.bookmarks", "bookmarks page", Rejected, Rejected),
    ("action.default_popup", "popup", Ignored, Rejected),
    ("devtools_page", "DevTools page", Ignored, Rejected),
];

/// The file that a URL inside the extension leads to. `None` for one that leads out of it.
fn file_of(written: &str) -> Option<String> {
    let top = Url::parse("https://extension.invalid/").ok()?;
    let url = top.join(written).ok().filter(|url| url.origin() == top.origin())?;
    Some(file_path(&percent_decode_str(url.path()).decode_utf8_lossy()))
}

pub(super) fn check(review: &mut Review) -> Result<()> {
    let manifest = review.manifest;
    for &(path, what, if_missing, if_outside) in PAGES {
        for (place, written) in
            strings_at(manifest, path).into_iter().filter(|(_, written)| !written.is_empty())
        {
            match file_of(written) {
                Some(file) if if_missing == Rejected => drop(review.require(what, &file)),
                Some(file) if review.source.has(&file) => {}
                None if if_outside == Rejected => {
                    review.reject(
                        format!("its {place} is not a page of the extension"),
                        "give the path of a file in it",
                    );
                }
                Some(_) | None => review
                    .doubt(format!("its {what} {written:.200} is not in the package, and will not open")),
            }
        }
    }
    if OVERRIDES.iter().filter(|page| manifest["chrome_url_overrides"].get(page).is_some()).count() > 1 {
        review.reject("its chrome_url_overrides replaces more than one page", "keep one");
    }
    for (_, image) in strings_at(manifest, "theme.images.*") {
        review.require("theme image", &file_path(image));
    }
    check_schema(review)
}

fn check_schema(review: &mut Review) -> Result<()> {
    let Some(path) = review.manifest["storage"]["managed_schema"].as_str().map(file_path) else {
        return Ok(());
    };
    if !review.require("storage schema", &path) {
        return Ok(());
    }
    let schema = json::parse::<Map<String, Value>>(&review.read(&path)?, Dialect::Schema, "a JSON object");
    let fault = match schema.map(Value::Object) {
        Err(why) => why,
        Ok(top) if top["type"] != "object" => "does not have the type object at its top".to_owned(),
        Ok(top) if top.get("additionalProperties").is_some() => {
            "has additionalProperties at its top".to_owned()
        }
        Ok(top) if !has_types(&top) => {
            "has a property with no known type, or an array with no items".to_owned()
        }
        Ok(_) => return Ok(()),
    };
    review.reject(format!("its storage schema {path} {fault}"), "correct that file");
    Ok(())
}

fn has_types(schema: &Value) -> bool {
    match schema["type"].as_str() {
        Some("object") => schema["properties"].as_object().into_iter().flat_map(Map::values).all(has_types),
        Some("array") => has_types(&schema["items"]),
        Some(other) => ["boolean", "integer", "number", "string", "null"].contains(&other),
        None => schema["$ref"].is_string(),
    }
}
