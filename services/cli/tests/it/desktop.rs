//! Electron and Tauri. The conformance suite runs their real clients.

use std::collections::BTreeSet;

use crate::support::Product;

fn with(kind: &str) -> Product {
    let product = Product::new();
    product.configure(&format!(
        "[components.desk]\nkind = \"{kind}\"\nplatforms = [\"windows-x64\", \"linux-x64\"]"
    ));
    product.ok("apply");
    product
}

fn stage(product: &Product, version: &str, flags: &str) {
    for extension in ["exe", "AppImage", "deb"] {
        product.write_installer(&format!("Desk-{version}.{extension}"), format!("0123456789 {version}"));
    }
    product.ok(&format!("stage desk@{version} --file windows-x64=Desk-{version}.exe linux-x64=Desk-{version}.AppImage --download linux-x64=Desk-{version}.deb {flags}"));
}

#[test]
fn electron_is_placed_by_its_staging_id_and_obeys_halts_and_contracts() {
    let (product, feed) = (with("electron"), "/feeds/alpha/desk/latest.yml");
    let server = product.serve();
    assert_eq!(server.text(feed), "version: \"0.0.0\"\nfiles: []\n");
    product.ship("cli@1.0.0", "");
    stage(&product, "1.0.0", "");
    product.ok("promote alpha desk@1.0.0");
    product.write("notes.txt", "é\nversion: 9");
    stage(&product, "1.1.0", "--notes notes.txt --requires 'cli >=1'");
    product.ok("promote alpha desk@1.1.0 --percent 50").says("staging id");
    let seen = |query: &str| {
        server.sync(&product);
        let version = |id: u32| {
            let reply = server.send(
                "GET",
                &format!("{feed}?noCache=1{query}"),
                &[("x-user-staging-id", &id.to_string())],
                &[],
            );
            assert!(reply.header("cache-control").starts_with("private") && reply.text().is_ascii());
            Vec::from_iter(reply.text().lines().filter_map(|line| line.strip_prefix("version: "))).concat()
        };
        Vec::from_iter(BTreeSet::from_iter((0..20).map(version))).concat()
    };
    assert_eq!(seen(""), r#""1.0.0""1.1.0""#);
    assert_eq!(seen("&have=cli@0.9.0"), r#""1.0.0""#);
    product.ok("explain alpha desk --platform windows-x64").says("nothing to place it by");
    product.ok("halt alpha desk");
    assert_eq!(seen(""), r#""1.0.0""#);
    assert_eq!(
        server.get("/artifacts/desk/1.0.0/windows-x64/Desk-1.0.0.exe.blockmap").body[..2],
        [0x1f, 0x8b]
    );
    product.unchanged(2, "stage desk@2.0.0 --file Desk-1.0.0.exe").says("only a .AppImage");
    product.ok("verify");
}

#[test]
fn electron_names_only_a_release_that_both_processors_of_a_system_are_offered() {
    let product = Product::new();
    product.configure("[components.desk]\nkind = 'electron'\nplatforms = ['windows-x64', 'windows-arm64']");
    product.ok("apply");
    let server = product.serve();
    let named = |query: &str| {
        server.sync(&product);
        server.text(&format!("/feeds/alpha/desk/latest.yml{query}")).split('"').nth(1).unwrap().to_owned()
    };
    for (version, platform) in [("1.0.0", "x64"), ("1.0.0", "arm64"), ("1.1.0", "arm64"), ("1.1.0", "x64")] {
        product.write_installer("Desk.exe", format!("{version} {platform}"));
        product.ok(&format!("stage desk@{version} --file windows-{platform}=Desk.exe"));
    }
    product.ok("promote alpha desk@1.0.0 --platform windows-x64");
    assert_eq!(named(""), "1.0.0");
    product.ok("promote alpha desk@1.0.0");
    product.ok("rollback alpha --platform windows-arm64");
    assert_eq!(named(""), "1.0.0");
    product.ok("resume alpha desk@1.0.0");
    product.ok("promote alpha desk@1.1.0 --platform windows-arm64").says("shares its feed with windows-x64");
    assert_eq!([named(""), named("?platform=windows-arm64")], ["1.0.0", "1.1.0"]);
    product.ok("explain alpha desk --platform windows-arm64").says("windows-arm64: offered 1.0.0");
    product.ok("explain /feeds/alpha/desk/latest.yml").says("it may take 1.1.0, but this feed names only");
    product.ok("promote alpha desk@1.1.0");
    assert_eq!(named(""), "1.1.0");
    product.ok("halt alpha desk --platform windows-arm64");
    assert_eq!([named(""), named("?platform=windows-x64")], ["1.0.0", "1.1.0"]);
    product.ok("halt alpha desk@1.0.0 --platform windows-x64").says("which is not offered desk@1.0.0");
    assert_eq!(named(""), "0.0.0");
}

#[test]
fn several_ranges_come_back_in_the_order_asked_and_never_multiply_a_file() {
    let product = with("electron");
    stage(&product, "1.0.0", "");
    product.ok("promote alpha desk@1.0.0");
    let server = product.serve();
    let get = |ranges: &str| {
        server.send("GET", "/artifacts/desk/1.0.0/windows-x64/Desk-1.0.0.exe", &[("range", ranges)], &[])
    };
    let reply = get("bytes=135-136, 128-129, 130-131");
    let (text, boundary) =
        (reply.text(), reply.header("content-type").strip_prefix("multipart/byteranges; boundary=").unwrap());
    let parts = Vec::from_iter(
        text.split(&format!("--{boundary}")).filter_map(|part| Some(part.split_once("\r\n\r\n")?.1)),
    );
    assert_eq!((reply.status, parts), (206, vec!["78\r\n", "01\r\n", "23\r\n"]));
    assert_eq!(get("bytes=0-,0-").status, 200);
}

#[test]
fn tauri_gets_the_static_form_or_its_own_and_204_for_no_update() {
    let (product, feed) = (with("tauri"), "/feeds/alpha/desk/latest.json");
    for version in ["1.0.0", "2.0.0"] {
        stage(&product, version, if version == "2.0.0" { "--upgrade-from '>=1'" } else { "" });
        product.ok(&format!("promote alpha desk@{version}"));
    }
    let server = product.serve();
    let all = server.get(feed).json();
    assert_eq!(
        Vec::from_iter(all["platforms"].as_object().unwrap().keys()),
        ["linux-x86_64", "linux-x86_64-deb", "windows-x86_64"]
    );
    let ask = |query: &str| server.get(&format!("{feed}?target=linux&{query}"));
    assert_eq!(ask("arch=x86_64&current_version=0.9.0").json()["version"], "1.0.0");
    let deb = ask("arch=x86_64&current_version=1.0.0&bundle_type=deb").json();
    assert_eq!(
        [&deb["url"], &deb["signature"]],
        ["url", "signature"].map(|name| &all["platforms"]["linux-x86_64-deb"][name])
    );
    assert_eq!(
        [ask("arch=x86_64&current_version=2.0.0").status, ask("arch=i686&current_version=1.0.0").status],
        [204, 204]
    );
    product.ok("halt alpha desk");
    server.sync(&product);
    assert_eq!(
        [ask("arch=x86_64&current_version=1.0.0").status, ask("arch=x86_64&current_version=2.0.0").status],
        [204, 204]
    );
    product.ok("verify");
}
