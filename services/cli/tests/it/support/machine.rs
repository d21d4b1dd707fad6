use std::fs;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use flotilla_install::{Installer, Options, Origin, Outcome, Result, Silent};

use super::Product;
use crate::packages;

/// What a host does to the replies whose path holds some text.
#[derive(Clone)]
pub(crate) enum Twist {
    Instead(Vec<u8>),
    Endless,
    /// The connection drops after this many bytes.
    Cut(usize),
    /// An empty reply, with this status line and these headers.
    Head(String),
    /// The head, and then nothing until the client hangs up.
    Stall,
}

#[derive(Default)]
struct Shared {
    twists: Vec<(String, Twist)>,
    asked: Vec<(String, usize)>,
}

/// A plain file server on loopback for a product's site, which can be made to misbehave.
pub(crate) struct Cdn {
    pub(crate) url: String,
    shared: Arc<Mutex<Shared>>,
}

impl Cdn {
    pub(crate) fn of(product: &Product) -> Self {
        let (listener, shared) = (TcpListener::bind("127.0.0.1:0").unwrap(), Arc::default());
        let (url, root, own) = (
            format!("http://{}", listener.local_addr().unwrap()),
            product.path("public"),
            Arc::clone(&shared),
        );
        std::thread::spawn(move || {
            listener.incoming().flatten().for_each(|stream| drop(answer(stream, &root, &own)))
        });
        Self { url, shared }
    }

    pub(crate) fn twist(&self, part: &str, twist: Twist) {
        self.shared.lock().unwrap().twists.insert(0, (part.to_owned(), twist));
    }

    /// Makes it honest again. Returns the files that were asked for, each with its first byte.
    pub(crate) fn reset(&self) -> Vec<(String, usize)> {
        let mut asked = std::mem::take(&mut *self.shared.lock().unwrap()).asked;
        asked.retain(|(path, _)| path.starts_with("/artifacts/"));
        asked
    }
}

fn answer(mut stream: TcpStream, root: &Path, shared: &Mutex<Shared>) -> io::Result<()> {
    let head = Vec::from_iter(
        BufReader::new(&stream).lines().map_while(|line| line.ok().filter(|line| !line.is_empty())),
    );
    let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    let from =
        head.iter().find_map(|line| line.strip_prefix("range: bytes=")?.trim_end_matches('-').parse().ok());
    let mut shared = shared.lock().unwrap();
    shared.asked.push((path.to_owned(), from.unwrap_or(0)));
    let twist = shared.twists.iter().find(|(part, _)| path.contains(part)).map(|(_, twist)| twist.clone());
    drop(shared);
    let file = root.join(path.trim_start_matches('/').split('?').next().unwrap_or_default());
    let (body, most) = match (twist, fs::read(file)) {
        (Some(Twist::Head(head)), _) => {
            return write!(stream, "HTTP/1.1 {head}\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
        }
        (Some(Twist::Stall), _) => {
            stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n<")?;
            return io::copy(&mut stream, &mut io::sink()).map(drop);
        }
        (Some(Twist::Endless), _) => {
            return io::copy(&mut b"HTTP/1.1 200 OK\r\n\r\n".chain(io::repeat(b' ')), &mut stream).map(drop);
        }
        (Some(Twist::Instead(body)), _) | (None, Ok(body)) => (body, usize::MAX),
        (Some(Twist::Cut(most)), Ok(body)) => (body, most),
        (_, Err(_)) => {
            return stream.write_all(b"HTTP/1.1 404 No\r\nconnection: close\r\ncontent-length: 0\r\n\r\n");
        }
    };
    let (status, body) = (if from.is_some() { 206 } else { 200 }, &body[from.unwrap_or(0)..]);
    write!(stream, "HTTP/1.1 {status} OK\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len())?;
    stream.write_all(&body[..most.min(body.len())])
}

/// A user's computer, with an installation of a product's alpha channel.
pub(crate) struct Machine {
    folder: tempfile::TempDir,
    pub(crate) installer: Installer,
    pub(crate) origin: Origin,
}

impl Machine {
    pub(crate) fn new(product: &Product, url: &str) -> Self {
        Self::on(product, url, "alpha")
    }

    pub(crate) fn on(product: &Product, url: &str, channel: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let origin = Origin::new(url.parse().unwrap(), product.ok("root show").out, channel.parse().unwrap());
        Self { installer: Installer::new(folder.path()), folder, origin }
    }

    pub(crate) fn install(&self) -> Result<Outcome> {
        self.installer.install(self.origin.clone(), &Options::default(), &Silent)
    }

    pub(crate) fn update(&self) -> Result<Outcome> {
        self.installer.update(&Options::default(), &Silent)
    }

    /// The update must fail with this code, and leave the set as it was.
    #[track_caller]
    pub(crate) fn refuses(&self, code: &str) -> String {
        let (before, problem) = (self.runs(), self.update().unwrap_err());
        assert_eq!((&*problem.code, self.runs()), (code, before), "{problem}");
        problem.described("error")
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub(crate) fn runs(&self) -> String {
        let set = self.installer.status().unwrap().components;
        Vec::from_iter(set.iter().map(|one| format!("{}@{}", one.name, one.version))).join(" ")
    }

    #[track_caller]
    pub(crate) fn updates_to(&self, set: &str) {
        self.update().unwrap();
        assert_eq!(self.runs(), set);
    }
}

impl Product {
    /// Stages a bundle for every platform, whose health check is a shell script.
    #[track_caller]
    pub(crate) fn stage_script(&self, release: &str, script: &str, flags: &str) {
        let text = format!("#!/bin/sh\n{script}\nexit\n# {release}\n");
        self.write("server.zip", packages::zip(&[("bin/check", &text)]).unwrap());
        self.ok(&format!("stage {release} --file server.zip --health-check bin/check {flags}"));
    }

    #[track_caller]
    pub(crate) fn ship_script(&self, release: &str, script: &str, flags: &str) {
        self.stage_script(release, script, flags);
        self.ok(&format!("promote alpha {release} --accept-skew test"));
    }

    /// A product with a site, a host for that, and a machine that runs agent-server@1.0.0.
    pub(crate) fn installed() -> (Self, Cdn, Machine) {
        let product = Self::with_site("");
        product.ship_script("agent-server@1.0.0", "", "");
        let cdn = Cdn::of(&product);
        let machine = Machine::new(&product, &cdn.url);
        machine.install().unwrap();
        (product, cdn, machine)
    }
}
