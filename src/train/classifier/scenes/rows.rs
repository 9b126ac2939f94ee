//! The network's rows for a scene: one for each pair, and then one for each object if anything is predicted of those.
//!
//! Each head reads the rows of its own kind. An object's row is that of its pair with itself, so it gets every input
//! that a pair does, and a few more numbers of its own.
//!
//! A predicted class is a label. All that the network and the baselines know of classes comes through
//! [`Rows::evidence`], which erases it.

use std::borrow::Cow;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::data::scenes::{NO_CLASS, Object, Scene};
use crate::ground::Layout;
use crate::lang::program::{Program, Terms};

#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rows {
    /// The `predict`s of single objects, by index.
    object_heads: Vec<usize>,
    pub is_class_predicted: bool,
}

impl Rows {
    pub fn new(program: &Program) -> Self {
        let heads = 0..program.predicts.len();
        Self {
            object_heads: heads.filter(|&head| program.predicts[head].terms == Terms::All).collect(),
            is_class_predicted: program.predicted_class().is_some(),
        }
    }

    pub fn are_only_pairs(&self) -> bool {
        self.object_heads.is_empty()
    }

    /// The two objects of each row.
    pub fn ends<'a>(&self, scene: &Scene, layout: &'a Layout) -> Cow<'a, [[u32; 2]]> {
        if self.are_only_pairs() {
            return layout.pairs().into();
        }
        layout.pairs().iter().copied().chain((0..scene.objects.len() as u32).map(|object| [object; 2])).collect()
    }

    /// Those that hold the terms of `head`, in order.
    pub fn of_head(&self, layout: &Layout, head: usize) -> Range<usize> {
        let first = if self.object_heads.contains(&head) { layout.pairs().len() } else { 0 };
        first..first + layout.blocks()[head].rows
    }

    /// The objects, without what is to be predicted of them.
    pub fn evidence<'a>(&self, scene: &'a Scene) -> Cow<'a, [Object]> {
        match self.is_class_predicted {
            true => scene.objects.iter().map(|&object| Object { class: NO_CLASS, ..object }).collect(),
            false => scene.objects.as_slice().into(),
        }
    }

    /// The classes of each row's two objects, as far as they are evidence.
    pub fn classes(&self, scene: &Scene, layout: &Layout) -> Vec<[u32; 2]> {
        let objects = self.evidence(scene);
        self.ends(scene, layout).iter().map(|ends| ends.map(|end| objects[end as usize].class)).collect()
    }
}
