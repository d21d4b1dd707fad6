//! Where a request ends, and what it says. Whatever a proxy might read differently is refused.

use std::borrow::Cow;
use std::mem::MaybeUninit;
use std::time::Duration;

use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use httparse::{Header, Status};

use super::reply::{Afterwards, Manner};

pub(crate) const MAX_HEAD_BYTES: usize = 64 << 10;
pub(crate) const MAX_BODY_BYTES: usize = 16 << 10;
pub(crate) const BODY_PATIENCE: Duration = Duration::from_secs(10);
const MAX_HEADERS: usize = 100;
/// Of a body in chunks, with the lines between them.
const MAX_CHUNKED_BYTES: usize = 8 * MAX_BODY_BYTES;

pub(crate) struct Request<'a> {
    pub(crate) method: &'a str,
    pub(crate) path: &'a str,
    pub(crate) query: &'a str,
    headers: &'a [Header<'a>],
    /// `None` if it was too large, or too slow.
    pub(crate) body: Option<Cow<'a, [u8]>>,
}

impl<'a> Request<'a> {
    /// A value that is not UTF-8 counts as empty.
    pub(crate) fn values(&self, name: &'static str) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
        let named = self.headers.iter().filter(move |header| header.name.eq_ignore_ascii_case(name));
        named.map(|header| str::from_utf8(header.value).unwrap_or_default())
    }

    /// The items of a header that is a list.
    pub(crate) fn items(&self, name: &'static str) -> impl DoubleEndedIterator<Item = &'a str> + use<'a> {
        self.values(name).flat_map(|line| line.split(',')).map(str::trim)
    }

    pub(crate) fn header_map(&self) -> HeaderMap {
        let typed = |header: &Header| {
            Some((header.name.parse::<HeaderName>().ok()?, HeaderValue::from_bytes(header.value).ok()?))
        };
        self.headers.iter().filter_map(typed).collect()
    }
}

pub(crate) enum Framed<'a> {
    NoHead,
    /// With `must_invite`, the client sends it only when asked to.
    NoBody {
        must_invite: bool,
    },
    Whole {
        request: Request<'a>,
        manner: Manner,
        used: usize,
    },
}

/// Whether there is still time for a body to arrive.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Waiting {
    Patiently,
    NoLonger,
}

enum Body<'a> {
    /// And how many bytes of the input it took.
    Whole(Cow<'a, [u8]>, usize),
    Partial,
    TooLarge,
}

pub(crate) fn room_for_headers<'a>() -> [MaybeUninit<Header<'a>>; MAX_HEADERS] {
    [const { MaybeUninit::uninit() }; MAX_HEADERS]
}

/// Reads the first request in `input`. An error is the status to close the connection with.
pub(crate) fn frame<'a>(
    input: &'a [u8],
    room: &'a mut [MaybeUninit<Header<'a>>],
    waiting: Waiting,
) -> Result<Framed<'a>, StatusCode> {
    let mut head = httparse::Request::new(&mut []);
    let head_bytes = match head.parse_with_uninit_headers(&input[..input.len().min(MAX_HEAD_BYTES)], room) {
        Ok(Status::Complete(length)) => length,
        Ok(Status::Partial) if input.len() <= MAX_HEAD_BYTES => return Ok(Framed::NoHead),
        Ok(Status::Partial) | Err(httparse::Error::TooManyHeaders) => {
            return Err(StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE);
        }
        Err(_) => return Err(StatusCode::BAD_REQUEST),
    };
    let (path, query) = split(head.path.unwrap_or_default());
    let method = head.method.unwrap_or_default();
    let mut request = Request { method, path, query, headers: head.headers, body: None };

    let is_old = head.version == Some(0);
    let asks_to = |wish: &str| request.items("connection").any(|item| item.eq_ignore_ascii_case(wish));
    let stays = !asks_to("close") && (!is_old || asks_to("keep-alive"));
    let mut manner = Manner {
        is_head: method == "HEAD",
        is_old,
        afterwards: if stays { Afterwards::Stay } else { Afterwards::Close },
    };
    let mut used = head_bytes;
    match body(&request, &input[head_bytes..], is_old)? {
        Body::Whole(body, length) => {
            request.body = Some(body);
            used += length;
        }
        Body::Partial if waiting == Waiting::Patiently => {
            let must_invite =
                !is_old && request.items("expect").any(|item| item.eq_ignore_ascii_case("100-continue"));
            return Ok(Framed::NoBody { must_invite });
        }
        Body::Partial | Body::TooLarge => manner.afterwards = Afterwards::Linger,
    }
    Ok(Framed::Whole { request, manner, used })
}

/// The path and the query. A proxy may name the host too.
fn split(target: &str) -> (&str, &str) {
    let until = |text: &str, end| memchr::memchr(end, text.as_bytes()).unwrap_or(text.len());
    let target = &target[..until(target, b'#')];
    let (path, query) = target.split_at(until(target, b'?'));
    let query = query.get(1..).unwrap_or_default();
    if path.starts_with('/') {
        return (path, query);
    }
    let from_host = path.split_once("://").map_or("", |(_, rest)| rest);
    (&from_host[until(from_host, b'/')..], query)
}

fn body<'a>(request: &Request, rest: &'a [u8], is_old: bool) -> Result<Body<'a>, StatusCode> {
    let mut codings = request.items("transfer-encoding");
    let mut lengths = request.items("content-length");
    match (codings.next(), lengths.next()) {
        (None, None) => Ok(Body::Whole(Cow::Borrowed(&[]), 0)),
        (Some(coding), None)
            if coding.eq_ignore_ascii_case("chunked") && codings.next().is_none() && !is_old =>
        {
            match chunks(rest).ok_or(StatusCode::BAD_REQUEST)? {
                Body::Partial if rest.len() > MAX_CHUNKED_BYTES => Ok(Body::TooLarge),
                body => Ok(body),
            }
        }
        (None, Some(length))
            if length.bytes().all(|byte| byte.is_ascii_digit()) && lengths.all(|other| other == length) =>
        {
            match length.parse::<u64>().map_err(|_| StatusCode::BAD_REQUEST)? {
                length if length > MAX_BODY_BYTES as u64 => Ok(Body::TooLarge),
                length => Ok(rest
                    .get(..length as usize)
                    .map_or(Body::Partial, |body| Body::Whole(body.into(), body.len()))),
            }
        }
        _ => Err(StatusCode::BAD_REQUEST),
    }
}

/// `None` if they are malformed.
fn chunks<'a>(input: &[u8]) -> Option<Body<'a>> {
    let mut body = Vec::new();
    let mut at = 0;
    loop {
        let Status::Complete((line, size)) = httparse::parse_chunk_size(&input[at..]).ok()? else {
            return Some(Body::Partial);
        };
        if !input[at].is_ascii_hexdigit() || input[at..at + line - 1].contains(&b'\n') {
            return None;
        }
        at += line;
        if size == 0 {
            break;
        }
        if size > (MAX_BODY_BYTES - body.len()) as u64 {
            return Some(Body::TooLarge);
        }
        let Some(chunk) = input.get(at..at + size as usize + 2) else { return Some(Body::Partial) };
        body.extend(chunk.strip_suffix(b"\r\n")?);
        at += chunk.len();
    }
    match httparse::parse_headers(&input[at..], &mut [httparse::EMPTY_HEADER; MAX_HEADERS]).ok()? {
        Status::Complete((trailers, _)) => Some(Body::Whole(body.into(), at + trailers)),
        Status::Partial => Some(Body::Partial),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn framed(input: &[u8]) -> String {
        match frame(input, &mut room_for_headers(), Waiting::Patiently) {
            Err(status) => status.as_str().to_owned(),
            Ok(Framed::NoHead | Framed::NoBody { .. }) => "more".to_owned(),
            Ok(Framed::Whole { request, manner, used }) => {
                let body = request.body.as_deref().map(String::from_utf8_lossy);
                let left = input.len() - used;
                format!("{} {} {body:?} {:?} {left}", request.path, request.query, manner.afterwards)
            }
        }
    }

    #[test]
    fn a_request_ends_where_every_reader_would_end_it_or_is_refused() {
        let chunked = "Transfer-Encoding: Chunked\r\n";
        for (headers, rest, expected) in [
            ("", "GET", r#"/a b=c Some("") Stay 3"#),
            ("Connection: x, CLOSE\r\n", "", r#"/a b=c Some("") Close 0"#),
            ("content-length: 2\r\nContent-Length: 2\r\n", "hiGET", r#"/a b=c Some("hi") Stay 3"#),
            ("Content-Length: 16385\r\n", "", "/a b=c None Linger 0"),
            (chunked, "1;x\r\nh\r\n1\r\ni\r\n0\r\nSum: 1\r\n\r\nGET", r#"/a b=c Some("hi") Stay 3"#),
            (chunked, "ffffffffffffffff\r\n", "/a b=c None Linger 18"),
            (chunked, "1\r\nhi\r\n0\r\n\r\n", "400"),
            (chunked, "\r\n\r\n", "400"),
            (chunked, "1;\nx\r\nh\r\n0\r\n\r\n", "400"),
            ("Content-Length: 2\r\nContent-Length: 3\r\n", "hi!", "400"),
            ("Content-Length: +2\r\n", "hi", "400"),
            ("Content-Length:\r\n", "", "400"),
            ("Content-Length : 2\r\n", "hi", "400"),
            ("Content-Length: 5\r\nTransfer-Encoding: chunked\r\n", "0\r\n\r\n", "400"),
            ("Transfer-Encoding: chunked, gzip\r\n", "0\r\n\r\n", "400"),
            (&"A: b\r\n".repeat(101), "", "431"),
            (&format!("A: {}\r\n", "b".repeat(MAX_HEAD_BYTES)), "", "431"),
        ] {
            let input = format!("POST /a?b=c HTTP/1.1\r\n{headers}\r\n{rest}");
            assert_eq!(framed(input.as_bytes()), expected, "{input:.200}");
        }
        assert_eq!(framed(b"GET http://host/a?b#c HTTP/1.0\r\n\r\n"), r#"/a b Some("") Close 0"#);
    }

    #[test]
    fn no_part_of_a_request_is_taken_for_the_whole_and_no_changed_byte_panics() {
        let whole = b"POST /a HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n";
        for at in 0..whole.len() {
            assert_eq!(framed(&whole[..at]), "more");
            for byte in 0..=u8::MAX {
                let mut changed = *whole;
                changed[at] = byte;
                framed(&changed);
            }
        }
    }
}
