//! Programs that a test starts. They are killed when it ends.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};

use serde_json::Value;

use super::{PATIENCE, eventually};

pub(crate) struct Process {
    pub(crate) child: Child,
    lines: Receiver<String>,
    /// The events that have been read.
    pub(crate) seen: Vec<Value>,
}

impl Process {
    pub(crate) fn start(mut command: Command) -> Self {
        let mut child = command.stdout(Stdio::piped()).spawn().unwrap();
        let output = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = channel();
        std::thread::spawn(move || {
            output.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { child, lines, seen: Vec::new() }
    }

    /// The next event of that name.
    #[track_caller]
    pub(crate) fn until(&mut self, name: &str) -> Value {
        let deadline = std::time::Instant::now() + PATIENCE;
        loop {
            let Ok(line) =
                self.lines.recv_timeout(deadline.saturating_duration_since(std::time::Instant::now()))
            else {
                panic!("there was no event {name} after {:#}", Value::from(self.seen.clone()));
            };
            let event: Value = serde_json::from_str(&line).unwrap();
            self.seen.push(event.clone());
            if event["event"] == name {
                return event;
            }
        }
    }

    /// The first event of that name, which may have been read already. The program follows the folder,
    /// and so what becomes of it can be told before or after the end of the check that switched that.
    #[track_caller]
    pub(crate) fn at_any_time(&mut self, name: &str) -> Value {
        match self.seen.iter().find(|event| event["event"] == name) {
            Some(event) => event.clone(),
            None => self.until(name),
        }
    }

    #[track_caller]
    pub(crate) fn exit_code(&mut self) -> Option<i32> {
        eventually("it has ended", || self.child.try_wait().unwrap().is_some());
        self.child.wait().unwrap().code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _may_have_ended = self.child.kill().and_then(|()| self.child.wait());
    }
}

pub(crate) fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// The body of the answer, if there is one.
pub(crate) fn get(port: u16, path: &str) -> Option<String> {
    let mut stream = TcpStream::connect(("127.0.0.1", port)).ok()?;
    stream.write_all(format!("GET {path} HTTP/1.0\r\n\r\n").as_bytes()).ok()?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer).ok()?;
    Some(answer.split_once("\r\n\r\n")?.1.to_owned())
}
