//! Formulas as graphs of leaves, ANDs and ORs.

use crate::compile::circuit::{Arithmetic, Gate};
use crate::nn::sparse::Rows;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Leaf,
    And,
    Or,
    Global,
}

/// A node, by its kind and its place among the nodes of that kind.
pub type Node = (Kind, usize);

/// Any number of formulas, each with a global node joined to all its nodes.
#[derive(Default)]
pub struct Graph {
    pub(super) counts: [usize; 4],
    /// Each AND and OR with its children, which come before it.
    pub(super) gates: Vec<(Node, Vec<Node>)>,
    pub(super) global_edges: Vec<(Node, Node)>,
    pub(super) roots: Vec<Node>,
    /// Each leaf as a weighted sum of words.
    pub words: Rows,
    /// The nodes of the formula being built.
    open: Vec<Node>,
}

impl Graph {
    pub fn leaf(&mut self, words: impl IntoIterator<Item = (usize, f32)>) -> Node {
        self.words.push(words);
        self.add(Kind::Leaf)
    }

    pub fn gate(&mut self, kind: Kind, children: Vec<Node>) -> Node {
        let node = self.add(kind);
        self.gates.push((node, children));
        node
    }

    /// Returns the root. `leaf` is asked once for each input that is used.
    pub fn circuit(&mut self, circuit: &Arithmetic, mut leaf: impl FnMut(&mut Self, usize) -> Node) -> Node {
        let mut nodes = vec![None; circuit.input_count()];
        for (gate, operands) in circuit.plain().gates() {
            let child = |&operand: &u32| *nodes[operand as usize].get_or_insert_with(|| leaf(self, operand as usize));
            let children = operands.iter().map(child).collect();
            nodes.push(Some(self.gate(if gate == Gate::Sum { Kind::Or } else { Kind::And }, children)));
        }
        nodes.pop().flatten().expect("a circuit has a gate")
    }

    /// Ends a formula: everything added since the last one, with the latest node as its root.
    pub fn close(&mut self) {
        self.roots.extend(self.open.last());
        let global = self.add(Kind::Global);
        self.global_edges.extend(self.open.drain(..).filter(|&node| node != global).map(|node| (global, node)));
    }

    /// A whole formula that is the AND of `leaves`.
    pub fn close_assignment(&mut self, leaves: Vec<Node>) {
        self.gate(Kind::And, leaves);
        self.close();
    }

    pub fn leaf_count(&self) -> usize {
        self.counts[Kind::Leaf as usize]
    }

    /// Rows are sorted by kind, so that each kind's weights apply to one slice.
    pub(super) fn row(&self, (kind, place): Node) -> usize {
        self.counts[..kind as usize].iter().sum::<usize>() + place
    }

    fn add(&mut self, kind: Kind) -> Node {
        let node = (kind, self.counts[kind as usize]);
        self.counts[kind as usize] += 1;
        self.open.push(node);
        node
    }
}
