//! Splits an example's instances into independent parts, each in a canonical form.
//!
//! A part speaks of numbered variables and of groups of values that no constraint tells apart, so
//! one part serves many examples. The form is a heuristic and parts are compared whole: missing a
//! symmetry costs a second compilation, never a wrong answer.

use std::cmp::{Ordering, Reverse};

use indexmap::IndexMap;
use petgraph::unionfind::UnionFind;
use rustc_hash::FxBuildHasher;

use super::Instance;
use super::prop::{Prop, WorldVar, refine};
use crate::base::values::ValueSet;
use crate::lang::program::{Program, RuleId};

/// What breaking a constraint costs. Unlike `f64`, it can be a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cost(u64);

impl Cost {
    pub const HARD: Self = Self::new(f64::INFINITY);

    /// The bits of numbers that are not negative sort as the numbers do.
    pub const fn new(weight: f64) -> Self {
        Self(weight.to_bits())
    }

    pub fn weight(self) -> f64 {
        f64::from_bits(self.0)
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Constraint<'a> {
    pub rule: RuleId,
    pub prop: &'a Prop,
    pub cost: Cost,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Part {
    /// The number of value groups of each variable.
    pub sizes: Vec<usize>,
    pub constraints: Vec<(Prop, Cost)>,
    /// While weights are being learned, the rule of each weighted constraint. Otherwise empty.
    pub learned: Vec<RuleId>,
}

impl Part {
    pub fn new(sizes: Vec<usize>, constraints: Vec<(Prop, Cost)>) -> Self {
        Self { sizes, constraints, learned: Vec::new() }
    }

    /// With all groups numbered through, the number of each variable's first.
    pub fn first_inputs(&self) -> impl Iterator<Item = usize> {
        self.sizes.iter().scan(0, |next, size| Some(std::mem::replace(next, *next + size)))
    }

    pub fn soft_constraints(&self) -> impl Iterator<Item = &(Prop, Cost)> {
        self.constraints.iter().filter(|(_, cost)| *cost != Cost::HARD)
    }
}

/// A part, and what it stands for in one example.
#[derive(Clone, Debug)]
pub struct Occurrence {
    pub part: Part,
    /// For each variable of the part, the example's variable and its groups of values.
    pub variables: Vec<(WorldVar, Vec<ValueSet>)>,
    /// The rule that does most to tie the variables together.
    pub chief_rule: RuleId,
}

/// A hard conjunction is taken apart, since its conjuncts may be independent.
pub fn constraints<'a>(program: &Program, instances: impl IntoIterator<Item = &'a Instance>) -> Vec<Constraint<'a>> {
    let mut constraints = Vec::new();
    for Instance { rule, prop } in instances {
        let cost = Cost::new(program.rules[*rule].weight);
        let props = if cost == Cost::HARD { prop.conjuncts() } else { std::slice::from_ref(prop) };
        constraints.extend(props.iter().map(|prop| Constraint { rule: *rule, prop, cost }));
    }
    constraints
}

/// Groups the constraints so that no two groups share a variable.
pub fn independent(constraints: Vec<Constraint<'_>>, variable_count: usize) -> Vec<Vec<Constraint<'_>>> {
    pieces(constraints, variable_count, usize::MAX)
}

/// Like [`independent`], but a group stops growing at `most_variables`, unless one constraint has
/// more. The constraints left over form further groups, which overlap the earlier ones.
pub fn pieces(
    mut constraints: Vec<Constraint<'_>>,
    variable_count: usize,
    most_variables: usize,
) -> Vec<Vec<Constraint<'_>>> {
    // Each round scans all that is left, so later rounds would cost more than they save.
    const MOST_ROUNDS: usize = 4;
    let mut groups = Vec::new();
    for _ in 0..MOST_ROUNDS {
        if constraints.is_empty() {
            break;
        }
        let (mut sets, mut sizes) = (UnionFind::<u32>::new(variable_count), vec![1; variable_count]);
        let mut placed = Vec::with_capacity(constraints.len());
        let mut roots = Vec::new();
        constraints.retain(|&constraint| {
            roots.clear();
            constraint.prop.for_each_atom(&mut |variable, _| roots.push(sets.find_mut(variable.0)));
            roots.sort_unstable();
            roots.dedup();
            let size = roots.iter().map(|&root| sizes[root as usize]).sum();
            let fits = size <= most_variables || roots.len() == 1 || roots.len() == size;
            if fits {
                roots.iter().for_each(|&root| _ = sets.union(roots[0], root));
                sizes[sets.find_mut(roots[0]) as usize] = size;
                placed.push((roots[0], constraint));
            }
            !fits
        });
        placed.iter_mut().for_each(|(variable, _)| *variable = sets.find_mut(*variable));
        placed.sort_by_key(|&(root, _)| root);
        let same_root = placed.chunk_by(|(left, _), (right, _)| left == right);
        groups.extend(same_root.map(|group| group.iter().map(|&(_, constraint)| constraint).collect()));
    }
    groups.extend(constraints.into_iter().map(|constraint| vec![constraint]));
    groups
}

/// What the constraints of a group say about one variable.
#[derive(Default)]
struct Uses<'a> {
    /// Constraints on it alone, with their weights.
    own: Vec<(&'a ValueSet, f64)>,
    /// The distinct tests of it in constraints on several variables.
    shared: Vec<&'a ValueSet>,
}

impl Uses<'_> {
    /// The groups of values that behave alike, each with its cost, cheapest first.
    fn groups(&self) -> (Vec<ValueSet>, Vec<Cost>) {
        let tests = || self.own.iter().map(|&(values, _)| values).chain(self.shared.iter().copied());
        let mut cells: Vec<_> = tests().take(1).map(|values| ValueSet::full(values.size())).collect();
        tests().for_each(|values| refine(&mut cells, values));
        let cost = |cell: &ValueSet| {
            let broken = self.own.iter().filter(|(allowed, _)| !cell.is_subset(allowed));
            Cost::new(broken.fold(0.0, |sum, (_, weight)| sum + weight))
        };
        let mut cells: Vec<_> = cells.into_iter().map(|cell| (cost(&cell), cell)).collect();
        let compare = |left: &(Cost, ValueSet), right: &(Cost, ValueSet)| {
            let answers = self.shared.iter().map(|values| left.1.is_subset(values).cmp(&right.1.is_subset(values)));
            answers.fold(left.0.cmp(&right.0), Ordering::then)
        };
        cells.sort_by(compare);
        cells.dedup_by(|next, kept| compare(next, kept).is_eq().then(|| kept.1.add(&next.1)).is_some());
        cells.into_iter().map(|(cost, cell)| (cell, cost)).unzip()
    }
}

/// Brings a group of constraints, which must not be empty, into canonical form.
pub fn occurrence(group: &[Constraint]) -> Occurrence {
    canonical(group, |_| None)
}

/// Like [`occurrence`], but weights are never added up, so each can still be traced to its rule.
pub fn occurrence_for_learning(group: &[Constraint]) -> Occurrence {
    canonical(group, |constraint| (constraint.cost != Cost::HARD).then_some(constraint.rule))
}

fn canonical(group: &[Constraint], tag: impl Fn(&Constraint) -> Option<RuleId>) -> Occurrence {
    let mut uses: IndexMap<WorldVar, Uses, FxBuildHasher> = IndexMap::default();
    let mut shared = Vec::new();
    let mut ties = Vec::<(RuleId, usize)>::new();
    for constraint in group {
        if let (Prop::Is(variable, allowed), None) = (constraint.prop, tag(constraint)) {
            uses.entry(*variable).or_default().own.push((allowed, constraint.cost.weight()));
            continue;
        }
        shared.push(constraint);
        if ties.last().is_none_or(|&(rule, _)| rule != constraint.rule) {
            ties.push((constraint.rule, 0));
        }
        constraint.prop.for_each_atom(&mut |variable, values| {
            ties.last_mut().into_iter().for_each(|(_, atoms)| *atoms += 1);
            let tests = &mut uses.entry(variable).or_default().shared;
            if !tests.contains(&values) {
                tests.push(values);
            }
        });
    }
    let mut variables: IndexMap<_, _, FxBuildHasher> =
        uses.iter().map(|(&variable, uses)| (variable, uses.groups())).collect();
    variables.sort_by(|_, (_, left), _, (_, right)| (Reverse(left.len()), left).cmp(&(Reverse(right.len()), right)));

    let mut constraints = Vec::new();
    for (index, (_, costs)) in variables.values().enumerate() {
        for level in costs.chunk_by(Cost::eq).map(|level| level[0]).filter(|level| level.weight() > 0.0) {
            let others = ValueSet::of(costs.len(), (0..costs.len()).filter(|&group| costs[group] != level));
            constraints.push((Prop::is(WorldVar::new(index), others), level, None));
        }
    }
    let rename = |variable, values: &ValueSet| {
        let (index, _, (groups, _)) = variables.get_full(&variable).expect("every variable was collected");
        let inside = (0..groups.len()).filter(|&group| groups[group].is_subset(values));
        Prop::is(WorldVar::new(index), ValueSet::of(groups.len(), inside))
    };
    constraints
        .extend(shared.iter().map(|constraint| (constraint.prop.map_atoms(&rename), constraint.cost, tag(constraint))));
    constraints.sort_unstable();
    constraints.dedup_by(|next, kept| {
        (next.0 == kept.0 && next.2.or(kept.2).is_none())
            .then(|| kept.1 = Cost::new(kept.1.weight() + next.1.weight()))
            .is_some()
    });

    Occurrence {
        part: Part {
            sizes: variables.values().map(|(groups, _)| groups.len()).collect(),
            learned: constraints.iter().filter_map(|&(.., rule)| rule).collect(),
            constraints: constraints.into_iter().map(|(prop, cost, _)| (prop, cost)).collect(),
        },
        variables: variables.into_iter().map(|(variable, (groups, _))| (variable, groups)).collect(),
        chief_rule: ties.iter().max_by_key(|(_, atoms)| atoms).map_or(group[0].rule, |&(rule, _)| rule),
    }
}
