//! A space flattened to its leaves.

use crate::array::byte_size;
use crate::{DType, Result, Space, Value, bail, error};

/// A part of a space that is neither a Tuple nor a Dict. A batch holds one column for each.
#[derive(Clone, Debug, PartialEq)]
pub struct Leaf {
    /// The keys and indices that lead here, joined by dots. Empty if the leaf is the whole space.
    pub path: String,
    /// The leaf's own space.
    pub space: Space,
    /// The type of its elements, or `None` where values have no fixed size.
    pub dtype: Option<DType>,
    /// The shape of one value.
    pub shape: Vec<usize>,
    /// Bytes in one value of fixed size.
    pub row_bytes: usize,
}

impl Leaf {
    /// Names the leaf in an error about a whole value.
    pub fn blame(&self, error: crate::Error) -> crate::Error {
        if self.path.is_empty() { error } else { error.context(format_args!("at `{}`", self.path)) }
    }
}

/// A space and its leaves, in depth-first order.
#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    space: Space,
    leaves: Vec<Leaf>,
    /// For actions; see [`Env::NEEDS_FINITE_ACTIONS`](crate::Env::NEEDS_FINITE_ACTIONS).
    pub(crate) refuses_infinity: bool,
}

impl Layout {
    /// Flattens a space, which must be valid.
    pub fn new(space: Space) -> Result<Self> {
        fn walk(space: &Space, path: String, leaves: &mut Vec<Leaf>) -> Result<()> {
            let below = |name: String| if path.is_empty() { name } else { format!("{path}.{name}") };
            match space {
                Space::Tuple(parts) => parts
                    .iter()
                    .enumerate()
                    .try_for_each(|(at, part)| walk(part, below(at.to_string()), leaves)),
                Space::Dict(entries) => {
                    entries.iter().try_for_each(|(key, part)| walk(part, below(key.as_name()), leaves))
                }
                _ => {
                    let (dtype, shape) = space.array_type().unzip();
                    let shape = shape.unwrap_or_default().to_vec();
                    let row_bytes = dtype.map_or(Ok(0), |dtype| byte_size(dtype, &shape))?;
                    leaves.push(Leaf { path, space: space.clone(), dtype, shape, row_bytes });
                    Ok(())
                }
            }
        }
        space.validate()?;
        let mut leaves = Vec::new();
        walk(&space, String::new(), &mut leaves)?;
        Ok(Self { space, leaves, refuses_infinity: false })
    }

    /// The whole space.
    pub fn space(&self) -> &Space {
        &self.space
    }

    /// The leaves.
    #[inline]
    pub fn leaves(&self) -> &[Leaf] {
        &self.leaves
    }

    /// The place of the leaf with this path.
    pub fn find(&self, path: &str) -> Result<usize> {
        self.leaves.iter().position(|leaf| leaf.path == path).ok_or_else(|| {
            let paths: Vec<_> = self.leaves.iter().map(|leaf| &leaf.path).collect();
            error!(WrongType, "the space has no leaf {path:?}; its leaves are {paths:?}")
        })
    }

    /// The bytes of one value's leaves of fixed size.
    pub fn row_bytes(&self) -> usize {
        self.leaves.iter().map(|leaf| leaf.row_bytes).sum()
    }

    /// Fails if a batch of `rows` values would be over the size limit, or more than the system will give us.
    pub fn check_batch(&self, rows: usize) -> Result<()> {
        let fits = byte_size(DType::UInt8, &[rows, self.row_bytes()]).and_then(|bytes| {
            // A failed allocation aborts the process, so the room is tried first. Untouched, it costs nothing.
            let mut room = Vec::<u8>::new();
            let reserved = room.try_reserve_exact(bytes);
            std::hint::black_box(room);
            reserved.map_err(|_| {
                error!(
                    InvalidArgument,
                    "{bytes} bytes are over the limit on memory; lower num_envs or raise the limit"
                )
            })
        });
        fits.map_err(|error| error.context(format_args!("a batch of {rows} envs")))
    }

    /// The space with its leaves replaced, in order.
    pub fn with_leaves(&self, leaves: Vec<Space>) -> Space {
        fn walk(space: &Space, leaves: &mut std::vec::IntoIter<Space>) -> Space {
            match space {
                Space::Tuple(parts) => Space::Tuple(parts.iter().map(|part| walk(part, leaves)).collect()),
                Space::Dict(entries) => {
                    Space::dict(entries.iter().map(|(key, part)| (key.clone(), walk(part, leaves))))
                }
                _ => leaves.next().unwrap_or_else(|| space.clone()),
            }
        }
        walk(&self.space, &mut leaves.into_iter())
    }

    /// The parts of a whole value, one for each leaf.
    pub fn split<'v>(&self, value: &'v Value) -> Result<Vec<&'v Value>> {
        fn walk<'v>(space: &Space, value: &'v Value, parts: &mut Vec<&'v Value>) -> Result<()> {
            match (space, value) {
                (Space::Tuple(spaces), Value::Tuple(items) | Value::List(items))
                    if spaces.len() == items.len() =>
                {
                    spaces.iter().zip(items).try_for_each(|(space, item)| walk(space, item, parts))
                }
                (Space::Dict(entries), Value::Dict(dict)) if entries.len() == dict.len() => {
                    entries.iter().try_for_each(|(key, space)| match dict.get(key) {
                        Some(item) => walk(space, item, parts),
                        None => bail!(WrongType, "expected the key {key} in {value}"),
                    })
                }
                (Space::Tuple(_) | Space::Dict(_), _) => {
                    bail!(WrongType, "expected a value of {space}, got {value}")
                }
                _ => {
                    parts.push(value);
                    Ok(())
                }
            }
        }
        let mut parts = Vec::with_capacity(self.leaves.len());
        walk(&self.space, value, &mut parts).map(|()| parts)
    }

    /// The whole value whose leaves are `parts`.
    pub fn join(&self, mut parts: impl Iterator<Item = Value>) -> Value {
        fn walk(space: &Space, parts: &mut impl Iterator<Item = Value>) -> Value {
            match space {
                Space::Tuple(spaces) => Value::Tuple(spaces.iter().map(|space| walk(space, parts)).collect()),
                Space::Dict(entries) => Value::Dict(
                    entries.iter().map(|(key, space)| (key.clone(), walk(space, parts))).collect(),
                ),
                _ => parts.next().unwrap_or_default(),
            }
        }
        walk(&self.space, &mut parts)
    }
}
