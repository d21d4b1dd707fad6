//! Where a component publishes its files.

use flotilla_compat::{ReleaseId, Target};

use super::file::{File, Role};
use crate::config::{Component, fill_template};

impl Component {
    /// Where a new file is published, if not under `/artifacts/`.
    pub(crate) fn file_path(&self, id: &ReleaseId, file: &File) -> Option<String> {
        let (name, suffix) = match file.role {
            Role::Update | Role::Download => (file.name.clone(), ""),
            Role::Blockmap => (file.name.as_str().strip_suffix(".blockmap")?.parse().ok()?, ".blockmap"),
            Role::Delta | Role::InstallerCopy => return None,
        };
        let template = self.files.get(&file.platform).or(self.files.get(&Target::Any))?;

        let values = [
            ("version", id.version.as_str()),
            ("platform", &file.platform.to_string()),
            ("name", name.as_str()),
            ("ext", name.extension()),
        ];
        Some(fill_template(template, &values) + suffix)
    }
}
