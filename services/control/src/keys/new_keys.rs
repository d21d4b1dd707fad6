//! Telling people that a private key was made, since nobody else has it.

use std::path::PathBuf;

use flotilla_compat::listed;
use flotilla_workflows::Problem;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::source::holds_reference;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct NewKeys {
    /// On the machine that carried out the change.
    pub files: Vec<PathBuf>,
    pub advice: String,
}

const BACK_UP: &str = "To make a backup, run: flotilla backup ~/";

fn names(files: &[&PathBuf]) -> String {
    listed(files.iter().filter_map(|file| file.file_name()).map(|name| name.display()))
}

impl NewKeys {
    /// `None` if there are no files.
    pub fn of(files: impl IntoIterator<Item = PathBuf>) -> Option<Self> {
        let files = Vec::from_iter(files);
        let (in_hsm, on_disk): (Vec<_>, Vec<_>) = files.iter().partition(|file| holds_reference(file));
        let of_files = match on_disk.as_slice() {
            [] => String::new(),
            [file] => format!(
                "Made a new private key, {}. Nobody can make it again, and clients may come to trust only that key. {BACK_UP}",
                file.display()
            ),
            [first, ..] => format!(
                "Made new private keys in {} ({}). Without those keys, installed clients can never be updated again. {BACK_UP}",
                first.parent().unwrap_or(first).display(),
                names(&on_disk)
            ),
        };
        let of_hsm = match in_hsm.as_slice() {
            [] => String::new(),
            _ => format!(
                "Made new private keys inside the HSM. The files in the key folder only name them ({}). No backup by Flotilla holds those keys, and without them installed clients can never be updated again, so back up the device with its maker's tools.",
                names(&in_hsm)
            ),
        };
        let advice = format!("{of_hsm} {of_files}").trim().to_owned();
        (!files.is_empty()).then_some(Self { files, advice })
    }

    /// For a command that failed after it had made them.
    pub fn added_to(made: Option<Self>, mut problem: Problem) -> Problem {
        problem.causes.extend(made.map(|made| Problem::environment("new_keys", made.advice)));
        problem
    }
}
