//! Which version a staging is of.

use flotilla_compat::Version;
use flotilla_workflows::plan::FaultCode;
use flotilla_workflows::{Audience, Problem, Result};

use super::Staging;
use crate::package::Package;
use crate::package::checks::OwnVersion;

const FIX: &str = "correct the package, or the version that you gave";

/// The declared version, checked against what the packages say; or theirs, if none was declared.
pub(super) fn settle(
    staging: &Staging,
    own_version: OwnVersion,
    packages: &mut [Package],
) -> Result<Version> {
    if packages.is_empty() && staging.app.informational != Some(Audience::Everyone) {
        return Err(
            Problem::input("bad_input", "there is no file to stage").hint("add --file [PLATFORM=]PATH")
        );
    }
    let first_stated = packages.iter().find_map(|package| package.version.clone());
    let Some(version) = staging.version.clone().or(first_stated.clone()) else {
        return Err(Problem::input("bad_input", "the files do not state a version")
            .hint(format!("write {}@VERSION", staging.component)));
    };
    for package in packages {
        let Some(own) = package.version.clone().filter(|own| *own != version) else { continue };
        let cause = format!("it says that it is version {own}, not {version}");
        match own_version {
            _ if staging.version.is_none() => return Err(mismatch(package, &cause)),
            OwnVersion::GivesSpelling => return Err(mismatch(package, &cause)),
            OwnVersion::ForDisplay | OwnVersion::SameNumbers if own.numbers() == version.numbers() => {}
            OwnVersion::ForDisplay => package.doubt(cause),
            OwnVersion::SameNumbers => {
                package.fault(
                    FaultCode::VersionMismatch,
                    format!("{cause}, so clients would update for ever"),
                    FIX,
                );
            }
        }
    }
    Ok(match own_version {
        OwnVersion::GivesSpelling => first_stated.unwrap_or(version),
        OwnVersion::ForDisplay | OwnVersion::SameNumbers => version,
    })
}

fn mismatch(package: &Package, cause: &str) -> Problem {
    Problem::input("version_mismatch", cause).hint(FIX).about(&package.name)
}
