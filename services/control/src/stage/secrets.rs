//! Searching all that a staging would publish: its files, its notes and the text of its options.

use flotilla_workflows::Result;
use flotilla_workflows::plan::FoundSecret;

use super::Staging;
use crate::package::{Inspection, Package};

pub(super) fn find<'a>(
    inspection: &Inspection,
    staging: &Staging,
    packages: impl Iterator<Item = &'a Package>,
) -> Result<Vec<FoundSecret>> {
    let finder = &inspection.secrets;
    let mut found = Vec::new();
    for package in packages {
        found.extend(finder.in_package(package, inspection.progress)?);
    }
    found.extend(staging.notes.as_ref().and_then(|notes| finder.in_text("notes", &notes.text)));
    for (language, notes) in &staging.translations {
        found.extend(finder.in_text(&format!("notes.{language}"), &notes.text));
    }
    let health_checks = Vec::from_iter(staging.files.iter().map(|file| &file.health_check));
    found.extend(
        finder.in_text(
            "options",
            &serde_json::json!([staging.app, health_checks, staging.metadata]).to_string(),
        ),
    );
    Ok(found)
}
