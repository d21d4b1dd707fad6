//! Small packages of the right shape for each kind. Their programs are scripts that print a version.

use std::io::{self, Cursor, Write};

use flate2::write::GzEncoder;
use zip::write::SimpleFileOptions;

/// Paths and their contents.
pub(crate) type Files<'a> = &'a [(&'a str, &'a str)];

pub(crate) fn zip(files: Files) -> io::Result<Vec<u8>> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, text) in files {
        zip.start_file(*path, SimpleFileOptions::default().unix_permissions(0o755))?;
        zip.write_all(text.as_bytes())?;
    }
    Ok(zip.finish()?.into_inner())
}

pub(crate) fn tar_gz(files: Files) -> io::Result<Vec<u8>> {
    let mut tar = tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::default()));
    for (path, text) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(text.len() as u64);
        header.set_mode(0o755);
        tar.append_data(&mut header, path, text.as_bytes())?;
    }
    tar.into_inner()?.finish()
}

fn shell_script(name: &str, version: &str) -> String {
    format!("#!/bin/sh\necho '{name} {version}'\n")
}

/// The headers of a 32-bit program, as installers are, and then the text.
pub(crate) fn windows_program(text: &str) -> Vec<u8> {
    [&b"MZ"[..], &[0; 58], &64u32.to_le_bytes(), b"PE\0\0\x4c\x01", &[0; 18], text.as_bytes()].concat()
}

pub(crate) fn mac_app(version: &str, build: &str, min_os: &str) -> io::Result<Vec<u8>> {
    let keys = [
        ("CFBundleIdentifier", "com.example.acme"),
        ("CFBundleExecutable", "Acme"),
        ("CFBundleShortVersionString", version),
        ("CFBundleVersion", build),
        ("LSMinimumSystemVersion", min_os),
    ];
    let entries = keys.map(|(key, value)| format!("<key>{key}</key><string>{value}</string>\n")).concat();
    let plist = format!(
        "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<plist version=\"1.0\"><dict>\n{entries}</dict></plist>\n"
    );
    zip(&[
        ("Acme.app/Contents/Info.plist", &plist),
        ("Acme.app/Contents/MacOS/Acme", &shell_script("Acme", version)),
    ])
}

/// `more` holds further manifest fields, each with a leading comma.
pub(crate) fn extension(version: &str, more: &str) -> io::Result<Vec<u8>> {
    let manifest = format!(
        r#"{{"manifest_version": 3, "name": "Acme", "version": "{version}", "background": {{"service_worker": "worker.js"}}{more}}}"#
    );
    zip(&[("manifest.json", &manifest), ("worker.js", &format!("console.log('Acme {version}');\n"))])
}

/// The file name and bytes of one of the five sample components.
pub(crate) fn sample(component: &str, version: &str, platform: &str) -> io::Result<(String, Vec<u8>)> {
    let shell = shell_script(component, version) + &format!("# for {platform}\n");
    let batch = format!("@echo {component} {version}\r\n");
    let (extension, bytes) = match (component, platform.split('-').next()) {
        ("extension", _) => ("zip", extension(version, "")?),
        ("browser", Some("macos")) => ("zip", mac_app(version, version, "12.0")?),
        // A stand-in: nothing here can build a Windows installer.
        ("browser", Some("windows")) => {
            ("exe", windows_program(&format!("sample installer of Acme {version}")))
        }
        ("browser", _) => ("tar.gz", tar_gz(&[("acme/acme", &shell)])?),
        ("cli", Some("windows")) => ("zip", zip(&[("acme.cmd", &batch)])?),
        ("cli", _) => ("tar.gz", tar_gz(&[("acme", &shell)])?),
        (_, Some("windows")) => ("zip", zip(&[(&format!("resources/bin/{component}.cmd"), &batch)])?),
        _ => ("zip", zip(&[(&format!("resources/bin/{component}"), &shell)])?),
    };
    Ok((format!("{component}-{version}-{platform}.{extension}"), bytes))
}
