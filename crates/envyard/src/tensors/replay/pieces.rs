//! The values of one leaf, cut into pieces of which each is stored once, however many transitions hold it.
//!
//! A stack is cut into its frames, and a large frame into strips. Pieces are found by their bytes. So a stack's overlap
//! with the one before it, its padding and the parts of a screen that stand still cost nothing, and no rule about
//! episodes can make a frame come back wrong.

use envyard_core::snapshot::{Reader, Writer};
use envyard_core::{Leaf, Result, Rows, RowsMut, bail, copy_and_prefetch, error};
use hashbrown::HashTable;
use memmap2::MmapMut;

/// Memory is mapped in blocks of about this share of the capacity, so that growing copies nothing.
const BLOCKS: usize = 16;
const SMALLEST_BLOCK: usize = 1 << 16;
/// Smaller strips would repeat more often, but their ids would take over a twentieth of their room.
const SMALLEST_STRIP: usize = 1 << 10;

enum Memory {
    /// The system backs a page only once it is written. `pieces_in_block` is a power of two, for [`place`].
    Blocks { blocks: Vec<MmapMut>, pieces_in_block: usize, piece_bytes: usize },
    /// The serde forms of values that have no fixed size, such as texts.
    Values(Vec<Box<[u8]>>),
}

/// A piece's block and its place there. A division here would slow sampling down.
fn place(id: u32, pieces_in_block: usize) -> (usize, usize) {
    (id as usize >> pieces_in_block.trailing_zeros(), id as usize & (pieces_in_block - 1))
}

impl Memory {
    fn get(&self, id: u32) -> &[u8] {
        match self {
            Self::Blocks { blocks, pieces_in_block, piece_bytes } => {
                let (block, at) = place(id, *pieces_in_block);
                &blocks[block][at * piece_bytes..][..*piece_bytes]
            }
            Self::Values(values) => &values[id as usize],
        }
    }

    fn set(&mut self, id: u32, piece: &[u8]) {
        match self {
            Self::Blocks { blocks, pieces_in_block, piece_bytes } => {
                let (block, at) = place(id, *pieces_in_block);
                blocks[block][at * *piece_bytes..][..*piece_bytes].copy_from_slice(piece);
            }
            Self::Values(values) => values[id as usize] = piece.into(),
        }
    }
}

fn map(bytes: usize) -> Result<MmapMut> {
    let refused =
        |cause| error!(System, "cannot get {bytes} bytes of memory, so lower the capacity: {cause}");
    let block = MmapMut::map_anon(bytes).map_err(refused)?;
    // Sampling reads all over the buffer, which is faster with fewer pages. A kernel without huge ones refuses.
    #[cfg(target_os = "linux")]
    let _ = block.advise(memmap2::Advice::HugePage);
    Ok(block)
}

/// How many frames a value of this leaf has, and how many strips a frame.
fn cut(leaf: &Leaf) -> (usize, usize) {
    // A first axis counts as a stack where the ids of its parts take less room than one part. A picture's rows do not.
    let frames = match leaf.shape[..] {
        [depth, _, ..] if depth > 0 && depth * 2 * size_of::<u32>() <= leaf.row_bytes / depth => depth,
        _ => 1,
    };
    let bytes = leaf.row_bytes / frames;
    (frames, (1..=bytes / SMALLEST_STRIP).rfind(|&strips| bytes.is_multiple_of(strips)).unwrap_or(1))
}

/// Spreads a checksum over the 64 bits that the table uses.
fn spread(checksum: u32) -> u64 {
    u64::from(checksum).wrapping_mul(0x9e37_79b9_7f4a_7c15)
}

pub(super) struct Pieces {
    /// How many pieces make one value of the leaf.
    pub per_value: usize,
    memory: Memory,
    /// By id: how often the piece is held, and its checksum.
    uses: Vec<(u32, u32)>,
    by_bytes: HashTable<u32>,
    unused: Vec<u32>,
}

impl Pieces {
    /// Fails at once if the system would never give the memory for one frame of each of `capacity` transitions.
    pub fn new(leaf: &Leaf, capacity: usize) -> Result<Self> {
        let (frames, strips) = cut(leaf);
        let (per_value, piece_bytes) = (frames * strips, leaf.row_bytes / frames / strips);
        map((leaf.row_bytes / frames).saturating_mul(capacity))?;
        let share = (capacity * strips).div_ceil(BLOCKS);
        let pieces_in_block = share.max(SMALLEST_BLOCK / piece_bytes.max(1)).next_power_of_two();
        let memory = match leaf.dtype {
            Some(_) => Memory::Blocks { blocks: Vec::new(), pieces_in_block, piece_bytes },
            None => Memory::Values(Vec::new()),
        };
        Ok(Self { per_value, memory, uses: Vec::new(), by_bytes: HashTable::new(), unused: Vec::new() })
    }

    /// One more than the largest id that has been given out.
    pub fn ids(&self) -> usize {
        self.uses.len()
    }

    /// The bytes of the pieces that are held.
    pub fn bytes(&self) -> usize {
        match &self.memory {
            Memory::Blocks { piece_bytes, .. } => piece_bytes * self.by_bytes.len(),
            Memory::Values(_) => self.by_bytes.iter().map(|&id| self.get(id).len()).sum(),
        }
    }

    pub fn get(&self, id: u32) -> &[u8] {
        self.memory.get(id)
    }

    /// Makes room for this many more values of the leaf, so that inserting them cannot fail half-way.
    pub fn reserve(&mut self, values: usize) -> Result<()> {
        let needed = self.by_bytes.len() + values * self.per_value;
        match &mut self.memory {
            Memory::Blocks { blocks, pieces_in_block, piece_bytes } => {
                while blocks.len() * *pieces_in_block < needed {
                    blocks.push(map(*pieces_in_block * *piece_bytes)?);
                }
            }
            Memory::Values(values) => values.resize(needed.max(values.len()), Box::default()),
        }
        Ok(())
    }

    /// Holds a piece once more, and returns its id. There must be room for it.
    pub fn insert(&mut self, piece: &[u8]) -> Result<u32> {
        if matches!(self.memory, Memory::Blocks { piece_bytes, .. } if piece_bytes != piece.len()) {
            bail!(InvalidArgument, "a piece of {} bytes does not fit the space", piece.len());
        }
        let checksum = crc32fast::hash(piece);
        let is_same = |&id: &u32| self.uses[id as usize].1 == checksum && self.get(id) == piece;
        if let Some(&id) = self.by_bytes.find(spread(checksum), is_same) {
            self.hold(id);
            return Ok(id);
        }
        let id = self.unused.pop().unwrap_or_else(|| {
            self.uses.push((0, 0));
            self.uses.len() as u32 - 1
        });
        self.uses[id as usize] = (1, checksum);
        self.memory.set(id, piece);
        self.by_bytes.insert_unique(spread(checksum), id, |&id| spread(self.uses[id as usize].1));
        Ok(id)
    }

    pub fn hold(&mut self, id: u32) {
        self.uses[id as usize].0 += 1;
    }

    pub fn release(&mut self, id: u32) {
        let (count, checksum) = &mut self.uses[id as usize];
        *count -= 1;
        if *count == 0
            && let Ok(entry) = self.by_bytes.find_entry(spread(*checksum), |&held| held == id)
        {
            entry.remove();
            self.unused.push(id);
        }
    }

    /// Holds this leaf of one row, and appends the ids of its pieces.
    pub fn insert_leaf(&mut self, row: Rows, leaf: usize, ids: &mut Vec<u32>) -> Result<()> {
        let mut written = Writer::default();
        let bytes = match row.values(leaf) {
            [value] => written.put(value).map(|()| written.bytes())?,
            _ => row.bytes(leaf),
        };
        let size = bytes.len() / self.per_value;
        (0..self.per_value).try_for_each(|at| self.insert(&bytes[at * size..][..size]).map(|id| ids.push(id)))
    }

    /// Puts the pieces together again, as this leaf of one row, and meanwhile fetches the `coming` ones.
    pub fn write_leaf(&self, ids: &[u32], coming: &[u32], row: &mut RowsMut, leaf: usize) -> Result<()> {
        if let [value] = row.values_mut(leaf) {
            return Reader::new(self.get(ids[0])).take().map(|read| *value = read);
        }
        let bytes = row.bytes_mut(leaf);
        let size = bytes.len() / self.per_value;
        for (at, (&id, &coming)) in ids.iter().zip(coming).enumerate() {
            copy_and_prefetch(&mut bytes[at * size..][..size], self.get(id), self.get(coming));
        }
        Ok(())
    }
}
