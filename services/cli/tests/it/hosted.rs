//! Files that another host keeps, and a site that has each of its own files once.

use std::fs;

use flotilla_signing::Digest;

use crate::packages;
use crate::support::{Cdn, Machine, Product, Twist, xml_values};

/// A host for files, whose folder is `public`.
fn file_host() -> (Product, Cdn) {
    let files = Product::empty();
    let host = Cdn::of(&files);
    (files, host)
}

/// Stages a bundle whose address is on `host`, and returns its bytes.
fn stage(product: &Product, host: &Cdn, version: &str) -> Vec<u8> {
    let bytes = packages::zip(&[("server", version)]).unwrap();
    product.write("server.zip", &bytes);
    product.ok(&format!(
        "stage agent-server@{version} --file server.zip --url {}/{version}/server.zip",
        host.url
    ));
    bytes
}

fn copies(product: &Product, folder: &str, bytes: &[u8]) -> usize {
    let files = product.files_in(folder).into_iter();
    files.filter(|(path, own)| own == bytes && !product.path("").join(path).is_symlink()).count()
}

#[test]
fn a_promotion_and_verify_check_the_address_and_a_halt_never_does() {
    let (files, host) = file_host();
    let product = Product::with_site("");
    let bytes = stage(&product, &host, "1.0.0");
    let (url, promote) = (format!("{}/1.0.0/server.zip", host.url), "promote alpha agent-server@1.0.0");
    product.ok("publish");
    product.ok("verify");
    product.unchanged(1, promote).says(&url).says("404");
    files.write("public/real.zip", &bytes);
    for (twist, words) in [
        (Twist::Instead(b"<html>".to_vec()), "other bytes"),
        (Twist::Endless, "other bytes"),
        (Twist::Head("302 Found\r\nlocation: /1.0.0/server.zip".into()), "redirects without end"),
    ] {
        host.twist("/1.0.0/", twist);
        product.unchanged(1, promote).says(&url).says(words);
    }
    host.twist("/1.0.0/", Twist::Head("302 Found\r\nlocation: /real.zip".into()));
    product.ok(promote);
    product.ok("verify");
    let appcast = product.on_site("feeds/alpha/agent-server/appcast.xml").unwrap();
    assert_eq!(xml_values(&appcast, "enclosure", Some("url")), [url.as_str(); 3]);
    assert_eq!(copies(&product, ".flotilla", &bytes) + copies(&product, "public", &bytes), 0);

    host.twist("/", Twist::Stall);
    product.ok("halt alpha");
    host.reset();
    product.run("verify").exits(1).says(&url);
}

#[test]
fn the_installer_takes_a_hosted_file_and_the_server_sends_older_ones_there() {
    let (files, host) = file_host();
    let (product, _cdn, machine) = Product::installed();
    let bytes = stage(&product, &host, "1.1.0");
    files.write("public/1.1.0/server.zip", &bytes);
    product.ok("promote alpha agent-server@1.1.0");
    host.twist("/1.1.0/", Twist::Instead(vec![0; bytes.len()]));
    machine.refuses("changed_file");
    host.reset();
    machine.updates_to("agent-server@1.1.0");

    let server = product.serve();
    for path in ["/artifacts/agent-server/1.1.0/any/server.zip", "/download/alpha/agent-server/linux-x64"] {
        assert_eq!(server.get(path).header("location"), format!("{}/1.1.0/server.zip", host.url));
    }
}

#[test]
fn an_address_that_will_not_last_is_refused_and_a_mistyped_one_can_be_mended_until_promotion() {
    let (files, host) = file_host();
    let product = Product::new();
    files.write("public/1.0.0/server.zip", stage(&product, &host, "1.0.0"));
    let again = |url: &str| format!("stage agent-server@1.0.0 --file server.zip --url '{url}'");
    for (url, words) in [
        ("https://github.com/o/r/releases/latest/download/a.zip", "\"latest\" alias"),
        ("https://a.example/app-LATEST.zip", "\"latest\" alias"),
        ("https://a.example/a.zip?v=%6catest", "\"latest\" alias"),
        ("https://me:hunter2@a.example/a.zip", "a login"),
        ("https://a.example/a.zip?X-Amz-Signature=hunter2", "a signature"),
        ("file:///a.zip", "http or https"),
    ] {
        assert!(!product.unchanged(2, &again(url)).says(words).err.contains("hunter2"));
    }
    product.write("my server.zip", fs::read(product.path("server.zip")).unwrap());
    product
        .ok("stage neo-server@1.0.0 --file 'my server.zip' --url 'https://github.com/o/r/v{version}/{name}'")
        .says("/v1.0.0/my.server.zip");
    product.ok(&again("https://a.example/typo")).says("does not end as server.zip does");
    let right = format!("{}/1.0.0/server.zip", host.url);
    product.ok(&again(&right));
    product.ok("promote alpha agent-server@1.0.0");
    product.unchanged(3, &again("https://a.example/b.zip")).says(&format!("stays at {right}"));

    product.write("server.zip", packages::zip(&[("server", "2")]).unwrap());
    product.unchanged(2, &again(&right).replace("@1.0.0", "@1.1.0")).says("which has other bytes");
}

#[test]
fn an_extension_that_staging_packs_is_handed_over_and_can_be_rescued() {
    let (files, host) = file_host();
    let product = Product::new();
    for version in ["1.0", "1.1"] {
        product.write("extension.zip", packages::extension(version, "").unwrap());
        let out = files.path("public");
        product.ok(&format!(
            "stage extension --file extension.zip --url {}/{{name}} --out {}",
            host.url,
            out.display()
        ));
        product.ok(&format!("promote alpha extension@{version}"));
    }
    product.ok("rollback alpha --rescue");
    assert_eq!(product.on_alpha("extension"), "1.1.0.1");

    product.write("extension.zip", packages::extension("1.2", "").unwrap());
    product
        .ok("stage extension --file extension.zip --url https://a.example/e-1.2.crx")
        .says("upload ./e-1.2.crx");
    let staged = product.json("show extension@1.2")["files"][0]["sha256"].take();
    assert_eq!(staged, Digest::of(fs::read(product.path("e-1.2.crx")).unwrap()).to_string());
}

#[cfg(unix)]
#[test]
fn a_file_is_in_a_folder_site_once_whatever_leads_to_it() {
    let product = Product::with_site("");
    for version in ["1.0.0", "1.1.0"] {
        let bytes = packages::zip(&[("server", version)]).unwrap();
        product.write("server.zip", &bytes);
        product.ok(&format!("stage agent-server@{version} --file server.zip"));
        product.ok(&format!("promote alpha agent-server@{version}"));
        assert_eq!(copies(&product, "public", &bytes), 1);
        assert_eq!(
            fs::read(product.path("public/download/alpha/agent-server/linux-x64.zip")).unwrap(),
            bytes
        );
    }
    product.ok("verify");
}

#[test]
fn without_tuf_nothing_expires_and_it_can_be_turned_on_and_off_again() {
    let product = Product::empty();
    product.write(
        "flotilla.toml",
        format!(
            "product = 'acme'\nbase_url = '{}'\nsite = 'public'\nchannels = ['alpha', 'stable']\ntuf.enabled = false\n\
             [components.agent-server]\nkind = 'bundle'\n",
            Product::BASE
        ),
    );
    product.ok("init");
    product.ship_script("agent-server@1.0.0", "", "");
    let status = product.json("status");
    assert_eq!(
        (status["expiries"].as_array().unwrap().len(), status["missing_keys"].as_array().unwrap().len()),
        (0, 0)
    );
    assert!(!product.path("public/tuf").exists() && !product.path(".flotilla/keys/tuf-root.key").exists());
    product.unchanged(0, "publish");
    product.refusal("root show", "tuf_off");

    let config = product.path("flotilla.toml");
    crate::support::replace_in(&config, "enabled = false", "enabled = true");
    product.ok("apply").says("tuf-root.key");
    let cdn = Cdn::of(&product);
    let machine = Machine::new(&product, &cdn.url);
    machine.install().unwrap();

    crate::support::replace_in(&config, "enabled = true", "enabled = false");
    product.unchanged(3, "apply").says("no install that flotilla-install has made");
    product.ok("apply --allow-removal");
    product.ship_script("agent-server@1.1.0", "", "");
    product.age_files();
    product.ok("gc --delete");
    assert_eq!(product.on_site("tuf/timestamp.json"), None);

    crate::support::replace_in(&config, "enabled = false", "enabled = true");
    product.ok("apply");
    machine.updates_to("agent-server@1.1.0");
    product.ok("verify");
}

#[test]
fn a_resume_checks_the_address_again() {
    let (files, host) = file_host();
    let product = Product::new();
    let bytes = stage(&product, &host, "1.0.0");
    files.write("public/1.0.0/server.zip", &bytes);
    product.ok("promote alpha agent-server@1.0.0");
    product.ok("halt alpha");
    files.write("public/1.0.0/server.zip", "swapped");
    product.unchanged(1, "resume alpha").says("other bytes");
    files.write("public/1.0.0/server.zip", &bytes);
    product.ok("resume alpha");
}
