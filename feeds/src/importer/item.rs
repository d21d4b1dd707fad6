//! One item of somebody's appcast, as each client reads it.

use flotilla_compat::{Os, Platform};
use flotilla_workflows::{Element, is_web};
use jiff::Timestamp;
use url::Url;

use super::Oddities;

const LINKS: [&str; 3] = ["link", "sparkle:releaseNotesLink", "sparkle:fullReleaseNotesLink"];
pub(super) const VERSION: &str = "sparkle:version";
pub(super) const SHORT_VERSION: &str = "sparkle:shortVersionString";

#[derive(Clone)]
pub(super) struct Item {
    pub(super) elements: Vec<Element>,
    line: usize,
    /// The system that an item which names none is probably for.
    pub(super) likely_os: Option<Os>,
}

/// An item whose file's name says nothing is for the Mac. Where the rest of its feed shows only
/// Windows, it is for both, since both clients take it.
pub(super) fn guess_systems(items: &mut [Item]) {
    let has = |os| {
        items.iter().any(|item| {
            item.os_by_name() == Some(os)
                || item.enclosures().any(|one| {
                    one.attribute("sparkle:os").is_some_and(|named| named.starts_with(os.as_str()))
                })
        })
    };
    let has_deltas = items.iter().any(|item| item.all("sparkle:deltas").next().is_some());
    let usual = (!has(Os::Windows) || has(Os::Macos) || has_deltas).then_some(Os::Macos);
    for item in items
        .iter_mut()
        .filter(|item| item.enclosures().next().is_none_or(|one| one.attribute("sparkle:os").is_none()))
    {
        item.likely_os = item.os_by_name().or(usual);
    }
}

/// Makes a URL absolute, if it can be. Returns false for one that no client would follow.
fn settle(url: &mut String, base: Option<&Url>, relative: &mut bool) -> bool {
    *url = url.trim().to_owned();
    if let Ok(absolute) = Url::parse(url) {
        return is_web(&absolute);
    }
    *relative |= !url.is_empty();
    if let Some(joined) = base.filter(|_| !url.is_empty()).and_then(|base| base.join(url).ok()) {
        *url = joined.into();
    }
    !url.is_empty()
}

impl Item {
    pub(super) fn new(
        mut elements: Vec<Element>,
        line: usize,
        base: Option<&Url>,
        odd: &mut Oddities,
    ) -> Self {
        let mut relative = false;
        let count = elements.len();
        elements.retain_mut(|one| {
            !LINKS.contains(&one.name.as_str()) || settle(&mut one.text, base, &mut relative)
        });
        for url in elements
            .iter_mut()
            .filter(|one| one.name == "enclosure")
            .filter_map(|one| one.attributes.get_mut("url"))
        {
            settle(url, base, &mut relative);
        }
        let item = Self { elements, line, likely_os: None };
        if item.elements.len() < count {
            odd.add("a link that is not http(s) is dropped, as Sparkle does", item.label());
        }
        match (relative, base) {
            (true, Some(_)) => {
                odd.add("relative URLs, which only Sparkle follows, were made absolute", item.label())
            }
            (true, None) => odd.add(
                "relative URLs work only at the feed's old address; give that with --feed-url",
                item.label(),
            ),
            _ => {}
        }
        item
    }

    pub(super) fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a Element> {
        self.elements.iter().filter(move |one| one.name == name)
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.elements
            .iter()
            .find(|one| one.name == name)
            .map(|one| one.text.as_str())
            .filter(|text| !text.is_empty())
    }

    pub(super) fn enclosures(&self) -> impl Iterator<Item = &Element> {
        self.all("enclosure").filter(|one| one.attribute("url").is_some())
    }

    /// The enclosure's attribute beats the element.
    pub(super) fn stated(&self, name: &str) -> Option<&str> {
        self.all("enclosure").find_map(|one| one.attribute(name)).or(self.text(name))
    }

    /// Sparkle's last resort is a file name like `App_1.2.zip`.
    pub(super) fn build(&self) -> Option<&str> {
        let in_name =
            || Some(self.enclosures().next()?.attribute("url")?.rsplit_once('_')?.1.rsplit_once('.')?.0);
        self.stated(VERSION).or_else(in_name).filter(|build| !build.is_empty())
    }

    pub(super) fn label(&self) -> String {
        self.stated(SHORT_VERSION)
            .or(self.build())
            .map_or_else(|| format!("the item on line {}", self.line), |text| format!("{text:.60}"))
    }

    /// A name with any other character in it leaves the item on the default channel.
    pub(super) fn channel(&self) -> Option<&str> {
        self.text("sparkle:channel")
            .filter(|name| name.chars().all(|c| c.is_alphanumeric() || "._-".contains(c)))
    }

    pub(super) fn date(&self) -> Option<Timestamp> {
        jiff::fmt::rfc2822::DateTimeParser::new()
            .relaxed_weekday(true)
            .parse_timestamp(self.text("pubDate")?.replace("UTC", "GMT"))
            .ok()
    }

    /// Why Sparkle would reject the whole feed, and other clients the item.
    pub(super) fn fault(&self) -> Option<&'static str> {
        let enclosure = self.enclosures().next();
        let is_for_mac =
            self.likely_os != Some(Os::Windows) && self.enclosure_for(Platform::MacosArm64).is_some();
        let installation =
            enclosure.filter(|_| is_for_mac).and_then(|one| one.attribute("sparkle:installationType"));
        if self.build().is_none() {
            Some("has no version")
        } else if enclosure.is_none() && self.text("link").is_none() {
            Some("has neither a file nor a link")
        } else if enclosure
            .and_then(|one| Url::parse(one.attribute("url")?).ok())
            .is_some_and(|url| !is_web(&url))
        {
            Some("has a file whose URL is not http(s)")
        } else if installation
            .is_some_and(|kind| !["application", "package", "interactive-package"].contains(&kind))
        {
            Some("has an unknown installationType")
        } else {
            None
        }
    }

    /// What a client on `platform` downloads. The outer `None` means that it does not see the item.
    pub(super) fn enclosure_for(&self, platform: Platform) -> Option<Option<&Element>> {
        let (Some(first), os) =
            (self.enclosures().next(), |one: &Element| one.attribute("sparkle:os").map(str::to_owned))
        else {
            return Some(None);
        };
        let found = match platform.os() {
            Os::Macos => Some(first).filter(|first| os(first).is_none_or(|os| os == "macos")),
            Os::Windows => {
                // Our Windows platforms have no place for a 32-bit app but that of x64.
                let x86 = (!platform.is_arm()).then(|| Some("windows-x86".to_owned()));
                let mut wanted =
                    [Some(platform.to_string()), Some("windows".to_owned()), None].into_iter().chain(x86);
                wanted.find_map(|wanted| self.enclosures().find(|one| os(one) == wanted))
            }
            Os::Linux => self
                .enclosures()
                .find(|one| os(one).is_some_and(|os| os == "linux" || os == platform.to_string())),
        };
        found.filter(|one| one.attribute("sparkle:deltaFrom").is_none()).map(Some)
    }

    pub(super) fn os_by_name(&self) -> Option<Os> {
        let untagged = self.enclosures().next().filter(|one| one.attribute("sparkle:os").is_none())?;
        let path = untagged.attribute("url")?.split(['?', '#']).next()?.to_lowercase();
        let systems = [
            (Os::Windows, ".exe .msi .msix .msixbundle"),
            (Os::Macos, ".dmg pkg .aar .tar .tgz .tbz .gz .bz2 .xz"),
        ];
        systems
            .into_iter()
            .find(|(_, endings)| endings.split(' ').any(|end| path.ends_with(end)))
            .map(|(os, _)| os)
    }

    pub(super) fn note_oddities(&self, odd: &mut Oddities) {
        let label = self.label();
        let mut note = |is_so: bool, what: &str| is_so.then(|| odd.add(what, &label));
        for one in self.enclosures() {
            let signature = one.attribute("sparkle:edSignature");
            let dsa = one.attribute("sparkle:dsaSignature");
            note(signature.is_none() && dsa.is_none(), "unsigned, which an app with a key refuses");
            note(
                signature.is_none() && dsa.is_some(),
                "signed only with DSA, which Sparkle refuses since 2.3",
            );
            note(
                signature.is_some_and(|text| text.parse::<flotilla_signing::Signature>().is_err()),
                "the edSignature is not base64 of 64 bytes",
            );
            note(
                one.attribute("length").and_then(|text| text.parse::<u64>().ok()).unwrap_or(0) == 0,
                "no usable length",
            );
            note(
                one.attribute("url").is_some_and(|url| url.starts_with("http:")),
                "downloaded over plain http",
            );
            note(
                one.attribute("sparkle:deltaFrom").is_some(),
                "a delta stands as an item, which no client takes",
            );
        }
        let is_phased = self.text("sparkle:phasedRolloutInterval").is_some();
        note(
            self.text("pubDate").is_some() && self.date().is_none(),
            "the pubDate is not in the form that Sparkle reads",
        );
        note(
            is_phased && self.date().is_none(),
            "phased, but without a readable pubDate everyone gets it at once",
        );
        note(self.stated(VERSION).is_none(), "the version is only in the file's name");
        note(self.enclosures().next().is_none(), "only a link, with nothing to install");
        note(
            self.text("sparkle:channel").is_some() && self.channel().is_none(),
            "the channel's name is not valid, so everyone sees it",
        );
    }
}
