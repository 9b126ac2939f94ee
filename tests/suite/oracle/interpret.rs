//! The meaning of a program, straight from the language reference: every binding in every world.

use super::generate::{Case, Formula, PREDICATES, Quantified};

/// The variables are those of the pairs, then `red` of each object, then each uncertain presence.
pub fn variable_sizes(case: &Case) -> Vec<usize> {
    let relations = match case.is_any_of {
        true => vec![2; case.pairs.len() * PREDICATES.len()],
        false => vec![PREDICATES.len() + usize::from(case.has_all_pairs); case.pairs.len()],
    };
    [relations, vec![2; case.objects.len() + uncertain(case).len()]].concat()
}

fn uncertain(case: &Case) -> Vec<usize> {
    (0..case.objects.len()).filter(|&object| ![0.0, 1.0].contains(&case.objects[object].score)).collect()
}

pub fn tuples(sizes: &[usize]) -> Vec<Vec<usize>> {
    sizes.iter().fold(vec![Vec::new()], |tuples, &size| {
        tuples.iter().flat_map(|tuple| (0..size).map(move |value| [tuple.as_slice(), &[value]].concat())).collect()
    })
}

/// For each world, the cost and the number of the instances that it breaks.
pub fn costs(case: &Case, worlds: &[Vec<usize>]) -> Vec<(f64, usize)> {
    let mut costs = vec![(0.0, 0); worlds.len()];
    for (weight, formula) in &case.rules {
        for binding in bindings(case, formula, &[]) {
            let broken: Vec<_> = worlds.iter().map(|world| !holds(case, &formula.body, &binding, world)).collect();
            // A weighted instance that evidence alone makes false is dropped.
            if weight.is_none() || broken.contains(&false) {
                for (cost, _) in costs.iter_mut().zip(broken).filter(|(_, is_broken)| *is_broken) {
                    *cost = (cost.0 + weight.unwrap_or(f64::INFINITY), cost.1 + 1);
                }
            }
        }
    }
    costs
}

fn bindings(case: &Case, quantified: &Quantified, outer: &[usize]) -> Vec<Vec<usize>> {
    let fits = |own: &Vec<usize>| {
        own.iter()
            .zip(&quantified.classes)
            .all(|(&object, class)| class.is_none_or(|class| case.objects[object].class == class))
    };
    let all = tuples(&vec![case.objects.len(); quantified.classes.len()])
        .into_iter()
        .filter(fits)
        .map(|own| [outer, &own].concat());
    all.filter(|binding| reads_only_known_terms(case, &quantified.body, binding)).collect()
}

fn reads_only_known_terms(case: &Case, formula: &Formula, binding: &[usize]) -> bool {
    let is_known = |&[a, b]: &[usize; 2]| a.max(b) >= binding.len() || case.pairs.contains(&[binding[a], binding[b]]);
    let recurse = |inner: &Formula| reads_only_known_terms(case, inner, binding);
    match formula {
        Formula::Relation(pair, _) => is_known(pair),
        Formula::SameRelation(left, right) => is_known(left) && is_known(right),
        Formula::Not(inner) => recurse(inner),
        Formula::Binary(_, sides) => sides.iter().all(recurse),
        Formula::CountListed(items, ..) => items.iter().all(recurse),
        Formula::Forall(inner) | Formula::Exists(inner) | Formula::Count(inner, ..) => recurse(&inner.body),
        _ => true,
    }
}

fn holds(case: &Case, formula: &Formula, binding: &[usize], world: &[usize]) -> bool {
    let row = |&[a, b]: &[usize; 2]| case.pairs.iter().position(|pair| *pair == [binding[a], binding[b]]).unwrap();
    let first_red = case.pairs.len() * if case.is_any_of { PREDICATES.len() } else { 1 };
    let recurse = |inner: &Formula| holds(case, inner, binding, world);
    let each = |inner: &Quantified| {
        bindings(case, inner, binding)
            .iter()
            .map(|binding| holds(case, &inner.body, binding, world))
            .collect::<Vec<_>>()
    };
    let compare = |truths: Vec<bool>, comparison: &str, bound: i32| {
        let count = truths.iter().filter(|&&truth| truth).count() as i32;
        match comparison {
            "==" => count == bound,
            "!=" => count != bound,
            "<" => count < bound,
            "<=" => count <= bound,
            ">" => count > bound,
            _ => count >= bound,
        }
    };
    match formula {
        Formula::Relation(pair, values) if case.is_any_of => {
            values.iter().any(|value| world[row(pair) * PREDICATES.len() + value] == 1)
        }
        Formula::Relation(pair, values) => values.contains(&world[row(pair)]),
        Formula::SameRelation(left, right) => world[row(left)] == world[row(right)],
        Formula::Red(a) => world[first_red + binding[*a]] == 1,
        Formula::Present(a) => match uncertain(case).iter().position(|&object| object == binding[*a]) {
            Some(at) => world[first_red + case.objects.len() + at] == 1,
            None => case.objects[binding[*a]].score == 1.0,
        },
        Formula::Class(a, class) => case.objects[binding[*a]].class == *class,
        Formula::Equal([a, b]) => binding[*a] == binding[*b],
        Formula::LeftOf([a, b]) => case.objects[binding[*a]].left < case.objects[binding[*b]].left,
        Formula::Not(inner) => !recurse(inner),
        Formula::Binary(operator, sides) => match (*operator, recurse(&sides[0]), recurse(&sides[1])) {
            ("and", left, right) => left && right,
            ("or", left, right) => left || right,
            ("->", left, right) => !left || right,
            (_, left, right) => left == right,
        },
        Formula::Forall(inner) => !each(inner).contains(&false),
        Formula::Exists(inner) => each(inner).contains(&true),
        Formula::Count(inner, comparison, bound) => compare(each(inner), comparison, *bound),
        Formula::CountListed(items, comparison, bound) => {
            compare(items.iter().map(recurse).collect(), comparison, *bound)
        }
    }
}
