//! Labels that imply their parents.

use petgraph::algo::toposort;
use petgraph::graph::DiGraph;
use serde::{Deserialize, Serialize};

use crate::base::values::ValueSet;
use crate::data::Labels;

/// What the top labels of a DAG hang from. It holds for every row, so it is no label.
const ROOT: &str = "root";

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hierarchy {
    pub labels: Labels,
    parents: Vec<Vec<u32>>,
}

impl Hierarchy {
    /// `items` are the paths of a tree (`1/1/2`), or the `parent/child` edges of a DAG under `root`.
    pub fn parse(items: &[&str]) -> Result<Self, String> {
        let mut hierarchy = Self { labels: Labels::default(), parents: Vec::new() };
        let items = || items.iter().copied().filter(|item| !item.is_empty() && *item != ROOT);
        let is_dag =
            items().any(|item| item.starts_with("root/")) && items().all(|item| item.matches('/').count() == 1);
        for item in items() {
            let chain: Vec<_> = match item.split_once('/') {
                Some((parent, child)) if is_dag => vec![parent, child],
                _ => item.match_indices('/').map(|(end, _)| &item[..end]).chain([item]).collect(),
            };
            let chain: Vec<_> = chain
                .into_iter()
                .filter(|&name| name != ROOT)
                .map(|name| hierarchy.labels.push(name).unwrap_or_else(|known| known))
                .collect();
            hierarchy.parents.resize(hierarchy.labels.len(), Vec::new());
            for link in chain.windows(2) {
                let parents = &mut hierarchy.parents[link[1] as usize];
                parents.extend(Some(link[0]).filter(|parent| !parents.contains(parent)));
            }
        }
        let edges = (0..)
            .zip(&hierarchy.parents)
            .flat_map(|(child, parents)| parents.iter().map(move |&parent| (child, parent)));
        match toposort(&DiGraph::<(), ()>::from_edges(edges), None) {
            Err(cycle) => {
                Err(format!("the label `{}` is its own ancestor", &hierarchy.labels[cycle.node_id().index() as u32]))
            }
            Ok(_) => Ok(hierarchy),
        }
    }

    pub fn parents(&self, child: u32) -> &[u32] {
        self.parents.get(child as usize).map_or(&[], Vec::as_slice)
    }

    /// Whether a saved hierarchy refers only to its own labels.
    pub fn is_coherent(&self) -> bool {
        self.parents.iter().flatten().all(|&parent| (parent as usize) < self.labels.len())
    }

    /// The labels of a class cell such as `1/2@3`, with their ancestors. Fails with an unknown one.
    pub fn implied<'a>(&self, cell: &'a str) -> Result<ValueSet, &'a str> {
        let names = cell.split('@').map(str::trim).filter(|name| !name.is_empty() && *name != ROOT);
        let mut pending = names.map(|name| self.labels.exact(name).ok_or(name)).collect::<Result<Vec<_>, _>>()?;
        let mut implied = ValueSet::of(self.labels.len(), []);
        while let Some(label) = pending.pop() {
            if !implied.contains(label as usize) {
                implied.insert(label as usize);
                pending.extend(self.parents(label));
            }
        }
        Ok(implied)
    }
}
