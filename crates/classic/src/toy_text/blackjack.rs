//! Blackjack with an endless deck, from example 5.1 of Sutton and Barto's book.

use envyard_core::{Action, Args, Context, Env, Generator, Observation, Result, Space, Transition};
use serde::{Deserialize, Serialize};

use crate::saved::restore;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Hand {
    /// With aces as 1.
    points: u8,
    cards: u8,
    has_ace: bool,
    /// The ranks of the last sixteen cards, for rendering: four bits each, the latest lowest.
    ranks: u64,
}

impl Hand {
    #[inline]
    fn draw(&mut self, rng: &mut Generator) -> u8 {
        let rank = rng.up_to(12) as u8 + 1;
        let (card, ranks) = (rank.min(10), self.ranks << 4 | u64::from(rank));
        *self = Self {
            points: self.points + card,
            cards: self.cards + 1,
            has_ace: self.has_ace | (card == 1),
            ranks,
        };
        card
    }

    /// From 1 for an ace to 13 for a king, in the order of drawing.
    pub fn ranks(self) -> impl Iterator<Item = u8> {
        (0..self.cards.min(16)).rev().map(move |age| (self.ranks >> (4 * age)) as u8 & 15)
    }

    /// Whether it is yet to be dealt, or could come of drawing at up to `limit` points.
    fn is_possible(self, limit: u8) -> bool {
        let values = || self.ranks().map(|rank| rank.min(10));
        // A card too old to be among the ranks counts at least 1.
        let (forgotten, known) = (self.cards.saturating_sub(16), values().sum::<u8>());
        let adds_up = match forgotten {
            0 => self.points == known && self.has_ace == values().any(|value| value == 1),
            _ => self.points >= known.saturating_add(forgotten),
        };
        let before_last = self.points.saturating_sub(values().last().unwrap_or(0));
        self.cards != 1
            && self.ranks().all(|rank| (1..=13).contains(&rank))
            && adds_up
            && before_last <= limit
    }

    /// The total, as players say it.
    pub fn describe(self) -> String {
        match self.total() {
            total @ 22.. => format!("bust at {total}"),
            total if self.has_usable_ace() => format!("soft {total}"),
            total => total.to_string(),
        }
    }

    #[inline]
    fn has_usable_ace(self) -> bool {
        self.has_ace & (self.points <= 11)
    }

    #[inline]
    fn total(self) -> u8 {
        self.points + 10 * u8::from(self.has_usable_ace())
    }

    #[inline]
    fn score(self) -> u8 {
        if self.total() > 21 { 0 } else { self.total() }
    }

    #[inline]
    fn is_natural(self) -> bool {
        (self.cards == 2) & (self.total() == 21)
    }
}

pub fn rank_name(rank: u8) -> &'static str {
    ["A", "2", "3", "4", "5", "6", "7", "8", "9", "10", "J", "Q", "K"][usize::from(rank - 1)]
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Blackjack {
    pub player: Hand,
    pub dealer: Hand,
    pub has_stuck: bool,
    dealer_shows: u8,
    /// Whether a winning natural pays 1.5. `sab` overrides it.
    natural: bool,
    /// Whether a natural beats any other 21, as in the book.
    sab: bool,
}

impl Blackjack {
    pub fn new(args: &mut Args) -> Result<Self> {
        let (natural, sab) = (args.bool("natural", false)?, args.bool("sab", true)?);
        Ok(Self {
            player: Hand::default(),
            dealer: Hand::default(),
            has_stuck: false,
            dealer_shows: 0,
            natural,
            sab,
        })
    }
}

impl Env for Blackjack {
    const HAS_FIXED_SPACES: bool = true;

    fn spaces(&self) -> (Space, Space) {
        (Space::Tuple([32, 11, 2].map(Space::discrete).into()), Space::discrete(2))
    }

    #[inline]
    fn reset(&mut self, Context { rng, .. }: &mut Context) -> Result<()> {
        (self.player, self.dealer, self.has_stuck) = Default::default();
        self.dealer_shows = self.dealer.draw(rng);
        self.dealer.draw(rng);
        self.player.draw(rng);
        self.player.draw(rng);
        // The reference draws a suit and a face for its picture, from the same stream.
        rng.up_to(3);
        if self.dealer_shows == 10 {
            rng.up_to(2);
        }
        Ok(())
    }

    #[inline]
    fn step(&mut self, action: Action, context: &mut Context) -> Result<Transition> {
        if action.discrete()? == 1 {
            self.player.draw(context.rng);
            let bust = self.player.total() > 21;
            return Ok(Transition::new(if bust { -1.0 } else { 0.0 }, bust));
        }
        self.has_stuck = true;
        while self.dealer.total() < 17 {
            self.dealer.draw(context.rng);
        }
        let reward = match f64::from(self.player.score().cmp(&self.dealer.score()) as i8) {
            _ if self.sab && self.player.is_natural() && !self.dealer.is_natural() => 1.0,
            1.0 if !self.sab && self.natural && self.player.is_natural() => 1.5,
            reward => reward,
        };
        Ok(Transition::new(reward, true))
    }

    #[inline(always)]
    fn observe(&self, out: &mut Observation) -> Result<()> {
        out.write_discrete(self.player.total().into())?;
        out.write_discrete(self.dealer_shows.into())?;
        out.write_discrete(self.player.has_usable_ace().into())
    }

    fn restore(&mut self, saved: Self) -> Result<()> {
        let (player, dealer) = (saved.player, saved.dealer);
        let shown = dealer.ranks().next().map_or(0, |rank| rank.min(10));
        let checks = [
            (
                "hand",
                player.is_possible(21)
                    && dealer.is_possible(16)
                    && (player.cards == 0) == (dealer.cards == 0),
            ),
            ("open card", saved.dealer_shows == shown),
        ];
        restore(self, checks, saved)
    }
}
