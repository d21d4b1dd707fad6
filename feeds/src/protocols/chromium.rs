//! Extensions: Chromium's update manifest, and the list of extensions that a browser should install.
//!
//! A package names the default channel in its `update_url`, and that URL replaces the one that it
//! was installed from. Two things keep an install on another channel all the same: a policy with
//! `override_update_url`, and, without a policy, a cookie that the other channel's feed sets.

use flotilla_compat::{CHROMIUM, ChannelName, Name, Version};
use flotilla_signing::ExtensionId;
use flotilla_workflows::{Catalogue, Client, Config, Listing};
use serde_json::{Map, Value, json};

use super::asked::Asked;
use super::feed;
use super::feed::{Feed, Holds, JSON, Reply, XML};
use crate::request::{CacheKey, INSTALL_COOKIE};
use crate::urls::{artifact_url, url_of};
use crate::xml::Xml;

/// 400 days, the longest that Chromium keeps a cookie. Every check renews it.
const COOKIE_SECONDS: &str = "34560000";

pub(super) fn feeds(catalogue: &Catalogue, name: &Name) -> Vec<Feed> {
    vec![
        Feed::new(catalogue, name, "update-manifest.xml", XML, update_manifest),
        Feed::new(catalogue, name, "extensions.json", JSON, extensions_json).holding(Holds::Extensions),
        Feed {
            is_optional: true,
            holds: Holds::Pins,
            ..Feed::new(catalogue, name, "bundled-manifest.xml", XML, super::pins::render)
        },
    ]
}

/// Where the extensions of a channel check for updates.
pub fn update_url(config: &Config, channel: &ChannelName) -> String {
    let standard = format!("/feeds/{channel}/update-manifest.xml");
    let own = config.own_paths().find(|(own, path)| **path == standard && !own.contains('{'));
    url_of(&config.base_url, own.map_or(&standard, |(own, _)| own))
}

/// The managed policy that installs a channel's extensions and holds them on that channel.
pub fn policy_snippet(config: &Config, catalogue: &Catalogue) -> Value {
    let url = update_url(config, &catalogue.channel);
    // The pin brings back a browser that a cookie has kept on another channel.
    let url = if catalogue.channel == catalogue.default_channel { url + "?pin=1" } else { url };
    let setting =
        json!({ "installation_mode": "force_installed", "update_url": url, "override_update_url": true });
    let settings: Map<_, _> =
        extensions(catalogue).map(|(id, ..)| (id.to_string(), setting.clone())).collect();
    json!({ "ExtensionSettings": settings })
}

pub(crate) fn id_of(listing: &Listing) -> Option<ExtensionId> {
    listing.given_id.or_else(|| {
        listing.key.as_ref().filter(|_| listing.kind.is_extension()).map(|key| key.extension_id())
    })
}

pub(super) fn extensions(catalogue: &Catalogue) -> impl Iterator<Item = (ExtensionId, &Name, &Listing)> {
    catalogue.components.iter().filter_map(|(name, listing)| Some((id_of(listing)?, name, listing)))
}

pub(super) fn gupdate() -> Xml {
    let mut xml = Xml::new();
    xml.open("gupdate", &[("xmlns", "http://www.google.com/update2/response"), ("protocol", "2.0")]);
    xml
}

/// An id stays listed through a halt or rollback, because some browsers uninstall what is missing.
fn extensions_json(asked: &Asked) -> Option<Reply> {
    let entry = json!({ "external_update_url": update_url(asked.config, &asked.catalogue.channel) });
    let ever_offered = |listing: &Listing| listing.tracks().any(|track| !track.offerings().is_empty());
    let listed = extensions(asked.catalogue)
        .filter(|(.., listing)| listing.given_id.is_some() || ever_offered(listing));
    let entries: Map<_, _> = listed.map(|(id, ..)| (id.to_string(), entry.clone())).collect();
    Some(feed::json(&json!({ "extensions": entries })))
}

fn update_manifest(asked: &Asked) -> Option<Reply> {
    let mut xml = gupdate();
    let mut cookies = Vec::new();
    match &asked.poll.extensions {
        None => {
            for (id, name, listing) in extensions(asked.catalogue) {
                // A static file answers every browser, so it must not let the oldest skip a stepping stone.
                let fields = asked
                    .platforms_of(listing)
                    .filter_map(|platform| listing.track(platform)?.field().first());
                let mut client = asked.poll.client.clone();
                if let Some(oldest) = fields.min() {
                    client.have.entry(name.clone()).or_insert_with(|| oldest.clone());
                }
                answer(&mut xml, asked, asked.catalogue, id, name, &client, None);
            }
        }
        Some(checks) => {
            for (id, installed) in checks {
                let Some((_, name, _)) = extensions(asked.catalogue).find(|(known, ..)| known == id) else {
                    xml.empty("app", &[("appid", &id.to_string()), ("status", "error-unknownApplication")]);
                    continue;
                };
                let mut client = asked.poll.client.clone();
                client.have.extend(installed.clone().map(|version| (name.clone(), version)));
                let (catalogue, cookie) = home_channel(asked, *id, installed.is_some());
                cookies.extend(cookie);
                answer(&mut xml, asked, catalogue, *id, name, &client, installed.as_ref());
            }
        }
    }
    Some(Reply { body: xml.finish(), cookies })
}

/// The `Set-Cookie` value that tells this install from others, if the poll is an extension check.
pub(crate) fn install_cookie(config: &Config, feed: &Feed, request: &CacheKey) -> Option<String> {
    Some(cookie(config, feed, INSTALL_COOKIE, request.install_cookie.as_ref()?, COOKIE_SECONDS))
}

fn is_own_path(feed: &Feed) -> bool {
    !feed.path.starts_with("/feeds/")
}

fn cookie(config: &Config, feed: &Feed, name: &str, value: &str, seconds: &str) -> String {
    let base = config.base_url.path();
    let folder = if is_own_path(feed) { "/" } else { "/feeds/" };
    [name, "=", value, "; Path=", base, folder, "; Max-Age=", seconds, "; HttpOnly; SameSite=Lax"].concat()
}

/// The channel that this install belongs to, and the cookie that keeps or ends that.
fn home_channel<'a>(
    asked: &Asked<'a>,
    id: ExtensionId,
    is_installed: bool,
) -> (&'a Catalogue, Option<String>) {
    let polled = asked.catalogue;
    let name = format!("flotilla-{id}");
    let cookie = |channel: &str, seconds| Some(cookie(asked.config, asked.feed, &name, channel, seconds));
    // Browsers that were built for these paths choose their channel themselves.
    if is_own_path(asked.feed) {
        return (polled, None);
    }
    if polled.channel != polled.default_channel {
        return (polled, cookie(polled.channel.as_str(), COOKIE_SECONDS));
    }
    let Some(remembered) = asked.poll.cookie(&name) else { return (polled, None) };
    match (asked.find_channel)(remembered).filter(|_| is_installed && !asked.poll.pinned) {
        Some(home) => (home, cookie(home.channel.as_str(), COOKIE_SECONDS)),
        None => (polled, cookie("", "0")),
    }
}

/// Writes the entries of one extension.
///
/// Chromium takes the first entry whose `prodversionmin` it meets. So when the browser is unknown,
/// the newest release is followed by each older one that reaches older browsers.
fn answer<'a>(
    xml: &mut Xml,
    asked: &Asked<'a>,
    catalogue: &'a Catalogue,
    id: ExtensionId,
    name: &'a Name,
    client: &Client,
    installed: Option<&Version>,
) {
    let id = id.to_string();
    let is_update = |version: &Version| installed.is_none_or(|installed| version > installed);
    let mut lowest: Option<Option<Version>> = None;
    let said = installed.or(asked.poll.client.have.get(name));
    for offered in asked
        .offered_of(catalogue, name, client, said)
        .take_while(|offered| is_update(&offered.release.id.version))
    {
        let release = offered.release;
        let file = offered.payload;
        let required = release.contract.requires.iter().filter(|required| required.name.as_str() == CHROMIUM);
        // Of two that are equal, the later wins, and so the package's own spelling is kept.
        let minimum = required
            .filter_map(|required| required.range.minimum())
            .chain(file.details.min_chromium.clone())
            .max();
        if lowest.as_ref().is_some_and(|lowest| minimum >= *lowest) {
            continue;
        }
        let url = artifact_url(&catalogue.base_url, &release.id, file);
        let hash = file.known_sha256().map(|hash| hash.to_string());
        let size = file.known_size().map(|size| size.to_string());
        let mut attributes = vec![("codebase", url.as_str()), ("version", release.id.version.as_str())];
        attributes.extend(
            [("hash_sha256", &hash), ("size", &size)]
                .into_iter()
                .filter_map(|(name, value)| Some((name, value.as_deref()?))),
        );
        attributes.extend(minimum.as_ref().map(|minimum| ("prodversionmin", minimum.as_str())));
        xml.open("app", &[("appid", &id)]);
        xml.empty("updatecheck", &attributes);
        xml.close();
        if minimum.is_none() || client.have.contains_key(CHROMIUM) {
            return;
        }
        lowest = Some(minimum);
    }
    if lowest.is_none() {
        xml.open("app", &[("appid", &id)]);
        xml.empty("updatecheck", &[("status", "noupdate")]);
        xml.close();
    }
}
