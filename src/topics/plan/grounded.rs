//! Rules whose instances are listed: all that evidence leaves open, or a weighted sample of them.

use std::cell::RefCell;

use rand::SeedableRng;
use rand::seq::IndexedRandom;

use crate::base::random::Rng;
use crate::base::values::ValueSet;
use crate::topics::interpret::{Fixed, Interpreter, Step, Topics};

/// The most bindings that are tried for each instance that may be kept.
const BINDINGS_AN_INSTANCE: f64 = 20.0;
const SCOUTS: usize = 2000;

/// A sample grows with the corpus, so that a small corpus stays quick whatever its rules.
const SAMPLES_A_TOKEN: usize = 2;
const FEWEST_SAMPLES: usize = 10_000;

/// The most tokens, summed over instances, that one rule may read or look at.
const MOST_READS: usize = 50_000_000;

pub struct Grounded<'a> {
    pub interpreter: Box<Interpreter<'a>>,
    /// The values of the leading variables, for each instance in turn.
    bindings: Vec<u32>,
    /// How many instances each stands for: 1, unless they are sampled.
    pub multiplicities: Vec<f32>,
    tokens: Vec<u32>,
    token_ends: Vec<u32>,
    /// Each token with an instance that reads it, sorted.
    readers: Vec<(u32, u32)>,
    first_readers: Vec<u32>,
    pub is_sampled: bool,
    pub is_refuted: bool,
}

/// Takes every topic to be in doubt, and notes the tokens that are asked about.
struct Doubt(RefCell<Vec<u32>>);

impl Topics for Doubt {
    fn chance(&self, token: usize, _: usize) -> f64 {
        self.0.borrow_mut().push(token as u32);
        0.5
    }

    fn chance_among(&self, token: usize, _: &ValueSet) -> f64 {
        self.chance(token, 0)
    }

    fn chance_alike(&self, left: usize, right: usize, _: usize) -> f64 {
        self.chance(left, 0).min(self.chance(right, 0))
    }
}

impl<'a> Grounded<'a> {
    /// Fails with the number of tokens that its instances would read, if that is too many.
    pub fn new(interpreter: Interpreter<'a>, most_instances: usize) -> Result<Self, f64> {
        let rule = &interpreter.rule;
        let rng = &mut Rng::seed_from_u64(0);
        let (steps, mut binding) = (&interpreter.steps[rule.formula.index], vec![0; rule.variables.len()]);
        // Random walks estimate the bindings that enumeration would try, those that it would keep,
        // and what their inner quantifiers would visit.
        let [mut tried, mut kept, mut inner] = [0.0; 3];
        for _ in 0..SCOUTS {
            let (ways, is_kept) = walk(&interpreter, steps, &mut binding, rng);
            let ways = ways / SCOUTS as f64;
            tried += ways;
            kept += f64::from(is_kept) * ways;
            if is_kept {
                let others = interpreter.steps[..rule.formula.index]
                    .iter()
                    .map(|steps| walk(&interpreter, steps, &mut binding, rng).0);
                inner += ways * others.fold(1.0, f64::max);
            }
        }
        let is_sampled = kept > most_instances as f64 || tried > BINDINGS_AN_INSTANCE * most_instances as f64;
        let wanted = (SAMPLES_A_TOKEN * interpreter.corpus.len()).max(FEWEST_SAMPLES) as f64;
        let draws = (wanted * tried / kept).min(most_instances as f64) as usize;
        let reads = inner * if is_sampled { draws as f64 / tried } else { 1.0 };
        if reads > MOST_READS as f64 {
            return Err(reads);
        }

        let mut bindings = Vec::new();
        let mut multiplicities = Vec::new();
        let mut tokens = Vec::new();
        let mut token_ends = Vec::new();
        let mut is_refuted = false;
        let doubt = Doubt(RefCell::default());
        let mut add = |binding: &mut [u32], multiplicity: f64| {
            let degree = interpreter.degree(&rule.formula.body, binding, &doubt);
            let mut read = doubt.0.borrow_mut();
            read.sort_unstable();
            read.dedup();
            // A product of many halves rounds to 0 or 1, so a degree decides only an instance that reads few tokens.
            let mut outcomes =
                if read.len() < 40 && degree.fract() == 0.0 { [degree == 0.0, degree == 1.0] } else { [true; 2] };
            if read.len() == 1 {
                outcomes = [0.0, 1.0].map(|wanted| {
                    (0..interpreter.topic_count)
                        .any(|topic| interpreter.degree(&rule.formula.body, binding, &Fixed(|_| topic)) == wanted)
                });
            }
            is_refuted |= !outcomes[1];
            if outcomes == [true; 2] {
                bindings.extend(rule.formula.slots.iter().map(|slot| binding[slot.index()]));
                multiplicities.push(multiplicity as f32);
                tokens.extend_from_slice(&read);
                token_ends.push(tokens.len() as u32);
            }
            read.clear();
        };
        if is_sampled {
            for _ in 0..draws {
                if let (ways, true) = walk(&interpreter, steps, &mut binding, rng) {
                    add(&mut binding, ways / draws as f64);
                }
            }
        } else {
            interpreter.for_each_binding(steps, &mut binding, &mut |binding| add(binding, 1.0));
        }

        let readers = Vec::new();
        let first_readers = Vec::new();
        let mut this = Self {
            interpreter: Box::new(interpreter),
            bindings,
            multiplicities,
            tokens,
            token_ends,
            readers,
            first_readers,
            is_sampled,
            is_refuted,
        };
        this.readers = (0..this.len())
            .flat_map(|instance| this.tokens(instance).iter().map(move |&token| (token, instance as u32)))
            .collect();
        this.readers.sort_unstable();
        this.first_readers = (0..=this.interpreter.corpus.len() as u32)
            .map(|token| this.readers.partition_point(|reader| reader.0 < token) as u32)
            .collect();
        Ok(this)
    }

    pub fn len(&self) -> usize {
        self.multiplicities.len()
    }

    /// In increasing order.
    pub fn tokens(&self, instance: usize) -> &[u32] {
        &self.tokens[instance.checked_sub(1).map_or(0, |previous| self.token_ends[previous] as usize)
            ..self.token_ends[instance] as usize]
    }

    pub fn readers(&self, token: usize) -> impl ExactSizeIterator<Item = usize> {
        self.readers[self.first_readers[token] as usize..self.first_readers[token + 1] as usize]
            .iter()
            .map(|&(_, instance)| instance as usize)
    }

    /// How far one instance is from holding, from 0 to 1.
    pub fn breach(&self, instance: usize, topics: &impl Topics) -> f64 {
        let rule = &self.interpreter.rule;
        let mut binding = smallvec::SmallVec::<[u32; 8]>::from_elem(0, rule.variables.len());
        let slots = &rule.formula.slots;
        slots
            .iter()
            .zip(&self.bindings[instance * slots.len()..])
            .for_each(|(slot, &value)| binding[slot.index()] = value);
        1.0 - self.interpreter.degree(&rule.formula.body, &mut binding, topics)
    }
}

/// Binds each variable at random. Returns the product of the numbers of choices, and whether the binding counts.
fn walk(interpreter: &Interpreter, steps: &[Step], binding: &mut [u32], rng: &mut Rng) -> (f64, bool) {
    let mut ways = 1.0;
    for step in steps {
        let options = interpreter.options(step, binding);
        ways *= options.len() as f64;
        if options.choose(rng).is_none_or(|&value| !interpreter.admits(step, value, binding)) {
            return (ways, false);
        }
    }
    (ways, true)
}
