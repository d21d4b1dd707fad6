//! A path as people type it where no shell reads it.

use std::path::{Path, PathBuf};

use flotilla_workflows::{Problem, Result};

/// The variable that the first part of a path names, as in `$HOME`, `${HOME}`, `$env:HOME` or `%HOME%`.
fn variable(first: &str) -> Option<&str> {
    let braced = first.strip_prefix("${").and_then(|rest| rest.strip_suffix('}'));
    let for_cmd = first.strip_prefix('%').and_then(|rest| rest.strip_suffix('%'));
    braced.or(for_cmd).or(first.strip_prefix("$env:")).or(first.strip_prefix('$'))
}

/// The path starts from `base`, unless it begins with `~` or with a variable.
pub fn typed_path(text: &str, base: &Path) -> Result<PathBuf> {
    let (first, rest) = text.trim_start().split_once(['/', '\\']).unwrap_or((text.trim(), ""));
    let bad = |why: String| {
        let hint = format!("write the whole path; or if a folder really has that name: ./{}", text.trim());
        Problem::input("bad_config", format!("the path {text} {why}")).hint(hint)
    };
    let is_doubted = !text.starts_with("./") && !base.join(text).exists();
    if is_doubted && text.contains('\u{a0}') {
        return Err(bad("holds a no-break space".to_owned()));
    }
    if let Some(part) = rest.split(['/', '\\']).find(|part| is_doubted && variable(part).is_some()) {
        return Err(bad(format!("holds {part}, and a variable is read only at its start")));
    }
    let start = match variable(first) {
        Some(name) if ["HOME", "USERPROFILE"].contains(&name.to_uppercase().as_str()) => std::env::home_dir(),
        Some(name) => std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from),
        None if first == "~" => std::env::home_dir(),
        None if first.starts_with('~') => None,
        None => return Ok(base.join(text)),
    };
    let start = start.ok_or_else(|| bad(format!("begins with {first}, which stands for nothing here")))?;
    let rest = if text.contains('/') { rest.to_owned() } else { rest.replace('\\', "/") };
    let meant = base.join(start).join(rest.trim_start_matches('/'));
    if !meant.exists() && base.join(text).exists() && first != "~" {
        return Err(bad(format!(
            "means {}, but there is also a folder that is really named {first}",
            meant.display()
        )));
    }
    Ok(meant)
}
