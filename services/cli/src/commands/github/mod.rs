//! `init --preset github`: a ledger in the repository, files in its releases, and feeds on its Pages.

use std::fs;
use std::io::Write;
use std::path::Path;

use flotilla_compat::{Name, Os, Platform, in_variable, listed};
use flotilla_workflows::{Config, Kind, Problem, Result};

const SETTINGS: &str = "\
store = \"flotilla-store\"         # commit it; a push that is refused has lost a race
site = \"flotilla-site\"           # each job builds it afresh
channels = [\"stable\"]
tuf.enabled = false              # nothing expires; only flotilla-install needs TUF
";

/// What follows the product's name and address in its config. Each component is `NAME=KIND`.
pub(super) fn config(components: &[String], platforms: &[Platform]) -> Result<String> {
    let usage = || {
        Problem::input("usage", "the preset github needs to know what you ship")
            .hint("add it like: --component desk=electron")
    };
    if components.is_empty() {
        return Err(usage());
    }
    let mut text = SETTINGS.to_owned();
    for typed in components {
        let (name, kind) = typed.split_once('=').ok_or_else(usage)?;
        let name: Name = name.trim().parse()?;
        let kind: Kind = kind.trim().parse()?;
        text += &format!("\n[components.{name}]\nkind = \"{kind}\"\n");
        if !kind.is_extension() {
            text += &format!(
                "platforms = [{}]\n",
                listed(platforms.iter().map(|platform| format!("\"{platform}\"")))
            );
        }
    }
    Ok(text)
}

fn runner(platform: Platform) -> &'static str {
    match (platform.os(), platform.is_arm()) {
        (Os::Macos, _) => "macos-latest",
        (Os::Windows, _) => "windows-latest",
        (Os::Linux, false) => "ubuntu-latest",
        (Os::Linux, true) => "ubuntu-24.04-arm",
    }
}

/// Puts each part's lines in the place of the line that holds its mark, as deeply indented.
fn fill(template: &str, parts: &[(&str, Vec<String>)]) -> String {
    let mut text = String::new();
    for line in template.lines() {
        let (indent, mark) = line.split_at(line.len() - line.trim_start().len());
        match parts.iter().find(|(name, _)| mark.strip_prefix("# ") == Some(name)) {
            Some((_, lines)) => text.extend(lines.iter().map(|own| format!("{indent}{own}\n"))),
            None => text += &format!("{line}\n"),
        }
    }
    text
}

fn workflows(config: &Config, platforms: &[Platform]) -> [(&'static str, String); 3] {
    // Those of TUF stay empty until it is turned on.
    let common =
        ["LEDGER", "TUF_TARGETS", "TUF_SNAPSHOT", "TUF_TIMESTAMP"].map(|key| format!("FLOTILLA_{key}_KEY"));
    let passed = |name: &String| format!("{name}: ${{{{ secrets.{name} }}}}");
    let mut secrets = common.to_vec();
    let mut stage = Vec::new();
    for (name, component) in &config.components {
        secrets.push(format!("FLOTILLA_KEY_{}", in_variable(name)));
        let staging = format!("flotilla stage \"{name}@$version\"");
        // With several components, each has a folder of its own.
        let folder = if config.components.len() > 1 { format!("/{name}") } else { String::new() };
        for platform in platforms.iter().take(if component.kind.is_extension() { 1 } else { platforms.len() })
        {
            let flag = if component.kind.is_extension() { "--file" } else { "--from" };
            stage.push(format!("{staging} {flag} \"$built/{platform}{folder}\" \"${{hosted[@]}}\""));
        }
    }
    let releases = String::from_iter(config.components.keys().map(|name| format!(" \"{name}@$version\"")));
    let download = |platform: &Platform| {
        let with =
            format!("  with: {{ name: {platform}, path: \"${{{{ runner.temp }}}}/built/{platform}\" }}");
        ["- uses: actions/download-artifact@v5".to_owned(), with]
    };
    let parts = [
        (
            "PLATFORMS",
            platforms
                .iter()
                .map(|one| format!("- {{ platform: {one}, runner: {} }}", runner(*one)))
                .collect(),
        ),
        ("DOWNLOAD", platforms.iter().flat_map(download).collect()),
        ("INSTALL", include_str!("install.yml").lines().map(str::to_owned).collect()),
        ("SECRETS", secrets.iter().map(passed).collect()),
        ("SECRETS FOR A HALT", common.iter().map(passed).collect()),
        ("STAGE", stage),
        ("PROMOTE", vec![format!("flotilla promote stable{releases} --yes")]),
    ];
    [
        ("release", include_str!("release.yml")),
        ("halt", include_str!("halt.yml")),
        ("site", include_str!("site.yml")),
    ]
    .map(|(name, template)| (name, fill(template, &parts)))
}

/// Writes the workflows beside the config, and keeps the site out of git. Returns what to tell.
pub(super) fn write_files(folder: &Path, config: &Config, platforms: &[Platform]) -> Result<Vec<String>> {
    let mut told = Vec::new();
    for (name, text) in workflows(config, platforms) {
        let path = folder.join(format!(".github/workflows/flotilla-{name}.yml"));
        let written = fs::create_dir_all(folder.join(".github/workflows"))
            .and_then(|()| fs::File::create_new(&path)?.write_all(text.as_bytes()));
        told.push(match written {
            Ok(()) => format!("Wrote {}", path.display()),
            Err(cause) => format!("Left {} as it is: {cause}", path.display()),
        });
    }
    let ignore = folder.join(".gitignore");
    let added = fs::File::options()
        .create(true)
        .append(true)
        .open(&ignore)
        .and_then(|mut file| file.write_all(b"\n/flotilla-site/\n"));
    added.map(|()| told).map_err(Problem::io(format!("write {}", ignore.display())))
}
