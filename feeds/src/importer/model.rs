//! Which item of an appcast one client takes. Sparkle and WinSparkle are modelled here, not run.

use std::cmp::Ordering;

use flotilla_compat::{Comparator, Os, Platform};

use super::check::{Pick, plain};
use super::item::{Item, VERSION};

pub(super) struct Case<'a> {
    pub(super) platform: Platform,
    pub(super) os: Option<&'a str>,
    pub(super) channels: &'a [String],
    pub(super) installed: Option<&'a str>,
}

impl Case<'_> {
    fn is_mac(&self) -> bool {
        self.platform.os() == Os::Macos
    }

    fn is_below(&self, a: &str, b: &str) -> bool {
        (if self.is_mac() { Comparator::Sparkle } else { Comparator::WinSparkle }).compare(a, b)
            == Some(Ordering::Less)
    }

    fn runs_below(&self, build: Option<&str>) -> bool {
        self.is_mac()
            && self.installed.zip(build).is_some_and(|(installed, build)| self.is_below(installed, build))
    }

    fn sees(&self, item: &Item) -> bool {
        let least = item.text("sparkle:minimumSystemVersion");
        let most = item.text("sparkle:maximumSystemVersion");
        let is_older = |a: &str, b: &str| {
            Comparator::Sparkle.compare(&a.replace('-', "."), &b.replace('-', ".")) == Some(Ordering::Less)
        };
        let fits = item.fault().is_none()
            && item.enclosure_for(self.platform).is_some()
            && self.os.zip(least).is_none_or(|(os, least)| !is_older(os, least));
        let hardware = item.text("sparkle:hardwareRequirements").unwrap_or_default().to_lowercase();
        let needs_arm = hardware.split([',', ' ']).any(|word| word == "arm64")
            || least.is_some_and(|least| !is_older(least, "27"));
        let fits_sparkle =
            item.channel().is_none_or(|channel| self.channels.iter().any(|own| own == channel))
                && most.is_none_or(|most| self.os.is_some_and(|os| !is_older(most, os)))
                && (self.platform.is_arm() || !needs_arm)
                && !self.runs_below(item.text("sparkle:minimumUpdateVersion"));
        fits && if self.is_mac() { fits_sparkle } else { item.stated(VERSION).is_some() }
    }

    pub(super) fn pick(&self, items: &[Item]) -> Pick {
        let is_major = |item: &Item| self.runs_below(item.text("sparkle:minimumAutoupdateVersion"));
        let best = |majors: bool| {
            let seen = items
                .iter()
                .filter(|item| self.sees(item) && (majors || !is_major(item)))
                .filter_map(|item| Some((item, item.build()?)));
            let best = seen.reduce(|best, other| if self.is_below(best.1, other.1) { other } else { best });
            best.filter(|(_, build)| self.installed.is_none_or(|installed| self.is_below(installed, build)))
        };
        let is_rejected = self.is_mac() && items.iter().any(|item| item.fault().is_some());
        let Some((item, build)) = best(false).or_else(|| best(true)).filter(|_| !is_rejected) else {
            return Pick::default();
        };

        let enclosure = item.enclosure_for(self.platform).flatten();
        let children = |name| item.all(name).flat_map(|one| &one.children);
        let is_for_us = |one: &flotilla_workflows::Element| match one.name.as_str() {
            VERSION => Some(one.text.as_str()) == self.installed,
            _ => self.runs_below(Some(&one.text)),
        };
        let is_told =
            |one: &flotilla_workflows::Element| one.children.is_empty() || one.children.iter().any(is_for_us);
        let is_informational = enclosure.is_none()
            || (self.is_mac()
                && item.text("link").is_some()
                && item.all("sparkle:informationalUpdate").any(is_told));
        let is_critical = item.all("sparkle:criticalUpdate").any(|one| {
            !self.is_mac() || one.attribute(VERSION).is_none() || self.runs_below(one.attribute(VERSION))
        }) || children("sparkle:tags").any(|one| one.name == "sparkle:criticalUpdate");
        let delta = children("sparkle:deltas").find(|one| {
            self.is_mac()
                && !is_informational
                && self.installed.is_some()
                && one.attribute("sparkle:deltaFrom") == self.installed
        });
        let is_phased = self.is_mac()
            && !is_critical
            && item.date().is_some()
            && item.text("sparkle:phasedRolloutInterval").is_some();
        let url = if is_informational {
            item.text("link")
        } else {
            delta.or(enclosure).and_then(|one| one.attribute("url"))
        };
        let traits = [
            ("critical", is_critical),
            ("informational", is_informational),
            ("major", is_major(item)),
            ("phased", is_phased),
            ("delta", delta.is_some()),
        ];
        Pick {
            traits: traits.into_iter().filter_map(|(name, is_so)| is_so.then_some(name)).collect(),
            ..plain(String::new(), &build, url)
        }
    }
}
