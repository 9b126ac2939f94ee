//! Wide constraints as chains of counters, so that a sequence stays narrow under `exists` or `count`.
//!
//! "At least k of these" gets a new variable after each item: how many have held so far, up to k. The counts follow from
//! the part's own variables, so they add no world, and their weights are all 1.

use petgraph::graph::UnGraph;
use petgraph::visit::{Bfs, VisitMap, Visitable, Walker};

use crate::base::values::ValueSet;
use crate::compile::circuit::{Arithmetic, Gate};
use crate::ground::{Cost, Part, Prop, WorldVar};

/// A formula of more variables is wide. Where all have two values, clauses count well for longer.
const WIDE: usize = 8;
const WIDE_IF_TWO_VALUED: usize = 64;

/// A step's table grows with the square of the count.
const MOST_COUNTED: usize = 64;
const MOST_COUNTER_VALUES: usize = 500_000;

/// The part with counters after its own variables. `None` if it needs none, or too many.
pub fn with_counters(part: &Part) -> Option<Part> {
    let widest = if part.sizes.iter().any(|&size| size > 2) { WIDE } else { WIDE_IF_TWO_VALUED };
    part.constraints.iter().find(|(prop, _)| prop.scope().len() > widest)?;
    let mut builder = Builder {
        sizes: part.sizes.clone(),
        ranks: ranks(part, widest),
        definitions: Vec::new(),
        widest,
        values_left: MOST_COUNTER_VALUES,
    };
    let narrowed = part.constraints.iter().map(|(prop, cost)| Some((builder.narrowed(prop)?, *cost)));
    let mut constraints: Vec<_> = narrowed.collect::<Option<_>>()?;
    constraints.extend(builder.definitions.into_iter().map(|definition| (definition, Cost::HARD)));
    Some(Part::new(builder.sizes, constraints))
}

/// Turns a circuit of [`with_counters`] into one of `part` itself.
pub fn without_counters(circuit: &Arithmetic, part: &Part) -> Arithmetic {
    let groups = part.sizes.iter().sum::<usize>();
    let inputs = part.input_count();
    let mut own = Arithmetic::with_inputs(inputs);
    let one = own.push(Gate::Product, &[]);
    let counts = std::iter::repeat_n(one, circuit.input_count() - inputs);
    let mut renamed: Vec<_> = (0..groups as u32).chain(counts).chain(groups as u32..inputs as u32).collect();
    let mut kept = Vec::new();
    for (gate, operands) in circuit.gates() {
        kept.clear();
        let operands = operands.iter().map(|&operand| renamed[operand as usize]);
        kept.extend(operands.filter(|&operand| gate == Gate::Sum || operand != one));
        let is_root = renamed.len() + 1 == circuit.value_count();
        renamed.push(if kept.len() == 1 && !is_root { kept[0] } else { own.push(gate, &kept) });
    }
    own
}

/// The place of each variable along the narrow constraints, starting from one end, which is the order to count in.
fn ranks(part: &Part, widest: usize) -> Vec<usize> {
    let scopes = part.constraints.iter().map(|(prop, _)| prop.scope()).filter(|scope| scope.len() <= widest);
    let edges = scopes.flat_map(|scope| scope.windows(2).map(|pair| (pair[0].0, pair[1].0)).collect::<Vec<_>>());
    let loops = (0..part.sizes.len() as u32).map(|variable| (variable, variable));
    let graph = UnGraph::<(), ()>::from_edges(loops.chain(edges));
    // The first search finds an end of each component, and the second sets out from it.
    let [mut outward, mut back] = [(); 2].map(|()| Bfs { stack: Default::default(), discovered: graph.visit_map() });
    let mut ranks = vec![0; part.sizes.len()];
    let mut next_ranks = 0..;
    for start in graph.node_indices() {
        if !outward.discovered.visit(start) {
            continue;
        }
        outward.stack.push_back(start);
        let end = (&mut outward).iter(&graph).last().unwrap_or(start);
        back.discovered.visit(end);
        back.stack.push_back(end);
        (&mut back).iter(&graph).zip(&mut next_ranks).for_each(|(variable, rank)| ranks[variable.index()] = rank);
    }
    ranks
}

struct Builder {
    sizes: Vec<usize>,
    /// Of the counters too.
    ranks: Vec<usize>,
    definitions: Vec<Prop>,
    widest: usize,
    values_left: usize,
}

impl Builder {
    fn narrowed(&mut self, prop: &Prop) -> Option<Prop> {
        match prop {
            _ if prop.scope().len() <= self.widest => Some(prop.clone()),
            Prop::Iff(sides) => Some(Prop::iff(self.narrowed(&sides[0])?, self.narrowed(&sides[1])?)),
            Prop::AtLeast(wanted, items) => {
                let items: Vec<_> = items.iter().map(|item| self.narrowed(item)).collect::<Option<_>>()?;
                let failures = items.len() + 1 - wanted;
                if items.iter().map(|item| item.scope().len()).sum::<usize>() <= WIDE {
                    Some(Prop::at_least(*wanted, items))
                } else if *wanted <= failures {
                    self.counter(*wanted, items)
                } else {
                    self.counter(failures, items.into_iter().map(Prop::negated).collect()).map(Prop::negated)
                }
            }
            Prop::Is(..) | Prop::Shared(..) => None,
        }
    }

    /// A test of the last count, which holds if `wanted` of the items do.
    fn counter(&mut self, wanted: usize, items: Vec<Prop>) -> Option<Prop> {
        let size = wanted + 1;
        self.values_left = self.values_left.checked_sub(size * items.len()).filter(|_| wanted <= MOST_COUNTED)?;
        let rank = |item: &Prop| item.variables().iter().map(|it| self.ranks[it.index()]).max().unwrap_or(0);
        let mut items: Vec<_> = items.into_iter().map(|item| (rank(&item), item)).collect();
        items.sort_by_key(|&(rank, _)| rank);
        let is = |counter: Option<WorldVar>, count: usize| {
            counter.map_or(Prop::constant(count == 0), |counter| Prop::is(counter, ValueSet::of(size, [count])))
        };
        let mut previous = None;
        for (rank, item) in items {
            let next = Some(WorldVar::new(self.sizes.len()));
            self.sizes.push(size);
            self.ranks.push(rank);
            for holds in [false, true] {
                let step =
                    |count| Prop::all(vec![is(previous, count), is(next, wanted.min(count + usize::from(holds)))]);
                let otherwise = item.clone().with_sign(!holds);
                self.definitions.push(Prop::any((0..size).map(step).chain([otherwise]).collect()));
            }
            previous = next;
        }
        Some(is(previous, wanted))
    }
}
