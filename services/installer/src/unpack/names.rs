//! Where in a folder a name from a package is.

use std::fmt::Display;
use std::path::{Path, PathBuf};

use flotilla_archive::plain_path;
use flotilla_workflows::{Class, Problem, Result};

pub(super) fn bad(why: impl Display) -> Problem {
    Problem::refused("bad_package", format!("it cannot be unpacked: {why}"))
}

/// What staging would call bad input is, here, a package that did not verify.
pub(super) fn as_refusal(problem: Problem) -> Problem {
    if problem.class == Class::Input { bad(problem.message) } else { problem }
}

pub(crate) fn inside(root: &Path, name: &str) -> Result<PathBuf> {
    Ok(root.join(plain_path(name).map_err(as_refusal)?).components().collect())
}
