//! Installers and disk images. They are not unpacked, but each must look like one, and be as long as its header says.

use flotilla_compat::{Os, Platform, listed};
use flotilla_workflows::plan::FaultCode;
use flotilla_workflows::{Result, Role};
use object::read::elf::FileHeader;
use object::read::pe::SectionTable;
use object::{Endianness, LittleEndian, elf};

use super::form::{Form, Installer, Look};
use super::format::Format;
use super::program::pe_header;
use super::{Package, Spool, bad_package, runs};

/// Where each kind of disk image without a trailer has its mark: encrypted, APFS, partitioned, HFS+ and ISO.
const IMAGE_MARKS: [(u64, &[u8]); 8] = [
    (0, b"encrcdsa"),
    (0, b"sprs"),
    (0, b"ER"),
    (32, b"NXSB"),
    (512, b"EFI PART"),
    (1024, b"H+"),
    (1024, b"HX"),
    (32769, b"CD001"),
];

/// Does nothing unless the file's name says that it is an installer.
pub(super) fn check(package: &mut Package, role: Role) -> Result<()> {
    let Some(form @ Form::Installer(installer)) = package.form() else { return Ok(()) };
    let extension = form.extension();
    let head = package.spool.head()?;
    let look = Look::of(&head);
    if !is_such(installer, &look, &package.spool)? {
        let (message, remedy) = match (installer, &look) {
            (Installer::Dmg, Look::Unknown) => {
                ("it does not end as a disk image does".to_owned(), "it may be cut short; make it again")
            }
            _ => (format!("its name ends in .{extension}, but it is {look}"), look.remedy()),
        };
        package.fault(FaultCode::WrongForm, message, remedy);
        return Ok(());
    }
    if let Some(length) =
        stated_length(installer, &head, &package.spool)?.filter(|length| *length > package.spool.size)
    {
        let message =
            format!("it is cut short: it has {} bytes, and its header says {length}", package.spool.size);
        return Err(
            bad_package(message).hint("build it again, or if it was copied or downloaded, fetch all of it")
        );
    }

    let (own, foreign): (Vec<Platform>, Vec<Platform>) =
        package.platforms.iter().partition(|platform| platform.os() == installer.os());
    // A download that is listed for every platform is picked by its extension.
    if !foreign.is_empty() && (role == Role::Update || own.is_empty()) {
        let message =
            format!("a .{extension} is for {}, not for {}", installer.os().as_str(), listed(foreign));
        package.fault(FaultCode::WrongPlatform, message, runs::NAME_THE_PLATFORM);
    }
    match installer {
        Installer::Exe | Installer::AppImage => runs::check_header(package, "it", &look, &own),
        Installer::Deb | Installer::Rpm | Installer::Pacman => check_named_processor(package, &own),
        Installer::Dmg | Installer::Pkg | Installer::Msi | Installer::Msix => {}
    }
    Ok(())
}

fn is_such(installer: Installer, look: &Look, spool: &Spool) -> Result<bool> {
    let has = |at: u64, mark: &[u8]| spool.bytes_at(at, mark.len() as u64).map(|found| found == mark);
    Ok(match installer {
        Installer::Dmg => {
            let mut found = has(spool.size.saturating_sub(512), b"koly")?;
            for (at, mark) in IMAGE_MARKS {
                found |= has(at, mark)? && *look == Look::Unknown;
            }
            found
        }
        Installer::Pkg => *look == Look::Pkg,
        Installer::Exe => has(0, b"MZ")?,
        Installer::Msi => *look == Look::Msi,
        Installer::Msix => *look == Look::Archive(Format::Zip),
        Installer::AppImage => matches!(look, Look::Program(_)),
        Installer::Deb => has(0, b"!<arch>\ndebian-binary")?,
        Installer::Rpm => *look == Look::Rpm,
        Installer::Pacman => matches!(look, Look::Archive(Format::Tar | Format::Compressed(_))),
    })
}

/// The least length that the file's headers allow, where they tell.
fn stated_length(installer: Installer, head: &[u8], spool: &Spool) -> Result<Option<u64>> {
    match installer {
        Installer::Exe => end_of_sections(head).map(|end| with_nsis_data(end, spool)).transpose(),
        Installer::AppImage => end_of_elf(head).map(|end| with_file_system(end, spool)).transpose(),
        Installer::Deb => end_of_members(spool).map(Some),
        Installer::Dmg
        | Installer::Pkg
        | Installer::Msi
        | Installer::Msix
        | Installer::Rpm
        | Installer::Pacman => Ok(None),
    }
}

fn end_of_sections(head: &[u8]) -> Option<u64> {
    let (header, next) = pe_header(head)?;
    let at = next + u64::from(header.size_of_optional_header.get(LittleEndian));
    Some(SectionTable::parse(header, head, at).ok()?.max_section_file_offset())
}

/// NSIS puts its data after the program, and states their length.
fn with_nsis_data(end: u64, spool: &Spool) -> Result<u64> {
    let header = spool.bytes_at(end, 28)?;
    let length = header
        .get(24..)
        .filter(|_| header[8..20] == *b"NullsoftInst")
        .and_then(|bytes| bytes.try_into().ok());
    Ok(end + length.map_or(0, u32::from_le_bytes) as u64)
}

fn end_of_elf(head: &[u8]) -> Option<u64> {
    let header = elf::FileHeader64::<Endianness>::parse(head).ok()?;
    let endian = header.endian().ok()?;
    let table = u64::from(header.e_shnum(endian)) * u64::from(header.e_shentsize(endian));
    header.e_shoff(endian).checked_add(table)
}

/// An AppImage is a small program, and then a SquashFS that states its length.
fn with_file_system(end: u64, spool: &Spool) -> Result<u64> {
    let header = spool.bytes_at(end, 48)?;
    let length =
        header.get(40..).filter(|_| header.starts_with(b"hsqs")).and_then(|bytes| bytes.try_into().ok());
    Ok(end.saturating_add(length.map_or(0, u64::from_le_bytes)))
}

/// A deb has three members, and perhaps a signature.
fn end_of_members(spool: &Spool) -> Result<u64> {
    let mut end = 8u64;
    for _ in 0..4 {
        let start = end.next_multiple_of(2);
        let header = spool.bytes_at(start, 60)?;
        let size =
            header.get(48..58).and_then(|digits| str::from_utf8(digits).ok()?.trim().parse::<u64>().ok());
        let Some(size) = size else { break };
        end = start + 60 + size;
    }
    Ok(end)
}

/// The tools that make Linux packages put the processor in the name.
fn check_named_processor(package: &mut Package, platforms: &[Platform]) {
    let name = package.name.as_str().to_ascii_lowercase();
    let names = |words: [&str; 2]| words.iter().any(|word| name.contains(word));
    let is_for_arm = match (names(["arm64", "aarch64"]), names(["amd64", "x86_64"])) {
        (true, false) => true,
        (false, true) => false,
        _ => return,
    };
    let other =
        platforms.iter().find(|platform| platform.os() == Os::Linux && platform.is_arm() != is_for_arm);
    if let Some(platform) = other {
        let processor = if is_for_arm { "arm64" } else { "x64" };
        let message =
            format!("its name says that it is for the {processor} processor, and so not for {platform}");
        package.fault(FaultCode::WrongPlatform, message, runs::NAME_THE_PLATFORM);
    }
}
