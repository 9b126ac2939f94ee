//! The clauses that propagate through watches: the long given ones, and all learnt ones.

use crate::compile::cnf::Lit;

/// The length and the usefulness come before a clause's literals.
const HEADER: usize = 2;

/// The usefulness of a clause that is never dropped.
const PERMANENT: u32 = u32::MAX;

/// A learnt clause over this few decision levels is kept for good.
const PERMANENT_GLUE: usize = 2;

const FIRST_REDUCTION: usize = 2000;
const REDUCTION_GROWTH: usize = 300;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct ClauseRef(u32);

#[derive(Clone, Copy)]
pub struct Watch {
    /// Another literal of the clause. While it is true, the clause need not be read.
    pub blocker: Lit,
    pub clause: ClauseRef,
}

pub struct Clauses {
    /// Headers are stored as literals too, so that a clause lies in one run of memory.
    arena: Vec<Lit>,
    /// For each literal, the clauses to visit when it turns false. A clause watches its first two.
    pub watches: Vec<Vec<Watch>>,
    /// Where the given clauses end. They come first, and never move.
    given: usize,
    /// Counts learnt clauses. A clause's usefulness is the time of its last part in a conflict.
    clock: u32,
    droppable: usize,
    droppable_limit: usize,
}

impl Clauses {
    pub fn new(variable_count: usize) -> Self {
        Self {
            arena: Vec::new(),
            watches: vec![Vec::new(); 2 * variable_count],
            given: 0,
            clock: 0,
            droppable: 0,
            droppable_limit: FIRST_REDUCTION,
        }
    }

    /// `glue` is the number of decision levels in a learnt clause.
    pub fn add(&mut self, literals: &[Lit], glue: Option<usize>) -> ClauseRef {
        let is_droppable = glue.is_some_and(|glue| glue > PERMANENT_GLUE);
        if glue.is_none() {
            assert_eq!(self.given, self.arena.len(), "no clause is given once one has been learnt");
            self.given += HEADER + literals.len();
        }
        self.clock = self.clock.saturating_add(1).min(PERMANENT - 1);
        self.droppable += usize::from(is_droppable);
        self.store(literals, if is_droppable { self.clock } else { PERMANENT })
    }

    fn store(&mut self, literals: &[Lit], usefulness: u32) -> ClauseRef {
        let clause = ClauseRef(self.arena.len() as u32);
        self.arena.extend([Lit(literals.len() as u32), Lit(usefulness)]);
        self.arena.extend_from_slice(literals);
        self.watches[literals[0].index()].push(Watch { blocker: literals[1], clause });
        self.watches[literals[1].index()].push(Watch { blocker: literals[0], clause });
        clause
    }

    pub fn is_given(&self, clause: ClauseRef) -> bool {
        (clause.0 as usize) < self.given
    }

    pub fn literals(&self, clause: ClauseRef) -> &[Lit] {
        let at = clause.0 as usize;
        &self.arena[at + HEADER..][..self.arena[at].index()]
    }

    #[inline(always)]
    pub fn literals_mut(&mut self, clause: ClauseRef) -> &mut [Lit] {
        let at = clause.0 as usize;
        let length = self.arena[at].index();
        &mut self.arena[at + HEADER..][..length]
    }

    /// In the order of their addition.
    pub fn all(&self) -> impl Iterator<Item = &[Lit]> {
        let mut rest = self.arena.as_slice();
        std::iter::from_fn(move || Some(&rest.split_off(..HEADER + rest.first()?.index())?[HEADER..]))
    }

    pub fn touch(&mut self, clause: ClauseRef) {
        let usefulness = &mut self.arena[clause.0 as usize + 1].0;
        *usefulness = self.clock.max(*usefulness);
    }

    pub fn is_crowded(&self) -> bool {
        self.droppable > self.droppable_limit
    }

    /// Drops the staler half of the droppable clauses, sparing `reasons`, which are updated to
    /// the clauses' new places.
    pub fn reduce(&mut self, mut reasons: Vec<&mut ClauseRef>) {
        reasons.iter().for_each(|reason| self.touch(**reason));
        let mut old = std::mem::take(&mut self.arena);
        let starts: Vec<_> = std::iter::successors(Some(0), |&at| Some(at + HEADER + old.get(at)?.index()))
            .take_while(|&at| at < old.len())
            .collect();
        let mut times: Vec<_> = starts.iter().map(|&at| old[at + 1].0).filter(|&time| time != PERMANENT).collect();
        let middle = times.len() / 2;
        let cutoff = *times.select_nth_unstable(middle).1;

        self.watches.iter_mut().for_each(Vec::clear);
        self.droppable = times.iter().filter(|&&time| time >= cutoff).count();
        self.droppable_limit = self.droppable_limit.max(self.droppable) + REDUCTION_GROWTH;
        for at in starts {
            if old[at + 1].0 >= cutoff {
                old[at + 1].0 = self.store(&old[at + HEADER..][..old[at].index()], old[at + 1].0).0;
            }
        }
        reasons.iter_mut().for_each(|reason| reason.0 = old[reason.0 as usize + 1].0);
    }
}
