//! What the text of one cell can mean, whatever its column.

const MISSING: [&str; 8] = ["", "?", "na", "n/a", "#n/a", "nan", "null", "-"];

pub fn is_missing(text: &str) -> bool {
    // No word of `MISSING` is longer or ends in a digit, so numbers skip the comparisons.
    text.len() <= 4
        && !text.ends_with(|last: char| last.is_ascii_digit())
        && MISSING.iter().any(|word| word.eq_ignore_ascii_case(text))
}

pub fn truth(text: &str) -> Option<bool> {
    let is_among = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
    if is_among(["1", "true", "yes", "1.0"]) {
        Some(true)
    } else {
        is_among(["0", "false", "no", "0.0"]).then_some(false)
    }
}

/// A number with a decimal point or comma, and no other marks.
pub fn number(text: &str) -> Option<f64> {
    let narrow = |character| match character {
        '０'..='９' => (b'0' + (character as u32 - '０' as u32) as u8).into(),
        ',' | '．' => '.',
        '−' | '－' => '-',
        other => other,
    };
    let plain = || text.chars().map(narrow).collect::<String>();
    let parsed = text.parse().ok().or_else(|| plain().parse().ok());
    parsed.filter(|number: &f64| number.is_finite())
}

/// A cell on its own: NaN if it is missing, and `None` if it is no number or could be two.
pub fn lone_number(text: &str) -> Option<f64> {
    if is_missing(text) { Some(f64::NAN) } else { number(text).filter(|_| !may_be_thousands(text, b',')) }
}

/// "1,234" is 1234 to some and 1.234 to others.
pub fn may_be_thousands(text: &str, mark: u8) -> bool {
    let [whole @ .., found, a, b, c] = text.trim_start_matches(['-', '+']).as_bytes() else { return false };
    *found == mark
        && [a, b, c].map(u8::is_ascii_digit) == [true; 3]
        && (1..=3).contains(&whole.len())
        && whole[0] != b'0'
}

/// A plain scan, since cells are short and every one is tested.
pub fn has_mark(text: &str, mark: u8) -> bool {
    text.bytes().any(|byte| byte == mark)
}
