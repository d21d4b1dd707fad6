use std::cmp::Ordering::{Equal, Greater, Less};

use flotilla_compat::Comparator::{Chromium, Semver, Sparkle, WinSparkle};

/// The expected values come from running each client's own comparator.
#[test]
fn sparkle_and_winsparkle_rank_versions_as_the_real_clients_do() {
    for (a, b, sparkle, winsparkle) in [
        ("1.10", "1.9", Greater, Greater),
        ("1.01", "1.1", Equal, Equal),
        ("1.0", "1.0.0", Equal, Less),
        ("1.0b1", "1.0", Less, Less),
        ("1.0b10", "1.0b9", Greater, Greater),
        ("1.0RC1", "1.0b1", Less, Less),
        ("1.0b1", "1.0.0b1", Equal, Less),
        ("1.0.0-beta", "1.0.0", Equal, Less),
        ("1.0.0-beta.2", "1.0.0-beta.1", Equal, Greater),
        ("1.0.0+5", "1.0.0", Less, Less),
        ("1.0.0_5", "1.0.0", Greater, Less),
        ("1.0 beta", "1.0", Greater, Less),
        ("1.0.beta", "1.0", Less, Greater),
        ("v2.0", "1.0", Less, Less),
        ("100", "2.0.0", Greater, Greater),
        ("202601151200", "202512311200", Greater, Equal),
    ] {
        for (client, expected) in [(Sparkle, sparkle), (WinSparkle, winsparkle)] {
            assert_eq!(client.compare(a, b), Some(expected), "{client:?}: {a} against {b}");
            assert_eq!(client.compare(b, a), Some(expected.reverse()), "{client:?}: {b} against {a}");
        }
    }
}

#[test]
fn chromium_reads_only_dotted_32_bit_numbers() {
    for good in ["0", "0.0.0.0", "1.65536", "20261225.1", "4294967295", "1.02"] {
        assert!(Chromium.reads(good), "{good}");
    }
    for bad in ["4294967296", "01.2", "1.0-beta", "1..2", "1.", "v1", "+1", "1.+2", ""] {
        assert!(!Chromium.reads(bad), "{bad}");
    }
    assert_eq!(Chromium.compare("1.0.0", "1.0"), Some(Equal));
    assert_eq!(Chromium.compare("2.0.0.1", "2.0"), Some(Greater));
}

#[test]
fn semver_ignores_build_metadata_but_not_pre_releases() {
    assert_eq!(Semver.compare("1.0.0+6", "1.0.0+5"), Some(Equal));
    assert_eq!(Semver.compare("1.0.0-beta.2", "1.0.0"), Some(Less));
}

#[test]
fn any_two_strings_compare_the_same_way_round() {
    let mut rng = fastrand::Rng::with_seed(1);
    let alphabet = ['0', '1', '9', '.', '.', '-', '+', ' ', 'b', '_', 'é', '\u{2003}'];
    let mut text = || (0..rng.usize(0..24)).map(|_| rng.choice(alphabet).unwrap()).collect::<String>();
    for _ in 0..5000 {
        let (a, b) = (text(), text());
        for client in [Sparkle, WinSparkle, Chromium, Semver] {
            assert_eq!(client.compare(&a, &b), client.compare(&b, &a).map(|o| o.reverse()), "{a:?} {b:?}");
        }
    }
}
