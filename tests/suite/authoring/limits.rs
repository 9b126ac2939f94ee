//! Programs beyond a stated limit are refused by name, with an estimate.

use lensr::base::source::MAX_SOURCE_BYTES;
use lensr::project::check;

use crate::support::{Folder, assert_mentions, request};

const HEAD: &str = "predict p: bool; sort S = { 0..1000 }; predict f(S): bool;\n";

fn refusal(rules: &str) -> String {
    let errors = Folder::with(&[("rules.lensr", &format!("{HEAD}{rules}"))]).errors();
    assert_mentions(&errors, &["error[limit]"]);
    errors
}

/// `d0` to `dLEVELS`, each of which uses the one before as `body` does `@`.
fn definitions(levels: usize, body: &str) -> String {
    let level = |level: usize| format!("def d{level}(x) = {};\n", body.replace('@', &format!("d{}", level - 1)));
    (1..=levels).map(level).collect()
}

#[test]
fn a_trillion_instances() {
    let errors = refusal("rule wide: forall a, b, c, d: f(a) or f(b) or f(c) or f(d);");
    assert_mentions(&errors, &["the rule `wide` is too large to ground", "about 1e12"]);
}

#[test]
fn a_hundred_thousand_brackets_hide_no_other_error() {
    let nested = format!("{}p{}", "(".repeat(100_000), ")".repeat(100_000));
    let errors = refusal(&format!("rule before: q;\nrule deep: {nested};\ndef also = {nested};\nrule after: r;"));
    let parts =
        ["the rule `deep` is nested more than 100", "its brackets reach 100000", "the def `also`", "`q`", "`r`"];
    assert_mentions(&errors, &parts);
    assert_mentions(&refusal(&format!("rule long: {}p;", "not ".repeat(1100))), &["the rule `long`", "999 more"]);
}

#[test]
fn definitions_that_double() {
    let doubling = format!("def d0(x) = x;\n{}", definitions(60, "@(x) and @(x)"));
    assert_mentions(&refusal(&format!("{doubling}rule huge: d60(p);")), &["`huge` is too large", "about 2e18 terms"]);
    let squaring = format!("def d0(x) = x and x;\n{}", definitions(5, "@(@(x))"));
    assert_mentions(&refusal(&format!("{squaring}rule huge: d5(p);")), &["`huge` is too large", "about 9e9 terms"]);
}

#[test]
fn rules_that_are_too_large_only_together() {
    let rules: String = (0..100).map(|number| format!("rule r{number}: d16(p);\n")).collect();
    let errors = refusal(&format!("def d0(x) = x;\n{}{rules}", definitions(16, "@(x) and @(x)")));
    assert_mentions(&errors, &["with the rules before it"]);
}

#[test]
fn copies_of_a_large_sort_count_by_their_size() {
    let rules =
        format!("sort L = {{ 0..100000 }}; predict g: one of L; def d0(x) = x;\n{}", definitions(17, "@(x) and @(x)"));
    assert_mentions(&refusal(&format!("{rules}rule sets: d17(g is 5);")), &["`sets` is too large"]);
}

#[test]
fn sorts_that_are_too_large_only_together() {
    let sorts: String = (0..200).map(|number| format!("sort T{number} = {{ 0..100000 }};\n")).collect();
    assert_mentions(&refusal(&sorts), &["with `T10`, the sorts have more than 1000000 values"]);
}

#[test]
fn source_beyond_the_limit_in_one_file_or_several() {
    let comment = |bytes: usize| format!("//{}\n", " ".repeat(bytes - 3));
    assert_mentions(&refusal(&comment(3_000_000)), &["rules.lensr", &format!("{} bytes", 3_000_000 + HEAD.len())]);
    let folder = Folder::with(&[("other.lensr", &comment(MAX_SOURCE_BYTES))]);
    assert_eq!(check(&request(&folder.path("other.lensr"), &[])), []);
    folder.write("rules.lensr", "use \"other.lensr\";");
    assert_mentions(&folder.errors(), &["error[limit]", "`other.lensr` is too large", "2000018 bytes"]);
}
