//! Reads a `{ key: value }` block, reporting bad values and keys that nothing asked for.

use std::ops::RangeInclusive;

use crate::base::diagnostic::{Code, Diagnostic, closest, listed};
use crate::base::source::Span;
use crate::lang::syntax::ast::{Setting, SettingKind, SettingValue};

pub struct Block<'a> {
    name: &'a str,
    /// Those of the file, then those of the command line, which win.
    settings: Vec<&'a Setting>,
    known: Vec<&'static str>,
    diagnostics: &'a mut Vec<Diagnostic>,
}

impl<'a> Block<'a> {
    pub fn new(
        name: &'a str,
        written: &'a [Setting],
        overrides: Vec<&'a Setting>,
        diagnostics: &'a mut Vec<Diagnostic>,
    ) -> Self {
        let mut first_uses = rustc_hash::FxHashMap::default();
        for Setting { key, .. } in written {
            if let Some(first) = first_uses.insert(&key.text, &key.span) {
                let message = format!("`{}` is set twice", key.text);
                diagnostics.push(Diagnostic::error(Code::Duplicate, &key.span, message).label(first, "first set here"));
            }
        }
        Self { name, settings: written.iter().chain(overrides).collect(), known: Vec::new(), diagnostics }
    }

    pub fn has(&self, key: &str) -> bool {
        self.settings.iter().any(|setting| setting.key.text == key)
    }

    pub fn number(&mut self, key: &'static str, default: f64, expected: &str, accepts: fn(f64) -> bool) -> f64 {
        let read = |value: &SettingValue| match value.kind {
            SettingKind::Number(number) if number.is_finite() && accepts(number) => Ok(number),
            _ => Err(Box::new(wrong(key, value, expected))),
        };
        self.read(key, read).unwrap_or(default)
    }

    pub fn positive(&mut self, key: &'static str, default: f64) -> f64 {
        self.number(key, default, "a number above 0", |number| number > 0.0)
    }

    pub fn non_negative(&mut self, key: &'static str, default: f64) -> f64 {
        self.number(key, default, "a number of 0 or more", |number| number >= 0.0)
    }

    pub fn share(&mut self, key: &'static str) -> Option<f64> {
        let share = self.number(key, f64::NAN, "a number from 0 up to, but not including, 1", |number| {
            (0.0..1.0).contains(&number)
        });
        Some(share).filter(|share| !share.is_nan())
    }

    pub fn integer(&mut self, key: &'static str, default: usize, range: RangeInclusive<usize>) -> usize {
        self.read(key, |value| integer(key, value, &range)).unwrap_or(default)
    }

    pub fn integers(&mut self, key: &'static str, range: RangeInclusive<usize>) -> Option<Vec<usize>> {
        self.read(key, |list| items(list).iter().map(|value| integer(key, value, &range)).collect())
    }

    pub fn choice<T: Copy>(&mut self, key: &'static str, default: T, options: &[(&str, T)]) -> T {
        self.read(key, |value| choice(key, value, options)).unwrap_or(default)
    }

    /// One or more of `options`.
    pub fn choices<T: Copy>(&mut self, key: &'static str, options: &[(&str, T)]) -> Option<Vec<T>> {
        self.read(key, |list| match items(list) {
            [] => Err(Box::new(wrong(key, list, "at least one entry"))),
            items => items.iter().map(|value| choice(key, value, options)).collect(),
        })
    }

    pub fn flag(&mut self, key: &'static str, default: bool) -> bool {
        self.choice(key, default, &[("true", true), ("false", false)])
    }

    pub fn text(&mut self, key: &'static str) -> Option<(String, Span)> {
        self.read(key, |value| text(key, value))
    }

    pub fn texts(&mut self, key: &'static str) -> Option<Vec<(String, Span)>> {
        self.read(key, |list| items(list).iter().map(|value| text(key, value)).collect())
    }

    /// Makes the other keys unknown, where they would have no effect.
    pub fn keep_only(&mut self, keys: &[&str]) {
        self.known.retain(|key| keys.contains(key));
    }

    /// Reports the keys that were never read.
    pub fn finish(self) {
        for Setting { key, .. } in
            self.settings.iter().filter(|setting| !self.known.contains(&setting.key.text.as_str()))
        {
            self.diagnostics.push(
                Diagnostic::error(
                    Code::Setting,
                    &key.span,
                    format!("unknown setting `{}` in `{}`", key.text, self.name),
                )
                .help(format!("its settings are {}", listed(&self.known, "and")))
                .suggest(closest(&key.text, self.known.iter().copied())),
            );
        }
    }

    fn read<T>(&mut self, key: &'static str, read: impl Fn(&SettingValue) -> Result<T, Box<Diagnostic>>) -> Option<T> {
        self.known.push(key);
        let values = self.settings.iter().filter(|setting| setting.key.text == key);
        values.fold(None, |_, setting| read(&setting.value).map_err(|problem| self.diagnostics.push(*problem)).ok())
    }
}

/// A lone value is a list of one.
fn items(value: &SettingValue) -> &[SettingValue] {
    match &value.kind {
        SettingKind::List(items) => items,
        _ => std::slice::from_ref(value),
    }
}

fn text(key: &str, value: &SettingValue) -> Result<(String, Span), Box<Diagnostic>> {
    match &value.kind {
        SettingKind::Text(text) => Ok((text.clone(), value.span.clone())),
        _ => Err(Box::new(wrong(key, value, "a string"))),
    }
}

fn integer(key: &str, value: &SettingValue, range: &RangeInclusive<usize>) -> Result<usize, Box<Diagnostic>> {
    match value.kind {
        SettingKind::Number(number) if number >= 0.0 && number.fract() == 0.0 && range.contains(&(number as usize)) => {
            Ok(number as usize)
        }
        _ => Err(Box::new(wrong(key, value, &format!("a whole number from {} to {}", range.start(), range.end())))),
    }
}

fn choice<T: Copy>(key: &str, value: &SettingValue, options: &[(&str, T)]) -> Result<T, Box<Diagnostic>> {
    let written = match &value.kind {
        SettingKind::Text(text) => text.as_str(),
        _ => "",
    };
    let names = || options.iter().map(|(name, _)| *name);
    let found = options.iter().find(|(name, _)| *name == written).map(|(_, option)| *option);
    found.ok_or_else(|| Box::new(wrong(key, value, &listed(names(), "or")).suggest(closest(written, names()))))
}

fn wrong(key: &str, value: &SettingValue, expected: &str) -> Diagnostic {
    Diagnostic::error(Code::Setting, &value.span, format!("`{key}` takes {expected}, not `{}`", value.span.text()))
}
