//! Whatever a poll says, it is refused or gets a well-formed answer. The input is a path, a query and cookies.

use flotilla_feeds::{CacheKey, resolved};

use crate::product::{HISTORY, SITE, assert_well_formed};

pub(crate) fn seeds() -> Vec<Vec<u8>> {
    let id = HISTORY[0].1.key(&"extension".parse().unwrap()).unwrap().extension_id();
    let queries = [
        "id=7&platform=linux-x64&have=server@1.0.0,extension@1.0.0-a.1".to_owned(),
        "target=windows&arch=x86_64&current_version=1.0.0&bundle_type=nsis".to_owned(),
        format!(
            "prodversion=156.0.1&os=mac&arch=arm64&x=id%3D{id}%26v%3D0.9%26uc\nflotilla-{id}=alpha; flotilla-install={:032}",
            7
        ),
    ];
    SITE.feeds()
        .flat_map(|feed| queries.iter().map(|query| format!("{}?{query}", feed.path).into_bytes()))
        .collect()
}

pub(crate) fn check(bytes: &[u8]) -> bool {
    let text = String::from_utf8_lossy(bytes);
    let (url, cookies) = text.split_once('\n').unwrap_or((&text, ""));
    let (path, query) = url.split_once('?').unwrap_or((url, ""));
    drop(SITE.artifact_at(path));
    let Some((feed, poll)) =
        SITE.feed(path).zip(CacheKey::read(query, [cookies]).and_then(|cache_key| cache_key.poll()).ok())
    else {
        return false;
    };
    assert_well_formed(&SITE, feed, &poll);
    assert_eq!(SITE.explain(feed, &poll).body, SITE.render(feed, &poll).map(|reply| reply.body));
    if let Some((catalogue, platform)) = SITE.catalogue(feed.channel.as_str()).zip(poll.client.platform) {
        drop(resolved(
            catalogue,
            platform,
            &poll.client.have,
            poll.client.cohort,
            poll.client.os_version.clone(),
        ));
    }
    true
}
