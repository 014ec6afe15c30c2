//! What sets the games apart. A set of cells is a word with one bit for each, row after row from the top left.

/// A game in which two players fill a board, and the first to make a line wins.
pub trait Rules: Send + 'static {
    const NAME: &str;
    const PLAYERS: [&str; 2];
    const ROWS: usize;
    const COLUMNS: usize;
    /// An action is legal while the cell of the same number is empty.
    const ACTIONS: usize;
    const FRAMES_PER_SECOND: i64;
    /// The reference's argument for the size of its pictures.
    const PICTURE_SIZE: &str;
    const ALL_CELLS: u64 = (1 << (Self::ROWS * Self::COLUMNS)) - 1;

    /// The cell that a legal action fills.
    fn cell(action: usize, filled: u64) -> u64;

    fn has_line(cells: u64) -> bool;
}

pub struct ConnectFour;

impl ConnectFour {
    const FIRST_COLUMN: u64 = Self::ALL_CELLS / 0x7f;
}

impl Rules for ConnectFour {
    const NAME: &str = "connect_four";
    const PLAYERS: [&str; 2] = ["player_0", "player_1"];
    const ROWS: usize = 6;
    const COLUMNS: usize = 7;
    const ACTIONS: usize = 7;
    const FRAMES_PER_SECOND: i64 = 2;
    const PICTURE_SIZE: &str = "screen_scaling";

    #[inline]
    fn cell(action: usize, filled: u64) -> u64 {
        1 << ((Self::FIRST_COLUMN << action) & !filled).ilog2()
    }

    #[inline]
    fn has_line(cells: u64) -> bool {
        // The first cells of four at this distance. Only some columns can start a line that stays on the board.
        let starts = |distance: u32| {
            let pairs = cells & (cells >> distance);
            pairs & (pairs >> (2 * distance))
        };
        let left = Self::FIRST_COLUMN * 0b1111;
        starts(7) | ((starts(1) | starts(8)) & left) | (starts(6) & (left << 3)) != 0
    }
}

pub struct TicTacToe;

impl Rules for TicTacToe {
    const NAME: &str = "tictactoe";
    const PLAYERS: [&str; 2] = ["player_1", "player_2"];
    const ROWS: usize = 3;
    const COLUMNS: usize = 3;
    const ACTIONS: usize = 9;
    const FRAMES_PER_SECOND: i64 = 1;
    const PICTURE_SIZE: &str = "screen_height";

    #[inline]
    fn cell(action: usize, _: u64) -> u64 {
        1 << action
    }

    #[inline]
    fn has_line(cells: u64) -> bool {
        // One octal digit is one row.
        const LINES: [u64; 8] = [0o007, 0o070, 0o700, 0o111, 0o222, 0o444, 0o421, 0o124];
        LINES.iter().fold(false, |found, &line| found | (cells & line == line))
    }
}
