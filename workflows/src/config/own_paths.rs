//! A component's own public paths, for clients that were built to ask somewhere else.

use flotilla_compat::Version;

use super::component::Component;
use crate::problem::{Problem, Result};

const RESERVED: [&str; 7] = ["feeds", "tuf", "v1", "api", "healthz", "readyz", "flotilla-site.json"];

/// Whether a path means the same as a URL, a bucket key and a file, and is not one of ours.
pub fn is_usable_path(path: &str) -> bool {
    let is_plain = |part: &str| {
        !part.is_empty()
            && !part.starts_with('.')
            && !part.contains(|c: char| c.is_control() || "\\?#%{}".contains(c))
    };
    let parts = path.strip_prefix('/').filter(|_| path.len() <= 1000).map(|rest| rest.split('/'));
    parts.is_some_and(|mut parts| {
        parts.clone().all(is_plain) && parts.next().is_some_and(|first| !RESERVED.contains(&first))
    })
}

/// Puts each value in the place of its `{name}`.
pub(crate) fn fill_template(template: &str, values: &[(&str, &str)]) -> String {
    // In one pass, so that a value is never read as a placeholder.
    let mut pieces = template.split('{');
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        if let Some((name, rest)) = piece.split_once('}')
            && let Some((_, value)) = values.iter().find(|(known, _)| *known == name)
        {
            filled.extend([value, rest]);
        } else {
            filled.extend(["{", piece]);
        }
    }
    filled
}

impl Component {
    /// The build that a version must have, if the config spells one.
    pub fn build_of(&self, version: &Version) -> Option<String> {
        let [major, minor, patch, fourth] = version.numbers().map(|number| number.to_string());
        Some(fill_template(
            self.build.as_ref()?,
            &[("major", &major), ("minor", &minor), ("patch", &patch), ("fourth", &fourth)],
        ))
    }

    pub(crate) fn validate_layout(&self) -> Result<()> {
        let bad = |message: String, hint: &str| Err(Problem::input("bad_config", message).hint(hint));
        for template in self.files.values() {
            let sample =
                fill_template(template, &["version", "platform", "name", "ext"].map(|name| (name, "x")));
            if !is_usable_path(&sample)
                || !template.contains("{version}")
                || !(template.ends_with("{name}") || template.ends_with("{ext}"))
            {
                return bad(
                    format!("{template:?} is not a usable path for files"),
                    "start with /, use {version}, and end in {name} or {ext}; {platform} is known too",
                );
            }
        }
        if let Some(own) = self
            .paths
            .keys()
            .find(|own| !is_usable_path(&fill_template(own, &[("version", "x"), ("name", "x")])))
        {
            return bad(
                format!("{own:?} is not a usable path"),
                "start with /, and keep out of /feeds/, /tuf/ and /v1/",
            );
        }
        match self
            .build_of(&"1".parse()?)
            .filter(|build| build.contains(['{', '}']) || !build.starts_with(|c: char| c.is_ascii_digit()))
        {
            Some(_) => {
                bad("its build is not usable".into(), "write it like 10000.{major}.{minor}.{patch}.{fourth}")
            }
            None => Ok(()),
        }
    }
}
