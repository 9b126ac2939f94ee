//! The embedder as the LENSR paper has it: one formula for a whole example, leaves that are sums
//! of word vectors, triplets with a margin of one, and the squared distance as the loss.

use burn::module::Module;
use burn::tensor::Tensor;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rustc_hash::FxHashMap;

use super::EmbedderJob;
use super::encoder::{Encoder, Triplets};
use super::graph::{Graph, Kind, Node};
use super::worlds::{World, Worlds};
use crate::base::diagnostic::{Code, Diagnostic, Result};
use crate::base::random::Rng;
use crate::compile::circuit::Arithmetic;
use crate::data::scenes::CLASS;
use crate::engine::{Catalog, MAX_CLAUSES, PartId, Placement, clausal};
use crate::ground::WorldVar;
use crate::lang::settings::{PaperSettings, Shape};
use crate::nn::batch::{Batch, Sample};
use crate::nn::layers::{VectorTable, Vectors, numbers, product};
use crate::nn::optimiser::Optimiser;
use crate::nn::sparse::Rows;

const EXAMPLES_A_STEP: usize = 16;

/// How often to look for a violating world of an example before leaving it out of a step.
const TRIES: usize = 20;

#[derive(Module, Debug)]
struct Network {
    words: Vectors,
    encoder: Encoder,
}

/// Where words lie in the table: the classes, the values of each block, and one for penalties.
#[derive(Clone)]
struct Lexicon {
    first_values: Vec<usize>,
    size: usize,
}

pub struct Frozen {
    lexicon: Lexicon,
    /// Still recording, since gradients pass through it to the prediction.
    network: Network,
    formulas: Tensor<2>,
    /// The row of `formulas` for each sample, by its number.
    rows: FxHashMap<usize, usize>,
}

/// Also returns, for some new triplets, how much farther the violating world is.
pub fn train(job: EmbedderJob, paper: &PaperSettings, rng: &mut Rng) -> Result<(Frozen, Vec<f32>)> {
    let (program, settings, device) = (job.program, &job.program.settings.embedder, &job.device.recording());
    let mut labels = program.settings.scenes().map_or(Vec::new(), |_| program.sorts[CLASS].names().to_vec());
    let mut first_values = Vec::new();
    for values in
        program.predicts.iter().map(|predict| predict.values.as_slice()).chain([["present".to_owned()].as_slice()])
    {
        first_values.push(labels.len());
        labels.extend_from_slice(values);
    }
    labels.push(String::new());
    let table = VectorTable::new(job.words, &labels);
    let mut network = Network {
        words: Vectors::new(&table, rng, device),
        encoder: Encoder::new(paper, table.dimension, settings.channels, rng, device),
    };
    let samples: Vec<_> = job.samples.iter().copied().filter(|sample| !sample.entry.placements.is_empty()).collect();
    let training_set = TrainingSet {
        lexicon: Lexicon { first_values, size: labels.len() },
        catalog: job.catalog,
        parts: Worlds::of_parts(job.catalog, &job.catalog.part_ids().collect::<Vec<_>>(), 1.0, rng),
        graphs: job.catalog.part_ids().map(|part| graph(job, part, paper.graph)).collect::<Result<_>>()?,
        regulariser: paper.regulariser,
    };

    let mut optimiser = Optimiser::new(settings.rate, 0.0, settings.steps, job.device);
    for step in 0..settings.steps {
        if let Some((_, loss)) = training_set.minibatch(&network, &samples, rng) {
            network = optimiser.descend(step, network, &loss);
        }
        job.progress.advance(1);
    }

    let trained = network.valid();
    let gaps = (0..32)
        .filter_map(|_| training_set.minibatch(&trained, &samples, rng))
        .flat_map(|(gaps, _)| numbers(gaps))
        .collect();
    let embed = |samples: &[&Sample]| {
        let mut formulas = Graph::default();
        samples.iter().for_each(|sample| training_set.add_formula(sample, &mut formulas));
        trained.encoder.embed(&formulas, &trained.words.table())
    };
    let formulas = Tensor::cat(samples.chunks(256).map(embed).collect(), 0);
    let rows = samples.iter().enumerate().map(|(row, sample)| (sample.number, row)).collect();
    Ok((Frozen { lexicon: training_set.lexicon, network: network.no_grad(), formulas, rows }, gaps))
}

fn graph(EmbedderJob { program, catalog, samples, .. }: EmbedderJob, part: PartId, shape: Shape) -> Result<Arithmetic> {
    if shape == Shape::Ddnnf {
        return Ok(catalog.circuit(part).arithmetic.clone());
    }
    clausal(catalog.part(part)).ok_or_else(|| {
        let mut placements = samples.iter().flat_map(|sample| &sample.entry.placements);
        let rule = &program.rules
            [placements.find(|it| it.part == *catalog.shared(part)).expect("each part has a sample").chief_rule];
        let message = format!("an instance of the rule `{}` needs more than {MAX_CLAUSES} clauses", rule.name);
        Diagnostic::error(Code::Limit, &rule.span, message).help("set `embedder.graph` to `ddnnf`").into()
    })
}

impl Lexicon {
    /// The words of "subject value object", negated where the value is "no".
    fn phrase(&self, sample: &Sample, variable: WorldVar, value: usize) -> impl Iterator<Item = (usize, f32)> + use<> {
        let blocks = sample.entry.layout.blocks();
        let index = sample.entry.layout.block_at(sample.entry.layout.values(variable).start);
        let block = &blocks[index];
        let offset = variable.index() - blocks[index].first_variable;
        let (row, word, sign) = match block.is_one_of {
            true => (offset, value, 1.0),
            false => (offset / block.width, offset % block.width, if value == 1 { 1.0 } else { -1.0 }),
        };
        let classes = sample
            .inputs
            .classes
            .get(sample.inputs.rows_of(index).start + row)
            .copied()
            .filter(|_| index + 1 < blocks.len());
        classes
            .into_iter()
            .flatten()
            .map(|class| class as usize)
            .chain([self.first_values[index] + word])
            .map(move |word| (word, sign))
    }
}

struct TrainingSet<'a> {
    lexicon: Lexicon,
    catalog: &'a Catalog,
    parts: Vec<Worlds<'a>>,
    /// What is embedded of each part.
    graphs: Vec<Arithmetic>,
    regulariser: f64,
}

impl TrainingSet<'_> {
    /// [`Encoder::compare`] on some examples, if a violating world is found for any.
    fn minibatch(&self, network: &Network, samples: &[&Sample], rng: &mut Rng) -> Option<(Tensor<2>, Tensor<1>)> {
        let mut triplets = Triplets::default();
        for sample in samples.sample(rng, EXAMPLES_A_STEP) {
            let parts: Vec<_> = sample
                .entry
                .placements
                .iter()
                .map(|placement| &self.parts[self.catalog.index(&placement.part)])
                .collect();
            let mut worlds: Vec<_> = parts.iter().map(|part| part.cheapest(rng).clone()).collect();
            let spoil = |_| {
                let at = rng.random_range(0..parts.len());
                Some((at, parts[at].any(rng))).filter(|(_, world)| parts[at].cost(world) > 0.0)
            };
            let Some((at, spoilt)) = (0..TRIES).find_map(spoil) else { continue };
            self.add_formula(sample, &mut triplets.formulas);
            self.add_assignment(sample, &worlds, &mut triplets.satisfying);
            worlds[at] = spoilt;
            self.add_assignment(sample, &worlds, &mut triplets.violating);
        }
        let has_any = triplets.formulas.leaf_count() > 0;
        has_any.then(|| network.encoder.compare(&triplets, &network.words.table(), self.regulariser))
    }

    /// The AND of the graphs of all the example's parts.
    fn add_formula(&self, sample: &Sample, graph: &mut Graph) {
        let mut roots = Vec::new();
        for placement in &sample.entry.placements {
            let Worlds { part, compiled, .. } = self.parts[self.catalog.index(&placement.part)];
            let groups: Vec<_> = (0..)
                .zip(&part.sizes)
                .flat_map(|(variable, &size)| (0..size).map(move |group| (variable, group)))
                .collect();
            roots.push(graph.circuit(&self.graphs[self.catalog.index(&placement.part)], |graph, input| {
                match groups.get(input) {
                    Some(&(variable, group)) => self.add_leaf(sample, placement, variable, group, graph),
                    None => graph
                        .leaf([(self.lexicon.size - 1, -(-compiled.penalties[input - groups.len()]).exp_m1() as f32)]),
                }
            }));
        }
        graph.gate(Kind::And, roots);
        graph.close();
    }

    fn add_assignment(&self, sample: &Sample, worlds: &[World], graph: &mut Graph) {
        let mut leaves = Vec::new();
        for (placement, world) in sample.entry.placements.iter().zip(worlds) {
            leaves.extend(
                world
                    .iter()
                    .enumerate()
                    .map(|(variable, &group)| self.add_leaf(sample, placement, variable, group, graph)),
            );
        }
        graph.close_assignment(leaves);
    }

    /// A leaf for a group of values is the mean of their phrases.
    fn add_leaf(
        &self,
        sample: &Sample,
        placement: &Placement,
        variable: usize,
        group: usize,
        graph: &mut Graph,
    ) -> Node {
        let (variable, ref partition) = placement.variables[variable];
        let groups = &partition.groups;
        let values: Vec<_> = (0..groups.len()).filter(|&value| groups[value] as usize == group).collect();
        let words = values.iter().flat_map(|&value| self.lexicon.phrase(sample, variable, value));
        graph.leaf(words.map(|(word, sign)| (word, sign / values.len() as f32)))
    }
}

impl Frozen {
    /// A prediction is the AND of a leaf for each variable: the probability-weighted mean of its phrases.
    pub fn loss(&self, batch: &Batch, probabilities: Tensor<2>) -> Tensor<1> {
        let mut graph = Graph::default();
        let mut shares = Vec::new();
        let mut formulas = Rows::default();
        for (example, sample) in
            batch.samples.iter().enumerate().filter(|(_, sample)| !sample.entry.placements.is_empty())
        {
            let mut leaves = Vec::new();
            for &(variable, _) in sample.entry.placements.iter().flat_map(|placement| &placement.variables) {
                let values = sample.entry.layout.values(variable);
                let first = graph.leaf_count() * self.lexicon.size;
                let start = batch.locate(example, values.start).1;
                for value in 0..values.len() {
                    shares.extend(
                        self.lexicon
                            .phrase(sample, variable, value)
                            .map(|(word, sign)| (first + word, start + value, sign)),
                    );
                }
                leaves.push(graph.leaf([]));
            }
            graph.close_assignment(leaves);
            formulas.push_sum([self.rows[&sample.number]]);
        }
        let shape = [graph.leaf_count(), self.lexicon.size];
        let words = Rows::from_entries(shape[0] * shape[1], shares.iter().copied()).times(probabilities).reshape(shape);
        let predictions = self.network.encoder.embed_leaves(&graph, product(words, self.network.words.table()));
        (predictions - Tensor::from_inner(formulas.times(self.formulas.clone()))).square().sum()
    }
}
