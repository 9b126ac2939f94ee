//! Worlds of a part and what they cost, which is what embedders are trained on.

use rand::RngExt;
use rand::seq::IndexedRandom;
use rayon::prelude::*;

use crate::base::random::{Rng, Stream};
use crate::engine::{Catalog, CompiledPart, PartId};
use crate::ground::Part;

const GOOD_WORLDS: usize = 48;

/// A value group for each variable of a part.
pub type World = Vec<usize>;

pub struct Worlds<'a> {
    pub part: &'a Part,
    pub compiled: &'a CompiledPart,
    /// Worlds that keep the hard rules, drawn roughly by their weight. The first is the cheapest.
    good: Vec<World>,
    hard_cost: f64,
    /// The capped weight of each constraint.
    costs: Vec<f64>,
    lowest_cost: f64,
}

impl<'a> Worlds<'a> {
    pub fn of_parts(catalog: &'a Catalog, ids: &[PartId], hard_cost: f64, rng: &mut Rng) -> Vec<Self> {
        let seed = rng.random();
        ids.par_iter()
            .map(|&id| Self::new(catalog, id, hard_cost, &mut Stream::Embedder.rng_of(seed, id.index())))
            .collect()
    }

    fn new(catalog: &'a Catalog, id: PartId, hard_cost: f64, rng: &mut Rng) -> Self {
        let part = catalog.part(id);
        let compiled = catalog.circuit(id);
        let firsts: Vec<_> = part.first_inputs().collect();
        let draw = |index: usize| {
            let noise = if index == 0 { 1e-9 } else { 2.0 };
            let logs: Vec<_> = (0..part.sizes.iter().sum()).map(|_| noise * rng.random::<f64>()).collect();
            Some(compiled.best(&logs)?.iter().zip(&firsts).map(|(input, first)| input - first).collect())
        };
        let mut good: Vec<World> = (0..GOOD_WORLDS).filter_map(draw).collect();
        good.resize(good.len().max(1), vec![0; part.sizes.len()]);
        let mut worlds = Self { part, compiled, good, hard_cost, costs: Vec::new(), lowest_cost: 0.0 };
        worlds.costs = part.constraints.iter().map(|(_, cost)| worlds.capped(cost.weight())).collect();
        worlds.lowest_cost = worlds.good.iter().map(|world| worlds.cost(world)).fold(f64::INFINITY, f64::min);
        worlds
    }

    /// Close to a small weight, and rising toward the cap, which a hard rule reaches.
    pub fn capped(&self, weight: f64) -> f64 {
        self.hard_cost / (self.hard_cost / weight).hypot(1.0)
    }

    /// How much more the world costs than the cheapest does.
    pub fn cost(&self, world: &[usize]) -> f64 {
        let is_broken = self.part.constraints.iter().map(|(prop, _)| !prop.holds(&|variable| world[variable.index()]));
        let costs = is_broken.zip(&self.costs).map(|(is_broken, cost)| f64::from(is_broken) * cost);
        (costs.sum::<f64>() - self.lowest_cost).max(0.0)
    }

    pub fn cheapest(&self, rng: &mut Rng) -> &World {
        self.good.choose(rng).filter(|world| self.cost(world) == 0.0).unwrap_or(&self.good[0])
    }

    pub fn any(&self, rng: &mut Rng) -> World {
        let mut world = World::new();
        self.draw(rng, &mut world);
        world
    }

    /// A good world with a few variables redrawn, or now and then with all of them.
    pub fn draw(&self, rng: &mut Rng, world: &mut World) {
        let sizes = &self.part.sizes;
        world.clone_from(self.good.choose(rng).expect("there is a good world"));
        match rng.random_range(0..4) {
            3 => world.iter_mut().zip(sizes).for_each(|(group, &size)| *group = rng.random_range(0..size)),
            changes => (0..changes).for_each(|_| {
                let variable = rng.random_range(0..sizes.len());
                world[variable] = rng.random_range(0..sizes[variable]);
            }),
        }
    }
}
