//! One line of a file, without building values for its scores or for the keys that nothing declares.

use std::fmt;

use serde::de::{Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::{Map, Value};

use crate::data::json::respell_non_finite;
use crate::data::scores::Scores;

#[derive(Default)]
pub struct Line {
    /// Those that are not wanted are `null`.
    pub keys: Map<String, Value>,
    pub scores: Scores,
}

pub fn parse(text: &str, is_wanted: &dyn Fn(&str) -> bool) -> serde_json::Result<Line> {
    let parse = |text: &str| {
        let mut deserializer = serde_json::Deserializer::from_str(text);
        let line = deserializer.deserialize_map(LineVisitor(is_wanted))?;
        deserializer.end().map(|()| line)
    };
    parse(text).or_else(|error| respell_non_finite(text).map_or(Err(error), |text| parse(&text)))
}

struct LineVisitor<'a>(&'a dyn Fn(&str) -> bool);

impl<'de> Visitor<'de> for LineVisitor<'_> {
    type Value = Line;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a record: one JSON object on each line")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Line, A::Error> {
        let mut line = Line::default();
        while let Some(key) = entries.next_key::<String>()? {
            let value = match key.as_str() {
                "scores" => entries.next_value().map(|scores| line.scores = scores).map(|()| Value::Null),
                key if self.0(key) => entries.next_value(),
                _ => entries.next_value().map(|IgnoredAny| Value::Null),
            };
            line.keys.insert(key, value?);
        }
        Ok(line)
    }
}
