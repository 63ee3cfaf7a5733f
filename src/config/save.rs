//! Adds a profile to a configuration file's contents, and keeps everything that they hold.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use toml_edit::{DocumentMut, Item};

use super::file::{decode, parse};
use super::profile_toml;
use crate::proto::RankRequest;
use crate::wire::quote;

/// What to do where the file has a profile of the same name.
#[derive(Clone, Copy, Eq, PartialEq)]
pub enum OnClash {
    Refuse,
    /// Renames the old one, so that it can be rolled back to.
    KeepAside,
}

/// The contents `old` of the file at `path`, followed by `comment` and the profile. Also gives the new name
/// of a profile that was kept aside.
pub fn add_profile(
    path: &Path,
    old: &[u8],
    (name, profile): (&str, &RankRequest),
    comment: &str,
    on_clash: OnClash,
) -> Result<(String, Option<String>)> {
    let mut expected = parse(path, old)?.settings;
    let clashed = expected.profiles.remove(name);
    if clashed.is_some() && on_clash == OnClash::Refuse {
        bail!(
            "{} already has a profile {}; choose another --name, or pass --replace, which keeps the old one under a new name",
            path.display(),
            quote(name)
        );
    }
    let aside = clashed.and_then(|clashed| {
        let aside = (1..)
            .map(|count| format!("{name}-old-{count}"))
            .find(|aside| !expected.profiles.contains_key(aside))?;
        expected.profiles.insert(aside.clone(), clashed);
        Some(aside)
    });
    expected.profiles.insert(name.to_owned(), profile.clone());

    let old_text = decode(path, old)?;
    let crlf = |text: String| {
        if old_text.contains("\r\n") { text.replace("\r\n", "\n").replace('\n', "\r\n") } else { text }
    };
    let mut document: DocumentMut = old_text.parse()?;
    let mut text = if old.starts_with("\u{feff}".as_bytes()) { "\u{feff}".to_owned() } else { String::new() };
    text += &if make_room(&mut document, name, aside.as_deref()) {
        crlf(document.to_string())
    } else {
        old_text.to_string()
    };
    let gap = if old_text.is_empty() {
        ""
    } else if text.ends_with('\n') {
        "\n"
    } else {
        "\n\n"
    };
    let comment: String =
        comment.lines().map(|line| format!("# {}\n", line.replace(char::is_control, " "))).collect();
    text += &crlf(format!("{gap}{comment}{}", profile_toml(name, profile)));

    let refusal = || format!("{} is left as it was, since the profile cannot be added to it", path.display());
    let mut found = parse(path, text.as_bytes()).with_context(refusal)?.settings;
    found.profiles.insert(name.to_owned(), profile.clone());
    ensure!(found == expected, refusal());
    Ok((text, aside))
}

/// Edits `document` so that `[profiles.NAME]` may follow it, and tells whether that took an edit.
fn make_room(document: &mut DocumentMut, name: &str, aside: Option<&str>) -> bool {
    let Some((mut key, profiles)) = document.get_key_value_mut("profiles") else { return false };
    // An inline table is closed to further keys.
    let inline = profiles.as_inline_table().cloned();
    let opened = inline.is_some();
    if let Some(inline) = inline {
        let above = key.leaf_decor().prefix().cloned().unwrap_or_default();
        let beside = inline.decor().suffix().cloned().unwrap_or_default();
        let mut table = inline.into_table();
        *table.decor_mut() = toml_edit::Decor::new(above, beside);
        key.leaf_decor_mut().clear();
        *profiles = Item::Table(table);
    }
    if let (Some(aside), Some(table)) = (aside, profiles.as_table_mut())
        && let Some((key, profile)) = table.remove_entry(name)
    {
        table
            .insert_formatted(&toml_edit::Key::new(aside).with_leaf_decor(key.leaf_decor().clone()), profile);
    }
    opened || aside.is_some()
}
