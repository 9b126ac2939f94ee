//! Sets of the values of one sort.

use smallvec::{SmallVec, smallvec};

/// A subset of `0..size`. Up to 128 values are held inline, as grounding copies these constantly.
#[derive(PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ValueSet {
    size: u32,
    words: SmallVec<[u64; 2]>,
}

/// A derived one would copy the words through an iterator.
impl Clone for ValueSet {
    fn clone(&self) -> Self {
        Self { size: self.size, words: SmallVec::from_slice(&self.words) }
    }
}

impl ValueSet {
    pub fn of(size: usize, values: impl IntoIterator<Item = usize>) -> Self {
        let mut set = Self { size: size as u32, words: smallvec![0; size.div_ceil(64)] };
        values.into_iter().for_each(|value| set.insert(value));
        set
    }

    pub fn full(size: usize) -> Self {
        Self::of(size, []).complement()
    }

    /// How many values there are to choose from.
    pub fn size(&self) -> usize {
        self.size as usize
    }

    pub fn len(&self) -> usize {
        self.words.iter().map(|word| word.count_ones() as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.words.iter().all(|&word| word == 0)
    }

    pub fn is_full(&self) -> bool {
        self.len() == self.size()
    }

    pub fn insert(&mut self, value: usize) {
        debug_assert!(value < self.size());
        self.words[value / 64] |= 1 << (value % 64);
    }

    pub fn contains(&self, value: usize) -> bool {
        self.words.get(value / 64).is_some_and(|word| word >> (value % 64) & 1 == 1)
    }

    pub fn intersects(&self, other: &Self) -> bool {
        self.words.iter().zip(&other.words).any(|(ours, theirs)| ours & theirs != 0)
    }

    /// How many values both have.
    pub fn common(&self, other: &Self) -> usize {
        self.words.iter().zip(&other.words).map(|(ours, theirs)| (ours & theirs).count_ones() as usize).sum()
    }

    pub fn is_subset(&self, other: &Self) -> bool {
        self.words.iter().zip(&other.words).all(|(ours, theirs)| ours & !theirs == 0)
    }

    pub fn complement(mut self) -> Self {
        self.invert();
        self
    }

    pub fn invert(&mut self) {
        self.words.iter_mut().for_each(|word| *word = !*word);
        if let (Some(last), spare @ 1..) = (self.words.last_mut(), self.size % 64) {
            *last &= (1 << spare) - 1;
        }
    }

    pub fn keep(&mut self, other: &Self) {
        self.words.iter_mut().zip(&other.words).for_each(|(ours, theirs)| *ours &= theirs);
    }

    pub fn add(&mut self, other: &Self) {
        self.words.iter_mut().zip(&other.words).for_each(|(ours, theirs)| *ours |= theirs);
    }

    pub fn remove(&mut self, other: &Self) {
        self.words.iter_mut().zip(&other.words).for_each(|(ours, theirs)| *ours &= !theirs);
    }

    pub fn first(&self) -> Option<usize> {
        self.iter().next()
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> + Clone + '_ {
        self.words.iter().enumerate().flat_map(|(index, &word)| {
            let remaining = std::iter::successors(Some(word), |rest| Some(rest & rest.wrapping_sub(1)));
            remaining.take_while(|&rest| rest != 0).map(move |rest| index * 64 + rest.trailing_zeros() as usize)
        })
    }
}

impl std::fmt::Debug for ValueSet {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
