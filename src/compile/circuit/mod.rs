//! Smooth d-DNNF circuits, and the questions that they answer in one pass.
//!
//! Invariant: the children of an `And` share no variable, the two branches of a `Decision` disagree
//! on its variable and mention the same variables, and the root mentions all. [`verify`] checks this.

mod arithmetic;
mod scaled;
mod semiring;
mod triangle;
mod verify;
mod write;

pub use arithmetic::{Arithmetic, Gate};
use num_bigint::BigUint;
pub use scaled::Scaled;
pub use semiring::{Lanes, LogSum, MaxSum, Semiring, Shares};
pub use triangle::Triangle;
pub use verify::{Flaw, verify};
pub use write::Size;

use crate::base::id::id;
use crate::compile::cnf::{Lit, Var};

id!(pub NodeId);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Node<'a> {
    False,
    Literal(Lit),
    /// `v or not v`, which is there only to keep the circuit smooth.
    Free(Var),
    /// With no children, true.
    And(&'a [NodeId]),
    /// The branch in which the variable is true, then the other.
    Decision(Var, &'a [NodeId; 2]),
}

impl<'a> Node<'a> {
    pub fn children(self) -> &'a [NodeId] {
        match self {
            Node::And(children) => children,
            Node::Decision(_, branches) => branches,
            Node::False | Node::Literal(_) | Node::Free(_) => &[],
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Kind {
    False,
    Literal(Lit),
    Free(Var),
    And,
    Decision(Var),
}

/// Children precede parents, and the last node is the root.
#[derive(Clone, Debug)]
pub struct Circuit {
    variable_count: usize,
    kinds: Vec<Kind>,
    /// Node i has the children `starts[i]..starts[i + 1]`.
    starts: Vec<u32>,
    children: Vec<NodeId>,
}

impl Circuit {
    /// A circuit needs at least one [`push`](Self::push) before it is used.
    pub fn new(variable_count: usize) -> Self {
        Self { variable_count, kinds: Vec::new(), starts: vec![0], children: Vec::new() }
    }

    pub fn push(&mut self, node: Node) -> NodeId {
        self.kinds.push(match node {
            Node::False => Kind::False,
            Node::Literal(lit) => Kind::Literal(lit),
            Node::Free(var) => Kind::Free(var),
            Node::And(_) => Kind::And,
            Node::Decision(var, _) => Kind::Decision(var),
        });
        self.children.extend_from_slice(node.children());
        self.starts.push(self.children.len() as u32);
        self.root()
    }

    pub fn variable_count(&self) -> usize {
        self.variable_count
    }

    pub fn node_count(&self) -> usize {
        self.kinds.len()
    }

    pub fn edge_count(&self) -> usize {
        self.children.len()
    }

    pub fn root(&self) -> NodeId {
        NodeId::new(self.kinds.len() - 1)
    }

    pub fn node(&self, id: NodeId) -> Node<'_> {
        let children = &self.children[self.starts[id.index()] as usize..self.starts[id.index() + 1] as usize];
        match self.kinds[id.index()] {
            Kind::False => Node::False,
            Kind::Literal(lit) => Node::Literal(lit),
            Kind::Free(var) => Node::Free(var),
            Kind::And => Node::And(children),
            Kind::Decision(var) => Node::Decision(var, children.try_into().expect("a decision has two branches")),
        }
    }

    pub fn nodes(&self) -> impl ExactSizeIterator<Item = Node<'_>> + DoubleEndedIterator {
        (0..self.kinds.len()).map(|index| self.node(NodeId::new(index)))
    }

    pub fn count_models(&self) -> BigUint {
        Arithmetic::new(self, 0, |_| None).total::<semiring::Count>().into()
    }

    /// The sum, over the models, of the product of their literals' weights, which are listed by [`Lit::index`].
    pub fn weighted_count(&self, weights: &[f64]) -> Scaled {
        let mut values = weights.iter().map(|&weight| Scaled::from(weight)).collect();
        Arithmetic::new(self, weights.len(), |lit| Some(lit.0)).evaluate(&mut values)
    }
}
