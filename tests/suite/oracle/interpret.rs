//! The meaning of a program, straight from the language reference: every binding in every world, in three values.

use super::generate::{Case, Formula, PREDICATES, Quantified};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Truth {
    Known(bool),
    /// With a bit for the last variable of each unknown term that is to blame.
    Unknown(u32),
}

/// Marks a binding that is unknown for the sake of both its own quantifier and an outer one. Kleene's tables do not
/// say whose it is.
const SHARED: u32 = 1 << 31;

impl Truth {
    pub fn not(self) -> Self {
        if let Truth::Known(value) = self { Truth::Known(!value) } else { self }
    }

    pub fn join(self, operator: &str, other: Self) -> Self {
        match operator {
            "and" => Self::count(&[self, other], "==", 2.0),
            "or" => Self::count(&[self, other], ">", 0.0),
            "->" => self.not().join("or", other),
            _ => Self::count(&[self, other], "!=", 1.0),
        }
    }

    pub fn count(items: &[Self], comparison: &str, bound: f64) -> Self {
        let least = items.iter().filter(|&&item| item == Truth::Known(true)).count();
        let most = items.iter().filter(|&&item| item != Truth::Known(false)).count();
        let verdict = |count: usize| compare(count as f64, comparison, bound);
        if (least..=most).all(|count| verdict(count) == verdict(least)) {
            return Truth::Known(verdict(least));
        }
        Truth::Unknown(items.iter().fold(0, |all, item| if let Truth::Unknown(own) = item { all | own } else { all }))
    }

    /// What a binding counts as for the quantifier whose variables start at `first`.
    pub fn settled(self, first: usize, unknown_counts_as: bool) -> Self {
        let Truth::Unknown(owners) = self else { return self };
        let outer = owners & (SHARED | ((1 << first) - 1));
        match outer {
            0 => Truth::Known(unknown_counts_as),
            _ if outer == owners => self,
            _ => Truth::Unknown(SHARED),
        }
    }
}

pub fn compare(left: f64, comparison: &str, right: f64) -> bool {
    match comparison {
        "==" => left == right,
        "!=" => left != right,
        "<" => left < right,
        "<=" => left <= right,
        ">" => left > right,
        _ => left >= right,
    }
}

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

/// For each world, the cost and the number of the instances that it breaks. `None` if a [`SHARED`] unknown matters.
pub fn costs(case: &Case, worlds: &[Vec<usize>]) -> Option<Vec<(f64, usize)>> {
    let mut costs = vec![(0.0, 0); worlds.len()];
    for (weight, formula) in &case.rules {
        for binding in bindings(case, formula, &[]) {
            let is_broken = |world: &Vec<usize>| match truth(case, &formula.body, &binding, world).settled(0, true) {
                Truth::Known(holds) => Some(!holds),
                Truth::Unknown(_) => None,
            };
            let broken: Vec<_> = worlds.iter().map(is_broken).collect::<Option<_>>()?;
            // A weighted instance that evidence alone makes false is dropped.
            if weight.is_none() || broken.contains(&false) {
                for (cost, _) in costs.iter_mut().zip(broken).filter(|(_, is_broken)| *is_broken) {
                    *cost = (cost.0 + weight.unwrap_or(f64::INFINITY), cost.1 + 1);
                }
            }
        }
    }
    Some(costs)
}

fn bindings(case: &Case, quantified: &Quantified, outer: &[usize]) -> Vec<Vec<usize>> {
    let fits = |own: &Vec<usize>| {
        own.iter()
            .zip(&quantified.classes)
            .all(|(&object, class)| class.is_none_or(|class| case.objects[object].class == class))
    };
    let all = tuples(&vec![case.objects.len(); quantified.classes.len()]);
    all.into_iter().filter(fits).map(|own| [outer, &own].concat()).collect()
}

fn truth(case: &Case, formula: &Formula, binding: &[usize], world: &[usize]) -> Truth {
    let find = |&[a, b]: &[usize; 2]| case.pairs.iter().position(|pair| *pair == [binding[a], binding[b]]);
    let pairs = match formula {
        Formula::Relation(pair, _) => vec![pair],
        Formula::SameRelation(left, right) => vec![left, right],
        _ => Vec::new(),
    };
    if let Some(last) = pairs.into_iter().filter(|pair| find(pair).is_none()).flatten().max() {
        return Truth::Unknown(1 << last);
    }
    let row = |pair| find(pair).unwrap();
    let first_red = case.pairs.len() * if case.is_any_of { PREDICATES.len() } else { 1 };
    let recurse = |inner: &Formula| truth(case, inner, binding, world);
    let each = |inner: &Quantified, is_forall: bool| {
        let settled = |binding: Vec<_>| truth(case, &inner.body, &binding, world).settled(inner.first, is_forall);
        bindings(case, inner, binding).into_iter().map(settled).collect::<Vec<_>>()
    };
    Truth::Known(match formula {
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
        Formula::Not(inner) => return recurse(inner).not(),
        Formula::Binary(operator, sides) => return recurse(&sides[0]).join(operator, recurse(&sides[1])),
        Formula::Forall(inner) => {
            let bindings = each(inner, true);
            return Truth::count(&bindings, "==", bindings.len() as f64);
        }
        Formula::Exists(inner) => return Truth::count(&each(inner, false), ">", 0.0),
        Formula::Count(inner, comparison, bound) => {
            return Truth::count(&each(inner, false), comparison, (*bound).into());
        }
        Formula::CountListed(items, comparison, bound) => {
            return Truth::count(&items.iter().map(recurse).collect::<Vec<_>>(), comparison, (*bound).into());
        }
    })
}
