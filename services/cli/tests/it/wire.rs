//! The public plane's HTTP, byte by byte.

use std::io::{Read, Write};
use std::net::TcpStream;

use flate2::read::GzDecoder;

use crate::support::{Product, Server};

const FEED: &str = "/feeds/alpha/agent-server/appcast.xml";
const CHECK_IN: &str = r#"{"id":"a","channel":"alpha","platform":"linux-x64","have":{}}"#;

fn served() -> (Product, Server) {
    let product = Product::new();
    product.ship("agent-server@1.0.0", "");
    let server = product.serve();
    (product, server)
}

/// Sends each piece by itself, and returns all that comes until the server closes the connection.
fn exchange(server: &Server, pieces: &[&[u8]]) -> String {
    let mut stream = TcpStream::connect(&server.address).unwrap();
    stream.set_nodelay(true).unwrap();
    pieces.iter().for_each(|piece| stream.write_all(piece).unwrap());
    let mut replies = Vec::new();
    stream.read_to_end(&mut replies).unwrap();
    String::from_utf8_lossy(&replies).into_owned()
}

fn statuses(replies: &str) -> Vec<&str> {
    replies.split("HTTP/1.1 ").skip(1).map(|reply| &reply[..3]).collect()
}

#[test]
fn requests_of_every_form_share_a_connection_however_they_are_cut_up() {
    let (_product, server) = served();
    let length = CHECK_IN.len();
    let requests = [
        format!("GET {FEED} HTTP/1.1\r\n\r\n"),
        format!("HEAD {FEED} HTTP/1.1\r\n\r\n"),
        format!("POST /v1/check-in HTTP/1.1\r\nContent-Length: {length}\r\n\r\n{CHECK_IN}"),
        format!("POST /v1/check-in HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n{length:x}\r\n{CHECK_IN}\r\n0\r\n\r\n"),
        "HEAD /nothing HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n".to_owned(),
        format!("PUT {FEED} HTTP/1.1\r\nContent-Length: 3\r\n\r\nGET"),
        format!("GET http://host{FEED} HTTP/1.0\r\n\r\n"),
        format!("GET {FEED} HTTP/1.1\r\n\r\n"),
    ]
    .concat();
    for size in [1, 50, usize::MAX] {
        let replies = exchange(&server, &Vec::from_iter(requests.as_bytes().chunks(size)));
        assert_eq!(statuses(&replies), ["200", "200", "204", "204", "404", "405", "200"], "{replies}");
        assert_eq!(replies.matches(&server.text(FEED)).count(), 2);
        assert!(!replies.contains("not_found") && replies.contains("connection: keep-alive"));
    }
}

#[test]
fn a_client_that_waits_to_be_asked_for_its_body_is_asked() {
    let (_product, server) = served();
    let mut stream = TcpStream::connect(&server.address).unwrap();
    let head = "POST /v1/check-in HTTP/1.1\r\nExpect: 100-continue\r\nConnection: close";
    write!(stream, "{head}\r\nContent-Length: {}\r\n\r\n", CHECK_IN.len()).unwrap();
    let mut invitation = [0; 25];
    stream.read_exact(&mut invitation).unwrap();
    assert_eq!(&invitation, b"HTTP/1.1 100 Continue\r\n\r\n");
    stream.write_all(CHECK_IN.as_bytes()).unwrap();
    assert_eq!(statuses(&std::io::read_to_string(stream).unwrap()), ["204"]);
}

#[test]
fn what_is_too_large_or_ambiguous_is_refused_and_nothing_after_it_is_read() {
    let (_product, server) = served();
    let smuggled = format!("GET {FEED} HTTP/1.1\r\n\r\n").repeat(5000);
    for (status, headers) in [
        ("413", format!("Content-Length: {}", smuggled.len())),
        ("400", "Content-Length: 0\r\nTransfer-Encoding: chunked".to_owned()),
        ("431", format!("Cookie: {}", "a".repeat(70_000))),
    ] {
        let head = format!("POST /v1/report HTTP/1.1\r\n{headers}\r\n\r\n");
        assert_eq!(statuses(&exchange(&server, &[head.as_bytes(), smuggled.as_bytes()])), [status]);
    }
}

#[test]
fn an_answer_is_compressed_for_the_clients_that_accept_that() {
    let (_product, server) = served();
    for target in [FEED, "/v1/resolve?channel=alpha&platform=linux-x64"] {
        let get = |headers: &[(&str, &str)]| server.send("GET", target, headers, &[]);
        let plain = get(&[]);
        let packed = get(&[("Accept-Encoding", "br;q=1, GZip ; q=0.5")]);
        assert_eq!(std::io::read_to_string(GzDecoder::new(&packed.body[..])).unwrap(), plain.text());
        assert!(packed.body.len() < plain.body.len());
        assert_eq!([packed.header("content-encoding"), plain.header("content-encoding")], ["gzip", ""]);
        assert_eq!([packed.header("vary"), plain.header("vary")], ["accept-encoding"; 2]);
        for refusal in ["gzip;q=0", "gzip; q=0.000", "identity", "br"] {
            assert_eq!(get(&[("Accept-Encoding", refusal)]).body, plain.body);
        }

        let held = format!("\"other\", W/{}", packed.header("etag"));
        assert_eq!(get(&[("Accept-Encoding", "gzip"), ("If-None-Match", &held)]).status, 304);
        assert_eq!(get(&[("If-None-Match", &held)]).body, plain.body);
    }
}

#[test]
fn a_large_download_leaves_its_connection_usable_and_one_that_is_cut_short_closes_it() {
    let product = Product::new();
    product.configure("[components.model]\nkind = \"resource\"");
    product.ok("apply");
    product.write("model.bin", "x".repeat(12 << 20));
    let staged = product.json("stage model@1.0.0 --file model.bin");
    product.ok("promote alpha model@1.0.0");
    let server = product.serve();
    let requests = b"GET /artifacts/model/1.0.0/any/model.bin HTTP/1.1\r\n\r\nGET /healthz HTTP/1.0\r\n\r\n";
    let replies = exchange(&server, &[requests]);
    assert!(replies.contains(&format!("\r\n\r\n{}HTTP/1.1 200", "x".repeat(12 << 20))));

    product.write(
        &format!(".flotilla/store/blobs/sha256/{}", staged["files"][0]["sha256"].as_str().unwrap()),
        "short",
    );
    let replies = exchange(&server, &[b"GET /artifacts/model/1.0.0/any/model.bin HTTP/1.1\r\n\r\n"]);
    assert!(replies.ends_with("\r\n\r\nshort"), "{replies}");
}
