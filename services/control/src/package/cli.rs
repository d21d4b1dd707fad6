//! Command-line tools: an archive with one program, and perhaps its README and licence.

use std::io::Read;

use flotilla_archive::EntryKind;
use flotilla_compat::listed_briefly;
use flotilla_signing::{Counted, Progress};
use flotilla_workflows::plan::FaultCode;
use flotilla_workflows::{Component, FileName, Problem, Result, Role};

use super::contents::{Contents, Item};
use super::form::{Archive, Form, Look};
use super::input::StageFile;
use super::{Inspection, Package, Spool, bad_package, open, runs};

type Candidate<'a> = (&'a String, &'a Item);

fn archive_of(package: &Package) -> Result<Archive> {
    match package.form() {
        Some(Form::Archive(archive)) => Ok(archive),
        Some(Form::Installer(_)) | None => Err(bad_package(
            "a CLI is staged as an archive that holds its program: a .tar.gz, a .tar.xz or a .zip",
        )),
    }
}

pub(super) fn inspect(inspection: &Inspection, input: &StageFile) -> Result<Package> {
    let mut package = Package::copy(inspection, input)?;
    let archive = archive_of(&package)?;
    let Some(contents) = open::as_archive(inspection, input, &mut package, archive)? else {
        return Ok(package);
    };
    let component = inspection.component()?;
    let (path, program) = adopt_program(&mut package, &contents, inspection.component.as_str(), component)?;
    let platforms = package.platforms.clone();
    runs::check_entry(&mut package, path, program, &platforms);
    if component.one_file {
        check_one_file(&mut package, &contents, archive);
    }
    if let Archive::Tar(_) = archive
        && !archive.is_for_installer()
    {
        let copy = as_tar_gz(&package, archive, inspection.progress)?;
        open::check_for_installer(&mut package, &contents, copy.spool.size);
        package.derived.push((Role::InstallerCopy, copy));
    }
    package.contents = Some(contents);
    Ok(package)
}

/// For a file that has shipped already, and of which only the path of its program is needed.
pub(crate) fn inspect_imported(inspection: &Inspection, mut package: Package) -> Result<Package> {
    let archive = archive_of(&package)?;
    let limit = open::most_unpacked(package.spool.size);
    let mut scan = inspection.secrets.scan(&package);
    let contents = Contents::read(&package.spool, archive, &[], limit, &mut scan, inspection.progress)?;
    adopt_program(&mut package, &contents, inspection.component.as_str(), inspection.component()?)?;
    Ok(package)
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

fn is_called(path: &str, name: &str) -> bool {
    let path = path.strip_suffix(".exe").unwrap_or(path);
    path == name || file_name(path) == name
}

fn is_library(path: &str) -> bool {
    [".so", ".dll", ".dylib", ".node"].iter().any(|extension| path.ends_with(extension))
        || path.contains(".so.")
}

/// The files that may be the program. Each sign narrows them down, unless no file has it.
fn programs(contents: &Contents) -> Vec<Candidate<'_>> {
    let signs: [fn(&Candidate) -> bool; 3] = [
        |(path, item)| {
            matches!(item.look, Look::Program(_)) || path.ends_with(".cmd") || path.ends_with(".bat")
        },
        |(path, _)| !is_library(path),
        |(path, item)| item.is_executable() || path.ends_with(".exe"),
    ];
    let mut found = Vec::from_iter(contents.files().filter(|(_, item)| item.is_file()));
    for has_sign in signs {
        if found.iter().any(has_sign) {
            found.retain(has_sign);
        }
    }
    found
}

fn adopt_program<'a>(
    package: &mut Package,
    contents: &'a Contents,
    name: &str,
    component: &Component,
) -> Result<Candidate<'a>> {
    let all = || listed_briefly(contents.files().map(|(path, _)| path));
    let set_it =
        format!("name it with executable = \"NAME\" under [components.{name}], and run: flotilla apply");
    let mut found = programs(contents);
    if let Some(wanted) = &component.executable {
        found =
            Vec::from_iter(contents.files().filter(|(path, item)| item.is_file() && is_called(path, wanted)));
    } else if found.len() > 1 && found.iter().any(|(path, _)| is_called(path, name)) {
        let others = listed_briefly(found.iter().map(|(path, _)| path).filter(|path| !is_called(path, name)));
        found.retain(|(path, _)| is_called(path, name));
        package.doubt(format!("the install scripts install only {}, and not {others}", found[0].0));
    }
    let (path, item) = match (&found[..], &component.executable) {
        ([only], _) => *only,
        ([], Some(wanted)) => {
            return Err(bad_package(format!("it has no program named {wanted}, but holds {}", all())));
        }
        _ => {
            return Err(bad_package(format!(
                "it is not clear which file is its program: it holds {}",
                all()
            ))
            .hint(set_it));
        }
    };
    if matches!(item.kind, EntryKind::File { size: 0, .. }) || path.contains(char::is_control) {
        return Err(bad_package(format!(
            "its program {path:.200?} is empty, or has a control character in its path"
        )));
    }
    file_name(path).parse::<FileName>()?;
    package.details.executable = Some(path.clone());
    package.details.has_other_files = contents.files().count() + contents.attribute_files.len() > 1;
    Ok((path, item))
}

/// For a tool whose own updater takes nothing else.
fn check_one_file(package: &mut Package, contents: &Contents, archive: Archive) {
    if package.details.has_other_files {
        let held = listed_briefly(contents.files().map(|(path, _)| path).chain(&contents.attribute_files));
        package.fault(
            FaultCode::WrongLayout,
            format!("its updater needs an archive of exactly one file, and this holds {held}"),
            "archive only the program; on a Mac, set COPYFILE_DISABLE=1 to keep ._ files out",
        );
    }
    if !archive.is_for_installer() {
        package.fault(
            FaultCode::WrongForm,
            "its updater unpacks only a .tar.gz or a .zip",
            "archive it as one of those",
        );
    }
}

/// The same tar, for `flotilla-install`. Those that are installed already know no other compression.
fn as_tar_gz(package: &Package, archive: Archive, progress: &dyn Progress) -> Result<Package> {
    progress.begin("making a copy for flotilla-install", package.spool.size);
    let mut packed = Counted(package.spool.read(), progress);
    let plain: Box<dyn Read> = match archive {
        Archive::Tar(Some(compression)) => compression.undo(&mut packed).map_err(Problem::io("unpack it"))?,
        Archive::Tar(None) | Archive::Zip => Box::new(&mut packed),
    };
    let spool = Spool::fill(flate2::read::GzEncoder::new(plain, flate2::Compression::default()))?;
    let stem = package.name.as_str().strip_suffix(package.name.extension()).unwrap_or_default();
    Ok(Package::new(spool, format!("{stem}.installer.tar.gz").parse()?))
}
