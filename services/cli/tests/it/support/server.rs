use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;
use ureq::http::{HeaderMap, Request};

use super::Product;

/// `flotilla serve` on a free loopback port.
pub(crate) struct Server {
    pub(crate) child: Child,
    pub(crate) address: String,
    /// What it printed when it was ready.
    pub(crate) ready: Value,
}

#[derive(Debug)]
pub(crate) struct Reply {
    pub(crate) status: u16,
    pub(crate) headers: HeaderMap,
    pub(crate) body: Vec<u8>,
}

impl Reply {
    pub(crate) fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    pub(crate) fn text(&self) -> String {
        String::from_utf8(self.body.clone()).unwrap()
    }

    pub(crate) fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap()
    }
}

impl Product {
    pub(crate) fn serve(&self) -> Server {
        Server::start(&mut self.command("serve --listen 127.0.0.1:0 --json"))
    }
}

impl Server {
    pub(crate) fn start(command: &mut Command) -> Self {
        Self::logging_to(command, Stdio::null())
    }

    pub(crate) fn logging_to(command: &mut Command, log: Stdio) -> Self {
        let mut child = command.stdout(Stdio::piped()).stderr(log).spawn().unwrap();
        let documents = serde_json::Deserializer::from_reader(child.stdout.take().unwrap());
        let ready: Value = documents.into_iter().next().unwrap().unwrap();
        let address = ready["listen"].as_str().unwrap_or_else(|| panic!("{ready}")).to_owned();
        Self { child, address, ready }
    }

    /// Sends a request to a path, or to a URL under the product's base URL.
    pub(crate) fn send(&self, method: &str, target: &str, headers: &[(&str, &str)], body: &[u8]) -> Reply {
        let path = target.strip_prefix(Product::BASE).unwrap_or(target);
        Self::send_to(&self.address, method, path, headers, body)
    }

    pub(crate) fn send_to(
        address: &str,
        method: &str,
        path: &str,
        headers: &[(&str, &str)],
        body: &[u8],
    ) -> Reply {
        let mut request = Request::builder().method(method).uri(format!("http://{address}{path}"));
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        let config = ureq::config::Config::builder().http_status_as_error(false).max_redirects(0).proxy(None);
        let agent = config.build().new_agent();
        let sent = if body.is_empty() {
            agent.run(request.body(()).unwrap())
        } else {
            agent.run(request.body(body).unwrap())
        };
        let (head, mut body) = sent.unwrap().into_parts();
        Reply { status: head.status.as_u16(), headers: head.headers, body: body.read_to_vec().unwrap() }
    }

    pub(crate) fn get(&self, target: &str) -> Reply {
        self.send("GET", target, &[], &[])
    }

    #[track_caller]
    pub(crate) fn text(&self, target: &str) -> String {
        let reply = self.get(target);
        assert_eq!(reply.status, 200, "{target}: {}", reply.text());
        reply.text()
    }

    /// Waits until `/readyz` has this value in this field.
    #[track_caller]
    pub(crate) fn await_ready(&self, field: &str, value: impl Into<Value>) {
        let (value, deadline) = (value.into(), Instant::now() + Duration::from_secs(60));
        while self.get("/readyz").json()[field] != value {
            assert!(Instant::now() < deadline, "{field} never became {value}");
            std::thread::sleep(Duration::from_millis(20));
        }
    }

    /// Waits until the server shows the product's last entry.
    #[track_caller]
    pub(crate) fn sync(&self, product: &Product) {
        self.await_ready("entry", product.json("status")["entry"].clone());
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.child.kill());
        drop(self.child.wait());
    }
}
