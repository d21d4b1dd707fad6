//! The layout of a delta's file: a head, the table, and then its streams.
//!
//! Each stream holds one kind of thing for all the files, since like compresses best with like.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom, Take, Write};
use std::path::Path;

use flotilla_signing::Digest;
use integer_encoding::{VarIntReader, VarIntWriter};
use lzma_rust2::{Lzma2Options, Lzma2Reader, Lzma2Writer};

use super::{VERSION, damaged};

const MAGIC: &[u8] = b"flotilla-delta";
/// LZMA is too slow for a longer stream, which gets zstd.
const MAX_LZMA_BYTES: u64 = 64 << 20;
const LZMA_PRESET: u32 = 6;
const ZSTD_LEVEL: i32 = 12;
const ZSTD_WINDOW_LOG: u32 = 23;

#[derive(Default)]
pub(crate) struct Streams<T> {
    /// For each file that has steps: its sections, and how far its addresses have shifted.
    pub(crate) programs: T,
    /// For each step: how many bytes it adds, how many it then copies, and from where.
    pub(crate) added_lengths: T,
    pub(crate) copied_lengths: T,
    pub(crate) jumps: T,
    pub(crate) added: T,
    /// How many copied bytes are right before the next that is not, and what to add to that one.
    pub(crate) gaps: T,
    pub(crate) corrections: T,
}

impl<T> Streams<T> {
    pub(crate) fn into_array(self) -> [T; 7] {
        let Self { programs, added_lengths, copied_lengths, jumps, added, gaps, corrections } = self;
        [programs, added_lengths, copied_lengths, jumps, added, gaps, corrections]
    }

    fn make(mut next: impl FnMut() -> io::Result<T>) -> io::Result<Self> {
        Ok(Self {
            programs: next()?,
            added_lengths: next()?,
            copied_lengths: next()?,
            jumps: next()?,
            added: next()?,
            gaps: next()?,
            corrections: next()?,
        })
    }
}

/// It bounds the memory that reading a stream takes.
fn dictionary_bytes(stream_bytes: u64) -> u32 {
    stream_bytes.next_multiple_of(4096).clamp(4096, 1 << ZSTD_WINDOW_LOG) as u32
}

/// One stream as it is stored: its length, and its compressed bytes.
pub(crate) struct Packed(u64, Vec<u8>);

impl Packed {
    pub(crate) fn of(mut stream: impl Read + Seek) -> io::Result<Self> {
        let length = stream.seek(SeekFrom::End(0))?;
        stream.rewind()?;
        let packed = if length > MAX_LZMA_BYTES {
            let mut encoder = zstd::Encoder::new(Vec::new(), ZSTD_LEVEL)?;
            encoder.window_log(ZSTD_WINDOW_LOG)?;
            io::copy(&mut stream, &mut encoder)?;
            encoder.finish()?
        } else {
            let mut options = Lzma2Options::with_preset(LZMA_PRESET);
            options.lzma_options.dict_size = dictionary_bytes(length);
            // No stream is made of fields that keep to a grid.
            options.lzma_options.pb = 0;
            let mut encoder = Lzma2Writer::new(Vec::new(), options);
            io::copy(&mut stream, &mut encoder)?;
            encoder.finish()?
        };
        Ok(Self(length, packed))
    }
}

/// `streams` are in the order of [`Streams::into_array`].
pub(crate) fn write(mut into: impl Write, tree: Digest, table: &[u8], streams: &[Packed]) -> io::Result<()> {
    into.write_all(MAGIC)?;
    into.write_all(&[VERSION])?;
    into.write_all(tree.to_string().as_bytes())?;
    into.write_varint(table.len())?;
    into.write_all(table)?;
    for Packed(length, packed) in streams {
        into.write_varint(*length)?;
        into.write_varint(packed.len())?;
        into.write_all(packed)?;
    }
    Ok(())
}

pub(crate) type Stream = BufReader<Box<dyn Read>>;

pub(crate) struct Opened {
    /// The digest of the tree that it makes.
    pub(crate) tree: Digest,
    pub(crate) table: BufReader<Take<File>>,
    pub(crate) streams: Streams<Stream>,
}

/// Reads a length, and returns a reader of its own for that many bytes, which `file` then skips.
fn part(path: &Path, file: &mut File) -> io::Result<BufReader<Take<File>>> {
    let length: u64 = file.read_varint()?;
    let start = file.stream_position()?;
    file.seek(SeekFrom::Start(start.saturating_add(length)))?;
    let mut own = File::open(path)?;
    own.seek(SeekFrom::Start(start))?;
    Ok(BufReader::new(own.take(length)))
}

pub(crate) fn open(path: &Path) -> io::Result<Opened> {
    let mut file = File::open(path)?;
    let mut start = [0; MAGIC.len() + 1];
    file.read_exact(&mut start)?;
    if start.split_last() != Some((&VERSION, MAGIC)) {
        return Err(damaged("it is not of a known format"));
    }
    let tree = io::read_to_string((&file).take(64))?.parse().map_err(|_| damaged("it names no tree"))?;
    let table = part(path, &mut file)?;
    let streams = Streams::make(|| {
        let length: u64 = file.read_varint()?;
        let packed = part(path, &mut file)?;
        let reader: Box<dyn Read> = if length > MAX_LZMA_BYTES {
            let mut decoder = zstd::Decoder::with_buffer(packed)?;
            decoder.window_log_max(ZSTD_WINDOW_LOG)?;
            Box::new(decoder)
        } else {
            Box::new(Lzma2Reader::new(packed, dictionary_bytes(length), None))
        };
        Ok(BufReader::new(reader))
    })?;
    Ok(Opened { tree, table, streams })
}
