//! Options that are one of a few words, however the word is spelt.

use crate::{Result, bail};

/// Whether two words are equal but for ASCII case, `_` and `-`.
pub fn same_word(a: &str, b: &str) -> bool {
    fn letters(word: &str) -> impl Iterator<Item = u8> {
        word.bytes().filter(|byte| !b"_-".contains(byte)).map(|byte| byte.to_ascii_lowercase())
    }
    letters(a).eq(letters(b))
}

/// What the `given` word stands for among the `known` ones, by [`same_word`]. The error calls it `what`.
pub fn word<T: Copy>(what: &str, given: &str, known: &[(&str, T)]) -> Result<T> {
    if let Some(&(_, meaning)) = known.iter().find(|(word, _)| same_word(word, given)) {
        return Ok(meaning);
    }
    let words: Vec<_> = known.iter().map(|&(word, _)| word).collect();
    match words.split_last() {
        Some((last, others @ [_, ..])) => {
            bail!(InvalidArgument, "{what} must be {} or {last}, not {given:?}", others.join(", "))
        }
        _ => bail!(InvalidArgument, "{what} must be {}, not {given:?}", words.concat()),
    }
}
