//! A web server on loopback, which can be made to misbehave.

use std::collections::BTreeMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex, MutexGuard};

use serde_json::Value;

/// What happens to the next request whose path holds some text.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Twist {
    Status(u16),
    /// The connection drops after this many bytes.
    Cut(usize),
    /// It sends this many bytes, and then nothing until the caller has gone.
    Stall(usize),
}

#[derive(Default)]
pub(crate) struct Shared {
    pub(super) files: BTreeMap<String, Arc<Vec<u8>>>,
    pub(crate) twists: Vec<(&'static str, Twist)>,
    /// Every connection is closed unanswered.
    pub(crate) is_down: bool,
    /// The target of each GET, and the first byte that it asked for.
    pub(crate) asked: Vec<(String, usize)>,
    /// The path and the body of each POST that was taken.
    pub(crate) posted: Vec<(String, Value)>,
}

pub(crate) struct Host {
    pub(crate) url: String,
    shared: Arc<Mutex<Shared>>,
}

impl Host {
    pub(super) fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let host = Self { url: format!("http://{}", listener.local_addr().unwrap()), shared: Arc::default() };
        let shared = Arc::clone(&host.shared);
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let shared = Arc::clone(&shared);
                std::thread::spawn(move || answer(stream, &shared));
            }
        });
        host
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, Shared> {
        self.shared.lock().unwrap()
    }
}

fn answer(mut stream: TcpStream, shared: &Mutex<Shared>) -> io::Result<()> {
    let mut reader = BufReader::new(stream.try_clone()?);
    let head =
        Vec::from_iter(reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let number = |name: &str| {
        head.iter().find_map(|line| line.strip_prefix(name)?.trim_end_matches('-').parse::<usize>().ok())
    };
    let mut sent = vec![0; number("content-length: ").unwrap_or(0)];
    reader.read_exact(&mut sent)?;
    let target = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
    // A proxy is sent the whole address.
    let path = target.strip_prefix("http://").map_or(target, |rest| &rest[rest.find('/').unwrap()..]);
    let from = number("range: bytes=");

    let mut shared = shared.lock().unwrap();
    if shared.is_down {
        return Ok(());
    }
    if sent.is_empty() {
        shared.asked.push((target.to_owned(), from.unwrap_or(0)));
    }
    let twist =
        shared.twists.iter().position(|(part, _)| path.contains(part)).map(|at| shared.twists.remove(at).1);
    let (status, file) = match (twist, shared.files.get(path).cloned()) {
        (Some(Twist::Status(status)), _) => (status, Arc::default()),
        (_, Some(file)) => (if from.is_some() { 206 } else { 200 }, file),
        (_, None) if sent.is_empty() => (404, Arc::default()),
        (_, None) => {
            shared.posted.push((path.to_owned(), serde_json::from_slice(&sent).unwrap()));
            (204, Arc::default())
        }
    };
    drop(shared);

    let body = file.get(from.unwrap_or(0)..).unwrap_or_default();
    write!(stream, "HTTP/1.1 {status} -\r\nconnection: close\r\ncontent-length: {}\r\n\r\n", body.len())?;
    match twist {
        Some(Twist::Cut(most)) => stream.write_all(&body[..most]),
        Some(Twist::Stall(most)) => {
            stream.write_all(&body[..most]).and_then(|()| reader.read(&mut [0]).map(drop))
        }
        Some(Twist::Status(_)) | None => stream.write_all(body),
    }
}
