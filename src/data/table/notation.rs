//! Numbers and dates as spreadsheets write them, which some cells allow to be read in two ways.

use chrono::{DateTime, Datelike, NaiveDate, NaiveTime, Timelike};
use serde::{Deserialize, Serialize};

use super::cells::{has_mark, may_be_thousands, number};

const CURRENCIES: [char; 7] = ['$', '£', '€', '¥', '₹', '₩', '₽'];
const SECONDS_A_DAY: f64 = 86_400.0;

/// A year of two digits is one of the hundred that end with this.
const LAST_SHORT_YEAR: i32 = 2039;

/// Each column has its own, so a file may have British dates beside decimal points.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Notation {
    /// `1,234.5` and `12/31/2024`.
    American,
    /// `1.234,5` and `31/12/2024`.
    European,
}

/// What a cell means in each notation.
#[derive(Clone, Copy, Default)]
pub struct Readings {
    pub american: Option<f64>,
    pub european: Option<f64>,
}

impl Readings {
    pub fn any(self) -> Option<f64> {
        self.american.or(self.european)
    }

    pub fn is_ambiguous(self) -> bool {
        self.american.is_some() && self.european.is_some() && self.american != self.european
    }

    pub fn get(self, notation: Notation) -> Option<f64> {
        if notation == Notation::American { self.american } else { self.european }
    }

    /// The only notation that the cell can be in.
    pub fn proves(self) -> Option<Notation> {
        match (self.american, self.european) {
            (Some(_), None) => Some(Notation::American),
            (None, Some(_)) => Some(Notation::European),
            _ => None,
        }
    }
}

pub fn currency(text: &str) -> Option<char> {
    text.chars().find(|&character| !matches!(character, '0'..='9' | '.' | '-') && CURRENCIES.contains(&character))
}

pub fn numbers(text: &str) -> Readings {
    if let Some(plain) = text.parse().ok().filter(|number: &f64| number.is_finite()) {
        let european = match has_mark(text, b'.') {
            true => may_be_thousands(text, b'.').then(|| (1000.0 * plain).round()),
            false => Some(plain),
        };
        return Readings { american: Some(plain), european };
    }
    let american = amount(text, '.', ',');
    let is_surely_american = american.is_some() && text.trim_start_matches(['-', '(']).starts_with(['$', '£']);
    Readings { american, european: amount(text, ',', '.').filter(|_| !is_surely_american) }
}

/// It may have a currency sign, separators for thousands, and an accountant's brackets for a minus.
fn amount(text: &str, decimal: char, grouping: char) -> Option<f64> {
    let is_unit = |character: char| CURRENCIES.contains(&character) || character.is_whitespace();
    let bracketed = text.trim_matches(is_unit).strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let signed = bracketed.unwrap_or(text).trim_matches(is_unit);
    let negative = signed.strip_prefix(['-', '−', '－']);
    let unsigned = negative.unwrap_or(signed).trim_start_matches(is_unit);
    if !unsigned.starts_with(|first: char| first.is_numeric() || first == decimal || first == '+') {
        return None;
    }
    let (whole, fraction) = unsigned.split_at(unsigned.find(decimal).unwrap_or(unsigned.len()));
    let groups: Vec<_> = whole.split([grouping, ' ', '\u{a0}', '\u{202f}', '\'', '’']).collect();
    if let [first, middle @ .., last] = &groups[..] {
        // India groups by two above a thousand.
        let is_group = |group: &&str| group.len() == 3 || group.len() == 2 && whole.contains(',');
        let starts_well = (1..=3).contains(&first.len()) && !first.starts_with('0');
        (starts_well && middle.iter().all(is_group) && last.len() == 3).then_some(())?;
    }
    let size = number(&(groups.concat() + fraction)).filter(|_| !fraction.contains(grouping))?;
    Some(if bracketed.is_some() || negative.is_some() { -size } else { size })
}

/// As days since the start of 1970.
pub fn dates(text: &str) -> Readings {
    const EITHER: [&str; 8] =
        ["%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d %B %Y", "%d-%B-%Y", "%d-%B-%y", "%B %d, %Y", "%B %d %Y"];
    const MONTH_FIRST: [&str; 3] = ["%m/%d/%Y", "%m-%d-%Y", "%m/%d/%y"];
    const DAY_FIRST: [&str; 5] = ["%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y", "%d/%m/%y", "%d.%m.%y"];
    // `1.2.10` is more likely a version.
    let is_too_short = text.len() < if text.contains('.') { 8 } else { 6 };
    if is_too_short || !text.contains(|character: char| character.is_ascii_digit()) {
        return Readings::default();
    }
    let read = |formats: &[&str]| formats.iter().find_map(|format| days(text, format));
    match read(&EITHER).or_else(|| zoned_days(text)) {
        Some(days) => Readings { american: Some(days), european: Some(days) },
        None => Readings { american: read(&MONTH_FIRST), european: read(&DAY_FIRST) },
    }
}

/// A date that can be read in only one way, such as `2024-10-05`.
pub fn date(text: &str) -> Option<f64> {
    Some(dates(text)).filter(|readings| !readings.is_ambiguous())?.any()
}

fn days(text: &str, format: &str) -> Option<f64> {
    const TIMES: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"];
    let (date, rest) = leading_date(text, format)?;
    let time = match rest {
        "" => NaiveTime::MIN,
        _ => {
            let time = rest.strip_prefix(['T', ' ', ','])?.trim_start();
            TIMES.iter().find_map(|format| NaiveTime::parse_from_str(time, format).ok())?
        }
    };
    Some(f64::from(date.to_epoch_days()) + f64::from(time.num_seconds_from_midnight()) / SECONDS_A_DAY)
}

/// Also returns the text after it.
pub fn leading_date<'a>(text: &'a str, format: &str) -> Option<(NaiveDate, &'a str)> {
    // `%Y` would also take the two digits of a day or of a short year.
    let (date, rest) = NaiveDate::parse_and_remainder(text, format).ok().filter(|(date, _)| date.year() >= 1000)?;
    let is_century_late = format.contains("%y") && date.year() > LAST_SHORT_YEAR;
    Some((if is_century_late { date.with_year(date.year() - 100)? } else { date }, rest))
}

fn zoned_days(text: &str) -> Option<f64> {
    Some(DateTime::parse_from_rfc3339(text).ok()?.timestamp() as f64 / SECONDS_A_DAY)
}
