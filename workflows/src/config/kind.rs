//! The kinds of component.

/// What a component is, which picks its package checks and its feeds.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    App,
    Crx,
    Bundle,
    Cli,
    Electron,
    Tauri,
    /// It has no feed: builds pin it.
    Resource,
}

words!(
    Kind,
    "a kind",
    App = "app",
    Crx = "crx",
    Bundle = "bundle",
    Cli = "cli",
    Electron = "electron",
    Tauri = "tauri",
    Resource = "resource"
);
