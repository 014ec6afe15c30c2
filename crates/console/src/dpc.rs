//! Pitfall II's display processor: eight data fetchers, three of which can play music, and a random generator.

use serde::{Deserialize, Serialize};

const COUNTER_MASK: u16 = 0x7ff;
const FIRST_VOICE: usize = 5;
const MUSIC_HERTZ: f64 = 15_750.0;
const CPU_HERTZ: f64 = 1_193_191.666_666_67;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Fetcher {
    top: u8,
    bottom: u8,
    counter: u16,
    /// Set between `top` and `bottom`.
    flag: bool,
    plays_music: bool,
}

impl Fetcher {
    fn set_low_byte(&mut self, low: u8) {
        self.counter = self.counter & 0x700 | u16::from(low);
    }

    /// A voice counts down from `top` and starts again, so its flag is a square wave.
    fn oscillate(&mut self, ticks: i64) {
        let period = i64::from(self.top) + 1;
        let low = i64::from(self.counter as u8) - if ticks < period { ticks } else { ticks % period };
        let low = if self.top == 0 { 0 } else { (if low < 0 { low + period } else { low }) as u8 };
        if low <= self.bottom.max(self.top) {
            self.flag = low > self.bottom;
        }
        self.set_low_byte(low);
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Dpc {
    fetchers: [Fetcher; 8],
    random: u8,
    /// The cycle up to which the voices have been advanced, and the part of a tick that was left over.
    music_time: i64,
    spare_ticks: f64,
}

impl Dpc {
    pub fn new() -> Self {
        Self { fetchers: Default::default(), random: 1, music_time: 0, spare_ticks: 0.0 }
    }

    pub fn reset_clock(&mut self) {
        (self.music_time, self.spare_ticks) = (0, 0.0);
    }

    pub fn rebase(&mut self, cycles: u32) {
        self.music_time -= i64::from(cycles);
    }

    pub fn is_valid(&self, cycle: u32) -> bool {
        (i64::MIN / 2..=cycle.into()).contains(&self.music_time) && (0.0..1.0).contains(&self.spare_ticks)
    }

    fn shuffle(&mut self) {
        self.random = self.random << 1 | u8::from((self.random & 0b1011_1000).count_ones().is_multiple_of(2));
    }

    /// `None` where the program shows through.
    pub fn read(&mut self, graphics: &[u8], offset: u32, cycle: u32) -> Option<u8> {
        self.shuffle();
        if offset >= 0x40 {
            return None;
        }
        let index = offset as usize % 8;
        let fetcher = &mut self.fetchers[index];
        if [fetcher.top, fetcher.bottom].contains(&(fetcher.counter as u8)) {
            fetcher.flag = fetcher.counter as u8 == fetcher.top;
        }
        let data = graphics[usize::from(!fetcher.counter & COUNTER_MASK)];
        let mask = if fetcher.flag { 0xff } else { 0 };
        if !fetcher.plays_music {
            fetcher.counter = fetcher.counter.wrapping_sub(1) & COUNTER_MASK;
        }
        Some(match offset / 8 {
            0 if index < 4 => self.random,
            0 => self.amplitude(cycle),
            1 => data,
            2 => data & mask,
            7 => mask,
            _ => 0,
        })
    }

    pub fn write(&mut self, offset: u32, value: u8) {
        self.shuffle();
        let index = offset as usize % 8;
        let fetcher = &mut self.fetchers[index];
        match offset / 8 {
            8 => (fetcher.top, fetcher.flag) = (value, false),
            9 => fetcher.bottom = value,
            10 => fetcher.set_low_byte(if fetcher.plays_music { fetcher.top } else { value }),
            11 => {
                fetcher.counter = u16::from(value & 7) << 8 | fetcher.counter & 0xff;
                fetcher.plays_music = index >= FIRST_VOICE && value & 0x10 != 0;
            }
            14 => self.random = 1,
            _ => {}
        }
    }

    fn amplitude(&mut self, cycle: u32) -> u8 {
        let ticks = MUSIC_HERTZ * (i64::from(cycle) - self.music_time) as f64 / CPU_HERTZ + self.spare_ticks;
        (self.music_time, self.spare_ticks) = (cycle.into(), ticks - ticks as i64 as f64);
        let voices = self.fetchers[FIRST_VOICE..].iter_mut().zip([4, 5, 6]);
        let mut amplitude = 0;
        for (voice, volume) in voices.filter(|(voice, _)| voice.plays_music) {
            if ticks >= 1.0 {
                voice.oscillate(ticks as i64);
            }
            amplitude += volume * u8::from(voice.flag);
        }
        amplitude
    }
}
