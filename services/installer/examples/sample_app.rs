//! A small HTTP server to install, for the tests and the benchmark.
//!
//! It is run as `sample_app LOG [PORT]`, or as `sample_app --check`. The file `app.txt` beside it holds
//! its version and then one word for how it behaves. It adds a line to `LOG` when it starts.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::process::{Command, exit};
use std::time::Duration;
use std::{env, fs, io, thread};

fn main() -> io::Result<()> {
    let about = env::current_exe()?.canonicalize()?.with_file_name("app.txt");
    let text = fs::read_to_string(&about)?;
    let (version, conduct) = text.split_once(' ').unwrap_or((&text, "sound"));
    let log = env::args().nth(1).unwrap_or_default();
    if log == "--check" {
        exit(i32::from(conduct == "sick"));
    }

    let listener = TcpListener::bind(format!("127.0.0.1:{}", env::args().nth(2).unwrap_or("0".into())));
    let port = listener.as_ref().map_or(Ok(0), |listener| listener.local_addr().map(|at| at.port()))?;
    let mut log = fs::File::options().create(true).append(true).open(log)?;
    log.write_all(format!("{version} {port}\n").as_bytes())?;
    let listener = listener?;
    match conduct {
        "crashes" => {
            thread::sleep(Duration::from_millis(300));
            exit(7);
        }
        "ends" => exit(0),
        _ => {}
    }

    for stream in listener.incoming() {
        let mut stream = stream?;
        let head = BufReader::new(&stream).lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let head = Vec::from_iter(head);
        let body = match head.first().and_then(|line| line.split(' ').nth(1)) {
            Some("/crash") => exit(9),
            Some("/confirm") => {
                let installer = env::var_os("FLOTILLA_INSTALLER").unwrap_or("flotilla-install".into());
                let output = Command::new(installer).args(["confirm", "--json"]).output()?;
                String::from_utf8_lossy(&output.stdout).into_owned()
            }
            // Read each time, as a real server reads its pages.
            _ => fs::read_to_string(&about)?,
        };
        let status = if conduct == "unready" { 503 } else { 200 };
        let _the_caller_may_have_gone = write!(stream, "HTTP/1.0 {status} -\r\n\r\n{body}");
    }
    Ok(())
}
