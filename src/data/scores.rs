//! The `scores` of an example: for each `predict`, lists of numbers nested to any depth.
//!
//! They are the bulk of a file, so the numbers go straight into one list, and of the nesting only the lengths are
//! kept. Reading never fails: what is wrong is noted, and matters only to whoever asks for the numbers.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

#[derive(Clone, Debug, Default)]
pub struct Scores {
    pub by_name: Vec<(String, Nested)>,
    /// Whether something other than an object or `null` stood in their place.
    pub is_malformed: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Nested {
    pub numbers: Vec<f64>,
    /// The least and the greatest length of the lists at each depth.
    lengths: Vec<[usize; 2]>,
    /// How many lists enclose each number.
    depth: Option<usize>,
    pub fault: Option<String>,
}

impl Scores {
    pub fn get(&self, name: &str) -> Option<&Nested> {
        self.by_name.iter().find(|(own, _)| own == name).map(|(_, nested)| nested)
    }
}

impl Nested {
    /// The length at each depth, unless some lists of one depth differ.
    pub fn shape(&self) -> Option<Vec<usize>> {
        self.lengths.iter().map(|&[least, most]| (least == most).then_some(most)).collect()
    }

    /// Whether the numbers are in one list, or else in lists of `width` each.
    pub fn has_rows_of(&self, width: usize) -> bool {
        self.depth.is_none_or(|depth| depth <= 1 || self.lengths[depth - 1] == [width; 2])
    }

    fn refuse(&mut self, fault: impl FnOnce() -> String) {
        self.fault.get_or_insert_with(fault);
    }
}

impl<'de> Deserialize<'de> for Scores {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut scores = Self::default();
        let mut other = Nested::default();
        Level { nested: &mut other, depth: 0, names: Some(&mut scores.by_name) }.deserialize(deserializer)?;
        scores.is_malformed =
            other.fault.is_some() || !other.lengths.is_empty() || other.numbers.iter().any(|it| !it.is_nan());
        Ok(scores)
    }
}

/// Reads one value into `nested`, or if there are `names` to fill, an object into those.
struct Level<'a> {
    nested: &'a mut Nested,
    depth: usize,
    names: Option<&'a mut Vec<(String, Nested)>>,
}

impl<'de> DeserializeSeed<'de> for Level<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Level<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("scores")
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        if *self.nested.depth.get_or_insert(self.depth) != self.depth {
            self.nested.refuse(|| "mix numbers and lists".to_owned());
        }
        self.nested.numbers.push(number);
        Ok(())
    }

    fn visit_i64<E: serde::de::Error>(self, number: i64) -> Result<(), E> {
        self.visit_f64(number as f64)
    }

    fn visit_u64<E: serde::de::Error>(self, number: u64) -> Result<(), E> {
        self.visit_f64(number as f64)
    }

    fn visit_unit<E: serde::de::Error>(self) -> Result<(), E> {
        self.visit_f64(f64::NAN)
    }

    fn visit_bool<E>(self, truth: bool) -> Result<(), E> {
        self.nested.refuse(|| format!("hold `{truth}`, which is not a number"));
        Ok(())
    }

    /// JSON has no infinite numbers, so those may be spelt out.
    fn visit_str<E: serde::de::Error>(self, text: &str) -> Result<(), E> {
        if let Some(number) = text.parse::<f64>().ok().filter(|number| !number.is_finite()) {
            return self.visit_f64(number);
        }
        self.nested.refuse(|| format!("hold the text {text:?}, which is not a number"));
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let Self { nested, depth, .. } = self;
        if nested.lengths.len() == depth {
            nested.lengths.push([usize::MAX, 0]);
        }
        let mut length = 0;
        while items.next_element_seed(Level { nested, depth: depth + 1, names: None })?.is_some() {
            length += 1;
        }
        let [least, most] = nested.lengths[depth];
        nested.lengths[depth] = [least.min(length), most.max(length)];
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let Some(names) = self.names else {
            self.nested.refuse(|| "hold an object, where only numbers and lists may be".to_owned());
            return IgnoredAny.visit_map(entries).map(drop);
        };
        while let Some(name) = entries.next_key()? {
            let mut nested = Nested::default();
            entries.next_value_seed(Level { nested: &mut nested, depth: 0, names: None })?;
            names.push((name, nested));
        }
        Ok(())
    }
}
