//! The order in which counters read their inputs.
//!
//! A counter is a chain, and its circuit must remember a count wherever the chain is cut. Counters that meet in
//! one shared order lie like the wires of a grid, which few cuts take apart. In any other order they tangle.

use petgraph::unionfind::UnionFind;

use crate::ground::{Part, Prop};

/// Constraints on this many variables or fewer tie them into a knot, which a counter should pass only once.
const KNOT_SIZE: usize = 4;

/// Whether "at least `wanted`" is neither an `and` nor an `or`.
pub fn is_counter(wanted: usize, items: &[Prop]) -> bool {
    1 < wanted && wanted < items.len()
}

/// A place for each variable, or `None` if no wide constraint counts.
pub fn ranks(part: &Part) -> Option<Vec<usize>> {
    part.constraints.iter().find(|(prop, _)| counts(prop))?;
    let mut knots = UnionFind::new(part.sizes.len());
    let mut wires = Vec::new();
    for (prop, _) in &part.constraints {
        let variables: Vec<_> = prop.scope().iter().map(|variable| variable.index()).collect();
        if variables.len() <= KNOT_SIZE {
            variables.iter().for_each(|&variable| _ = knots.union(variables[0], variable));
        } else if counts(prop) {
            wires.push(variables);
        }
    }
    wires.first()?;
    let (knots, mut crossings) = (knots.into_labeling(), vec![Vec::new(); part.sizes.len()]);
    for (wire, variables) in wires.iter().enumerate() {
        for &variable in variables {
            let crossing = &mut crossings[knots[variable]];
            crossing.extend((crossing.last() != Some(&wire)).then_some(wire));
        }
    }
    // The knots of one wire alone lie at its end, out of the others' way.
    let mut order: Vec<_> = (0..part.sizes.len()).collect();
    order.sort_by_key(|&variable| (crossings[knots[variable]].len() < 2, &crossings[knots[variable]], knots[variable]));
    let mut ranks = vec![0; order.len()];
    order.into_iter().enumerate().for_each(|(rank, variable)| ranks[variable] = rank);
    Some(ranks)
}

fn counts(prop: &Prop) -> bool {
    let mut found = false;
    prop.for_each_node(&mut |node| found |= matches!(node, Prop::AtLeast(wanted, items) if is_counter(*wanted, items)));
    found
}
