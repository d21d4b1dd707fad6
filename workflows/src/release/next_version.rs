//! The version to give code that must outrank a release.

use flotilla_compat::Version;

/// The versions above `top`, lowest first, counting by its `index`th number.
fn above(top: &Version, index: usize) -> impl Iterator<Item = Version> + use<> {
    let mut numbers = top.numbers();
    // A pre-release is followed by its own release.
    let mut raise = !top.is_pre_release();
    std::iter::from_fn(move || {
        // Clients compare 32-bit numbers, so one that is full carries over.
        let index = (0..=index).rfind(|at| numbers[*at] < u32::MAX.into())?;
        numbers[index] += u64::from(std::mem::replace(&mut raise, true));
        numbers[index + 1..].fill(0);
        Vec::from_iter(numbers[..index.max(2) + 1].iter().map(u64::to_string)).join(".").parse().ok()
    })
}

/// For a repack, which leaves the next patch number to the fix.
pub(crate) fn for_repack(top: &Version) -> impl Iterator<Item = Version> + use<> {
    above(top, 3)
}

/// For a rebuild, which gets a fourth number only if `top` has one.
pub(crate) fn for_rebuild(top: &Version) -> impl Iterator<Item = Version> + use<> {
    above(top, if top.numbers()[3] > 0 { 3 } else { 2 })
}
