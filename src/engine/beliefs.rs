//! What a model believes about one example, before any rule is applied.

use crate::base::lanes;
use crate::ground::{Block, Label, Layout};
use crate::lang::program::PredictId;

/// A finite log probability is raised to this. Logits are often masked with the least float, and if the rules then
/// force such a value, adding anything to its logarithm must still make a difference.
const LEAST_LOG: f64 = -1e10;

/// An independent distribution for each variable, with one entry for each value of the layout.
#[derive(Clone, Debug)]
pub struct Beliefs {
    pub probabilities: Vec<f64>,
    /// Their logarithms, which stay exact where a probability underflows.
    pub logs: Vec<f64>,
}

impl Beliefs {
    /// `logits` holds, for each `predict`, a row of logits for each of its terms.
    pub fn new<'a, T: Copy + Into<f64> + 'a>(layout: &Layout, logits: impl IntoIterator<Item = &'a [T]>) -> Self {
        let mut beliefs = Self::for_layout(layout);
        layout.blocks().iter().zip(logits).for_each(|(block, logits)| beliefs.push_block(block, logits));
        beliefs.with_facts(layout)
    }

    /// Empty until each predicted block has been pushed, and then the facts.
    pub(super) fn for_layout(layout: &Layout) -> Self {
        let size = layout.value_count();
        Self { probabilities: Vec::with_capacity(size), logs: Vec::with_capacity(size) }
    }

    pub(super) fn push_block<T: Copy + Into<f64>>(&mut self, block: &Block, logits: &[T]) {
        assert_eq!(logits.len(), block.rows * block.width, "one logit for each value of each term");
        if block.is_one_of {
            lanes::vectorised(
                #[inline(always)]
                || self.push_softmax(logits, block.width),
            );
        } else {
            logits.iter().for_each(|&logit| self.push_sigmoid(logit.into()));
        }
    }

    pub(super) fn with_facts(mut self, layout: &Layout) -> Self {
        for fact in layout.uncertain() {
            self.probabilities.extend([1.0 - fact.probability, fact.probability]);
            self.logs.extend([(-fact.probability).ln_1p(), fact.probability.ln()]);
        }
        self
    }

    /// False if a logit was NaN or +∞, or all of a `one of` term's were −∞.
    pub fn is_sound(&self) -> bool {
        // Without an early exit, this compiles to vector instructions.
        !self.probabilities.iter().fold(false, |any, chance| any | chance.is_nan())
    }

    /// The `predict` and the row that make it so.
    pub fn first_unsound_term(&self, layout: &Layout) -> Option<(PredictId, usize)> {
        (!self.is_sound()).then_some(())?;
        let position = self.probabilities.iter().position(|chance| chance.is_nan())?;
        let id = PredictId::new(layout.block_at(position));
        let block = layout.block(id);
        Some((id, (position - block.first_value) / (block.value_count() / block.rows)))
    }

    /// From the logits of all `predict`s, one after another.
    pub fn from_flat<T: Copy + Into<f64>>(layout: &Layout, mut logits: &[T]) -> Self {
        let blocks = layout.predicted();
        Self::new(
            layout,
            blocks.iter().map(|block| logits.split_off(..block.rows * block.width).expect("each term has its logits")),
        )
    }

    pub fn from_logs(logs: Vec<f64>) -> Self {
        Self { probabilities: logs.iter().map(|log| log.exp()).collect(), logs }
    }

    /// As if the logits had been divided by `temperature`.
    pub fn tempered(&self, layout: &Layout, temperature: f64) -> Self {
        if temperature == 1.0 {
            return self.clone();
        }
        let logits = |block: &Block| {
            let logs = &self.logs[block.first_value..][..block.value_count()];
            match block.is_one_of {
                true => logs.iter().map(|log| log / temperature).collect::<Vec<_>>(),
                false => logs.as_chunks().0.iter().map(|[no, yes]| (yes - no) / temperature).collect(),
            }
        };
        Self::new(layout, layout.predicted().iter().map(logits).collect::<Vec<_>>().iter().map(Vec::as_slice))
    }

    /// The same beliefs, but certain of each labelled variable: its labels share all its probability.
    pub fn given(&self, layout: &Layout, labels: &[Label]) -> Self {
        let mut given = self.clone();
        for (position, share) in Self::shares(layout, labels) {
            (given.probabilities[position], given.logs[position]) =
                (share, if share == 0.0 { f64::NEG_INFINITY } else { share.ln() });
        }
        given
    }

    /// Each value of each labelled variable, with the share of the variable's labels that name it.
    /// A variable's labels must be adjacent.
    pub fn shares<'a>(layout: &'a Layout, labels: &'a [Label]) -> impl Iterator<Item = (usize, f64)> + 'a {
        labels.chunk_by(|left, right| left.0 == right.0).flat_map(|own| {
            let share = move |value: u32| own.iter().filter(|label| label.1 == value).count() as f64 / own.len() as f64;
            layout.values(own[0].0).zip((0..).map(share))
        })
    }

    /// Turns derivatives by the log probabilities into those by a block's logits, and appends them.
    pub fn by_logits<T>(&self, block: &Block, slopes: &[f64], gradient: &mut Vec<T>, convert: impl Fn(f64) -> T) {
        let range = block.first_value..block.first_value + block.value_count();
        let slopes = &slopes[range.clone()];
        let chances = &self.probabilities[range];
        if !block.is_one_of {
            let variables = slopes.as_chunks().0.iter().zip(chances.as_chunks().0);
            return gradient.extend(variables.map(|([no, yes], [off, on])| convert(yes * off - no * on)));
        }
        for (slopes, chances) in slopes.chunks_exact(block.width).zip(chances.chunks_exact(block.width)) {
            let total = lanes::sum(slopes);
            gradient.extend(slopes.iter().zip(chances).map(|(slope, chance)| convert(slope - chance * total)));
        }
    }

    fn push_sigmoid(&mut self, logit: f64) {
        // +∞ is an overflow, as it is in a softmax.
        let odds = if logit == f64::INFINITY { f64::NAN } else { (-logit.abs()).exp() };
        let likelier = (1.0 + odds).recip();
        let log = -(1.0 + odds).ln();
        let is_on = logit > 0.0;
        self.probabilities.extend(if is_on { [odds * likelier, likelier] } else { [likelier, odds * likelier] });
        self.logs.extend([log - logit.max(0.0), log + logit.min(0.0)].map(floored));
    }

    #[inline(always)]
    fn push_softmax<T: Copy + Into<f64>>(&mut self, logits: &[T], width: usize) {
        let start = self.logs.len();
        self.logs.extend(logits.iter().map(|&logit| logit.into()));
        for row in self.logs[start..].chunks_exact_mut(width) {
            let top = lanes::max(row);
            row.iter_mut().for_each(|log| *log = floored(*log - top));
        }
        self.probabilities.extend_from_slice(&self.logs[start..]);
        for probability in &mut self.probabilities[start..] {
            *probability = lanes::exp(*probability);
        }
        for (logs, chances) in
            self.logs[start..].chunks_exact_mut(width).zip(self.probabilities[start..].chunks_exact_mut(width))
        {
            let total = lanes::sum(chances);
            let log_total = total.ln();
            let share = total.recip();
            chances.iter_mut().for_each(|chance| *chance *= share);
            logs.iter_mut().for_each(|log| *log -= log_total);
        }
    }

    /// Each variable's most probable value, the first among equals.
    pub fn likeliest(&self, layout: &Layout) -> Vec<u32> {
        let mut world = Vec::with_capacity(layout.variable_count());
        for block in layout.blocks() {
            let variables = self.logs[block.first_value..][..block.value_count()].chunks_exact(block.variable_size());
            world.extend(variables.map(likeliest));
        }
        world
    }
}

/// The place of the largest chance or logarithm, the first among equals.
pub fn likeliest(chances: &[f64]) -> u32 {
    (1..chances.len()).fold(0, |best, value| if chances[value] > chances[best] { value } else { best }) as u32
}

#[inline(always)]
fn floored(log: f64) -> f64 {
    if log < LEAST_LOG && log > f64::NEG_INFINITY { LEAST_LOG } else { log }
}
