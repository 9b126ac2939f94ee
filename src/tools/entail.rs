//! `lensrc entail`: trains and scores an embedder on telling which assignments satisfy a formula.

use std::collections::BTreeMap;
use std::path::Path;

use indexmap::IndexMap;
use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;
use serde::Serialize;

use crate::base::diagnostic::{Code, Diagnostic, Place, Result, counted};
use crate::base::parallel::first_error;
use crate::base::progress::Progress;
use crate::base::random::Stream;
use crate::base::source::read_text;
use crate::base::stopwatch::Stopwatch;
use crate::entail::{EVIDENCE, MARGINAL_EVIDENCE, Moments, Problem, Violating, parse_formulas};
use crate::lang::settings::{GraphNetwork, PaperSettings, Shape};
use crate::nn::Device;
use crate::nn::entail::{Case, FormulaEmbedder, Verdicts};

/// One formula in this many is held out.
const FOLDS: usize = 10;
const CLASSIFIER_STEPS: usize = 2000;
const BASELINE_STEPS: usize = 500;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct EntailSettings {
    /// `None` for the fixed vector of parity moments.
    pub paper: Option<PaperSettings>,
    pub channels: usize,
    /// Of training one of the paper's embedders.
    pub steps: usize,
    pub violating: Violating,
    pub seed: u64,
}

#[derive(Clone, Debug, Serialize)]
pub struct EntailReport {
    /// `moments`, in which only the classifier is trained, or `gcn` or `treelstm`.
    pub method: &'static str,
    /// On the held-out formulas.
    pub accuracy: f64,
    /// The share of the held-out assignments for which one of the classifier's inputs is the answer.
    pub true_by_construction: f64,
    pub baselines: IndexMap<&'static str, f64>,
    /// How many were trained on, held out, and left out as repeats or as always true or false.
    pub formulas: IndexMap<&'static str, usize>,
    pub held_out_assignments: usize,
    /// The mean distance from a held-out formula to assignments that many flips from satisfying it.
    pub distance_by_flips: BTreeMap<usize, f64>,
    /// The loss at each step, of each network that was trained.
    #[serde(skip)]
    pub losses: IndexMap<&'static str, Vec<f32>>,
    pub device: &'static str,
    pub seconds: IndexMap<&'static str, f64>,
    pub settings: EntailSettings,
}

pub fn entail(path: &Path, settings: EntailSettings, device: &Device, progress: &dyn Progress) -> Result<EntailReport> {
    let mut stopwatch = Stopwatch::start();
    let EntailSettings { channels, seed, .. } = settings;
    let Problems { problems, names, skipped } = Problems::read(path, &settings)?;
    let held_out = problems.len().div_ceil(FOLDS);
    stopwatch.lap("compile");

    let moments = |problem: &Problem, channels| {
        Moments::new(&problem.compiled.arithmetic, channels).expect("each variable was checked to have a channel")
    };
    let mut losses = IndexMap::new();
    let embedder = settings.paper.map(|paper| {
        let untrained = FormulaEmbedder::new(paper, names, channels, seed, device);
        let (embedder, curve) = untrained.train(&problems[held_out..], settings.steps, device, progress);
        losses.insert("embedder", curve);
        embedder
    });
    stopwatch.lap("embedder");

    let mut classify = |name, widths: &[usize], steps, rows: &Reader<Vec<f32>>| {
        let test = cases(&problems[..held_out], rows);
        let train = cases(&problems[held_out..], rows);
        let (verdicts, curve) = Verdicts::new(widths, seed, device).train(&train, steps, seed, device, progress);
        losses.insert(name, curve);
        verdicts.accuracy(&test)
    };
    let accuracy = match &embedder {
        Some(embedder) => classify("classifier", &[2 * channels, 150], CLASSIFIER_STEPS, &|problem, assignments| {
            let vectors = embedder.embed(problem, assignments);
            vectors[1..].iter().map(|own| [&vectors[0][..], own].concat()).collect()
        }),
        None => classify("classifier", &[EVIDENCE, 48, 48, 64], CLASSIFIER_STEPS, &|problem, assignments| {
            let moments = moments(problem, channels);
            assignments.iter().map(|values| moments.evidence(values)).collect()
        }),
    };
    let marginals = classify("baseline", &[MARGINAL_EVIDENCE, 32, 32], BASELINE_STEPS, &|problem, assignments| {
        let moments = moments(problem, 1 + problem.formula.variables.len());
        let own = |values| {
            moments.evidence(values).chunks(EVIDENCE).flat_map(|row| &row[..MARGINAL_EVIDENCE]).copied().collect()
        };
        assignments.iter().copied().map(own).collect()
    });
    if losses.values().flatten().any(|loss| !loss.is_finite()) {
        return Err(Diagnostic::error(Code::Diverged, path, "training diverged").into());
    }
    stopwatch.lap("classifier");

    let distance_by_flips = distance_by_flips(&problems[..held_out], seed, &|problem, assignments| match &embedder {
        Some(embedder) => {
            let vectors = embedder.embed(problem, assignments);
            let distance = |own: &Vec<f32>| own.iter().zip(&vectors[0]).map(|(a, b)| f64::from(a - b).powi(2)).sum();
            vectors[1..].iter().map(distance).collect()
        }
        None => {
            let moments = moments(problem, channels);
            assignments.iter().map(|values| moments.distance(values)).collect()
        }
    });
    let assignments = |problem: &Problem| 2 * problem.pairs.len();
    let held_out_assignments: usize = problems[..held_out].iter().map(assignments).sum();
    let is_given_away =
        |problem: &&Problem| embedder.is_none() && Moments::are_complete(problem.formula.variables.len(), channels);
    let given_away: usize = problems[..held_out].iter().filter(is_given_away).map(assignments).sum();
    Ok(EntailReport {
        method: match settings.paper.map(|paper| paper.network) {
            None => "moments",
            Some(GraphNetwork::Gcn) => "gcn",
            Some(GraphNetwork::TreeLstm) => "treelstm",
        },
        accuracy,
        true_by_construction: given_away as f64 / held_out_assignments as f64,
        baselines: [("constant", 0.5), ("literal_marginals", marginals)].into(),
        formulas: [("train", problems.len() - held_out), ("held_out", held_out), ("skipped", skipped)].into(),
        held_out_assignments,
        distance_by_flips,
        losses,
        device: device.name,
        seconds: stopwatch.seconds,
        settings,
    })
}

/// Gives something for each of some assignments of a problem.
type Reader<'a, T> = dyn Fn(&Problem, &[&[bool]]) -> Vec<T> + Sync + 'a;

fn cases(problems: &[Problem], rows: &Reader<Vec<f32>>) -> Vec<Case> {
    let own = |problem: &Problem| {
        let rows = rows(problem, &problem.pairs.iter().flatten().map(Vec::as_slice).collect::<Vec<_>>());
        rows.into_iter().enumerate().map(|(at, rows)| Case { rows, is_satisfied: at % 2 == 0 })
    };
    problems.par_iter().flat_map_iter(own).collect()
}

/// Walks away from satisfying assignments by random flips.
fn distance_by_flips(problems: &[Problem], seed: u64, distances: &Reader<f64>) -> BTreeMap<usize, f64> {
    const WALK: usize = 8;
    const FEWEST_SEEN: usize = 10;
    let (rng, mut seen) = (&mut Stream::Unlabelled.rng(seed), BTreeMap::<usize, Vec<f64>>::new());
    for problem in problems {
        let mut walk = Vec::new();
        for [start, _] in &problem.pairs {
            walk.push(start.clone());
            for _ in 1..WALK {
                let mut next = walk[walk.len() - 1].clone();
                next[rng.random_range(0..start.len())] ^= true;
                walk.push(next);
            }
        }
        for (values, distance) in
            walk.iter().zip(distances(problem, &walk.iter().map(Vec::as_slice).collect::<Vec<_>>()))
        {
            seen.entry(problem.flips(values)).or_default().push(distance);
        }
    }
    seen.retain(|_, all| all.len() >= FEWEST_SEEN);
    seen.into_iter().map(|(flips, all)| (flips, all.iter().sum::<f64>() / all.len() as f64)).collect()
}

struct Problems {
    /// Shuffled, and each with a pair of assignments.
    problems: Vec<Problem>,
    names: usize,
    skipped: usize,
}

impl Problems {
    fn read(path: &Path, settings: &EntailSettings) -> Result<Self> {
        /// Model counts must fit a float, and a covariance is inverted for each assignment.
        const MAX_VARIABLES: usize = 500;
        let text = read_text(path).map_err(|error| Diagnostic::io(path, "read", &error))?;
        let (mut formulas, names) = parse_formulas(path, &text)?;
        let written = formulas.len();
        let mut seen = rustc_hash::FxHashSet::default();
        // A repeat could otherwise be both trained on and held out.
        formulas.retain(|(_, formula)| seen.insert(formula.clone()));
        let shape = settings.paper.map_or(Shape::Ddnnf, |paper| paper.graph);
        let mut problems = first_error(&formulas, |(line, formula)| {
            let limit = |cause: String| Diagnostic::error(Code::Limit, Place::in_file(path, *line, 1), cause);
            let size = formula.variables.len();
            if size > MAX_VARIABLES {
                return Err(
                    limit(format!("this formula has {size} variables, and the limit is {MAX_VARIABLES}")).into()
                );
            }
            if settings.paper.is_none() && size >= settings.channels {
                let few = limit(format!("this formula has {size} variables, and each needs a channel"));
                return Err(few.help(format!("pass `--channels {}` or more", size + 1)).into());
            }
            let rng = &mut Stream::Negatives.rng_of(settings.seed, *line);
            let or_clauses = if shape == Shape::Cnf { ", or to write as clauses" } else { "" };
            Problem::new(formula.clone(), shape, settings.violating, rng)
                .map_err(|_| limit(format!("this formula is too large to compile{or_clauses}")).into())
        })?;
        problems.retain(|problem| !problem.pairs.is_empty());
        problems.shuffle(&mut Stream::Split.rng(settings.seed));
        if problems.len() < 2 {
            let found = counted(problems.len(), "formula");
            let message = format!("`{}` has {found} that can be both true and false, and 2 are needed", path.display());
            return Err(Diagnostic::error(Code::Data, path, message).help("`lensrc formulas` generates some").into());
        }
        Ok(Self { skipped: written - problems.len(), problems, names })
    }
}
