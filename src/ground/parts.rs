//! Splits an example's instances into independent parts, each in a canonical form.
//!
//! A part speaks of numbered variables and of groups of values that no constraint tells apart, so
//! one part serves many examples. The form is a heuristic and parts are compared whole: missing a
//! symmetry costs a second compilation, never a wrong answer.

use std::cmp::{Ordering, Reverse};
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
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

    /// How many inputs its circuit has: one for each value group, and one for each weighted constraint.
    pub fn input_count(&self) -> usize {
        self.sizes.iter().sum::<usize>() + self.soft_constraints().count()
    }

    /// The written weight of each weighted constraint.
    pub fn penalties(&self) -> Vec<f64> {
        self.soft_constraints().map(|(_, cost)| cost.weight()).collect()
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
#[derive(Default, PartialEq)]
struct Uses<'a> {
    /// Constraints on it alone, with their weights.
    own: Vec<(&'a ValueSet, f64)>,
    /// The tests of it in constraints on several variables.
    shared: Vec<&'a ValueSet>,
}

/// Up to this many groups, trying each is quicker than looking values up.
const FEW_GROUPS: usize = 8;

/// The groups of a variable's values that behave alike, cheapest first.
#[derive(Clone)]
struct Grouping {
    groups: Vec<ValueSet>,
    costs: Vec<Cost>,
    /// Empty if there are few groups.
    group_of_value: Vec<u32>,
}

impl Uses<'_> {
    fn grouping(&self) -> Grouping {
        // Among a few tests, repeats cost less than finding them.
        let distinct: Vec<_>;
        let mut shared = &self.shared;
        if shared.len() > 16 {
            distinct = IndexSet::<_, FxBuildHasher>::from_iter(shared.iter().copied()).into_iter().collect();
            shared = &distinct;
        }
        let tests = || self.own.iter().map(|&(values, _)| values).chain(shared.iter().copied());
        let size = tests().next().map_or(0, ValueSet::size);
        let mut cells = vec![ValueSet::full(size)];
        tests().for_each(|values| refine(&mut cells, values));
        let cost = |cell: &ValueSet| {
            let broken = self.own.iter().filter(|(allowed, _)| !cell.is_subset(allowed));
            Cost::new(broken.fold(0.0, |sum, (_, weight)| sum + weight))
        };
        let mut cells: Vec<_> = cells.into_iter().map(|cell| (cost(&cell), cell)).collect();
        let compare = |left: &(Cost, ValueSet), right: &(Cost, ValueSet)| {
            let mut answers = shared.iter().map(|values| left.1.is_subset(values).cmp(&right.1.is_subset(values)));
            left.0.cmp(&right.0).then_with(|| answers.find(|order| order.is_ne()).unwrap_or(Ordering::Equal))
        };
        cells.sort_by(compare);
        cells.dedup_by(|next, kept| compare(next, kept).is_eq().then(|| kept.1.add(&next.1)).is_some());
        let (costs, groups): (Vec<_>, Vec<_>) = cells.into_iter().unzip();
        let mut group_of_value = Vec::new();
        if groups.len() > FEW_GROUPS {
            group_of_value.resize(size, 0);
            (0..).zip(&groups).for_each(|(group, cell)| cell.iter().for_each(|value| group_of_value[value] = group));
        }
        Grouping { groups, costs, group_of_value }
    }
}

impl Grouping {
    /// The groups that make up `values`.
    fn of(&self, values: &ValueSet) -> ValueSet {
        let count = self.groups.len();
        if count <= FEW_GROUPS {
            return ValueSet::of(count, (0..count).filter(|&group| self.groups[group].is_subset(values)));
        }
        if 2 * values.len() > values.size() {
            return self.of(&values.clone().complement()).complement();
        }
        ValueSet::of(count, values.iter().map(|value| self.group_of_value[value] as usize))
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
            uses.entry(variable).or_default().shared.push(values);
        });
    }
    // Along a chain, each variable is used like the one before.
    let mut variables = IndexMap::<_, Rc<Grouping>, FxBuildHasher>::with_capacity_and_hasher(uses.len(), FxBuildHasher);
    for (index, (&variable, own)) in uses.iter().enumerate() {
        let alike = index.checked_sub(1).filter(|&previous| uses[previous] == *own);
        variables.insert(variable, alike.map_or_else(|| Rc::new(own.grouping()), |alike| variables[alike].clone()));
    }
    variables.sort_by(|_, left, _, right| {
        (Reverse(left.costs.len()), &left.costs).cmp(&(Reverse(right.costs.len()), &right.costs))
    });

    let mut constraints = Vec::new();
    for (index, costs) in variables.values().map(|grouping| &grouping.costs).enumerate() {
        for level in costs.chunk_by(Cost::eq).map(|level| level[0]).filter(|level| level.weight() > 0.0) {
            let others = ValueSet::of(costs.len(), (0..costs.len()).filter(|&group| costs[group] != level));
            constraints.push((Prop::is(WorldVar::new(index), others), level, None));
        }
    }
    let rename = |variable, values: &ValueSet| {
        let (index, _, grouping) = variables.get_full(&variable).expect("every variable was collected");
        Prop::is(WorldVar::new(index), grouping.of(values))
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
            sizes: variables.values().map(|grouping| grouping.groups.len()).collect(),
            learned: constraints.iter().filter_map(|&(.., rule)| rule).collect(),
            constraints: constraints.into_iter().map(|(prop, cost, _)| (prop, cost)).collect(),
        },
        variables: variables.into_iter().map(|(variable, it)| (variable, Rc::unwrap_or_clone(it).groups)).collect(),
        chief_rule: ties.iter().max_by_key(|(_, atoms)| atoms).map_or(group[0].rule, |&(rule, _)| rule),
    }
}
