//! The BrowserOS preset, and with it a component's own paths.

use crate::import::appcast;
use crate::packages;
use crate::support::{Cdn, Machine, Product, replace_in, xml_values};

fn preset(base: &str) -> Product {
    let product = Product::empty();
    product.ok(&format!("init --preset BrowserOS --base-url {base}"));
    replace_in(&product.path("flotilla.toml"), "# site", "site");
    product
}

fn release(product: &Product, release: &str, files: &str) {
    product.ok(&format!("stage {release} {files}"));
    product.ok(&format!("promote stable {release} --partial --skip-order test"));
}

#[test]
fn new_releases_appear_at_browseros_paths_on_a_server_and_on_a_site() {
    let product = preset(Product::BASE);
    product.write_installer("out.dmg", "mac");
    product.write("out.exe", "MZ windows");
    product.write_installer("out.AppImage", "linux");
    product.write("cli.tar.gz", packages::tar_gz(&[("browseros-cli", "cli")]).unwrap());
    product.write("server.zip", packages::zip(&[("resources/bin/browseros_server", "server")]).unwrap());
    release(
        &product,
        "browser@0.50.5",
        "--file macos-universal=out.dmg windows-x64=out.exe linux-x64=out.AppImage",
    );
    release(&product, "agent-server@0.0.7", "--file macos-arm64=server.zip");
    release(&product, "cli@0.1.0", "--file linux-x64=cli.tar.gz");
    release(&product, "cli@0.2.0", "--file linux-x64=cli.tar.gz");
    release(&product, "onboarding@1.0.0", "--file server.zip");

    release(&product, "agent-server-resources@0.0.7", "--file macos-x64=server.zip");

    let server = product.serve();
    let feeds = [
        ("/appcast.xml", "/releases/browseros/0.50.5/macos/BrowserOS_v0.50.5_universal.dmg"),
        ("/appcast-x86_64.xml", "<sparkle:version>10000.0.50.5.0<"),
        ("/appcast-win.xml", "/releases/browseros/0.50.5/win/BrowserOS_v0.50.5_x64_installer.exe"),
        ("/appcast-claw-win-arm64.xml", "</channel>"),
        ("/appcast-server.xml", "/server/browseros_server_0.0.7_darwin_arm64.zip"),
        ("/releases/browseros/0.50.5/win/release.json", "x64_installer"),
        ("/releases/browseros/0.50.5/win/BrowserOS_v0.50.5_x64_installer.exe", "windows"),
        ("/extensions/extensions.alpha.json", "/extensions/update-manifest.alpha.xml"),
        ("/extensions/bundled-manifest.xml", "adlpneommgkgeanpaekgoaolcpncohkf"),
        ("/cli/latest/version.txt", "0.2.0"),
        ("/cli/install.sh", "/cli/v0.2.0/browseros-cli_0.2.0_linux_amd64.tar.gz"),
        ("/cli/v0.1.0/checksums.txt", "  browseros-cli_0.1.0_linux_amd64.tar.gz\n"),
    ];
    for (path, part) in feeds {
        assert!(
            server.text(path).contains(part) && product.on_site(&path[1..]).unwrap().contains(part),
            "{path}"
        );
    }
    let aliases = [
        "/download/BrowserOS.dmg",
        "/download/BrowserOS.AppImage",
        "/cli/latest/browseros-cli_0.2.0_linux_amd64.tar.gz",
        "/app-onboard/prod-resources/latest/browseros-app-onboard-resources.zip",
        "/artifacts/server/latest/browseros-server-resources-darwin-x64.zip",
    ];
    for path in aliases {
        assert_eq!(
            server.get(server.get(path).header("location")).body,
            std::fs::read(product.path(&format!("public{path}"))).unwrap()
        );
    }

    let cdn = Cdn::of(&product);
    let mut machine = Machine::new(&product, &cdn.url);
    (machine.origin.channel, machine.origin.platform) = ("stable".parse().unwrap(), "linux-x64".parse().ok());
    machine.install().unwrap();
    assert_eq!(machine.runs(), "browser@0.50.5 cli@0.2.0 onboarding@1.0.0");

    product.ok("halt stable cli");
    assert_eq!(
        (product.on_site("cli/v0.2.0/manifest.json"), product.on_site(&aliases[2][1..])),
        (None, None)
    );
    product.ok("verify");
    product
        .unchanged(2, "stage agent-server@0.0.8 --file windows-x64=server.zip")
        .says("no resources/bin/browseros_server.exe");
    product
        .unchanged(2, "stage browser@0.51 --file macos-x64=out.dmg --build 10000.0.51")
        .says("10000.0.51.0.0");
}

#[test]
fn a_feed_finds_its_platform_by_its_path_and_a_fetched_file_keeps_its_own() {
    let old = Product::empty();
    let host = Cdn::of(&old);
    let (product, url) = (preset(&host.url), format!("{}/dmg/Intel.dmg", host.url));
    old.write("public/dmg/Intel.dmg", "intel");
    old.write(
        "public/appcast-x86_64.xml",
        appcast(&format!(r#"<item><enclosure url="{url}" sparkle:version="7187.69"/></item>"#)),
    );
    product
        .ok(&format!("import {}/appcast-x86_64.xml --component browser --channel stable --fetch", host.url));
    let listed = |feed| xml_values(&product.on_site(feed).unwrap(), "enclosure", Some("url"));
    assert_eq!((listed("appcast-x86_64.xml"), listed("appcast.xml")), (vec![url], vec![]));
    assert_eq!(product.on_site("dmg/Intel.dmg").unwrap(), "intel");
}

#[test]
fn no_edit_drops_an_extension_id_or_a_path_by_accident() {
    let product = preset(Product::BASE);
    let app = r#"<app appid="bflpfmnmnokmjhmgnolecpppdbdophmk"><updatecheck codebase="https://old.example/a.crx" version="0.0.1.0"/></app>"#;
    product.write(
        "feed.xml",
        format!(r#"<gupdate xmlns="http://www.google.com/update2/response" protocol="2.0">{app}</gupdate>"#),
    );
    product.ok("import feed.xml --channel stable");
    product.ok("rollback stable");
    assert_eq!(
        product.on_site("extensions/extensions.json").unwrap().matches("external_update_url").count(),
        3
    );

    let (path, config) =
        (product.path("flotilla.toml"), std::fs::read_to_string(product.path("flotilla.toml")).unwrap());
    let edits = [
        ("[components.bugreporter]", "[components.other]", 3, "uninstall"),
        (
            "\"/extensions/update-manifest.xml\"",
            "\"/moved.xml\"",
            3,
            "no answer at /extensions/update-manifest.xml",
        ),
        ("stable/browser/macos-x64/appcast.xml", "stable/browser/macos-x64/apcast.xml", 2, "did you mean"),
        ("\"/appcast.xml\"", "\"/../appcast.xml\"", 2, "not a usable path"),
        ("\"/appcast-claw.xml\"", "\"/appcast.xml\"", 2, "two things"),
    ];
    for (from, to, code, words) in edits {
        replace_in(&path, from, to);
        product.unchanged(code, "apply").says(words);
        product.write("flotilla.toml", &config);
    }
}
