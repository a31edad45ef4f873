//! What the number at a key measures, so that a sweep can count through a range and report plain numbers.

use super::kind::{Keys, Kind, find_key};
use super::{key_path, keys};
use crate::spark::{self, size_setting};
use crate::units;
use crate::values::{self, Measure, ValueError};

/// A key that holds a number.
#[derive(Clone, Copy, Debug)]
pub struct Quantity<'a> {
    key: &'a str,
    pub measure: Measure,
}

impl<'a> Quantity<'a> {
    /// `None` for a key that holds something else, or names nothing.
    pub fn of(key: &'a str) -> Option<Self> {
        let measure = match &key_path::split(key)[..] {
            [first, rest @ ..] if first == "spark" => spark::measure(&rest.join(".")),
            [first, _, rest @ ..] if first == "steps" => {
                (keys::OPS.iter()).find_map(|(_, keys)| measure_among(keys, rest))
            }
            path => measure_among(keys::JOB, path),
        }?;
        Some(Self { key, measure })
    }

    pub fn read(self, text: &str) -> Result<f64, ValueError> {
        let text = text.trim().trim_matches('"');
        if let Some(number) = spark::number_at(self.key, text) {
            return number;
        }
        match self.measure {
            Measure::Bytes => values::size(text),
            Measure::Seconds => values::duration(text),
            Measure::Count => values::count(text),
            Measure::Number => values::number(text)
                .or_else(|error| values::dollars(text).or(values::count(text)).or(Err(error))),
        }
    }

    /// Text that the key accepts.
    pub fn write(self, number: f64) -> String {
        // Twelve digits drop what adding 0.1 three times leaves behind.
        let number = if number < 1e9 {
            units::significant(number, 12)
        } else {
            number
        };
        match self.measure {
            Measure::Bytes => size_setting(number.round()),
            Measure::Seconds => format!("{number}s"),
            Measure::Count => format!("{number:.0}"),
            Measure::Number => number.to_string(),
        }
    }
}

fn measure_among(keys: Keys, path: &[String]) -> Option<Measure> {
    let (name, rest) = path.split_first()?;
    measure_below(&find_key(keys, name)?.kind, rest)
}

fn measure_below(kind: &Kind, path: &[String]) -> Option<Measure> {
    match (kind, path) {
        (Kind::Table(keys), _) => measure_among(keys, path),
        (Kind::Map(inner), [_, rest @ ..]) => measure_below(inner, rest),
        (Kind::Either(forms), _) => forms.iter().find_map(|form| measure_below(form, path)),
        // `hot` takes a share as well as a count.
        (Kind::List(Kind::Count), []) => Some(Measure::Number),
        (Kind::List(item), []) => measure_below(item, path),
        (Kind::Size, []) => Some(Measure::Bytes),
        (Kind::Duration, []) => Some(Measure::Seconds),
        (Kind::Count | Kind::Between(..), []) => Some(Measure::Count),
        (Kind::Share | Kind::Dollars | Kind::UpTo(_) | Kind::Factor, []) => Some(Measure::Number),
        _ => None,
    }
}
