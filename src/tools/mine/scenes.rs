//! What each predicate says about its boxes, its classes and the image's other pairs.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::{Candidate, MineOptions, Record, Spelling};
use crate::base::diagnostic::Result;
use crate::base::parallel::first_error;
use crate::base::source::Source;
use crate::data::scenes::{self, CLASS, PREDICATE, Scene};
use crate::ground::{Layout, pair_tester};
use crate::lang::program::{LabelSource, Program};
use crate::lang::settings::Settings;
use crate::lang::syntax::spell_label;
use crate::lang::{self, Modules, standard_module};
use crate::project::Project;

/// Definitions of `std::spatial`, each with whether it is to hold.
const TESTS: [(&str, bool); 8] = [
    ("touches", true),
    ("touches", false),
    ("higher", true),
    ("lower", true),
    ("leftward", true),
    ("rightward", true),
    ("contains", true),
    ("inside", true),
];

/// A predicted pair of a labelled image.
struct Pair {
    classes: [u32; 2],
    predicates: SmallVec<[u32; 2]>,
    /// One bit for each test of the boxes.
    passes: u16,
    /// The predicates of the reversed pair, if it is predicted.
    reversed: Option<SmallVec<[u32; 2]>>,
    /// For each end, how many other pairs have the same object there, and which of this pair's
    /// predicates one of them repeats.
    rivals: [(usize, SmallVec<[u32; 2]>); 2],
}

pub fn mine(
    project: &Project,
    scenes: &[&Scene],
    options: MineOptions,
    spelling: &mut Spelling,
) -> Result<Vec<Candidate>> {
    let program = &project.program;
    let relation = program.predicts.iter().find(|predict| matches!(predict.labels, LabelSource::Annotations));
    let relation =
        relation.ok_or_else(|| project.lacks("relation", "predict relation(Object, Object): one of Predicate;"))?;
    let positions = probes(&[]).sorts.pop().expect("`Position` is the last sort").names().to_vec();
    let tests =
        if options.per_triple { positions.iter().map(|name| (name.as_str(), true)).collect() } else { TESTS.to_vec() };
    let probes = probes(&tests);
    let pairs = first_error(scenes, |scene| pairs(program, &probes, scene))?;
    let pairs: Vec<_> = pairs.into_iter().flatten().collect();
    let mut own = vec![Vec::new(); program.sorts[PREDICATE].size()];
    pairs.iter().for_each(|pair| pair.predicates.iter().for_each(|&predicate| own[predicate as usize].push(pair)));
    let mut class_totals = [0, 1].map(|_| vec![0; program.sorts[CLASS].size()]);
    pairs.iter().for_each(|pair| (0..2).for_each(|end| class_totals[end][pair.classes[end] as usize] += 1));
    let mut passes = FxHashMap::default();
    pairs.iter().for_each(|pair| *passes.entry(pair.passes).or_default() += 1);

    let mut miner =
        Miner { program, options, spelling, tests, total: pairs.len(), passes, class_totals, found: Vec::new() };
    for (index, pairs) in own.iter().enumerate() {
        let Some(value) = miner.spelling.value(&program.sorts[PREDICATE], index) else { continue };
        let predicate = Predicate { index: index as u32, relation: spell_label(&relation.name), value, pairs };
        if options.per_triple {
            miner.triples(&predicate);
        } else {
            miner.positions(&predicate);
            (0..2).for_each(|end| miner.classes(&predicate, end));
            miner.symmetry(&predicate);
            (0..2).for_each(|end| miner.uniqueness(&predicate, end));
        }
    }
    Ok(miner.found)
}

fn test_source((name, holds): (&str, bool)) -> String {
    format!("{}spatial::{name}(a, b)", if holds { "" } else { "not " })
}

/// A program with one rule for each test, so that mining means by them just what rules do.
fn probes(tests: &[(&str, bool)]) -> Program {
    let rules =
        tests.iter().enumerate().map(|(at, &test)| format!("rule test{at}: forall a, b: {};", test_source(test)));
    let source =
        Source::new("probes", rules.fold("use std::spatial; data scenes {}".to_owned(), |text, rule| text + &rule));
    let problems = &mut Vec::new();
    let modules = Modules::load("probes", source, &|key| Ok(standard_module(key).expect("it is standard")), problems);
    let settings = Settings::read(&modules, &[], problems);
    lang::check(&modules, settings, scenes::schema(None, None), problems).expect("the probes are valid")
}

fn pairs(program: &Program, probes: &Program, scene: &Scene) -> Result<Vec<Pair>> {
    let layout = Layout::new(program, scene)?;
    let mut holds = pair_tester(probes, scene, &layout);
    let mut predicates: FxHashMap<_, SmallVec<[u32; 2]>> =
        layout.pairs().iter().map(|&pair| (pair, SmallVec::new())).collect();
    let mut uses = FxHashMap::<_, usize>::default();
    for relation in &scene.relations {
        if let Some(own) = predicates.get_mut(&relation.pair).filter(|own| !own.contains(&relation.predicate)) {
            own.push(relation.predicate);
            (0..2).for_each(|end| *uses.entry((end, relation.pair[end], relation.predicate)).or_default() += 1);
        }
    }
    let pair = |&[a, b]: &[u32; 2]| {
        let own = &predicates[&[a, b]];
        let rivals = |end: usize, object: u32| {
            let repeated = own.iter().copied().filter(|&predicate| uses[&(end, object, predicate)] > 1);
            (layout.partners(end, object).count() - 1, repeated.collect())
        };
        Pair {
            classes: scene.classes([a, b]),
            predicates: own.clone(),
            passes: probes
                .rules
                .iter()
                .enumerate()
                .map(|(at, rule)| u16::from(holds(&rule.formula.body, [a, b])) << at)
                .sum(),
            reversed: predicates.get(&[b, a]).filter(|_| a != b).cloned(),
            rivals: [rivals(0, a), rivals(1, b)],
        }
    };
    Ok(layout.pairs().iter().map(pair).collect())
}

struct Predicate<'a> {
    index: u32,
    relation: String,
    value: String,
    /// The pairs that it is a label of.
    pairs: &'a [&'a Pair],
}

impl Predicate<'_> {
    fn of(&self, arguments: &str) -> String {
        format!("{}({arguments}) is {}", self.relation, self.value)
    }

    fn class_counts(&self, end: usize, classes: usize) -> Vec<usize> {
        let mut counts = vec![0; classes];
        self.pairs.iter().for_each(|pair| counts[pair.classes[end] as usize] += 1);
        counts
    }
}

struct Miner<'a> {
    program: &'a Program,
    options: MineOptions,
    spelling: &'a mut Spelling,
    tests: Vec<(&'a str, bool)>,
    /// The number of all pairs, of those with each set of results, and of those with each class at each end.
    total: usize,
    passes: FxHashMap<u16, usize>,
    class_totals: [Vec<usize>; 2],
    found: Vec<Candidate>,
}

impl Miner<'_> {
    fn propose(&mut self, name: [&str; 2], formula: String, record: Record, freedom: usize) {
        if let Some(weight) = record.weight(self.options, freedom) {
            self.found.push(Candidate { name: self.spelling.rule_name(&name), formula, weight: Some(weight), record });
        }
    }

    /// The share of all pairs that pass one of these tests.
    fn chance(&self, tests: u16) -> f64 {
        self.passes.iter().filter(|(passes, _)| *passes & tests != 0).map(|(_, count)| count).sum::<usize>() as f64
            / self.total as f64
    }

    fn positions(&mut self, predicate: &Predicate) {
        for (at, test) in self.tests.clone().into_iter().enumerate() {
            let kept = predicate.pairs.iter().filter(|pair| pair.passes >> at & 1 == 1).count();
            let formula = format!("forall a, b: {} -> {}", predicate.of("a, b"), test_source(test));
            let record = Record::new(predicate.pairs.len(), kept, self.chance(1 << at));
            self.propose([&predicate.value, if test.1 { test.0 } else { "apart" }], formula, record, 0);
        }
    }

    /// Takes classes from the likeliest to have the predicate, as far as that best explains the labels.
    fn classes(&mut self, predicate: &Predicate, end: usize) {
        const PRIOR_PAIRS: f64 = 5.0;
        let totals = &self.class_totals[end];
        let sort = &self.program.sorts[CLASS];
        let counts = predicate.class_counts(end, totals.len());
        let overall = predicate.pairs.len() as f64 / self.total as f64;
        let rate = |class: usize| (counts[class] as f64 + PRIOR_PAIRS * overall) / (totals[class] as f64 + PRIOR_PAIRS);
        let seen = (0..counts.len()).filter(|&class| counts[class] > 0);
        let mut classes: Vec<_> = seen.filter_map(|class| Some((class, self.spelling.value(sort, class)?))).collect();
        classes.sort_by(|left, right| rate(right.0).total_cmp(&rate(left.0)));
        let mut kept = 0;
        let mut covered = 0;
        let records = classes.iter().zip(1..).map(|(&(class, _), size)| {
            kept += counts[class];
            covered += totals[class];
            (Record::new(predicate.pairs.len(), kept, covered as f64 / self.total as f64), size)
        });
        let worth = |&(record, size): &(Record, usize)| record.evidence() - size as f64;
        let confident = records.filter(|(record, _)| record.confidence >= self.options.least_confidence);
        let Some((record, size)) = confident.max_by(|left, right| worth(left).total_cmp(&worth(right))) else { return };
        let is_direct = 2 * size <= totals.len();
        let is_listed = |class: &usize| classes[..size].iter().any(|(chosen, _)| chosen == class) == is_direct;
        let names: Vec<_> =
            (0..totals.len()).filter(is_listed).filter_map(|class| self.spelling.value(sort, class)).collect();
        let variable = ["a", "b"][end];
        let test = if is_direct { "is" } else { "is not" };
        let formula = format!("forall a, b: {} -> {variable} {test} {{ {} }}", predicate.of("a, b"), names.join(", "));
        self.propose([&predicate.value, ["subjects", "objects"][end]], formula, record, size);
    }

    fn symmetry(&mut self, predicate: &Predicate) {
        let reversed = predicate.pairs.iter().filter_map(|pair| pair.reversed.as_ref());
        let support = reversed.clone().count();
        let mutual = reversed.filter(|theirs| theirs.contains(&predicate.index)).count();
        let chance = predicate.pairs.len() as f64 / self.total as f64;
        for (name, sign, record) in [
            ("is mutual", "", Record::new(support, mutual, chance)),
            ("is one way", "not ", Record::new(support, support - mutual, 1.0 - chance)),
        ] {
            let formula = format!("forall a, b: a != b and {} -> {sign}{}", predicate.of("a, b"), predicate.of("b, a"));
            self.propose([&predicate.value, name], formula, record, 0);
        }
    }

    /// Whether an object at this end stands in the relation at most once.
    fn uniqueness(&mut self, predicate: &Predicate, end: usize) {
        let totals = &self.class_totals[end];
        let counts = predicate.class_counts(end, self.class_totals[end].len());
        let mut support = 0;
        let mut kept = 0;
        let mut expected = 0.0;
        for pair in predicate.pairs.iter().filter(|pair| pair.rivals[end].0 > 0) {
            let (rivals, repeated) = &pair.rivals[end];
            let class = pair.classes[end] as usize;
            support += 1;
            kept += usize::from(!repeated.contains(&predicate.index));
            expected += (1.0 - counts[class] as f64 / totals[class] as f64).powf(*rivals as f64);
        }
        let shared = ["a", "b"][end];
        let other = ["b", "a"][end];
        let formula = format!("forall {shared}: count({other}: {}) <= 1", predicate.of("a, b"));
        let record = Record::new(support, kept, expected / support.max(1) as f64);
        self.propose([&predicate.value, ["has one object", "has one subject"][end]], formula, record, 0);
    }

    fn triples(&mut self, predicate: &Predicate) {
        let mut triples = BTreeMap::<[u32; 2], (u16, usize)>::new();
        for pair in predicate.pairs {
            let (positions, support) = triples.entry(pair.classes).or_default();
            *positions |= pair.passes;
            *support += 1;
        }
        for (classes, (positions, support)) in triples {
            let classes = classes.map(|class| self.spelling.value(&self.program.sorts[CLASS], class as usize));
            let [Some(subject), Some(object)] = classes else { continue };
            let seen = self.tests.iter().enumerate().filter(|(at, _)| positions >> at & 1 == 1);
            let seen: Vec<_> = seen.map(|(_, &test)| test_source(test)).collect();
            self.found.push(Candidate {
                name: self.spelling.rule_name(&[&subject, &predicate.value, &object]),
                formula: format!(
                    "forall a in {{ {subject} }}, b in {{ {object} }}: {} -> {}",
                    predicate.of("a, b"),
                    seen.join(" or ")
                ),
                weight: None,
                record: Record::new(support, support, self.chance(positions)),
            });
        }
    }
}
