//! Who can read what is sent to an address.

use url::{Host, Url};

/// How a request travels, which decides whether it may carry a secret.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Transit {
    /// It stays on this machine, provided that it is not handed to a proxy.
    Loopback,
    /// TLS hides it from the network, and from any proxy.
    Encrypted,
    /// Plain HTTP to another machine: the network and any proxy can read it.
    Clear,
}

/// Where a token may be sent without TLS.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PlainHttp {
    LoopbackOnly,
    Anywhere,
}

impl PlainHttp {
    pub fn allows(self, transit: Transit) -> bool {
        match transit {
            Transit::Loopback | Transit::Encrypted => true,
            Transit::Clear => self == Self::Anywhere,
        }
    }
}

impl Transit {
    pub fn to(url: &Url) -> Self {
        let is_loopback = match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        };
        match url.scheme() {
            "http" | "https" if is_loopback => Self::Loopback,
            "https" => Self::Encrypted,
            _ => Self::Clear,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_this_machine_is_loopback() {
        let transit = |url: &str| Transit::to(&url.parse().unwrap());
        for url in ["http://localhost:1", "HTTP://LOCALHOST", "http://127.9.9.9", "https://[::1]"] {
            assert_eq!(transit(url), Transit::Loopback, "{url}");
        }
        for url in [
            "http://localhost.example.com",
            "http://127.0.0.1.example.com",
            "http://localhost@example.com",
            "http://example.com/localhost",
            "http://app.localhost",
            "http://0.0.0.0",
            "http://10.0.0.1",
            "ftp://localhost",
        ] {
            assert_eq!(transit(url), Transit::Clear, "{url}");
        }
        assert_eq!(transit("https://example.com"), Transit::Encrypted);
    }
}
