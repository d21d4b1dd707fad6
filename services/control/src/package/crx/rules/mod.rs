//! What makes Chromium download an extension, reject it, and try again at every check without telling anyone.
//!
//! Each rule was found by giving packages to Chromium, and the conformance suite does so again.

mod commands;
mod icons;
mod locales;
mod pages;
mod patterns;
mod rule_sets;
mod scripts;
mod security_policy;
mod shapes;

use std::fmt::Display;

use flotilla_compat::Os;
use flotilla_workflows::Result;
use serde_json::Value;

use super::source::Source;

/// One mistake can be repeated thousands of times.
const MOST_SHOWN: usize = 20;
/// Of a script, a rule set, an icon or a file of messages.
const MAX_FILE_BYTES: u64 = 256 << 20;

pub(super) struct Rejection {
    pub(super) cause: String,
    pub(super) fix: String,
}

#[derive(Default)]
pub(super) struct Verdict {
    pub(super) rejections: Vec<Rejection>,
    /// What Chromium installs, and then passes over.
    pub(super) doubts: Vec<String>,
}

/// One extension, while it is judged.
struct Review<'a, 'b> {
    manifest: &'a Value,
    source: &'a mut Source<'b>,
    systems: &'a [Os],
    verdict: Verdict,
}

pub(super) fn judge(manifest: &Value, source: &mut Source, systems: &[Os]) -> Result<Verdict> {
    let mut review = Review { manifest, source, systems, verdict: Verdict::default() };
    shapes::check(&mut review);
    patterns::check(&mut review);
    security_policy::check(&mut review);
    commands::check(&mut review);
    pages::check(&mut review)?;
    scripts::check(&mut review)?;
    icons::check(&mut review)?;
    rule_sets::check(&mut review)?;
    locales::check(&mut review)?;
    Ok(review.verdict)
}

impl Review<'_, '_> {
    fn reject(&mut self, cause: impl Display, fix: impl Display) {
        if self.verdict.rejections.len() < MOST_SHOWN {
            self.verdict.rejections.push(Rejection { cause: cause.to_string(), fix: fix.to_string() });
        }
    }

    fn doubt(&mut self, doubt: impl Display) {
        if self.verdict.doubts.len() < MOST_SHOWN {
            self.verdict.doubts.push(doubt.to_string());
        }
    }

    /// Whether the package has a file that the manifest names. If not, Chromium rejects it.
    fn require(&mut self, what: &str, path: &str) -> bool {
        if self.source.has(path) {
            return true;
        }
        if self.verdict.rejections.len() < MOST_SHOWN {
            let near = self.source.files().find(|held| held.replace('\\', "/").eq_ignore_ascii_case(path));
            let fix = near.map_or("add the file, or correct its path".to_owned(), |held| {
                format!("the package has {held}; letter case and slashes matter")
            });
            self.reject(
                format!("its manifest.json names the {what} {path:.200}, which is not in the package"),
                fix,
            );
        }
        false
    }

    fn read(&mut self, path: &str) -> Result<Vec<u8>> {
        self.source.read(path, MAX_FILE_BYTES)
    }
}

/// The file that a field means which holds a path, and not a URL.
fn file_path(written: &str) -> String {
    Vec::from_iter(written.split('/').filter(|part| !matches!(*part, "" | "."))).join("/")
}

fn has_extension(path: &str, extensions: &str) -> bool {
    let own = path.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase());
    own.is_some_and(|own| extensions.split(' ').any(|extension| extension == own))
}
