//! Facts about a file that only its publisher's own tools read.

use std::collections::BTreeMap;

use flotilla_compat::{ReleaseId, Target};

use super::file::File;
use crate::config::{Component, fill_template, is_header_text};

/// What a staging or an import has said, by field.
pub type Metadata = BTreeMap<String, serde_json::Value>;

impl Component {
    /// Each field of the config's `metadata`, with its value for this file. That is `None` if a placeholder has none.
    pub fn metadata_of(&self, id: &ReleaseId, file: &File) -> impl Iterator<Item = (&str, Option<String>)> {
        let target = match file.platform {
            Target::Any => "universal".to_owned(),
            named => named.to_string().replace("macos", "darwin"),
        };
        self.metadata.iter().map(move |(field, template)| {
            let given = file
                .details
                .metadata
                .iter()
                .filter_map(|(name, value)| Some((name.as_str(), value.as_str()?)));
            let values = Vec::from_iter(
                [("version", id.version.as_str()), ("target", &target)].into_iter().chain(given),
            );
            let value = fill_template(template, &values);
            (field.as_str(), Some(value).filter(|value| !value.contains('{') && is_header_text(value)))
        })
    }
}
