//! Telling the formats of archives apart by their first bytes.

use std::io::{self, BufReader, Read};

use flotilla_archive::Gunzip;

/// Enough for `xz -9`.
const MAX_XZ_KIB: u32 = 80 << 10;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Format {
    Zip,
    Tar,
    /// Electron's archive of an app.
    Asar,
    /// The outside of a `.deb`.
    Ar,
    Compressed(Compression),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Compression {
    Bzip2,
    Gzip,
    Xz,
    Zstd,
}

impl Format {
    /// By a file's first bytes, whatever its name.
    pub(super) fn of(head: &[u8]) -> Option<Self> {
        let magics: [(usize, &[u8], Self); 9] = [
            (257, b"ustar", Self::Tar),
            (0, b"PK\x03\x04", Self::Zip),
            (0, b"Cr24", Self::Zip),
            (16, b"{\"files\":", Self::Asar),
            (0, b"!<arch>\n", Self::Ar),
            (4, b"1AY&SY", Self::Compressed(Compression::Bzip2)),
            (0, b"\x1f\x8b\x08", Self::Compressed(Compression::Gzip)),
            (0, b"\xfd7zXZ\0", Self::Compressed(Compression::Xz)),
            (0, b"\x28\xb5\x2f\xfd", Self::Compressed(Compression::Zstd)),
        ];
        let has = |at: usize, magic: &[u8]| head.get(at..).is_some_and(|rest| rest.starts_with(magic));
        let mut found = magics.into_iter().filter(|(at, magic, _)| has(*at, magic));
        // A small file may be stored in a zip just where a tar has its mark.
        found.next_back().map(|(.., format)| format).or_else(|| is_old_tar(head).then_some(Self::Tar))
    }
}

/// The oldest form of tar has no mark but the checksum of its header.
fn is_old_tar(head: &[u8]) -> bool {
    let Some(block) = head.get(..512).filter(|block| block[148].is_ascii_digit() && block[99] == 0) else {
        return false;
    };
    let header = tar::Header::from_byte_slice(block);
    let mut expected = header.clone();
    expected.set_cksum();
    header.cksum().is_ok_and(|stated| expected.cksum().is_ok_and(|sum| sum == stated))
}

impl Compression {
    pub(super) fn undo<'a>(self, from: &'a mut dyn Read) -> io::Result<Box<dyn Read + 'a>> {
        Ok(match self {
            Self::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(from)),
            Self::Gzip => Box::new(Gunzip::new(BufReader::new(from))),
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(BufReader::new(from), true, MAX_XZ_KIB)),
            Self::Zstd => Box::new(zstd::Decoder::new(from)?),
        })
    }
}
