//! Finding a client's address behind proxies.

use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

use flotilla_compat::{ParseError, serde_as_text};
use ipnet::IpNet;

/// One address, or a range like `10.0.0.0/8`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Network(IpNet);

impl FromStr for Network {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let parsed = text.trim().parse().or_else(|_| text.trim().parse::<IpAddr>().map(IpNet::from));
        parsed
            .map(Self)
            .map_err(|_| ParseError::new(text, "a network", "write it like 10.0.0.0/8 or 127.0.0.1"))
    }
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

serde_as_text!(Network);

impl Network {
    /// What counts as one sender. An IPv6 machine changes the lower half of its address at will.
    pub fn of_client(address: IpAddr) -> Self {
        let address = address.to_canonical();
        Self(IpNet::new_assert(address, if address.is_ipv4() { 32 } else { 64 }).trunc())
    }

    /// The client that `trusted` proxies vouch for. `hops` is `X-Forwarded-For`, of which only the
    /// part that they added can be believed.
    pub fn forwarded<'a>(
        trusted: &[Self],
        peer: IpAddr,
        hops: impl DoubleEndedIterator<Item = &'a str>,
    ) -> Option<Self> {
        let is_trusted =
            |address: &IpAddr| trusted.iter().any(|network| network.0.contains(&address.to_canonical()));
        // Some proxies add the port.
        let read = |hop: &str| {
            hop.parse().or_else(|_| hop.parse::<std::net::SocketAddr>().map(|socket| socket.ip())).ok()
        };
        let mut client = None;
        for hop in hops.rev() {
            if !is_trusted(&client.unwrap_or(peer)) {
                break;
            }
            client = Some(read(hop.trim())?);
        }
        client.map(Self::of_client)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_trusted_proxies_added_is_believed() {
        let client = |peer: &str, header: &str| {
            let trusted = ["10.0.0.0/8".parse().unwrap()];
            Network::forwarded(&trusted, peer.parse().unwrap(), header.split(','))
                .map(|found| found.to_string())
        };
        assert_eq!(client("10.0.0.1", "lie, 192.0.2.7:443, 10.0.0.2").as_deref(), Some("192.0.2.7/32"));
        assert_eq!(client("::ffff:10.0.0.1", "2001:db8::1234").as_deref(), Some("2001:db8::/64"));
        assert_eq!(client("10.0.0.1", "10.1.2.3").as_deref(), Some("10.1.2.3/32"));
        assert_eq!(client("192.0.2.9", "192.0.2.7"), None);
        assert_eq!(client("10.0.0.1", "unknown"), None);
    }
}
