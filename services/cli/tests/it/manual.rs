//! The manual's walk-throughs, run as they are written.

use std::process::{Command, Stdio};

use crate::packages;
use crate::support::{Product, Run};

/// Runs each `$ ` line of a page's `console` blocks. The lines under it must appear in its output,
/// and it must fail exactly if they show an error.
fn follow(product: &Product, page: &str) -> usize {
    let blocks = page.split("```console").skip(1).map(|rest| rest.split("```").next().unwrap());
    let commands: Vec<&str> = blocks.flat_map(|block| block.split("\n$ ").skip(1)).collect();
    for command in &commands {
        let (line, shown) = command.split_once('\n').unwrap_or((command, ""));
        let mut shell = Command::new("sh");
        shell
            .args(["-c", &format!("flotilla() {{ \"$BINARY\" \"$@\"; }}; {line}")])
            .current_dir(product.path(""))
            .stdin(Stdio::null());
        let run = Run::of(
            shell
                .env_clear()
                .env("PATH", std::env::var_os("PATH").unwrap())
                .env("BINARY", env!("CARGO_BIN_EXE_flotilla")),
        );
        let run = run.exits(if shown.contains("error:") { 3 } else { 0 });
        for expected in shown.lines() {
            run.says(expected);
        }
    }
    commands.len()
}

#[cfg(unix)]
#[test]
fn the_walk_through_of_a_breaking_change_works() {
    let product = Product::empty();
    for version in ["1.4.2", "1.5.0", "2.0.0"] {
        product.write(&format!("server-{version}.zip"), packages::zip(&[("server", version)]).unwrap());
    }
    for version in ["1.0", "2.0"] {
        product.write(&format!("extension-{version}.zip"), packages::extension(version, "").unwrap());
    }
    assert_eq!(follow(&product, include_str!("../../../../docs/breaking-change.md")), 17);
}

#[cfg(unix)]
#[test]
fn the_quick_start_works() {
    assert_eq!(follow(&Product::empty(), include_str!("../../../../docs/quick-start.md")), 12);
}

#[test]
fn the_release_in_the_readme_works() {
    let product = Product::empty();
    for name in ["mac.zip", "linux.zip", "win.zip"] {
        product.write(name, packages::zip(&[("server", name)]).unwrap());
    }
    product.write("dist/manifest.json", r#"{"manifest_version": 3, "name": "Acme", "version": "2.0"}"#);
    let mut feeds = Vec::new();
    let mut server = None;
    for line in
        include_str!("../../../../README.md").lines().filter_map(|line| line.strip_prefix("flotilla "))
    {
        match line.split('#').next().unwrap().trim() {
            "serve" => server = Some(product.serve()),
            command => drop(product.ok(command)),
        }
        if let Some(server) = &server {
            server.sync(&product);
            feeds.push(server.text("/feeds/alpha/agent-server/appcast.xml").contains("1.5.0"));
        }
    }
    assert_eq!(feeds, [true, false]);
}

#[cfg(unix)]
#[test]
fn the_page_about_secrets_works() {
    let product = Product::new();
    product.write("server.zip", packages::zip(&[("server", "1"), (".env", "PASSWORD=demo")]).unwrap());
    assert_eq!(follow(&product, include_str!("../../../../docs/secrets.md")), 3);
}

#[cfg(unix)]
#[test]
fn the_hotfix_on_a_side_channel_works() {
    let product = Product::new();
    product.release("cli@1.0.0", "");
    product.ship("cli@1.1.0", "");
    product.stage("cli@1.0.1", "");
    assert_eq!(follow(&product, include_str!("../../../../docs/side-channels.md")), 3);
}
