//! The public plane's HTTP.

use crate::support::{Product, replace_in};

const FILE: &str = "/artifacts/browser/1.0.0/windows-x64/Acme.exe";

fn with_installer(bytes: &[u8]) -> Product {
    let product = Product::new();
    product.write("Acme.exe", bytes);
    product.ok("stage browser@1.0.0 --file windows-x64=Acme.exe");
    product
}

#[test]
fn a_staged_file_is_private_and_a_running_server_shows_each_commit() {
    let product = with_installer(b"MZ23456789");
    let server = product.serve();
    let hidden = server.get(FILE);
    assert_eq!((hidden.status, hidden.header("cache-control")), (404, "no-store"));
    assert_eq!(hidden.json()["error"]["code"], "not_found");

    product.ok("promote alpha browser@1.0.0 --partial");
    server.sync(&product);
    let alias = server.get("/download/alpha/browser/win-x64");
    assert_eq!((alias.status, server.text(alias.header("location")).as_str()), (302, "MZ23456789"));

    product.ok("halt alpha");
    server.sync(&product);
    assert_eq!(server.get("/download/alpha/browser/windows-x64").status, 404);
    assert_eq!(server.get(FILE).status, 200);
    for path in ["/artifacts/../ledger/00000000000000000001.json", "/artifacts/%2e%2e/%ff", "/ledger/"] {
        assert_eq!(server.get(path).status, 404);
    }
}

#[test]
fn feeds_are_cached_briefly_and_revalidated_by_etag() {
    let (product, path) = (Product::new(), "/feeds/alpha/agent-server/appcast.xml");
    let server = product.serve();
    let first = server.get(path);
    assert_eq!(first.header("cache-control"), "public, max-age=30");
    let condition = [("if-none-match", &*format!("\"other\", W/{}", first.header("etag")))];
    let again = server.send("GET", &format!("{path}?id=1&appVersion=2"), &condition, &[]);
    assert_eq!((again.status, again.header("etag"), again.body.len()), (304, first.header("etag"), 0));
    let head = server.send("HEAD", path, &[], &[]);
    assert_eq!((head.header("content-length"), head.body.len()), (&*first.body.len().to_string(), 0));
    assert_eq!(server.send("POST", path, &[], b"x").status, 405);
    assert_eq!(server.get(&format!("{path}?have=nonsense")).status, 400);

    product.ship("agent-server@1.0.0", "");
    server.sync(&product);
    assert_eq!(server.send("GET", path, &condition, &[]).status, 200);
}

#[test]
fn files_are_immutable_and_can_be_resumed() {
    let product = with_installer(b"MZ23456789");
    product.ok("promote alpha browser@1.0.0 --partial");
    let server = product.serve();
    let head = server.send("HEAD", FILE, &[], &[]);
    assert_eq!([head.header("content-length"), head.header("accept-ranges")], ["10", "bytes"]);
    assert!(head.header("cache-control").contains("immutable"));
    assert_eq!(server.send("GET", FILE, &[("if-none-match", head.header("etag"))], &[]).status, 304);
    for (range, validator, status, body, content_range) in [
        ("bytes=2-4", head.header("etag"), 206, "234", "bytes 2-4/10"),
        ("bytes=7-", head.header("etag"), 206, "789", "bytes 7-9/10"),
        ("bytes=-2", head.header("etag"), 206, "89", "bytes 8-9/10"),
        ("bytes=8-99", head.header("etag"), 206, "89", "bytes 8-9/10"),
        ("bytes=10-", head.header("etag"), 416, "", "bytes */10"),
        ("lines=1-2", head.header("etag"), 200, "MZ23456789", ""),
        ("bytes=2-4", "\"another\"", 200, "MZ23456789", ""),
    ] {
        let reply = server.send("GET", FILE, &[("range", range), ("if-range", validator)], &[]);
        assert_eq!(
            (reply.status, &*reply.text(), reply.header("content-range")),
            (status, body, content_range),
            "{range}"
        );
    }
}

#[test]
fn further_downloads_have_aliases_by_extension() {
    let product = Product::new();
    product.write_installer("acme.AppImage", "image");
    product.write_installer("acme.deb", "deb");
    product.ok("stage browser@1.0.0 --file linux-x64=acme.AppImage --download linux-x64=acme.deb");
    product.ok("promote alpha browser@1.0.0 --platform linux-x64");
    let server = product.serve();
    for (alias, body) in [("linux-x64", "image"), ("linux-x64.AppImage", "image"), ("linux-x64.deb", "deb")] {
        let file = server.get(server.get(&format!("/download/alpha/browser/{alias}")).header("location"));
        assert!(file.body.ends_with(body.as_bytes()), "{alias}");
    }
}

#[test]
fn a_base_url_with_a_path_is_served_with_or_without_it() {
    let product = Product::new();
    replace_in(&product.path("flotilla.toml"), ".com", ".com/acme");
    product.ok("apply");
    let server = product.serve();
    assert_eq!(server.text("/acme/feeds/alpha/extensions.json"), server.text("/feeds/alpha/extensions.json"));
}

#[test]
fn a_forged_entry_is_reported_and_the_last_good_state_is_served() {
    let product = Product::new();
    product.ship("cli@1.0.0", "");
    let server = product.serve();
    std::fs::copy(product.entry_path(3), product.entry_path(4)).unwrap();
    server.await_ready("fault", "ledger_damaged");
    assert_eq!(server.text("/feeds/alpha/cli/version.txt"), "1.0.0");
    std::fs::remove_file(product.entry_path(4)).unwrap();
    server.await_ready("status", "ok");
}

#[cfg(unix)]
#[test]
fn a_download_under_way_outlives_sigterm() {
    use std::io::{Read, Write};

    let size = 24 << 20;
    let product = with_installer(&[b"MZ".to_vec(), vec![7; size]].concat());
    product.ok("promote alpha browser@1.0.0 --partial");
    let mut server = product.serve();
    let mut client = std::net::TcpStream::connect(&server.address).unwrap();
    write!(client, "GET {FILE} HTTP/1.1\r\nHost: x\r\n\r\n").unwrap();
    client.read_exact(&mut [0; 12]).unwrap();
    let kill = format!("kill -TERM {}", server.child.id());
    assert!(std::process::Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    let mut rest = Vec::new();
    client.read_to_end(&mut rest).unwrap();
    assert_eq!(rest.iter().filter(|byte| **byte == 7).count(), size);
    assert!(server.child.wait().unwrap().success());
}
