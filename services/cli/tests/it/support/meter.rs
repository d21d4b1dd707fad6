//! A relay on loopback that records what passes between a client and a server.

use std::io::{self, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

#[derive(Debug, Default)]
pub(crate) struct Traffic {
    pub(crate) connections: usize,
    pub(crate) sent: Vec<u8>,
    pub(crate) received: Vec<u8>,
}

pub(crate) struct Meter {
    pub(crate) url: String,
    traffic: Arc<Mutex<Traffic>>,
}

impl Meter {
    pub(crate) fn before(address: &str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let meter =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), traffic: Arc::default() };
        let traffic = Arc::clone(&meter.traffic);
        let address = address.to_owned();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                traffic.lock().unwrap().connections += 1;
                let server = TcpStream::connect(&address).unwrap();
                relay(&client, &server, &traffic, |traffic| &mut traffic.sent);
                relay(&server, &client, &traffic, |traffic| &mut traffic.received);
            }
        });
        meter
    }

    /// What has passed since the last call.
    pub(crate) fn take(&self) -> Traffic {
        std::mem::take(&mut self.traffic.lock().unwrap())
    }
}

fn relay(
    from: &TcpStream,
    to: &TcpStream,
    traffic: &Arc<Mutex<Traffic>>,
    record: fn(&mut Traffic) -> &mut Vec<u8>,
) {
    let mut from = from.try_clone().unwrap();
    let mut to = to.try_clone().unwrap();
    let traffic = Arc::clone(traffic);
    std::thread::spawn(move || -> io::Result<()> {
        let mut chunk = [0; 8192];
        while let count @ 1.. = from.read(&mut chunk)? {
            record(&mut traffic.lock().unwrap()).extend(&chunk[..count]);
            to.write_all(&chunk[..count])?;
        }
        to.shutdown(Shutdown::Write)
    });
}
