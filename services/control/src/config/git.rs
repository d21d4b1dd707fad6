//! A store that is kept in a git repository.

use std::path::Path;

use flotilla_store::{Headers, Store};
use flotilla_workflows::Result;

/// They overrule whatever the repository's own files, or a user's settings, say.
const RULES: [(&str, &str); 2] = [
    (
        ".gitattributes",
        "# Signed files must keep their bytes, and two histories cannot be merged.\n* -text -filter -ident -working-tree-encoding -merge\n",
    ),
    (".gitignore", "!*\n/.lock\n/.tmp/\n/fleet/\n/webhooks/\n"),
];

/// The top of the work tree that holds a folder, which need not exist yet.
pub(crate) fn work_tree_of(folder: &Path) -> Option<std::path::PathBuf> {
    let whole = std::path::absolute(Path::new(".").join(folder)).ok()?;
    let present = whole.ancestors().find_map(|above| above.canonicalize().ok())?;
    present.ancestors().find(|above| above.join(".git").exists()).map(Path::to_owned)
}

/// Whether a folder is where git keeps it with the config. `.flotilla` is always hidden from git.
pub(super) fn is_kept_with(folder: &Path, config_folder: &Path) -> bool {
    let Ok(inside) = folder.strip_prefix(config_folder) else { return false };
    let tree = work_tree_of(folder);
    inside.is_relative()
        && inside.iter().all(|part| part != ".flotilla")
        && tree.is_some()
        && tree == work_tree_of(config_folder)
}

/// Adds the files that keep git from changing a store, or leaving out a part of it.
pub(crate) fn add_rules(store: &Store) -> Result<()> {
    for (name, text) in RULES {
        if store.stat(name)?.is_none() {
            let _or_another_writers = store.write_if(name, None, text.as_bytes(), Headers::PRIVATE)?;
        }
    }
    Ok(())
}
