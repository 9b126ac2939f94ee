//! A list of argument tuples, which can be searched by a whole tuple or by any one argument.

use std::sync::OnceLock;

use super::distinct_pairs;

/// The tuples by their argument at one position, and then by that at another.
#[derive(Clone, Debug, PartialEq)]
struct Links {
    /// Where the links of each first argument start, and the last ones end.
    starts: Vec<u32>,
    /// The second argument, and the row.
    targets: Vec<[u32; 2]>,
}

impl Links {
    fn new(mut links: Vec<[u32; 3]>) -> Self {
        links.sort_unstable();
        links.dedup_by_key(|&mut [from, to, _]| [from, to]);
        let mut starts = Vec::with_capacity(links.last().map_or(1, |&[from, ..]| from as usize + 2));
        (0..).zip(&links).for_each(|(at, &[from, ..])| starts.resize(from as usize + 1, at));
        starts.push(links.len() as u32);
        Self { starts, targets: links.into_iter().map(|[_, to, row]| [to, row]).collect() }
    }

    #[inline]
    fn of(&self, from: u32) -> &[[u32; 2]] {
        let bounds = self.starts.get(from as usize..from as usize + 2);
        bounds.map_or(&[], |bounds| &self.targets[bounds[0] as usize..bounds[1] as usize])
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tuples {
    arity: usize,
    len: usize,
    flat: Vec<u32>,
    /// For each ordered pair of positions. They are made when first needed.
    links: Box<[OnceLock<Links>]>,
    /// If the tuples are all the distinct pairs in order, how many partners each entity has.
    partners_of_each: Option<usize>,
}

impl Tuples {
    /// The tuples must differ. Unless they are pairs, they must also be sorted.
    pub fn new<T: AsRef<[u32]>>(arity: usize, tuples: impl IntoIterator<Item = T>) -> Self {
        let tuples = tuples.into_iter();
        let mut flat = Vec::with_capacity(arity * tuples.size_hint().0);
        let len = tuples.map(|tuple| flat.extend_from_slice(tuple.as_ref())).count();
        let links = (0..arity * arity).map(|_| OnceLock::new()).collect();
        let partners = len.isqrt();
        let is_complete = arity == 2 && flat.as_chunks().0.iter().copied().eq(distinct_pairs(partners + 1));
        Self { arity, len, flat, links, partners_of_each: is_complete.then_some(partners) }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    pub fn get(&self, row: usize) -> &[u32] {
        &self.flat[row * self.arity..][..self.arity]
    }

    pub fn as_flat(&self) -> &[u32] {
        &self.flat
    }

    pub fn as_pairs(&self) -> Option<&[[u32; 2]]> {
        (self.arity == 2).then(|| self.flat.as_chunks().0)
    }

    /// The row of a tuple.
    #[inline]
    pub fn find(&self, tuple: &[u32]) -> Option<usize> {
        match (tuple, self.partners_of_each) {
            (&[a, b], Some(partners)) => (a != b && a.max(b) as usize <= partners)
                .then(|| a as usize * partners + (b - u32::from(b > a)) as usize),
            (&[a, b], None) => {
                let links = self.links(0, 1).of(a);
                links.binary_search_by_key(&b, |&[to, _]| to).ok().map(|at| links[at][1] as usize)
            }
            _ => self.search(tuple),
        }
    }

    /// In rising order, the arguments at position `to` of the tuples that have `known` at position `from`.
    pub fn partners(&self, from: usize, to: usize, known: u32) -> impl Iterator<Item = u32> {
        self.links(from, to).of(known).iter().map(|&[partner, _]| partner)
    }

    fn search(&self, tuple: &[u32]) -> Option<usize> {
        let mut rows = 0..self.len;
        while !rows.is_empty() {
            let middle = rows.start.midpoint(rows.end);
            match self.get(middle).cmp(tuple) {
                std::cmp::Ordering::Less => rows.start = middle + 1,
                std::cmp::Ordering::Equal => return Some(middle),
                std::cmp::Ordering::Greater => rows.end = middle,
            }
        }
        None
    }

    #[inline]
    fn links(&self, from: usize, to: usize) -> &Links {
        self.links[from * self.arity + to].get_or_init(|| {
            let tuples = self.flat.chunks_exact(self.arity).zip(0..);
            Links::new(tuples.map(|(tuple, row)| [tuple[from], tuple[to], row]).collect())
        })
    }
}

/// The place of a tuple among all those of `shape`, where the last argument changes fastest.
#[inline]
pub fn flatten(tuple: &[u32], shape: &[usize]) -> usize {
    tuple.iter().zip(shape).fold(0, |row, (&argument, size)| row * size + argument as usize)
}

/// The inverse of [`flatten`].
pub fn unflatten(mut row: usize, shape: &[usize]) -> Vec<u32> {
    let mut tuple = vec![0; shape.len()];
    for (argument, size) in tuple.iter_mut().zip(shape).rev() {
        *argument = (row % size) as u32;
        row /= size;
    }
    tuple
}
