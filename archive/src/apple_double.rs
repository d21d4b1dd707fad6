//! The `._NAME` entries in which `ditto`, Finder and Apple's `tar` put the attributes of `NAME`.
//!
//! Left in an app as files, they break its code signature. Of what they hold, only the signature of
//! a file that is not a program matters; `codesign` refuses resource forks and Finder's data.

/// The folder at the top of a zip under which `ditto --sequesterRsrc` puts them.
const SEQUESTERED: &str = "__MACOSX";
pub const MAGIC: [u8; 4] = [0, 5, 0x16, 7];
const SIGNATURE_PREFIX: &str = "com.apple.cs.";

/// Where the table of attributes starts, after the header and Finder's 32 bytes.
const TABLE: usize = 84;
const COUNT: usize = TABLE + 34;
const FIRST_ROW: usize = TABLE + 36;
/// Each row has an offset, a length, flags and the length of its name, and then the name.
const ROW_HEAD: usize = 11;

fn steps(name: &str) -> Vec<&str> {
    name.split('/').filter(|step| !["", "."].contains(step)).collect()
}

/// Whether an entry holds only attributes, and so is not unpacked. `start` is its first bytes.
pub fn is_left_out(name: &str, start: &[u8]) -> bool {
    is_sequestered(name) || (owner(name).is_some() && start.starts_with(&MAGIC))
}

pub(crate) fn is_sequestered(name: &str) -> bool {
    steps(name).first() == Some(&SEQUESTERED)
}

/// The entry whose attributes an entry of this name would hold.
pub fn owner(name: &str) -> Option<String> {
    let mut steps = steps(name);
    let own_name = steps.pop()?.strip_prefix("._")?;
    steps.push(own_name);
    Some(steps[usize::from(is_sequestered(name))..].join("/"))
}

/// The name and value of each attribute that is part of a code signature.
pub fn signature(bytes: &[u8]) -> Vec<(&str, &[u8])> {
    let mut attributes = attributes(bytes).filter(|_| bytes.starts_with(&MAGIC)).unwrap_or_default();
    attributes.retain(|(name, _)| name.starts_with(SIGNATURE_PREFIX));
    attributes
}

fn attributes(bytes: &[u8]) -> Option<Vec<(&str, &[u8])>> {
    let field = |at: usize, length: usize| bytes.get(at..at.checked_add(length)?);
    let number =
        |at, length| Some(field(at, length)?.iter().fold(0, |sum, byte| sum << 8 | usize::from(*byte)));
    if field(TABLE, 4)? != b"ATTR" {
        return None;
    }
    let mut attributes = Vec::new();
    let mut row = FIRST_ROW;
    for _ in 0..number(COUNT, 2)? {
        let value = field(number(row, 4)?, number(row + 4, 4)?)?;
        let name = field(row + ROW_HEAD, number(row + ROW_HEAD - 1, 1)?)?;
        attributes.push((str::from_utf8(name).ok()?.trim_end_matches('\0'), value));
        row += (ROW_HEAD + name.len()).next_multiple_of(4);
    }
    Some(attributes)
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_code_signature_is_kept_and_a_short_file_has_none() {
        let mut bytes = [&super::MAGIC[..], &[0; 80], b"ATTR", &[0; 30], &[0, 2]].concat();
        bytes.extend(b"\0\0\0\xa8\0\0\0\x02\0\0\x06other\0\0\0\0");
        bytes.extend(b"\0\0\0\xaa\0\0\0\x03\0\0\x11com.apple.cs.Sig\0");
        bytes.extend(b"noyes");
        assert_eq!(super::signature(&bytes), [("com.apple.cs.Sig", &b"yes"[..])]);
        assert!((0..bytes.len()).all(|length| super::signature(&bytes[..length]).is_empty()));
        assert_eq!(super::owner("./__MACOSX/A.app/._run").as_deref(), Some("A.app/run"));
    }
}
