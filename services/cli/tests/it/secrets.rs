//! Staging refuses a package that holds a secret.

use std::fs;
use std::io::{Cursor, Write};

use base64::Engine;
use base64::engine::general_purpose::{STANDARD as BASE64, URL_SAFE_NO_PAD};
use flotilla_signing::{CrxKey, Digest, EdKey, crx_header};

use crate::support::{Product, Run, Team};

const OWN_KEY: &str = "would publish a private key of this product";
const STAGE: &str = "stage agent-server@1.0.0 --file package.zip";
const DOT_ENV: &str = "PORT=80\nDB_PASSWORD=plum-tree-47\n";
/// `printf 'TOKEN=plum\n' | xz -C crc32 | base64`
const DOT_ENV_XZ: &str =
    "/Td6WFoAAAFpIt42AgAhARYAAAB0L+WjAQAKVE9LRU49cGx1bQoAAFj2pbcAAR8LPWIOepBCmQ0BAAAAAAFZWg==";

type File = (String, Vec<u8>);

fn file(path: &str, contents: impl AsRef<[u8]>) -> File {
    (path.to_owned(), contents.as_ref().to_vec())
}

fn zip(files: &[File]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (path, contents) in files {
        zip.start_file(path, zip::write::SimpleFileOptions::default().unix_permissions(0o755)).unwrap();
        zip.write_all(contents).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

fn tar(files: &[File]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (path, contents) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(contents.len() as u64);
        header.set_mode(0o755);
        tar.append_data(&mut header, path, &contents[..]).unwrap();
    }
    tar.into_inner().unwrap()
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Electron's archive, with one file in it.
fn asar(name: &str, contents: &str) -> Vec<u8> {
    let listing = serde_json::json!({"files": {name: {"offset": "0", "size": contents.len()}}}).to_string();
    let padded = listing.len().next_multiple_of(4);
    let words = [4, padded + 8, padded + 4, listing.len()].map(|word| (word as u32).to_le_bytes());
    [words.as_flattened(), format!("{listing:\0<padded$}{contents}").as_bytes()].concat()
}

/// The outside of a `.deb`, with one file in it.
fn ar(name: &str, contents: &[u8]) -> Vec<u8> {
    [format!("!<arch>\n{name:<48}{:<10}`\n", contents.len()).as_bytes(), contents].concat()
}

fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

/// Letters and digits that look random, and are nobody's secret.
fn made_up(length: usize) -> String {
    Digest::of("made up").to_string()[..length].to_owned()
}

/// Writes the package that [`STAGE`] stages.
fn pack(product: &Product, files: &[File]) {
    product
        .write("package.zip", zip(&[files, &[file("resources/bin/agent-server", "#!/bin/sh\n")]].concat()));
}

fn key_file(product: &Product, name: &str) -> String {
    fs::read_to_string(product.path(".flotilla/keys").join(name)).unwrap()
}

/// Each file must be named as holding `what`.
#[track_caller]
fn names_all(run: &Run, files: &[File], what: &str) {
    for (path, _) in files {
        run.says(&format!("- {path} in package.zip holds {what}"));
    }
}

fn spellings(key: &str) -> Vec<File> {
    let seed = BASE64.decode(key).unwrap();
    let public = EdKey::import(key).unwrap().public();
    let pkcs8 = [b"\x30\x2e\x02\x01\x00\x30\x05\x06\x03\x2b\x65\x70\x04\x22\x04\x20", &seed[..]].concat();
    let pem = format!("-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----\n", BASE64.encode(pkcs8));
    let wide = format!("\u{feff}{key}\r\n");
    vec![
        file("logo.png", key),
        file("windows.txt", format!("\u{feff}{key}\r\n")),
        file("wide.txt", Vec::from_iter(wide.encode_utf16().flat_map(u16::to_le_bytes))),
        file("wrapped.txt", format!("{}\n{}\n", &key[..20], &key[20..])),
        file("script.js", format!("let a = 1;\nconst signer = \"{key}\";\nrun(signer);\n")),
        file("escaped.json", format!("{{\"k\": \"{}\"}}", key.replace('/', "\\/"))),
        file(".env.example", format!("KEY={key}\n")),
        file("url-safe.txt", format!("see ?k={} for more", URL_SAFE_NO_PAD.encode(&seed))),
        file("lower.hex", hex(&seed)),
        file("upper.hex", format!("seed: 0x{}\n", hex(&seed).to_uppercase())),
        file("raw", &seed),
        file("twice.b64", BASE64.encode(key)),
        file("with-public-half", BASE64.encode([&seed, public.as_bytes()].concat())),
        file("pkcs8.crt", pem),
        // Files are searched a mebibyte at a time, and this key lies across the edge.
        file("large.bin", [&vec![0; (1 << 20) - 20], key.as_bytes(), &[0; 99]].concat()),
    ]
}

#[test]
fn every_key_of_the_product_is_refused_under_any_name_and_never_shown() {
    let product = Product::new();
    product.ship("browser@1.0.0", "");
    for key in ["ledger", "browser", "tuf-targets"] {
        product.ok(&format!("keys rotate {key}"));
    }
    product.ok("keys generate cli --replace");
    product.write(".flotilla/keys/webhook-chat.key", format!("whsec_{}", BASE64.encode(made_up(40))));
    let keys = fs::read_dir(product.path(".flotilla/keys")).unwrap().enumerate();
    let files = Vec::from_iter(
        keys.map(|(index, entry)| file(&format!("{index}.dat"), fs::read(entry.unwrap().path()).unwrap())),
    );
    assert!(files.len() >= 15, "{}", files.len());
    pack(&product, &files);

    let flags = String::from_iter(files.iter().map(|(path, _)| format!(" --allow-secret {path}")));
    let run = product.unchanged(3, &format!("{STAGE}{flags} --reason please"));
    names_all(run.says(OWN_KEY), &files, "");
    for (_, key) in &files {
        let key = String::from_utf8_lossy(key);
        assert!(key.lines().all(|line| !run.err.contains(line) && !run.out.contains(line)));
    }
}

#[test]
fn a_key_is_known_in_any_spelling() {
    let product = Product::new();
    let files = spellings(&key_file(&product, "component-browser.key"));
    pack(&product, &files);
    names_all(&product.unchanged(3, STAGE), &files, "a private key of browser");
}

#[test]
fn an_offline_root_key_is_known_by_its_public_half() {
    let product = Product::new();
    let public = product.ok("root keygen ann.key").out.trim().to_owned();
    product.ok(&format!("keys rotate tuf-root --public-key {public} --threshold 1 --root-key ann.key"));
    let files = spellings(fs::read_to_string(product.path("ann.key")).unwrap().trim());
    pack(&product, &files);
    names_all(&product.unchanged(3, STAGE), &files, "a private key of the TUF root role");

    pack(&product, &[file("root.pub", public)]);
    product.ok(STAGE);
}

#[test]
fn an_extension_key_is_known_by_its_public_half() {
    let product = Product::new();
    let pem = key_file(&product, "component-extension.pem");
    fs::remove_file(product.path(".flotilla/keys/component-extension.pem")).unwrap();
    let body = String::from_iter(pem.lines().filter(|line| !line.starts_with('-')));
    let files = [
        file("crlf.txt", format!("\u{feff}{}", pem.replace('\n', "\r\n"))),
        file("config.json", serde_json::json!({"signer": pem}).to_string()),
        file("one-line", &body),
        file("der", BASE64.decode(&body).unwrap()),
        file("wrapped", BASE64.encode(&pem)),
    ];
    pack(&product, &files);
    names_all(&product.unchanged(3, STAGE), &files, "a private key of extension");
}

#[test]
fn a_key_is_known_as_tauri_saved_it() {
    let product = Product::new();
    product.configure("[components.desk]\nkind = 'tauri'\nplatforms = ['windows-x64']");
    product.ok("apply");
    let pair = minisign::KeyPair::generate_encrypted_keypair(Some(String::new())).unwrap();
    let plain = pair.sk.to_box(None).unwrap().into_string();
    product.write("desk.key", BASE64.encode(&plain));
    product.ok("keys import desk desk.key");
    let files = [file("wrapped", BASE64.encode(&plain)), file("plain", plain)];
    pack(&product, &files);
    names_all(&product.unchanged(3, STAGE), &files, "a private key of desk");
}

#[test]
fn archives_inside_archives_are_searched() {
    let product = Product::new();
    let key = key_file(&product, "ledger.key");
    let inner = [file("a/k", &key), file(".env", DOT_ENV)];
    let mut bzip2 = bzip2::write::BzEncoder::new(Vec::new(), bzip2::Compression::fast());
    bzip2.write_all(&tar(&inner)).unwrap();
    pack(
        &product,
        &[
            file("lib.jar", zip(&[file("misnamed.png", gzip(&tar(&inner)))])),
            file("x.tar.bz2", bzip2.finish().unwrap()),
            file("x.deb", ar("data.tar.zst", &zstd::encode_all(&tar(&inner)[..], 1).unwrap())),
            file(".env.xz", BASE64.decode(DOT_ENV_XZ).unwrap()),
            file("app.asar", asar(".env", DOT_ENV)),
        ],
    );
    let run = product.unchanged(3, STAGE);
    for archive in ["lib.jar/misnamed.png", "x.tar.bz2", "x.deb/data.tar.zst"] {
        run.says(&format!("{archive}/a/k in package.zip holds a private key of the ledger"));
        run.says(&format!("{archive}/.env in package.zip holds secret settings"));
    }
    run.says("app.asar/.env in package.zip").says(".env.xz in package.zip");
}

#[test]
fn every_form_of_package_and_the_notes_are_searched() {
    let product = Product::new();
    let key = key_file(&product, "component-browser.key");
    let manifest = format!(
        r#"{{"manifest_version": 3, "name": "A", "version": "1", "update_url": "{}/feeds/stable/update-manifest.xml"}}"#,
        Product::BASE
    );
    let extension = zip(&[file("manifest.json", &manifest), file("k.txt", &key)]);
    let signer = CrxKey::import(&key_file(&product, "component-extension.pem")).unwrap();
    product.write("made.crx", [crx_header(&signer, &extension[..]).unwrap(), extension.clone()].concat());
    product.write("extension.zip", extension);
    product.write("folder/manifest.json", manifest);
    product.write("folder/k.txt", &key);
    product.write("cli.tar.gz", gzip(&tar(&[file("acme", format!("#!/bin/sh\nKEY={key}\n"))])));
    product.write("Setup.exe", format!("MZ\0\0{key}\0"));
    product.write("Unpacker.exe", [b"MZ".to_vec(), zip(&[file("k", key.repeat(9))])].concat());
    product.write("Clean.exe", "MZ");
    product.write("clean.md", "Faster");
    product.write("notes.md", format!("Signed with `{key}`."));
    for line in [
        "extension --file made.crx",
        "extension --file extension.zip",
        "extension --file folder",
        "cli@1.0.0 --file linux-x64=cli.tar.gz",
        "browser@1.0.0 --file windows-x64=Setup.exe",
        "browser@1.0.0 --file windows-x64=Unpacker.exe --dry-run",
        "browser@1.0.0 --file windows-x64=Clean.exe --download linux-x64=cli.tar.gz",
        "browser@1.0.0 --file windows-x64=Clean.exe --notes notes.md --allow-secret notes --reason please",
        "browser@1.0.0 --file windows-x64=Clean.exe --notes clean.md --notes de=notes.md",
        &format!("browser@1.0.0 --file windows-x64=Clean.exe --installer-arguments '/K {key}'"),
    ] {
        product.unchanged(3, &format!("stage {line}")).says(OWN_KEY).says("a private key of browser");
    }
}

#[test]
fn plain_secrets_are_refused_and_the_printed_hint_gets_past_them_on_the_record() {
    let product = Product::new();
    let pem = CrxKey::generate().unwrap().export().unwrap();
    let token = product.ok("token create ci --role stager").out.trim().to_owned();
    let files = [
        file(".env", DOT_ENV),
        file(
            "it's here/.env.production",
            "\u{feff}export DATABASE_URL='postgres://app:plum-tree-47@db/app'\r\n",
        ),
        file("-prod.env", "API_KEY = \"plum-tree-47\" # ours\n"),
        file(".ssh/id_rsa", &*pem),
        file("account.json", serde_json::json!({"type": "service_account", "private_key": *pem}).to_string()),
        file(".aws/credentials", "[default]\naws_secret_access_key = plum-tree-47\n"),
        file("deploy.sh", format!("AWS_SECRET_ACCESS_KEY={} ./upload\n", made_up(40))),
        file(".npmrc", "//registry.example/:_authToken=plum-tree-47\n"),
        file(".git-credentials", "https://ann:plum-tree-47@git.example\n"),
        file(".git/config", "[remote]\nurl = https://ann:plum-tree-47@git.example/a.git\n"),
        file(".git/HEAD", "ref: refs/heads/main\n"),
        file(".netrc", "machine git.example login ann password plum-tree-47\n"),
        file(".docker/config.json", r#"{"auths": {"r": {"auth": "plum-tree-47"}}}"#),
        file("release.sh", format!("flotilla status # {token}\n")),
        file("main.js", format!("fetch(url, {{token: 'ghp_{}'}})", made_up(36))),
        file("other/.flotilla/keys/ledger.key", &*EdKey::generate().unwrap().export()),
    ];
    pack(&product, &files);

    let run = product.unchanged(3, STAGE);
    names_all(&run, &files, "");
    for secret in ["plum-tree", &token, &made_up(36)] {
        assert!(!run.err.contains(secret) && !run.out.contains(secret));
    }
    product.unchanged(2, &format!("{STAGE} --allow-secret .env")).says("takes a reason");
    let partly = product.unchanged(3, &format!("{STAGE} --allow-secret .env --reason demo"));
    assert!(!partly.says("- .npmrc in").err.contains("- .env in"));

    let hint = run.err.split_once("add: ").unwrap().1.trim();
    product.ok(&format!("{STAGE} {hint}")).says("anyone will be able to read it");
    let waivers = product.json("log -n 1")["entries"][0]["waivers"].clone();
    assert_eq!(waivers.as_array().unwrap().len(), files.len());
    assert_eq!(waivers[0]["reason"], "meant to be public");
    assert!(!waivers.to_string().contains("plum-tree"));
}

#[test]
fn samples_certificates_and_public_keys_raise_no_alarm() {
    let product = Product::new();
    let certificate =
        format!("-----BEGIN CERTIFICATE-----\n{}\n-----END CERTIFICATE-----\n", BASE64.encode(made_up(48)));
    pack(
        &product,
        &[
            file(".env.example", DOT_ENV),
            file(
                ".env",
                "PORT=80\nAPI_KEY=\nTOKEN=${TOKEN}\nPASSWORD=changeme\nTOKEN_URL=https://a.example\n",
            ),
            file(".npmrc", "save-exact=true\n//registry.example/:_authToken=${NPM_TOKEN}\n"),
            file(".git/config", "[remote]\nurl = https://git.example/a.git\n"),
            file("cacert.pem", certificate.repeat(50)),
            file(
                "parser.js",
                "s.startsWith('-----BEGIN PRIVATE KEY-----') && s.endsWith('-----END PRIVATE KEY-----')",
            ),
            file(
                "manual.md",
                format!("aws_secret_access_key = {}EXAMPLE\nflt_{}", made_up(33), "x".repeat(64)),
            ),
            file("keys.json", product.ok("keys list --json").out),
            file("update.key", product.key("browser", "public_key")),
            file("root.json", product.ok("root show --json").out),
            file("damaged.gz", &gzip(made_up(64).as_bytes())[..30]),
        ],
    );
    product.ok(STAGE);
    assert!(!product.ok("log").out.contains("accepted"));
}

#[test]
fn an_upload_is_held_to_the_same_rule() {
    let team = Team::new("");
    let key = key_file(&team.product, "tuf-root.key");
    fs::remove_file(team.product.path(".flotilla/keys/tuf-root.key")).unwrap();
    pack(&team.desk, &[file("k", &key)]);
    team.refused("alice", &format!("{STAGE} --allow-secret k --reason please"), "own_key_in_package");

    pack(&team.desk, &[file(".env", DOT_ENV)]);
    team.refused("ci", STAGE, "secret_in_package").says(".env in package.zip");
    team.ok("ci", &format!("{STAGE} --allow-secret .env --reason 'a demo account'"));
    team.product.ok("log").says("accepted: .env in package.zip holds secret settings").says("a demo account");
    assert!(!team.log().contains(&key) && !team.log().contains("plum-tree"));
}

#[test]
fn a_package_that_is_too_deep_or_unpacks_too_far_is_refused() {
    let product = Product::new();
    let nested = (0..20).fold(b"text".to_vec(), |inner, _| zip(&[file("inner.zip", inner)]));
    pack(&product, &[file("deep.zip", nested)]);
    product.unchanged(2, STAGE).says("more than 16 deep");

    let zeros = gzip(&vec![0; 1 << 20]);
    pack(&product, &[file("bomb", gzip(&gzip(&zeros.repeat(64)).repeat(1 << 10)))]);
    product.unchanged(2, STAGE).says("times its size");
}
