//! Wording that many messages share.

/// The candidate that `written` most likely misspells: the first among the nearest, and at most
/// one edit away for every three letters.
pub fn closest<S: AsRef<str>>(written: &str, candidates: impl IntoIterator<Item = S>) -> Option<S> {
    // An edit distance takes quadratic time, and nobody typed a name this long.
    const LONGEST: usize = 300;
    if written.len() > LONGEST {
        return None;
    }
    let fold = |text: &str| text.to_lowercase().replace(' ', "_");
    let written = fold(written);
    let allowed = (written.chars().count() / 3).clamp(1, 4);
    candidates
        .into_iter()
        .filter(|candidate| candidate.as_ref().len().abs_diff(written.len()) <= 4 * allowed)
        .map(|candidate| (strsim::osa_distance(&written, &fold(candidate.as_ref())), candidate))
        .filter(|&(distance, _)| distance <= allowed && distance < written.chars().count())
        .min_by_key(|&(distance, _)| distance)
        .map(|(_, candidate)| candidate)
}

/// "`a`, `b` and `c`", with `conjunction` before the last.
pub fn listed<S: AsRef<str>>(names: impl IntoIterator<Item = S>, conjunction: &str) -> String {
    let names: Vec<_> = names.into_iter().map(|name| format!("`{}`", name.as_ref())).collect();
    match names.split_last() {
        Some((last, rest)) if !rest.is_empty() => format!("{} {conjunction} {last}", rest.join(", ")),
        _ => names.concat(),
    }
}

/// "1 rule", "2 rules".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
