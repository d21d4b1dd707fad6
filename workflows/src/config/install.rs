//! How a CLI's install scripts set it up.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::problem::{Problem, Result};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Install {
    /// Further names for the program.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    /// Where it goes, under the home folder. By default, `.local/bin`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dir: Option<String>,
    /// Where it goes on Windows, under `%LOCALAPPDATA%`. By default, `Programs\bin`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub windows_dir: Option<String>,
    /// The scripts also read this with `_VERSION` and `_DIR` after it, as they do `INSTALL`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variables: Option<String>,
}

impl Install {
    pub(super) fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub(super) fn validate(&self) -> Result<()> {
        let is_word = |text: &str, marks: &str| {
            text.starts_with(|c: char| c.is_ascii_alphabetic())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        let is_inside = |dir: &str| {
            !dir.contains(|c: char| c.is_control() || "~:%$".contains(c))
                && dir.split(['/', '\\']).all(|part| !matches!(part, "" | ".."))
        };
        let bad = |message: String| Err(Problem::input("bad_config", message));
        if let Some(alias) = self.aliases.iter().find(|alias| !is_word(alias, "-_")) {
            return bad(format!("the alias {alias:?} must be a letter, and then letters, digits, - and _"));
        }
        if let Some(dir) = self.dir.iter().chain(&self.windows_dir).find(|dir| !is_inside(dir)) {
            return bad(format!("{dir:?} must be a path from the user's own folder, like .acme/bin"));
        }
        match self.variables.as_ref().filter(|prefix| !is_word(prefix, "_")) {
            Some(prefix) => bad(format!("{prefix:?} cannot begin the name of a variable")),
            None => Ok(()),
        }
    }
}
