//! Install scripts. Each carries its own URLs and digests, so it can never pair one release's
//! archive with another's checksum, and has no checksum download that could fail open.

use flotilla_compat::{Os, Platform};
use flotilla_workflows::Offered;

use super::archive_format;
use crate::protocols::asked::Asked;
use crate::protocols::feed::Reply;
use crate::urls::artifact_url;

/// The line of a template that the releases replace.
const MARKER: &str = "# RELEASES\n";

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

fn fill(template: &str, branches: impl Iterator<Item = String>) -> Option<Reply> {
    let (head, tail) = template.split_once(MARKER)?;
    Some([head.trim_end_matches(' '), &branches.collect::<String>(), tail].concat().into())
}

pub(super) fn shell(asked: &Asked) -> Option<Reply> {
    let branch = |(platform, offered): (Platform, Offered)| {
        // Only a NUL cannot be quoted, and staging refuses control characters.
        let assign = |(key, value): (&str, String)| {
            format!("      {key}={}\n", shlex::try_quote(&value).unwrap_or_default())
        };
        format!("    {platform})\n{}      ;;\n", facts(asked, offered).map(assign).concat())
    };
    fill(
        include_str!("install.sh"),
        asked.current(asked.platforms()).into_iter().filter(|(p, _)| p.os() != Os::Windows).map(branch),
    )
}

pub(super) fn powershell(asked: &Asked) -> Option<Reply> {
    let branch = |(platform, offered): (Platform, Offered)| {
        let assign = |(key, value): (&str, String)| format!("      {key} = {}\n", powershell_text(&value));
        format!("    '{platform}' = @{{\n{}    }}\n", facts(asked, offered).map(assign).concat())
    };
    fill(
        include_str!("install.ps1"),
        asked.current(asked.platforms()).into_iter().filter(|(p, _)| p.os() == Os::Windows).map(branch),
    )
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
