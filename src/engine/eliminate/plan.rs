//! The order in which a part's variables are summed out, and what that will cost. It reads scopes only.

use std::cmp::Reverse;

use rustc_hash::FxHashSet;

use super::gates::ZERO;
use super::table::{Condition, Sizes};
use crate::compile::Budget;
use crate::compile::elimination::eliminate;
use crate::ground::{Cost, Part, Prop, WorldVar};

/// With fewer variables, search is as quick and its circuit as small.
const FEWEST_VARIABLES: usize = 3;
const MOST_NEIGHBOURS: usize = 30;
const LARGEST_TABLE: usize = 1 << 23;

/// A step is narrow if it has at most this many variables and this many counters, or at most this many entries.
const NARROW_SCOPE: usize = 3;
const NARROW_COUNTERS: usize = 4;
const NARROW_TABLE: usize = 1024;

/// What one entry of a table costs, in the units of a [`Budget`]. A step of a triangle is charged one of effort.
pub const ENTRY_EFFORT: u64 = 10;
const ENTRY_BYTES: usize = 32;
/// How many steps of a triangle take as long as one entry.
const STEPS_AN_ENTRY: usize = 32;

pub struct Plan {
    /// Of each constraint, with its scope in the order of the steps' scopes.
    pub conditions: Vec<Condition>,
    /// For each step, the variables of its table: the later one is summed out, the earlier it stands.
    pub scopes: Vec<Vec<WorldVar>>,
    /// The variables that no step sums out, in the three groups of a triangle.
    pub core: Option<[Vec<WorldVar>; 3]>,
    /// Whether every step is narrow.
    pub is_narrow: bool,
    /// The work in all, as a number of entries.
    pub entries: usize,
}

impl Plan {
    /// `None` if the part is better left to clauses, or its tables would not fit the budget.
    pub fn new(part: &Part, budget: Budget) -> Option<Self> {
        Self::with_counters(part, part.sizes.len(), budget)
    }

    /// The variables from `first_counter` on are counters.
    pub fn with_counters(part: &Part, first_counter: usize, budget: Budget) -> Option<Self> {
        // Clauses lose nothing on variables of two values.
        (part.sizes.len() >= FEWEST_VARIABLES && part.sizes.iter().any(|&size| size > 2)).then_some(())?;
        let sizes = Sizes(&part.sizes);
        let mut conditions = conditions(part)?;
        let mut scopes = scopes(part.sizes.len(), &conditions)?;
        let mut turns = vec![0; scopes.len()];
        scopes.iter().enumerate().for_each(|(turn, scope)| turns[scope[0].index()] = turn);
        let latest_first = |scope: &mut Vec<WorldVar>| scope.sort_by_key(|it| Reverse(turns[it.index()]));
        scopes.iter_mut().chain(conditions.iter_mut().map(|it| &mut it.scope)).for_each(latest_first);
        conditions.sort_by(|left, right| left.scope.cmp(&right.scope));

        let entries = |steps: &[Vec<_>]| steps.iter().map(|scope| sizes.worlds(scope)).fold(0, usize::saturating_add);
        let is_narrow = |scope: &Vec<WorldVar>| {
            let counters = scope.iter().filter(|variable| variable.index() >= first_counter).count();
            scope.len() - counters <= NARROW_SCOPE && counters <= NARROW_COUNTERS || sizes.worlds(scope) <= NARROW_TABLE
        };
        let narrow_count = scopes.iter().take_while(|scope| is_narrow(scope)).count();
        let (narrow, wide) = scopes.split_at(narrow_count);
        // A triangle takes only factors of one or two variables.
        let is_left = |scope: &&[WorldVar]| scope.iter().all(|it| turns[it.index()] >= narrow_count);
        let results = narrow.iter().map(|scope| &scope[..scope.len() - 1]);
        let is_pairwise =
            results.chain(conditions.iter().map(|it| &it.scope[..])).filter(is_left).all(|it| it.len() <= 2);
        let core = (is_pairwise && !wide.is_empty()).then(|| groups(wide, sizes)).flatten();
        let core = core.filter(|(_, worlds, sides)| {
            *worlds as u64 <= budget.effort && sides.saturating_add(worlds / STEPS_AN_ENTRY) < entries(wide)
        });

        let (wide_entries, core_entries) =
            core.as_ref().map_or((entries(wide), 0), |&(_, worlds, sides)| (sides, worlds / STEPS_AN_ENTRY));
        // Narrow steps mostly repeat, so they are charged as they are made.
        (wide_entries as u64 <= budget.effort / ENTRY_EFFORT && wide_entries <= budget.bytes / ENTRY_BYTES)
            .then_some(())?;
        let entries = entries(narrow).saturating_add(wide_entries + core_entries);
        if core.is_some() {
            scopes.truncate(narrow_count);
        }
        scopes.iter().all(|scope| sizes.worlds(scope) <= LARGEST_TABLE).then_some(())?;
        let is_narrow = scopes.len() == narrow_count;
        Some(Self { conditions, scopes, core: core.map(|(groups, ..)| groups), is_narrow, entries })
    }
}

/// `None` if a constraint is too wide for any table.
fn conditions(part: &Part) -> Option<Vec<Condition>> {
    let mut penalties = part.sizes.iter().sum::<usize>() as u32..;
    let condition = |(prop, cost): &(Prop, Cost)| {
        let scope = prop.scope();
        (scope.len() <= MOST_NEIGHBOURS && Sizes(&part.sizes).worlds(&scope) <= LARGEST_TABLE).then_some(())?;
        let breach = if *cost == Cost::HARD { ZERO } else { penalties.next()? };
        Some(Condition { scope, prop: prop.clone(), breach })
    };
    part.constraints.iter().map(condition).collect()
}

/// In the order of elimination, each variable followed by its neighbours at that moment.
fn scopes(variable_count: usize, conditions: &[Condition]) -> Option<Vec<Vec<WorldVar>>> {
    let mut graph = vec![FxHashSet::default(); variable_count];
    for Condition { scope, .. } in conditions {
        for variable in scope {
            graph[variable.index()].extend(scope.iter().filter(|&other| other != variable).map(|other| other.0));
        }
    }
    let order = eliminate(&mut graph, MOST_NEIGHBOURS, &mut 0);
    let scope =
        |(variable, neighbours): (u32, Vec<u32>)| [variable].into_iter().chain(neighbours).map(WorldVar).collect();
    (order.len() == variable_count).then(|| order.into_iter().map(scope).collect())
}

/// Deals the variables of some steps into three groups with about as many worlds each. Also gives the worlds of all
/// together, and the entries of the triangle's sides.
fn groups(steps: &[Vec<WorldVar>], sizes: Sizes) -> Option<([Vec<WorldVar>; 3], usize, usize)> {
    let mut variables: Vec<_> = steps.iter().filter_map(|scope| scope.last().copied()).collect();
    let worlds = Some(sizes.worlds(&variables)).filter(|&worlds| worlds < usize::MAX / 3)?;
    variables.sort_by_key(|&variable| Reverse(sizes.of(variable)));
    let mut groups: [Vec<_>; 3] = Default::default();
    for variable in variables {
        groups.iter_mut().min_by_key(|group| sizes.worlds(group))?.push(variable);
    }
    let sides = groups.iter().map(|group| worlds / sizes.worlds(group)).sum();
    Some((groups, worlds, sides))
}
