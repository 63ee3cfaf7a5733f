//! Parses a configuration file.

use std::borrow::Cow;
use std::path::Path;

use toml_edit::{Document, Item};

use super::Settings;
use super::fault::{ConfigError, Fault, Place};
use super::params::{self, PER_QUERY, entries};
use crate::proto::RankRequest;
use crate::wire::{Limit, Limits, quote};

/// A configuration, and the settings in it that fell back to their defaults.
#[derive(Clone, Debug, PartialEq)]
pub struct Parsed {
    pub settings: Settings,
    /// Each names the file, the line, the unknown value and the nearest valid one.
    pub warnings: Vec<String>,
}

/// Parses and validates the contents of a configuration file. `path` only names it in messages.
pub fn parse(path: &Path, bytes: &[u8]) -> Result<Parsed, ConfigError> {
    let text = decode(path, bytes)?;
    let located = |fault: Fault| error_at(path, &text, fault.place.offset, fault.to_string());
    let document = Document::parse(&*text).map_err(|error| {
        let offset = error.span().map_or(0, |span| span.start);
        let line = text.lines().nth(line_at(&text, offset) - 1).unwrap_or_default();
        error_at(
            path,
            &text,
            offset,
            format!("is not valid TOML: {}, in {}", error.message().trim_end(), quote(line)),
        )
    })?;
    let mut fallbacks = Vec::new();
    let settings = read_settings(document.as_item(), &mut fallbacks).map_err(located)?;
    Ok(Parsed { settings, warnings: fallbacks.into_iter().map(|fault| located(fault).to_string()).collect() })
}

/// The text of a file in UTF-8, or in whatever its byte order mark says.
pub(super) fn decode<'b>(path: &Path, bytes: &'b [u8]) -> Result<Cow<'b, str>, ConfigError> {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    match text.find(char::REPLACEMENT_CHARACTER).filter(|_| malformed) {
        Some(offset) => Err(error_at(path, &text, offset, "is not UTF-8; save the file as UTF-8".into())),
        None => Ok(text),
    }
}

fn error_at(path: &Path, text: &str, offset: usize, cause: String) -> ConfigError {
    ConfigError { path: path.to_owned(), line: line_at(text, offset), cause }
}

fn line_at(text: &str, offset: usize) -> usize {
    1 + text.bytes().take(offset).filter(|&byte| byte == b'\n').count()
}

fn read_settings(root: &Item, fallbacks: &mut Vec<Fault>) -> Result<Settings, Fault> {
    let (mut settings, top) = (Settings::default(), Place::default());
    for (key, item) in entries(root, &top)? {
        let place = top.child(key);
        match key.get() {
            "broker" => settings.broker = read_broker(item, &place, fallbacks)?,
            "limits" => settings.limits = read_limits(item, &place)?,
            "profiles" => {
                for (name, profile) in entries(item, &place)? {
                    let place = place.child(name);
                    if name.is_empty() {
                        return Err(
                            place.fault("needs a name; put the settings for every request under [broker]")
                        );
                    }
                    settings
                        .profiles
                        .insert(name.get().to_owned(), params::read(profile, &place, PER_QUERY)?);
                }
            }
            _ if crate::proto::message("RankRequest").get_field_by_name(key).is_some() => {
                return Err(place.fault("must stand under [broker] or [profiles.NAME]"));
            }
            _ => return Err(place.unknown_key(key, &["broker", "profiles", "limits"])),
        }
    }
    Ok(settings)
}

fn read_broker(item: &Item, place: &Place, fallbacks: &mut Vec<Fault>) -> Result<RankRequest, Fault> {
    let (mut item, barred) = (item.clone(), [PER_QUERY, &["lists"]].concat());
    loop {
        let mut fault = match params::read(&item, place, &barred) {
            Err(fault) if fault.unknown_name => fault,
            result => return result,
        };
        let (Some(key @ ("fusion" | "normalization")), Some(table)) =
            (fault.place.key.strip_prefix("broker."), item.as_table_like_mut())
        else {
            return Err(fault);
        };
        table.remove(key);
        fault.problem += "; it falls back to the default";
        fallbacks.push(fault);
    }
}

fn read_limits(item: &Item, place: &Place) -> Result<Limits, Fault> {
    let mut limits = Limits::default();
    let keys: Vec<_> = Limit::ALL.iter().map(|limit| limit.key()).collect();
    for (key, item) in entries(item, place)? {
        let place = place.child(key);
        let limit = Limit::ALL.iter().find(|limit| limit.key() == key.get());
        let limit = *limit.ok_or_else(|| place.unknown_key(key, &keys))?;
        let value = item.as_integer().filter(|&value| value > 0);
        limits[limit] = value.ok_or_else(|| place.mistyped("a whole number above 0", item))?.unsigned_abs();
    }
    Ok(limits)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(text: &str) -> String {
        parse(Path::new("c.toml"), text.as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn a_bad_setting_is_named_with_its_line() {
        for (text, start) in [
            (
                "[broker]\n\ncombiner = 'mx'",
                "c.toml:3: broker.combiner: unknown value \"mx\"; the nearest is \"max\"",
            ),
            ("[broker]\ntopk = 1", "c.toml:2: broker.topk: unknown key; the nearest is \"top_k\""),
            ("[broker]\ntop_k = 0", "c.toml:2: broker.top_k: must be at least 1"),
            ("[broker]\nfusion.rrf.k = -1", "c.toml:2: broker.fusion.rrf.k: must be"),
            ("[broker]\nfusion = { rrf = {}, sum = {} }", "c.toml:2: broker.fusion: must name one method"),
            ("[broker.lists.a]", "c.toml:1: broker.lists: cannot be set here"),
            ("\nfusion = 'sum'", "c.toml:2: fusion: must stand under"),
            ("[profiles.a]\nfusion = 'rff'", "c.toml:2: profiles.a.fusion: unknown value"),
            ("[profiles.a]\nexplain = true", "c.toml:2: profiles.a.explain: cannot be set here"),
            (
                "[profiles.a.lists.x]\n[profiles.a.lists.y]\nweight = nan",
                "c.toml:3: profiles.a.lists.y.weight: must be a finite",
            ),
            (
                "[profiles.a.lists.x]\nweight = '1'",
                "c.toml:2: profiles.a.lists.x.weight: must be a number, got the string",
            ),
            (
                "[[profiles.a.lists]]\nname = 'x'\n[[profiles.a.lists]]\nname = 'x'",
                "c.toml:3: profiles.a.lists[1]: \"x\" is also",
            ),
            (
                "[[profiles.a.signals]]\nname = 's'\nweight = 0.1\ndecay.half_life = 1",
                "c.toml:4: profiles.a.signals[0].decay.origin: is required",
            ),
            ("[profiles.a.signals.s]\n\nweight = 0", "c.toml:3: profiles.a.signals.s.weight: must be"),
            ("[limits]\nmax_lists = 0", "c.toml:2: limits.max_lists: must be a whole number above 0, got 0"),
            ("[limits]\n\n[limits]", "c.toml:3: is not valid TOML"),
        ] {
            assert!(refusal(text).starts_with(start), "{}", refusal(text));
        }
    }

    #[test]
    fn an_unknown_broker_fusion_or_normalization_falls_back_with_a_warning() {
        let text = b"[broker]\nfusion = 'rff'\nnormalization = 'globl'\ntop_k = 3";
        let Parsed { settings, warnings } = parse(Path::new("c.toml"), text).unwrap();
        assert_eq!(settings.broker, RankRequest { top_k: Some(3), ..RankRequest::default() });
        assert!(
            warnings[0].starts_with("c.toml:2: broker.fusion: unknown value \"rff\"; the nearest is \"rrf\"")
        );
        assert!(warnings[1].starts_with(
            "c.toml:3: broker.normalization: unknown value \"globl\"; the nearest is \"global\""
        ));
    }
}
