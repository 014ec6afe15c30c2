//! Films, read back by a decoder.
#![cfg(feature = "gif")]

use std::path::{Path, PathBuf};

use envyard_core::{Array, Generator};
use envyard_video::{Film, Sheet};

fn path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{}-{name}.gif", std::process::id()))
}

/// What a viewer shows after each frame, and for how many hundredths of a second.
fn play(path: &Path) -> Vec<(Vec<u8>, u16)> {
    let mut options = gif::DecodeOptions::new();
    options.set_color_output(gif::ColorOutput::RGBA);
    let mut decoder = options.read_info(std::fs::File::open(path).unwrap()).unwrap();
    let width = usize::from(decoder.width());
    let (mut screen, mut shown) = (vec![[7; 3]; width * usize::from(decoder.height())], Vec::new());
    while let Some(frame) = decoder.read_next_frame().unwrap() {
        let [left, top, columns] = [frame.left, frame.top, frame.width].map(usize::from);
        for (index, &[rgb @ .., alpha]) in frame.buffer.as_chunks::<4>().0.iter().enumerate() {
            if alpha > 0 {
                screen[(top + index / columns) * width + left + index % columns] = rgb;
            }
        }
        shown.push((screen.concat(), frame.delay));
    }
    shown
}

#[test]
fn frames_of_few_colours_come_back_exactly_and_the_file_is_whole_after_each() {
    let (mut rng, path) = (Generator::new(0), path("exact"));
    for [height, width] in [[1, 1], [3, 70], [40, 17], [33, 48]] {
        let (mut film, mut picture) =
            (Film::create(&path, 30.0).unwrap(), Array::full(&[height, width, 3], 0u8));
        let mut expected = Vec::new();
        for frame in 0..30 {
            let pixels = picture.bytes_mut().as_chunks_mut().0;
            for _ in 0..[0, 1, 5, 400][frame % 4] {
                let (start, shade) = (rng.up_to(pixels.len() as u64 - 1) as usize, rng.up_to(254) as u8);
                pixels[start..]
                    .iter_mut()
                    .take(1 + rng.up_to(frame as u64) as usize)
                    .for_each(|it| *it = [shade, 0, 0]);
            }
            film.add(&picture).unwrap();
            expected.push(picture.bytes().to_vec());
            assert!(play(&path).into_iter().map(|(screen, _)| screen).eq(expected.iter().cloned()));
        }
        assert_eq!(play(&path).iter().map(|(_, delay)| delay).sum::<u16>(), 100);
    }
}

#[test]
fn many_colours_come_back_near_and_a_large_flat_area_exactly() {
    let mut picture = Array::full(&[256, 256, 3], 201u8);
    for (index, pixel) in picture.bytes_mut().as_chunks_mut().0[..128 * 256].iter_mut().enumerate() {
        *pixel = [index as u8, (index / 256) as u8, 40];
    }
    let path = path("near");
    Film::create(&path, 1000.0).unwrap().add(&picture).unwrap();
    let [(screen, delay)] = &play(&path)[..] else { panic!("there is one frame") };
    // 254 colours can tile the ramp in boxes of 16 by 8.
    assert!(screen.iter().zip(picture.bytes()).all(|(shown, given)| shown.abs_diff(*given) <= 8));
    assert_eq!((&screen[screen.len() / 2..], *delay), (&picture.bytes()[screen.len() / 2..], 2));
}

#[test]
fn a_film_without_frames_changes_no_file() {
    let (old, new) = (path("old"), path("new"));
    std::fs::write(&old, "precious").unwrap();
    for path in [&old, &new] {
        let error = Film::create(path, 10.0).unwrap().add(&Array::full(&[2, 2, 3], 0.5f32)).unwrap_err();
        assert!(error.message().contains("float32"), "{error}");
    }
    assert_eq!((std::fs::read_to_string(old).unwrap().as_str(), new.exists()), ("precious", false));
}

#[test]
fn a_sheet_tiles_row_by_row_and_fits_what_is_too_large() {
    let gray = |height, width, shade: u8| Array::full(&[height, width], shade);
    let mut sheet = Sheet::new(3, &gray(4, 6, 200)).unwrap();
    sheet.put(1, &Array::full(&[4, 6, 4], 210u8)).unwrap();
    sheet.put(2, &gray(8, 4, 220)).unwrap();
    let letter = |&[red, ..]: &[u8; 3]| char::from(if red < 200 { b'.' } else { b'a' + (red - 200) / 10 });
    let rows = sheet
        .picture()
        .bytes()
        .as_chunks()
        .0
        .chunks(14)
        .map(|row| row.iter().map(letter).collect::<String>());
    let expected = [&["aaaaaa..bbbbbb"; 4][..], &[".............."; 2], &["..cc.........."; 4]].concat();
    assert_eq!(rows.collect::<Vec<_>>(), expected);
    assert_eq!(Sheet::new(64, &gray(400, 600, 0)).unwrap().picture().shape(), [8 * 136 - 2, 8 * 202 - 2, 3]);
}

#[test]
fn shrinking_averages_so_that_a_thin_line_stays() {
    for factor in [2, 3, 5] {
        let mut line = Array::full(&[2 * factor - 1, 2 * factor - 1], 0u8);
        line.bytes_mut()[..2 * factor - 1].fill(240);
        let mut sheet = Sheet::new(1, &Array::full(&[2, 2], 9u8)).unwrap();
        sheet.put(0, &line).unwrap();
        assert_eq!(sheet.picture().bytes(), [[240 / factor as u8; 6], [0; 6]].concat());
    }
}
