//! Brings the colours of one frame down to the 255 that a GIF has beside transparency.

use rustc_hash::FxHashMap;

use crate::picture::Pixel;

const MAX_COLORS: usize = 255;

#[derive(Clone, Copy)]
struct Entry {
    color: Pixel,
    number: u32,
    count: u32,
}

/// Counts colours, and numbers them in the order in which they come.
#[derive(Default)]
pub(crate) struct Histogram {
    numbers: FxHashMap<u32, u32>,
    entries: Vec<Entry>,
}

impl Histogram {
    pub fn clear(&mut self) {
        self.numbers.clear();
        self.entries.clear();
    }

    /// Counts some pixels of one colour, and returns its number.
    #[inline]
    pub fn count(&mut self, color @ [red, green, blue]: Pixel, pixels: usize) -> u32 {
        let Self { numbers, entries } = self;
        let number = *numbers.entry(u32::from_le_bytes([red, green, blue, 0])).or_insert_with(|| {
            entries.push(Entry { color, number: entries.len() as u32, count: 0 });
            entries.len() as u32 - 1
        });
        entries[number as usize].count += pixels as u32;
        number
    }

    /// A palette, and the place in it of each colour's number. Up to 255 colours stay exact. Of more, the
    /// group that errs most is cut in two until there are 255, so large flat areas keep their colour.
    pub fn palette(&mut self) -> (Vec<Pixel>, Vec<u8>) {
        let mut places = vec![0; self.entries.len()];
        if self.entries.len() <= MAX_COLORS {
            let colors = self.entries.iter().map(|entry| entry.color);
            return (colors.collect(), (0..places.len() as u8).collect());
        }
        let mut groups = vec![Group::new(&mut self.entries)];
        while groups.len() < MAX_COLORS {
            let worst = (0..groups.len()).max_by(|&a, &b| groups[a].error.total_cmp(&groups[b].error));
            let halves = groups.swap_remove(worst.expect("there is a group")).split();
            groups.extend(halves);
        }
        for (place, group) in groups.iter().enumerate() {
            group.entries.iter().for_each(|entry| places[entry.number as usize] = place as u8);
        }
        (groups.iter().map(|group| group.mean.map(|channel| channel.round() as u8)).collect(), places)
    }
}

/// Colours that will be shown as their mean.
struct Group<'a> {
    entries: &'a mut [Entry],
    mean: [f64; 3],
    /// The channel in which they differ most, and the sum of the pixels' squared errors in it.
    channel: usize,
    error: f64,
}

impl<'a> Group<'a> {
    fn new(entries: &'a mut [Entry]) -> Self {
        let sum = |term: &dyn Fn(Pixel) -> f64| -> f64 {
            entries.iter().map(|entry| f64::from(entry.count) * term(entry.color)).sum()
        };
        let pixels = sum(&|_| 1.0);
        let mean = [0, 1, 2].map(|channel| sum(&|color| color[channel].into()) / pixels);
        let errors =
            [0, 1, 2].map(|channel| sum(&|color| (f64::from(color[channel]) - mean[channel]).powi(2)));
        let channel = (1..3).fold(0, |worst, next| if errors[next] > errors[worst] { next } else { worst });
        Self { entries, mean, channel, error: errors[channel] }
    }

    /// Neither half is empty: the group has an error, so some colours lie on each side of the mean.
    fn split(self) -> [Self; 2] {
        let mut below = 0;
        for index in 0..self.entries.len() {
            if f64::from(self.entries[index].color[self.channel]) < self.mean[self.channel] {
                self.entries.swap(below, index);
                below += 1;
            }
        }
        <[_; 2]>::from(self.entries.split_at_mut(below)).map(Self::new)
    }
}
