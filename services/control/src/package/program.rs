//! What a program's header says that it runs on.

use std::fmt;

use flotilla_compat::{Os, Platform};
use object::read::elf::FileHeader;
use object::read::macho::{FatArch, MachHeader, MachOFatFile32, MachOFatFile64};
use object::{Architecture, Endianness, FileKind, LittleEndian, ReadRef, elf, macho, pe};

/// A Java class starts as a universal Mac program does, and then has a far higher number.
const MOST_PROCESSORS: usize = 10;

#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) enum Program {
    /// Its `os` is `None` for an ELF file of another system, such as FreeBSD.
    Native { os: Option<Os>, processors: Vec<Processor> },
    /// It starts with `#!`.
    Script { has_windows_line_ends: bool },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Processor {
    Arm64,
    X64,
    X86,
    Other,
}

impl Program {
    pub(super) fn of(head: &[u8]) -> Option<Self> {
        if head.starts_with(b"#!") {
            let first_line = head.split(|byte| *byte == b'\n').next().unwrap_or_default();
            return Some(Self::Script { has_windows_line_ends: first_line.ends_with(b"\r") });
        }
        let native = |os, processors| Some(Self::Native { os: Some(os), processors });
        match FileKind::parse(head) {
            Ok(FileKind::Elf32) => of_elf::<elf::FileHeader32<Endianness>>(head),
            Ok(FileKind::Elf64) => of_elf::<elf::FileHeader64<Endianness>>(head),
            Ok(FileKind::MachO32) => native(Os::Macos, vec![Processor::Other]),
            Ok(FileKind::MachO64) => native(Os::Macos, vec![of_mach_o(head)?]),
            Ok(FileKind::MachOFat32) => {
                native(Os::Macos, of_universal(MachOFatFile32::parse(head).ok()?.arches())?)
            }
            Ok(FileKind::MachOFat64) => {
                native(Os::Macos, of_universal(MachOFatFile64::parse(head).ok()?.arches())?)
            }
            _ => native(Os::Windows, vec![of_pe(head)?]),
        }
    }

    /// Macs and Windows on ARM also run x64 programs.
    pub(super) fn runs_on(&self, platform: Platform) -> bool {
        let Self::Native { os, processors } = self else { return platform.os() != Os::Windows };
        let runs = |processor: &Processor| match processor {
            Processor::Arm64 => platform.is_arm(),
            Processor::X64 => platform != Platform::LinuxArm64,
            Processor::X86 => platform.os() == Os::Windows || platform == Platform::LinuxX64,
            Processor::Other => false,
        };
        *os == Some(platform.os()) && processors.iter().any(runs)
    }

    pub(super) fn is_native(&self) -> bool {
        matches!(self, Self::Native { .. })
    }
}

fn of_elf<Header: FileHeader<Endian = Endianness>>(head: &[u8]) -> Option<Program> {
    let header = Header::parse(head).ok()?;
    let processor = match header.e_machine(header.endian().ok()?) {
        elf::EM_AARCH64 => Processor::Arm64,
        elf::EM_X86_64 => Processor::X64,
        elf::EM_386 => Processor::X86,
        _ => Processor::Other,
    };
    let is_linux = [elf::ELFOSABI_SYSV, elf::ELFOSABI_GNU].contains(&header.e_ident().os_abi);
    Some(Program::Native { os: is_linux.then_some(Os::Linux), processors: vec![processor] })
}

fn of_mach_o(head: &[u8]) -> Option<Processor> {
    let header = macho::MachHeader64::<Endianness>::parse(head, 0).ok()?;
    Some(match header.cputype(header.endian().ok()?) {
        macho::CPU_TYPE_ARM64 => Processor::Arm64,
        macho::CPU_TYPE_X86_64 => Processor::X64,
        _ => Processor::Other,
    })
}

fn of_universal(parts: &[impl FatArch]) -> Option<Vec<Processor>> {
    let processor = |architecture| match architecture {
        Architecture::Aarch64 => Processor::Arm64,
        Architecture::X86_64 => Processor::X64,
        _ => Processor::Other,
    };
    (parts.len() <= MOST_PROCESSORS)
        .then(|| parts.iter().map(|part| processor(part.architecture())).collect())
}

/// The header of a Windows program that names its processor, and where the next header starts.
pub(super) fn pe_header(head: &[u8]) -> Option<(&pe::ImageFileHeader, u64)> {
    let mut at = u64::from(pe::ImageDosHeader::parse(head).ok()?.nt_headers_offset());
    if head.read_bytes(&mut at, 4).ok()? != b"PE\0\0" {
        return None;
    }
    Some((head.read(&mut at).ok()?, at))
}

fn of_pe(head: &[u8]) -> Option<Processor> {
    Some(match pe_header(head)?.0.machine.get(LittleEndian) {
        pe::IMAGE_FILE_MACHINE_ARM64 => Processor::Arm64,
        pe::IMAGE_FILE_MACHINE_AMD64 => Processor::X64,
        pe::IMAGE_FILE_MACHINE_I386 => Processor::X86,
        _ => Processor::Other,
    })
}

impl fmt::Display for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Native { os, processors } = self else { return f.write_str("a Unix script") };
        let kind = match os {
            Some(Os::Macos) => "a Mac program (Mach-O)",
            Some(Os::Linux) => "a Linux program (ELF)",
            Some(Os::Windows) => "a Windows program (PE)",
            None => "an ELF program of another system than Linux,",
        };
        let name = |processor: &Processor| match processor {
            Processor::Arm64 => "arm64",
            Processor::X64 => "x64",
            Processor::X86 => "32-bit x86",
            Processor::Other => "another processor",
        };
        write!(f, "{kind} for {}", Vec::from_iter(processors.iter().map(name)).join(" and "))
    }
}
