//! Shrinks a finished circuit by sharing what repeats in it.
//!
//! Different branches tend to imply the same literals and reach the same components. With each
//! conjunction's children sorted by how common they are, such repeats become common prefixes, and
//! each prefix that saves edges becomes a node of its own.

use std::cmp::Reverse;

use rustc_hash::FxHashMap;

use crate::compile::circuit::{Circuit, Node, NodeId};

/// A prefix of some conjunctions' sorted children.
#[derive(Clone, Copy)]
struct Prefix {
    shorter: u32,
    last: NodeId,
    /// The longer prefixes and whole conjunctions that continue it.
    continuations: u32,
    node: Option<NodeId>,
}

const EMPTY: u32 = 0;

pub fn share(circuit: &Circuit) -> Circuit {
    let mut uses = vec![0_u32; circuit.node_count()];
    // Decision-DNNF readers expect to find a branch's own literal among its direct children.
    let mut own_literals = vec![None; circuit.node_count()];
    uses[circuit.root().index()] = 1;
    for (index, node) in circuit.nodes().enumerate().rev() {
        if uses[index] > 0 {
            node.children().iter().for_each(|child| uses[child.index()] += 1);
            if let Node::Decision(var, branches) = node {
                for (branch, sign) in branches.iter().zip([true, false]) {
                    own_literals[branch.index()] = circuit
                        .node(*branch)
                        .children()
                        .iter()
                        .copied()
                        .find(|&child| circuit.node(child) == Node::Literal(var.lit(sign)));
                }
            }
        }
    }

    let mut prefixes = vec![Prefix { shorter: EMPTY, last: circuit.root(), continuations: 0, node: None }];
    let mut longer = FxHashMap::default();
    let mut sorted = Vec::new();
    // For each conjunction, the prefixes that are all its free variables, and all its other children.
    let mut ends = vec![[EMPTY; 2]; circuit.node_count()];
    for (index, node) in circuit.nodes().enumerate().filter(|&(index, _)| uses[index] > 0) {
        let Node::And(children) = node else { continue };
        sorted.clear();
        sorted.extend(children.iter().copied().filter(|&child| Some(child) != own_literals[index]));
        sorted.sort_unstable_by_key(|child| (Reverse(uses[child.index()]), *child));
        for &last in &sorted {
            let end = &mut ends[index][usize::from(matches!(circuit.node(last), Node::Free(_)))];
            *end = *longer.entry((*end, last)).or_insert_with(|| {
                prefixes[*end as usize].continuations += 1;
                prefixes.push(Prefix { shorter: *end, last, continuations: 0, node: None });
                prefixes.len() as u32 - 1
            });
        }
        ends[index].iter().for_each(|&end| prefixes[end as usize].continuations += 1);
    }

    let (mut shared, mut renamed) = (Circuit::new(circuit.variable_count()), vec![NodeId(0); circuit.node_count()]);
    let mut children = Vec::new();
    let mut path = Vec::new();
    for (index, node) in circuit.nodes().enumerate().filter(|&(index, _)| uses[index] > 0) {
        renamed[index] = match node {
            Node::Decision(var, branches) => {
                shared.push(Node::Decision(var, &branches.map(|branch| renamed[branch.index()])))
            }
            Node::And(_) => {
                children.clear();
                children.extend(own_literals[index].map(|literal| renamed[literal.index()]));
                for mut at in ends[index] {
                    while at != EMPTY && prefixes[at as usize].node.is_none() {
                        path.push(at as usize);
                        at = prefixes[at as usize].shorter;
                    }
                    let start = children.len();
                    children.extend(prefixes[at as usize].node);
                    while let Some(prefix) = path.pop().map(|at| &mut prefixes[at]) {
                        children.push(renamed[prefix.last.index()]);
                        let length = children.len() - start;
                        if length * prefix.continuations as usize > length + prefix.continuations as usize {
                            prefix.node = Some(shared.push(Node::And(&children[start..])));
                            children.truncate(start);
                            children.extend(prefix.node);
                        }
                    }
                }
                shared.push(Node::And(&children))
            }
            leaf => shared.push(leaf),
        };
    }
    shared
}
