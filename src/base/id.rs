//! Typed indices, so that one kind of index cannot be used for another.

/// Declares a `u32` index. With `=> Element` it also indexes vectors and slices of that type.
macro_rules! id {
    ($(#[$doc:meta])* $visibility:vis $name:ident $(=> $element:ty)?) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $visibility struct $name(pub u32);

        impl $name {
            pub fn new(index: usize) -> Self {
                Self(u32::try_from(index).expect("limits keep every table below 2^32 entries"))
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }

        $(
            impl std::ops::Index<$name> for Vec<$element> {
                type Output = $element;

                fn index(&self, id: $name) -> &$element {
                    &self[id.index()]
                }
            }

            impl std::ops::Index<$name> for [$element] {
                type Output = $element;

                fn index(&self, id: $name) -> &$element {
                    &self[id.index()]
                }
            }

            impl std::ops::IndexMut<$name> for Vec<$element> {
                fn index_mut(&mut self, id: $name) -> &mut $element {
                    &mut self[id.index()]
                }
            }
        )?
    };
}

pub(crate) use id;
