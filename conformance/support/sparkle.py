"""What Sparkle 2.9 and WinSparkle 0.9 take from an appcast.

A model, since neither runs on Linux. It shares no code with `flotilla check`, so each checks the other.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, cmp_to_key
from itertools import product
from urllib.parse import urljoin
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

NS = "{http://www.andymatuschak.org/xml-namespaces/sparkle}"
LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"

# The kinds of part in a version, in rank order.
TEXT, SEPARATOR, NUMBER = range(3)
Part = tuple[int, int | str]


def _walk(a: list[Part], b: list[Part]) -> int:
    for left, right in zip(a, b, strict=False):
        if left != right:
            return 1 if left > right else -1
    if len(a) == len(b):
        return 0
    sign, extra = (1, a[len(b)]) if len(a) > len(b) else (-1, b[len(a)])
    return -sign if extra[0] == TEXT else sign


def _parts(version: str, separators: str, largest: int) -> list[Part]:
    found = re.findall(rf"([0-9]+)|([{separators}])|([^0-9{separators}]+)", version)
    return [
        (NUMBER, min(int(number), largest)) if number else (TEXT, text) if text else (SEPARATOR, "")
        for number, _, text in found
    ]


@cache
def compare(a: str, b: str) -> int:
    """As Sparkle ranks them: below zero if `a` is lower."""
    sides = [_parts(one[:1] + one[1:].partition("-")[0], r".\s_(),:/", 2**63 - 1) for one in (a, b)]
    leads = [len(re.findall("[0-9]+|[.]", re.split("[^0-9.]", one)[0])) for one in (a, b)]
    for side, lead in zip(sides, leads, strict=True):
        side[lead:lead] = [(SEPARATOR, "") if at % 2 else (NUMBER, 0) for at in range(lead, max(leads))]
    return _walk(*sides)


@cache
def compare_on_windows(a: str, b: str) -> int:
    return _walk(_parts(a, ".", 2**31 - 1), _parts(b, ".", 2**31 - 1))


@dataclass(frozen=True)
class Mac:
    installed: str
    system: str = "15.0.0"
    is_arm: bool = True
    channel: str | None = None
    language: str = "en"
    # The phased group of a scheduled check. None is a manual check.
    group: int | None = None
    now: datetime = datetime(2030, 1, 1, tzinfo=UTC)
    skipped: str | None = None
    # The minimumAutoupdateVersion of a skipped major upgrade, and its own version.
    skipped_major: tuple[str, str] | None = None


@dataclass(frozen=True)
class Pick:
    version: str
    shown: str
    url: str | None
    signatures: tuple[str | None, ...]
    link: str | None = None
    notes_link: str | None = None
    notes: str = ""
    delta: str | None = None
    # The installation type on a Mac, and the installer's arguments on Windows.
    how: str | None = None
    is_critical: bool = False
    is_major: bool = False
    is_informational: bool = False


def _signatures(enclosure: dict[str, str]) -> tuple[str | None, ...]:
    return enclosure.get(f"{NS}edSignature"), enclosure.get(f"{NS}dsaSignature")


class Item:
    """An item as Sparkle reads it."""

    def __init__(self, element: Element, base: str) -> None:
        self.element, self.base = element, base
        self.enclosure = next((one.attrib for one in element.findall("enclosure")), {})
        self.terms = {one.tag.removeprefix(NS): (one.text or "").strip() for one in reversed(element)}
        named = re.search(r"_([^_]*)\.[^._]*$", self.enclosure.get("url", ""))
        self.version = self.stated("version") or (named[1] if named else "")
        self.channel = name if re.fullmatch(r"[\w.-]+", name := self.terms.get("channel", "")) else None
        if not self.version or not (self.web(self.enclosure.get("url")) or self.web(self.terms.get("link"))):
            raise ValueError(f"Sparkle rejects the feed for {ElementTree.tostring(element)!r}")

    def stated(self, name: str) -> str | None:
        return self.enclosure.get(NS + name) or self.terms.get(name)

    def web(self, url: str | None) -> str | None:
        whole = urljoin(self.base, url.replace(" ", "%20")) if url else ""
        return whole if whole.lower().startswith(("http:", "https:")) else None

    def translated(self, tag: str, language: str) -> str:
        found = {one.get(LANGUAGE, "en"): one.text or "" for one in reversed(self.element.findall(tag))}
        return found.get(language, found.get("en", self.terms.get(tag.removeprefix(NS), ""))).strip()

    def is_above(self, term: str, version: str) -> bool:
        return bool(self.terms.get(term)) and compare(self.terms[term], version) > 0

    def is_major(self, mac: Mac) -> bool:
        return self.is_above("minimumAutoupdateVersion", mac.installed)

    def is_critical(self, mac: Mac) -> bool:
        if (mark := self.element.find(f"{NS}criticalUpdate")) is None:
            return self.element.find(f"{NS}tags/{NS}criticalUpdate") is not None
        return (below := mark.get(f"{NS}version")) is None or compare(mac.installed, below) < 0

    def is_informational(self, mac: Mac) -> bool:
        mark = self.element.find(f"{NS}informationalUpdate")
        if mark is None or not self.web(self.terms.get("link")) or not self.enclosure:
            return not self.enclosure
        exact = [one.text for one in mark.findall(f"{NS}version")]
        below = (compare(mac.installed, one.text or "") < 0 for one in mark.findall(f"{NS}belowVersion"))
        return len(mark) == 0 or mac.installed in exact or any(below)

    def published(self) -> datetime | None:
        try:
            text = self.element.findtext("pubDate", "").replace("GMT", "+0000")
            return datetime.strptime(text, "%a, %d %b %Y %H:%M:%S %z")
        except ValueError:
            return None

    def is_held(self, mac: Mac) -> bool:
        interval = self.terms.get("phasedRolloutInterval")
        if mac.group is None or not interval or self.is_critical(mac) or not (start := self.published()):
            return False
        return mac.now < start + timedelta(seconds=mac.group * int(interval))

    def is_skipped(self, mac: Mac) -> bool:
        if mac.skipped_major and self.terms.get("minimumAutoupdateVersion"):
            major, release = mac.skipped_major
            if (
                compare(mac.installed, major) < 0
                and not self.is_above("minimumAutoupdateVersion", major)
                and not self.is_above("ignoreSkippedUpgradesBelowVersion", release)
            ):
                return True
        return mac.skipped is not None and compare(self.version, mac.skipped) <= 0

    def is_visible(self, mac: Mac) -> bool:
        hardware = re.split("[, ]", self.terms.get("hardwareRequirements", "").lower())
        needs_arm = "arm64" in hardware or self.is_above("minimumSystemVersion", "26.99.99")
        return (
            self.enclosure.get(f"{NS}os", "macos") == "macos"
            and f"{NS}deltaFrom" not in self.enclosure
            and self.channel in (None, mac.channel)
            and (mac.is_arm or not needs_arm)
            and not self.is_above("minimumUpdateVersion", mac.installed)
            and not self.is_above("minimumSystemVersion", mac.system)
            and compare(self.terms.get("maximumSystemVersion") or mac.system, mac.system) >= 0
            and not self.is_held(mac)
            and not self.is_skipped(mac)
        )

    def deltas(self) -> dict[str, str]:
        found = self.element.findall(f"{NS}deltas/enclosure")
        return {one.get(f"{NS}deltaFrom", ""): one.get("url", "") for one in found}

    def seen_by(self, mac: Mac) -> Pick:
        return Pick(
            self.version,
            self.stated("shortVersionString") or self.version,
            self.web(self.enclosure.get("url")),
            _signatures(self.enclosure),
            link=self.web(self.terms.get("link")),
            notes_link=self.web(self.translated(f"{NS}releaseNotesLink", mac.language)),
            notes=self.translated("description", mac.language),
            delta=self.deltas().get(mac.installed),
            how=self.enclosure.get(f"{NS}installationType"),
            is_critical=self.is_critical(mac),
            is_major=self.is_major(mac),
            is_informational=self.is_informational(mac),
        )


class Sparkle:
    def __init__(self, feed: bytes, url: str) -> None:
        self.items = [Item(one, url) for one in ElementTree.fromstring(feed).findall("channel/item")]
        # The sort is stable, so the first in the document wins a tie.
        rank = cmp_to_key(compare)
        self.items.sort(key=lambda item: rank(item.version), reverse=True)

    def visible(self, mac: Mac) -> Iterator[Item]:
        """Highest first."""
        return (item for item in self.items if item.is_visible(mac))

    def pick(self, mac: Mac) -> Pick | None:
        major = None
        for item in self.visible(mac):
            if compare(item.version, mac.installed) <= 0:
                break
            if not item.is_major(mac):
                return item.seen_by(mac)
            major = major or item
        return major.seen_by(mac) if major else None

    def macs(self, *, is_arm: bool) -> Iterator[Mac]:
        """Clients on each side of every line that the feed draws."""

        def stated(*terms: str) -> set[str]:
            return {item.terms[term] for item in self.items for term in terms if item.terms.get(term)}

        hosts = {"0", *stated("minimumUpdateVersion", "minimumAutoupdateVersion")}
        hosts.update(host for item in self.items for host in [item.version, *item.deltas()])
        limits = stated("minimumSystemVersion", "maximumSystemVersion")
        systems = {"10.0.0", "26.0.0", "99.0.0", *limits, *(f"{limit}.1" for limit in limits)}
        channels = {None, *(item.channel for item in self.items)}
        for host, system, channel in product(hosts, systems, channels):
            yield Mac(host, system, is_arm, channel)
        for item, channel in product(self.items, channels):
            yield Mac("0", "99.0.0", is_arm, channel, language="de", skipped=item.version)
            if (interval := item.terms.get("phasedRolloutInterval")) and (start := item.published()):
                for group, turn in product(range(7), range(-1, 7)):
                    now = start + timedelta(seconds=turn * int(interval))
                    yield Mac("0", "99.0.0", is_arm, channel, group=group, now=now)


def _windows_version(text: str) -> tuple[int, ...]:
    numbers = re.split("[.-]", text) if re.fullmatch(r"\d+([.-]\d+)*", text) else []
    return tuple(int(number) for number in [*numbers, "0", "0", "0"][:3])


def _joined(item: Element, name: str) -> str:
    """An attribute overwrites what was read so far, and an element appends to it."""
    text = ""
    for one in item.iter():
        if one.tag == NS + name:
            text += one.text or ""
        elif one.tag == "enclosure":
            text = one.get(NS + name, text)
    return text


def winsparkle(feed: bytes, architecture: str, system: str) -> list[Pick]:
    """Every item that suits a client, highest first. It takes the first, if that is newer."""
    picks, fits = [], [f"windows-{architecture}", "windows", None]
    for item in ElementTree.fromstring(feed).findall("channel/item"):
        enclosures = list(item.iter("enclosure"))
        best = next((one.attrib for os in fits for one in enclosures if one.get(f"{NS}os") == os), {})
        version, link = _joined(item, "version"), item.findtext("link", "").strip()
        needed = _windows_version(item.findtext(f"{NS}minimumSystemVersion", ""))
        if version and (best if enclosures else link) and needed <= _windows_version(system):
            pick = Pick(
                version,
                _joined(item, "shortVersionString"),
                best.get("url"),
                _signatures(best),
                link=link,
                how=best.get(f"{NS}installerArguments"),
                is_critical=item.find(f".//{NS}criticalUpdate") is not None,
            )
            picks.append(pick)
    rank = cmp_to_key(compare_on_windows)
    return sorted(picks, key=lambda pick: rank(pick.version), reverse=True)


def assert_same_picks(theirs: bytes, url: str, ours: Callable[[str], bytes], platforms: Iterable[str]) -> int:
    """Holds our feed for each platform against the original. Returns how many clients it tried."""
    tried = 0
    for platform in platforms:
        os, _, architecture = platform.partition("-")
        served = ours(platform)
        if os == "macos":
            before, after = Sparkle(theirs, url), Sparkle(served, "unused:")
            for mac in before.macs(is_arm=architecture == "arm64"):
                assert after.pick(mac) == before.pick(mac), mac
                tried += 1
        else:
            for system in ["6.1", "6.3", "10.0.17763", "10.0.22000", "10.0.26100"]:
                assert winsparkle(served, architecture, system) == winsparkle(theirs, architecture, system)
                tried += 1
    return tried
