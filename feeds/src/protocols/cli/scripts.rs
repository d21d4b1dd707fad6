//! Install scripts. Each carries its own URLs and digests, so it can never pair one release's
//! archive with another's checksum, and has no checksum download that could fail open.

use flotilla_compat::{Os, Platform, listed};
use flotilla_workflows::Offered;

use super::archive_format;
use crate::protocols::asked::Asked;
use crate::protocols::feed::Reply;
use crate::urls::artifact_url;

/// How many of the newest releases can be asked for by their version.
const VERSIONS: usize = 20;

/// What a script needs to know of one platform's release, by variable name.
fn facts(asked: &Asked, offered: Offered) -> [(&'static str, String); 6] {
    let file = offered.payload;
    let path = file.details.executable.as_deref().unwrap_or(asked.feed.component.as_str());
    [
        ("release", offered.release.id.to_string()),
        ("url", artifact_url(&asked.catalogue.base_url, &offered.release.id, file)),
        ("sha256", file.sha256.to_string()),
        ("format", archive_format(file).to_owned()),
        ("path", path.to_owned()),
        ("alone", (!file.details.has_other_files).to_string()),
    ]
}

/// The releases that a script can install, each platform's current one first.
fn offers<'a>(asked: &Asked<'a>, is_meant: impl Fn(Os) -> bool) -> Vec<(Platform, Offered<'a>)> {
    let mut offers = Vec::new();
    for platform in asked.platforms().filter(|platform| is_meant(platform.os())) {
        offers.extend(
            asked.offered(&asked.poll.client.on(platform)).take(VERSIONS).map(|offered| (platform, offered)),
        );
    }
    offers
}

/// Puts each text in the place of the line that holds its mark.
fn fill(template: &str, settings: &str, releases: &str) -> Reply {
    let line = |line| match str::trim(line) {
        "# SETTINGS" => settings,
        "# RELEASES" => releases,
        _ => line,
    };
    String::from_iter(template.split_inclusive('\n').map(line)).into()
}

/// Only a NUL cannot be quoted, and no control character gets this far.
fn shell_text(text: &str) -> String {
    shlex::try_quote(text).unwrap_or_default().into_owned()
}

pub(super) fn shell(asked: &Asked) -> Option<Reply> {
    let install = &asked.config.components.get(&asked.feed.component)?.install;
    let mut settings =
        format!("  dir=$HOME/{}\n", shell_text(install.dir.as_deref().unwrap_or(".local/bin")));
    settings += &format!("  aliases='{}'\n", install.aliases.join(" "));
    if let Some(prefix) = &install.variables {
        settings += &format!("  dir=${{{prefix}_DIR:-$dir}} version=${{{prefix}_VERSION:-}}\n");
    }
    let mut releases = String::new();
    for own in offers(asked, |os| os != Os::Windows).chunk_by(|a, b| a.0 == b.0) {
        for (index, (platform, offered)) in own.iter().enumerate() {
            let current = if index == 0 { format!("{platform}@ | ") } else { String::new() };
            releases += &format!("    {current}{platform}@{})\n", offered.release.id.version);
            releases.extend(
                facts(asked, *offered).map(|(key, value)| format!("      {key}={}\n", shell_text(&value))),
            );
            releases += "      ;;\n";
        }
    }
    Some(fill(include_str!("install.sh"), &settings, &releases))
}

pub(super) fn powershell(asked: &Asked) -> Option<Reply> {
    let install = &asked.config.components.get(&asked.feed.component)?.install;
    let dir = install.windows_dir.as_deref().unwrap_or("Programs\\bin");
    let aliases = listed(install.aliases.iter().map(|alias| powershell_text(alias)));
    let mut settings = format!("  $usualDir = {}\n  $aliases = @({aliases})\n", powershell_text(dir));
    if let Some(prefix) = &install.variables {
        settings += &format!("  if (-not $Version) {{ $Version = $env:{prefix}_VERSION }}\n");
        settings += &format!("  if (-not $Dir) {{ $Dir = $env:{prefix}_DIR }}\n");
    }
    let mut releases = String::new();
    for (platform, offered) in offers(asked, |os| os == Os::Windows) {
        releases += &format!(
            "    @{{\n      platform = '{platform}'\n      version = '{}'\n",
            offered.release.id.version
        );
        releases.extend(
            facts(asked, offered).map(|(key, value)| format!("      {key} = {}\n", powershell_text(&value))),
        );
        releases += "    }\n";
    }
    Some(fill(include_str!("install.ps1"), &settings, &releases))
}

/// A string expression in plain ASCII. PowerShell also takes curly quotes as quotes, and Windows
/// PowerShell reads a script without a BOM in the local code page, so the rest goes by number.
fn powershell_text(text: &str) -> String {
    let unit = |unit: u16| match u8::try_from(unit) {
        Ok(b'\'') => "''".to_owned(),
        Ok(byte) if byte.is_ascii() => char::from(byte).to_string(),
        _ => format!("' + [char]{unit} + '"),
    };
    format!("'{}'", text.encode_utf16().map(unit).collect::<String>())
}
