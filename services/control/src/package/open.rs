//! What is asked of every package, whatever its kind: that it is what its name says, and whole.

use flotilla_archive::unpacked_limit;
use flotilla_compat::Os;
use flotilla_workflows::plan::FaultCode;
use flotilla_workflows::{Code, Problem, Result, Role};

use super::contents::Contents;
use super::form::{Archive, Form, Look};
use super::input::StageFile;
use super::{Inspection, Package, bad_package, secrets};

const MAX_UNPACKED_BYTES: u64 = 64 << 30;

/// How much any archive of this size may unpack to.
pub(super) fn most_unpacked(size: u64) -> u64 {
    secrets::unpacked_limit(size).min(MAX_UNPACKED_BYTES)
}

/// Copies a file, and if its name says that it is an archive, opens it.
pub(super) fn by_name(inspection: &Inspection, input: &StageFile) -> Result<(Package, Option<Contents>)> {
    let mut package = Package::copy(inspection, input)?;
    let contents = match package.form() {
        Some(Form::Archive(archive)) => as_archive(inspection, input, &mut package, archive)?,
        Some(Form::Installer(_)) | None => None,
    };
    Ok((package, contents))
}

/// `None` for a file that is something else, which is then a fault of the package.
pub(super) fn as_archive(
    inspection: &Inspection,
    input: &StageFile,
    package: &mut Package,
    archive: Archive,
) -> Result<Option<Contents>> {
    let look = Look::of(&package.spool.head()?);
    let may_be_one = match &look {
        Look::Archive(format) => *format == archive.format(),
        // A zip may follow a program that unpacks it.
        Look::Program(_) => archive == Archive::Zip,
        Look::Unknown => true,
        Look::Msi | Look::Pkg | Look::Rpm | Look::LfsPointer | Look::WebPage | Look::Text => false,
    };
    if !may_be_one {
        let extension = Form::Archive(archive).extension();
        package.fault(FaultCode::WrongForm, format!("it is not a {extension}, but {look}"), look.remedy());
        return Ok(None);
    }

    let size = package.spool.size;
    let is_installed = input.role == Role::Update
        && archive.is_for_installer()
        && package.form() == Some(Form::Archive(archive));
    // A bomb is not unpacked merely to say by how much it is too large.
    let is_strict = is_installed && !inspection.allowed.contains(&FaultCode::NotUnpackable);
    let limit = if is_strict { unpacked_limit(size).min(MAX_UNPACKED_BYTES) } else { most_unpacked(size) };
    let mut scan = inspection.secrets.scan(package);
    let read =
        Contents::read(&package.spool, archive, &package.systems(), limit, &mut scan, inspection.progress);
    let contents = read.map_err(|problem| if is_strict { with_way_past(problem) } else { problem })?;
    package.secrets = Some(scan.finish());
    if contents.files().next().is_none() {
        return Err(bad_package("it is an archive with no files in it").hint("check the step that makes it"));
    }
    if is_installed {
        check_for_installer(package, &contents, size);
    }
    Ok(Some(contents))
}

/// Of the limits, only that on what an archive expands to depends on its client.
fn with_way_past(problem: Problem) -> Problem {
    if !problem.is(Code::ExpandsTooFar) {
        return problem;
    }
    problem.hint(format!(
        "flotilla-install unpacks at most 100 times an archive's size, plus 64 MiB; if no client uses it, add: {}",
        FaultCode::NotUnpackable.flags()
    ))
}

/// `size` is that of the archive which the installer downloads.
pub(super) fn check_for_installer(package: &mut Package, contents: &Contents, size: u64) {
    if let Some((os, problem)) = &contents.unfit {
        let message = format!("flotilla-install cannot unpack it on {}: {problem}", os.as_str());
        package.fault(FaultCode::NotUnpackable, message, "rename or remove that entry");
    }
    if contents.unpacked_bytes > unpacked_limit(size) {
        let message = "flotilla-install cannot unpack it: it expands to over 100 times its size";
        package.fault(FaultCode::NotUnpackable, message, "leave out its empty or repeated data");
    }
}

/// Whether `client` installs a file of this form on each of its systems. If not, that is a fault.
pub(super) fn check_form(package: &mut Package, client: &str, forms: fn(Os) -> &'static [Form]) -> bool {
    let installs = |os: &Os| package.form().is_some_and(|form| forms(*os).contains(&form));
    let Some(os) = package.systems().into_iter().find(|os| !installs(os)) else { return true };
    let extensions = Vec::from_iter(forms(os).iter().map(|form| format!(".{}", form.extension())));
    package.fault(
        FaultCode::WrongForm,
        format!("on {}, {client} installs only a {}", os.as_str(), extensions.join(" or ")),
        "name the platform, like --file linux-x64=PATH; stage other forms with --download",
    );
    false
}
