//! Sparkle's signed feeds, from replicas that hold no key.
//!
//! The answers that clients are likely to need are signed ahead. A client whose own answer is not
//! among them gets the newest release that it may take, alone, or else an empty feed. What follows
//! a halt is among them, so a halt needs no key.

use flotilla_compat::Name;
use flotilla_signing::{Digest, PublicKey};
use flotilla_workflows::{Client, Cohort, offered};

use super::Site;
use crate::protocols::feed::{Feed, Reply, Window};
use crate::request::Poll;

/// How many of the newest releases have answers signed ahead.
const AHEAD: usize = 10;

/// An answer that wants a signature.
#[derive(Debug)]
pub struct Unsigned {
    pub component: Name,
    pub key: PublicKey,
    /// What its signature is kept under.
    pub id: Digest,
    pub body: String,
    /// Without it, some client of the newest key is not offered what it should be.
    pub is_needed: bool,
}

fn id_of(key: &PublicKey, body: &str) -> Digest {
    Digest::of(format!("{key}\n{body}"))
}

impl Site {
    fn key_of(&self, feed: &Feed) -> Option<(&PublicKey, bool)> {
        let listing = self.catalogue(feed.channel.as_str())?.components.get(&feed.component)?;
        let earlier = feed.key.and_then(|key| listing.earlier_keys.get(key));
        Some((earlier.or(listing.key.as_ref())?, earlier.is_none()))
    }

    fn variant(&self, feed: &Feed, window: Window) -> Option<String> {
        let mut poll = Poll::default();
        poll.client.cohort = if window == Window::All { Cohort::Unknown } else { Cohort::First };
        Some(self.unsigned_answer(&Feed { window, ..feed.clone() }, &poll).reply?.body)
    }

    fn versions(&self, feed: &Feed, client: &Client, most: usize) -> Vec<flotilla_compat::Version> {
        let (Some(catalogue), Some(platform)) = (self.catalogue(feed.channel.as_str()), feed.platform) else {
            return Vec::new();
        };
        let mut client = client.on(platform);
        client.key = feed.key;
        offered(catalogue, &feed.component, &client)
            .take(most)
            .map(|one| one.release.id.version.clone())
            .collect()
    }

    /// Any other follower's answers are those of the channel above it, byte for byte.
    fn own_signed_feeds_of_followers(&self) -> impl Iterator<Item = &Feed> {
        let signed = self.state.config().components.iter().filter(|(_, component)| component.signed_feed);
        signed.flat_map(move |(component, _)| {
            let followers = self.state.followers().filter(move |(_, side)| side.has_own(component));
            followers
                .flat_map(|(name, _)| self.feeds_on(name.as_str()))
                .filter(move |feed| feed.component == *component)
        })
    }

    /// Every answer that should have a signature, whether or not it has one.
    pub fn to_sign(&self) -> Vec<Unsigned> {
        let mut all = Vec::new();
        let first = Client { cohort: Cohort::First, ..Client::default() };
        let feeds = self.feeds().chain(self.own_signed_feeds_of_followers()).filter(|feed| feed.is_signed);
        for (feed, (key, is_newest)) in feeds.filter_map(|feed| Some((feed, self.key_of(feed)?))) {
            let ahead = self
                .versions(feed, &first, AHEAD)
                .into_iter()
                .flat_map(|version| [Window::UpTo(version.clone()), Window::Only(version)]);
            for (rank, window) in [Window::All, Window::Nothing].into_iter().chain(ahead).enumerate() {
                let Some(body) = self.variant(feed, window) else { continue };
                all.push(Unsigned {
                    component: feed.component.clone(),
                    key: key.clone(),
                    id: id_of(key, &body),
                    body,
                    is_needed: is_newest && rank < 3,
                });
            }
        }
        all
    }

    pub(crate) fn signed(&self, feed: &Feed, poll: &Poll, exact: Reply) -> Option<Reply> {
        let (key, _) = self.key_of(feed)?;
        let seal = |body: String| {
            let signature = self.state.feed_signatures().get(&id_of(key, &body))?;
            Some(
                format!(
                    "{body}<!-- sparkle-signatures:\nedSignature: {signature}\nlength: {}\n-->\n",
                    body.len()
                )
                .into(),
            )
        };
        seal(exact.body).or_else(|| {
            let alone = self.versions(feed, &poll.client, AHEAD).into_iter().map(Window::Only);
            alone.chain([Window::Nothing]).find_map(|window| seal(self.variant(feed, window)?))
        })
    }
}
