//! Whether the product answers at the address that is built into an extension.

use flotilla_compat::ChannelName;
use percent_encoding::percent_decode_str;

use super::Config;

impl Config {
    /// The channel whose update manifest is served at `url`, if any is.
    pub(crate) fn channel_polled_at(&self, url: &str) -> Option<&ChannelName> {
        let place = url.split('?').next()?;
        let path = percent_decode_str(place.strip_prefix(&self.base_url.to_string())?).decode_utf8().ok()?;
        let meant_by_own = self.components.values().find_map(|component| component.paths.get(&*path));
        let standard = self.renamed.path(meant_by_own.map_or(&*path, String::as_str));
        self.channels.iter().find(|channel| standard == format!("/feeds/{channel}/update-manifest.xml"))
    }
}
