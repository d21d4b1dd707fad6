use flotilla_compat::{Constraint, Name, Range, Target, Version};

fn v(text: &str) -> Version {
    text.parse().unwrap()
}

#[test]
fn a_version_keeps_its_text_and_compares_by_meaning() {
    assert_eq!(v(" v1.2.3\r\n").as_str(), "1.2.3");
    assert_eq!(v("2.0"), v("2.0.0.0"));
    assert!(v("2.0.0.1") > v("2.0") && v("2.0") > v("2.0.0-rc.1") && v("1.10") > v("1.9"));
    for bad in ["", "1.2.3.4.5", "1..2", "latest", "1.+2", "99999999999999999999"] {
        assert!(bad.parse::<Version>().is_err(), "{bad}");
    }
}

#[test]
fn platforms_are_accepted_as_toolchains_spell_them() {
    for (typed, meant) in [
        ("darwin-aarch64", "macos-arm64"),
        ("win-x64", "windows-x64"),
        ("linux_amd64", "linux-x64"),
        ("x86_64-apple-darwin", "macos-x64"),
        ("aarch64-unknown-linux-musl", "linux-arm64"),
        ("x86_64-pc-windows-msvc", "windows-x64"),
        ("Windows/ARM64", "windows-arm64"),
        ("win32-x64", "windows-x64"),
        ("win64", "windows-x64"),
        ("universal-apple-darwin", "macos-universal"),
        ("ANY", "any"),
    ] {
        assert_eq!(typed.parse::<Target>().unwrap().to_string(), meant);
    }
    for bad in ["linux", "x64", "win32", "linux-x86", "linux-universal", "linux-mac-x64", "win64-arm64", ""] {
        assert!(bad.parse::<Target>().is_err(), "{bad}");
    }
}

#[test]
fn names_are_case_blind_and_safe_in_paths() {
    assert_eq!("Agent-Server".parse::<Name>().unwrap().as_str(), "agent-server");
    for bad in ["", "..", "a/b", "a b", "-x", "é"] {
        assert!(bad.parse::<Name>().is_err(), "{bad}");
    }
}

#[test]
fn constraints_are_accepted_as_people_type_them() {
    for (typed, meant) in [
        ("server >=1.5", "server >=1.5"),
        ("server>=1.5,<2", "server >=1.5, <2"),
        (" server >= v1.5  < 2 ", "server >=1.5, <2"),
        ("server==1.2.3", "server =1.2.3"),
        ("server@1.2.3", "server =1.2.3"),
        ("server@^1.2", "server ^1.2"),
        ("server 1.2", "server ^1.2"),
        ("server *", "server *"),
    ] {
        assert_eq!(typed.parse::<Constraint>().unwrap().to_string(), meant);
    }
    for bad in ["server", "server >=2, <1", "server >=1 || <0.5", "server >=", ">=1"] {
        assert!(bad.parse::<Constraint>().is_err(), "{bad}");
    }
}

#[test]
fn a_range_sees_three_numbers_and_covers_pre_releases_that_it_does_not_match() {
    let range = |text: &str| text.parse::<Range>().unwrap();
    assert!(range("=2.0.0").matches(&v("2.0.0.7")));
    assert!(!range("<1.5").matches(&v("1.4.0-beta.1")) && range("<1.5").covers(&v("1.4.0-beta.1")));
    assert!(!range("<1.5").covers(&v("1.5.0-beta.1")) && !range("^1").covers(&v("2.0.0-beta.1")));
}

#[test]
fn a_range_matches_exactly_what_cargo_matches() {
    let mut texts = Vec::new();
    for (a, b, c) in (0..27).map(|n| (n / 9, n / 3 % 3, n % 3)) {
        texts.extend([format!("{a}"), format!("{a}.{b}"), format!("{a}.{b}.{c}")]);
        texts.extend([format!("{a}.{b}.{c}-a"), format!("{a}.{b}.{c}-b")]);
    }
    let versions: Vec<_> = texts.iter().filter_map(|text| semver::Version::parse(text).ok()).collect();
    for operator in ["", "=", ">", ">=", "<", "<=", "~", "^"] {
        for text in texts.iter().map(|text| format!("{operator}{text}")) {
            let (ours, cargo) = (text.parse::<Range>().unwrap(), semver::VersionReq::parse(&text).unwrap());
            for version in &versions {
                assert_eq!(
                    ours.matches(&v(&version.to_string())),
                    cargo.matches(version),
                    "{text} {version}"
                );
            }
        }
    }
}
