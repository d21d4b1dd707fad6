//! The static site: feeds and promoted files at their URL paths, for a CDN with no server behind it.

mod check;
mod purge;
mod record;

use std::collections::{BTreeMap, BTreeSet};

use flotilla_feeds::{Artifact, FEED_CACHE, FILE_CACHE, Site, StaticFeed};
use flotilla_signing::{Checked, Counted, Digest};
use flotilla_store::{Blobs, Headers, Ledger, Store, Upload, Written};
use flotilla_workflows::{Problem, Result, State};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Progress;
pub(crate) use purge::Purge;

const MAX_FEED_BYTES: u64 = 64 << 20;
/// Each further pass follows someone else's commit, and they publish too.
const MAX_PASSES: u32 = 200;

#[derive(Clone)]
pub(crate) struct Publisher {
    pub(crate) site: Store,
    pub(crate) purge: Option<Purge>,
}

/// How much of the site to doubt.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Depth {
    /// Check every feed and alias, and that every file is there.
    Feeds,
    /// Also check that every file is the right one.
    Files,
    /// Also overwrite a site that has seen entries which the ledger does not hold.
    Overwrite,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct Published {
    /// The entry that the site shows.
    pub entry: u64,
    /// The paths written or deleted.
    pub paths: BTreeSet<String>,
    /// For `publish`, the entry that renewed the signed metadata, and when that expires.
    pub renewed: Option<u64>,
    pub expiries: Vec<crate::Expiry>,
}

/// What the site should hold for one state.
struct Wanted {
    feeds: Vec<StaticFeed>,
    /// It names every file, so it comes after them.
    tuf: Vec<StaticFeed>,
    artifacts: BTreeMap<String, Artifact>,
    aliases: BTreeMap<String, Artifact>,
}

impl Wanted {
    fn of(state: &State) -> Result<Self> {
        let site = Site::new(state)?;
        let artifacts = site.artifacts().into_iter().chain(site.tuf_files(1)).collect();
        Ok(Self {
            feeds: site.static_feeds(),
            tuf: site.tuf_documents(1),
            artifacts,
            aliases: site.aliases().into_iter().filter(|(_, artifact)| artifact.is_stored).collect(),
        })
    }

    /// The paths whose contents can change, with what clients see there.
    fn mutable(&self) -> BTreeMap<String, Digest> {
        let feeds =
            self.feeds.iter().chain(self.tuf.last()).map(|feed| (feed.path.clone(), Digest::of(&feed.body)));
        feeds.chain(self.aliases.iter().map(|(path, artifact)| (path.clone(), artifact.sha256))).collect()
    }
}

fn key(path: &str) -> &str {
    path.trim_start_matches('/')
}

/// Which of `paths` the site has. Each top folder is listed once, which is cheaper than asking for each.
fn present<'a>(site: &Store, paths: impl IntoIterator<Item = &'a String>) -> Result<BTreeSet<String>> {
    let (mut found, mut folders) = (BTreeSet::new(), BTreeSet::new());
    for key in paths.into_iter().map(|path| key(path)) {
        match key.split_once('/') {
            Some((folder, _)) if folders.insert(folder) => found.extend(site.list(folder, "")?),
            Some(_) => {}
            None => found.extend(site.stat(key)?.map(|_| key.to_owned())),
        }
    }
    Ok(found)
}

/// One try at making the site match one state.
struct Pass<'a> {
    site: &'a Store,
    blobs: Blobs,
    progress: &'a dyn Progress,
    changed: &'a mut BTreeSet<String>,
}

impl Publisher {
    /// Makes the site match the newest state. It looks at the ledger again after writing, and starts
    /// over until nothing is new, so a slow publisher cannot undo a halt.
    pub(crate) fn publish(
        &self,
        ledger: &mut Ledger,
        depth: Depth,
        progress: &dyn Progress,
    ) -> Result<Published> {
        let mut changed = BTreeSet::new();
        for _ in 0..MAX_PASSES {
            let last = record::read(&self.site)?;
            ledger.catch_up()?;
            if let Some(seen) = last.record.as_ref().filter(|_| depth != Depth::Overwrite) {
                ledger.confirm(&seen.checkpoint, "the site")?;
            }
            let (entry, wanted) = (ledger.state().seq(), Wanted::of(ledger.state())?);
            let paths = wanted.mutable();
            let gone = self.unwanted(ledger.state(), &last.paths(), &paths)?;
            let mut pass = Pass {
                site: &self.site,
                blobs: Blobs::new(ledger.store().clone()),
                progress,
                changed: &mut changed,
            };
            if !pass.run(ledger, &wanted, &gone, depth)? {
                continue;
            }
            // What differs from the record was never purged, even if an earlier run wrote it.
            let old = last.paths();
            let unpurged = old.keys().chain(paths.keys()).filter(|path| old.get(*path) != paths.get(*path));
            if let Some(purge) = &self.purge {
                purge.run(&ledger.state().config().base_url, &unpurged.chain(&changed).collect())?;
            }
            if last.replace(&self.site, ledger.checkpoint(), paths)? == Written::Yes && is_newest(ledger)? {
                return Ok(Published { entry, paths: changed, ..Published::default() });
            }
        }
        Err(Problem::environment(
            "contended",
            format!("the ledger or the site changed under {MAX_PASSES} tries to publish"),
        ))
    }

    /// The feeds and aliases on the site that are ours, and that the state no longer has.
    fn unwanted(
        &self,
        state: &State,
        recorded: &BTreeMap<String, Digest>,
        wanted: &BTreeMap<String, Digest>,
    ) -> Result<Vec<String>> {
        let in_a_channel = |path: &str| {
            let mut folders = state
                .config()
                .channels
                .iter()
                .flat_map(|channel| ["feeds", "download"].map(|top| format!("/{top}/{channel}/")));
            folders.any(|folder| path.starts_with(&folder))
        };
        let (standard, left) = (
            ["/feeds/", "/download/"].map(str::to_owned),
            recorded.keys().filter(|path| !wanted.contains_key(*path)),
        );
        let paths =
            present(&self.site, standard.iter().chain(left))?.into_iter().map(|key| format!("/{key}"));
        Ok(paths
            .filter(|path| !wanted.contains_key(path) && (recorded.contains_key(path) || in_a_channel(path)))
            .collect())
    }

    /// Deletes the files of expired releases.
    pub(crate) fn remove(&self, paths: impl IntoIterator<Item = String>) -> Result<()> {
        let paths = Vec::from_iter(paths);
        let present = present(&self.site, &paths)?;
        paths
            .into_iter()
            .filter(|path| present.contains(key(path)))
            .try_for_each(|path| self.site.delete(key(&path)))
    }
}

fn is_newest(ledger: &mut Ledger) -> Result<bool> {
    Ok(ledger.advance()?.is_none())
}

impl Pass<'_> {
    /// Returns false if the state stopped being the newest, or another publisher got in between.
    fn run(&mut self, ledger: &mut Ledger, wanted: &Wanted, gone: &[String], depth: Depth) -> Result<bool> {
        let present = present(self.site, wanted.artifacts.keys())?;
        let mut lacking = Vec::new();
        for artifact in wanted.artifacts.values() {
            let key = key(&artifact.path);
            if !present.contains(key) || (depth >= Depth::Files && !self.site.holds(key, artifact.sha256)?) {
                lacking.push(artifact);
            }
        }
        for path in gone {
            if !is_newest(ledger)? {
                return Ok(false);
            }
            self.site.delete(key(path))?;
            self.changed.insert(path.clone());
        }
        // Each feed waits only for the files that it names, so no upload delays a halt.
        for feed in &wanted.feeds {
            for artifact in
                lacking.extract_if(.., |artifact| artifact.is_named_in(&feed.body)).collect::<Vec<_>>()
            {
                self.copy(&artifact.path, artifact)?;
            }
            if !self.write(ledger, feed)? {
                return Ok(false);
            }
        }
        lacking.into_iter().try_for_each(|artifact| self.copy(&artifact.path, artifact))?;
        for document in &wanted.tuf {
            if !self.write(ledger, document)? {
                return Ok(false);
            }
        }
        for (path, artifact) in &wanted.aliases {
            if !self.site.holds(key(path), artifact.sha256)? {
                if !is_newest(ledger)? {
                    return Ok(false);
                }
                self.copy(path, artifact)?;
            }
        }
        is_newest(ledger)
    }

    /// The order matters: read the tag, see that the state is still the newest, then write on that
    /// tag. A publisher of any later state writes in between or afterwards, and wins either way.
    fn write(&mut self, ledger: &mut Ledger, feed: &StaticFeed) -> Result<bool> {
        let (old, tag) = self.site.read_tagged(key(&feed.path), MAX_FEED_BYTES)?.unzip();
        if old.as_deref() == Some(feed.marked.as_bytes()) {
            return Ok(true);
        }
        if !is_newest(ledger)? {
            return Ok(false);
        }
        let headers =
            Headers { content_type: feed.content_type, cache_control: FEED_CACHE, download_as: None };
        self.changed.insert(feed.path.clone());
        Ok(self.site.write_if(key(&feed.path), tag.as_ref(), feed.marked.as_bytes(), headers)?
            == Written::Yes)
    }

    /// Copies a blob to its own path, or to an alias. A damaged one is never published.
    fn copy(&mut self, path: &str, artifact: &Artifact) -> Result<()> {
        let Artifact { sha256, size, content_type, .. } = *artifact;
        let download_as = artifact.path.rsplit('/').next().filter(|_| path != artifact.path);
        let headers = Headers {
            content_type,
            cache_control: if download_as.is_some() { FEED_CACHE } else { FILE_CACHE },
            download_as,
        };
        self.progress.begin(&format!("publishing {path}"), size);
        let from = &mut Checked::new(Counted(self.blobs.open(sha256, None)?, self.progress), sha256);
        self.site.put(key(path), Upload { from, size, sha256, headers })?;
        self.changed.insert(path.to_owned());
        Ok(())
    }
}
