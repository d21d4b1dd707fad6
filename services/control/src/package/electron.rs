//! Electron apps: the digest that electron-updater checks, and a blockmap for differential downloads.

use std::io::{self, Read, Seek, SeekFrom, Write};

use flotilla_compat::Os;
use flotilla_signing::{Counted, Digest, Progress, sha512_base64};
use flotilla_workflows::{Result, Role};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::input::StageFile;
use super::spool::scratch_failed;
use super::{Inspection, Package, Spool, archive, bad_package};

const MAX_EMBEDDED_BYTES: u64 = 64 << 20;

pub(super) fn inspect(inspection: &Inspection, input: &StageFile) -> Result<Package> {
    let mut package = Package::copy(input, inspection.progress)?;
    let progress = inspection.progress;
    let extension = |os| match os {
        Os::Macos => "zip",
        Os::Windows => "exe",
        Os::Linux => "AppImage",
    };
    if let Some(os) = inspection
        .systems(input)
        .find(|os| input.role == Role::Update && !package.name.has_extension(extension(*os)))
    {
        let problem =
            bad_package(format!("on {}, electron-updater installs only a .{}", os.as_str(), extension(os)));
        return Err(
            problem.hint("name the platform, like --file linux-x64=PATH; stage other forms with --download")
        );
    }
    if package.name.has_extension("zip") {
        archive::checked_zip(&package.spool, progress)?;
    }
    progress.begin(&format!("hashing {}", package.name), package.spool.size);
    package.details.sha512 =
        Some(sha512_base64(Counted(package.spool.read(), progress)).map_err(scratch_failed)?);
    package.details.min_os = input.min_os.clone();
    if package.name.has_extension("AppImage") {
        package.details.blockmap_size = embedded_size(&package.spool);
        if package.details.blockmap_size.is_none() {
            package.remarks.push(format!(
                "{} does not end in a blockmap, so every update downloads all of it",
                package.name
            ));
        }
    } else if input.role == Role::Update {
        let map = Spool::fill(&blockmap(&package.spool, progress).map_err(scratch_failed)?[..])?;
        package
            .derived
            .push((Role::Blockmap, Package::new(map, format!("{}.blockmap", package.name).parse()?)));
    }
    Ok(package)
}

/// Only the shape of a blockmap. As a tree of values, it would take many times its size.
#[derive(Deserialize)]
struct EmbeddedMap {
    files: Vec<EmbeddedFile>,
}

#[derive(Deserialize)]
struct EmbeddedFile {
    #[serde(rename = "sizes")]
    _sizes: Vec<IgnoredAny>,
}

/// electron-builder appends a deflated blockmap to an AppImage, and then its length.
fn embedded_size(spool: &Spool) -> Option<u64> {
    let mut file = spool.read();
    let mut length = [0; 4];
    file.seek(SeekFrom::End(-4)).and_then(|_| file.read_exact(&mut length)).ok()?;
    let size = u32::from_be_bytes(length);
    file.seek(SeekFrom::End(-4 - i64::from(size))).ok()?;
    let text = flate2::read::DeflateDecoder::new(file.take(size.into())).take(MAX_EMBEDDED_BYTES);
    let map: EmbeddedMap = serde_json::from_reader(io::BufReader::new(text)).ok()?;
    (!map.files.is_empty()).then_some(size.into())
}

/// The client only compares one of our maps with another, so the chunking is ours to choose, but
/// changing it costs every client one whole download.
fn blockmap(spool: &Spool, progress: &dyn Progress) -> io::Result<Vec<u8>> {
    progress.begin("making a blockmap", spool.size);
    let mut checksums = Vec::new();
    let mut sizes = Vec::new();
    for chunk in fastcdc::v2020::StreamCDC::new(Counted(spool.read(), progress), 8 << 10, 16 << 10, 32 << 10)
    {
        let chunk = chunk?;
        checksums.push(format!("{:.32}", Digest::of(&chunk.data)));
        sizes.push(chunk.length);
    }
    let map = json!({ "version": "2", "files": [{ "name": "file", "offset": 0, "checksums": checksums, "sizes": sizes }] });
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    gzip.write_all(map.to_string().as_bytes())?;
    gzip.finish()
}
