//! Circuits in c2d's `.nnf` format, and for Graphviz.

use std::io::{self, Write};

use super::{Circuit, Node};
use crate::compile::cnf::{Lit, Var};

/// The size of a circuit as `.nnf` has it, where each free variable is an OR of two literals.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
pub struct Size {
    pub nodes: usize,
    pub edges: usize,
    /// Without what is there only for smoothness.
    pub unsmoothed_edges: usize,
}

impl Circuit {
    pub fn size(&self) -> Size {
        let mut is_smoothing = Vec::with_capacity(self.node_count());
        let mut free = 0;
        let mut smoothing = 0;
        for node in self.nodes() {
            let own = node.children().iter().filter(|child| is_smoothing[child.index()]).count();
            is_smoothing.push(matches!(node, Node::Free(_)) || own > 0 && own == node.children().len());
            free += usize::from(matches!(node, Node::Free(_)));
            smoothing += own;
        }
        Size {
            nodes: self.node_count() + 2 * free,
            edges: self.edge_count() + 2 * free,
            unsmoothed_edges: self.edge_count() - smoothing,
        }
    }

    pub fn write_nnf(&self, output: &mut impl Write) -> io::Result<()> {
        let Size { nodes, edges, .. } = self.size();
        writeln!(output, "nnf {nodes} {edges} {}", self.variable_count)?;
        let mut digits = itoa::Buffer::new();
        let mut write = |letter: &[u8], numbers: &mut dyn Iterator<Item = i64>| {
            output.write_all(letter)?;
            for number in numbers {
                output.write_all(b" ")?;
                output.write_all(digits.format(number).as_bytes())?;
            }
            output.write_all(b"\n")
        };
        let number = |var: Var| i64::from(var.0) + 1;
        // The line of each node, which is not its index because a free variable takes three.
        let mut lines: Vec<i64> = Vec::with_capacity(self.node_count());
        for node in self.nodes() {
            let next = lines.last().map_or(0, |last| last + 1);
            let children = node.children().iter().map(|child| lines[child.index()]);
            match node {
                Node::False => write(b"O", &mut [0, 0].into_iter())?,
                Node::Literal(lit) => write(b"L", &mut [lit.to_dimacs().into()].into_iter())?,
                Node::And(all) => write(b"A", &mut [all.len() as i64].into_iter().chain(children))?,
                Node::Decision(var, _) => write(b"O", &mut [number(var), 2].into_iter().chain(children))?,
                Node::Free(var) => {
                    write(b"L", &mut [number(var)].into_iter())?;
                    write(b"L", &mut [-number(var)].into_iter())?;
                    write(b"O", &mut [number(var), 2, next, next + 1].into_iter())?;
                }
            }
            lines.push(if matches!(node, Node::Free(_)) { next + 2 } else { next });
        }
        Ok(())
    }

    /// Variables beyond `names` are shown by number.
    pub fn write_dot(&self, names: &[String], output: &mut impl Write) -> io::Result<()> {
        // Graphviz would read a backslash or an ampersand in a name as markup.
        let escape = |name: &String| {
            name.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;").replace(char::is_control, " ")
        };
        let name = |var: Var| names.get(var.index()).map_or_else(|| format!("x{}", var.0 + 1), escape);
        let literal = |lit: Lit| format!("{}{}", if lit.is_positive() { "" } else { "not " }, name(lit.var()));
        writeln!(output, "digraph circuit {{")?;
        for (index, node) in self.nodes().enumerate() {
            let (label, style) = match node {
                Node::False => ("false".to_owned(), "shape=box"),
                Node::And([]) => ("true".to_owned(), "shape=box"),
                Node::Literal(lit) => (literal(lit), "shape=box"),
                Node::Free(var) => (format!("{} is free", name(var)), "shape=box, style=dashed"),
                Node::And(_) => ("and".to_owned(), "shape=circle"),
                Node::Decision(var, _) => (format!("or: {}?", name(var)), "shape=ellipse"),
            };
            writeln!(output, "  n{index} [label=\"{label}\", {style}];")?;
            node.children().iter().try_for_each(|child| writeln!(output, "  n{index} -> n{};", child.0))?;
        }
        writeln!(output, "}}")
    }
}
