//! Checks a circuit's invariants without trusting whatever built it.

use super::{Circuit, Node, NodeId};
use crate::base::values::ValueSet;
use crate::compile::cnf::Lit;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flaw {
    /// A child does not precede its parent, or a variable is out of range.
    Malformed(NodeId),
    /// Two children of an `And` share a variable.
    NotDecomposable(NodeId),
    /// The branches of a decision do not each assert their side of its variable.
    NotDeterministic(NodeId),
    /// The branches of a decision mention different variables, or the root omits some.
    NotSmooth(NodeId),
}

pub fn verify(circuit: &Circuit) -> Result<(), Flaw> {
    let size = circuit.variable_count();
    let mut parents_left = vec![0_u32; circuit.node_count()];
    for (index, node) in circuit.nodes().enumerate() {
        if node.children().iter().any(|child| child.index() >= index)
            || own_variable(node).is_some_and(|var| var >= size)
        {
            return Err(Flaw::Malformed(NodeId::new(index)));
        }
        node.children().iter().for_each(|child| parents_left[child.index()] += 1);
    }
    // The variables under each gate, dropped once its last parent is done. Leaves need no set.
    let mut mentioned: Vec<Option<Box<ValueSet>>> = vec![None; circuit.node_count()];
    for (index, node) in circuit.nodes().enumerate() {
        let id = NodeId::new(index);
        let union = |children: &[NodeId]| {
            let mut union = ValueSet::of(size, []);
            for &child in children {
                match (&mentioned[child.index()], own_variable(circuit.node(child))) {
                    (Some(more), _) if !union.intersects(more) => union.add(more),
                    (None, Some(var)) if !union.contains(var) => union.insert(var),
                    (None, None) => {}
                    _ => return Err(Flaw::NotDecomposable(id)),
                }
            }
            Ok(union)
        };
        let variables = match node {
            Node::And(children) => union(children)?,
            Node::Decision(var, &[high, low]) => {
                if !asserts(circuit, high, var.lit(true)) || !asserts(circuit, low, var.lit(false)) {
                    return Err(Flaw::NotDeterministic(id));
                }
                Some(union(&[high])?)
                    .filter(|variables| Ok(variables) == union(&[low]).as_ref())
                    .ok_or(Flaw::NotSmooth(id))?
            }
            _ if id == circuit.root() => union(&[id])?,
            _ => continue,
        };
        if id == circuit.root() && node != Node::False && !variables.is_full() {
            return Err(Flaw::NotSmooth(id));
        }
        mentioned[index] = Some(Box::new(variables));
        for child in node.children() {
            parents_left[child.index()] -= 1;
            if parents_left[child.index()] == 0 {
                mentioned[child.index()] = None;
            }
        }
    }
    Ok(())
}

fn own_variable(node: Node) -> Option<usize> {
    match node {
        Node::Literal(lit) => Some(lit.var().index()),
        Node::Free(var) | Node::Decision(var, _) => Some(var.index()),
        Node::False | Node::And(_) => None,
    }
}

/// Whether `lit` is among the conjuncts of `branch`, at any depth.
fn asserts(circuit: &Circuit, branch: NodeId, lit: Lit) -> bool {
    let mut pending = std::collections::VecDeque::from([branch]);
    while let Some(id) = pending.pop_front() {
        match circuit.node(id) {
            Node::Literal(found) if found == lit => return true,
            Node::And(children) => pending.extend(children),
            _ => {}
        }
    }
    false
}
