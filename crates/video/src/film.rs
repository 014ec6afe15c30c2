//! A GIF that grows frame by frame.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};

use envyard_core::{Array, Error, Result, bail, error};
use gif::{DisposalMethod, Encoder, Frame, Repeat};

use crate::palette::Histogram;
use crate::picture::{Picture, Pixel};

/// The last byte of a GIF.
const TRAILER: u8 = b';';
/// Viewers slow a shorter frame down to a tenth of a second.
const SHORTEST_FRAME: f64 = 0.02;

/// A looping GIF. It keeps only the latest frame in memory, and the file is whole after every frame, so
/// there is nothing to finish, and a process that is killed leaves a film that plays.
///
/// A file that is already there is kept until the first frame.
pub struct Film {
    path: PathBuf,
    file: File,
    /// Whether there was no such file before.
    is_new: bool,
    /// The bytes in the file, without its trailer.
    length: u64,
    frames: u64,
    frame_seconds: f64,
    frame_encoder: Option<FrameEncoder>,
}

impl Film {
    /// Makes sure that the file can be written. A GIF plays at most 50 frames a second.
    pub fn create(path: impl AsRef<Path>, frames_per_second: f64) -> Result<Self> {
        let frame_seconds = crate::frame_seconds(frames_per_second)?.max(SHORTEST_FRAME);
        let path = path.as_ref().to_owned();
        if path.metadata().is_ok_and(|found| !found.is_file()) {
            return Err(cannot_write(&path, "it is not a regular file"));
        }
        let is_new = !path.exists();
        let file = File::options().write(true).create(true).truncate(false).open(&path);
        let file = file.map_err(|cause| cannot_write(&path, cause))?;
        Ok(Self { path, file, is_new, length: 0, frames: 0, frame_seconds, frame_encoder: None })
    }

    /// Appends a frame, of the size of the first.
    pub fn add(&mut self, picture: &Array) -> Result<()> {
        let picture = Picture::of(picture)?;
        // Delays are whole hundredths of a second. Rounding the times, not the delays, keeps the rate.
        let time = |frame: u64| (frame as f64 * self.frame_seconds * 100.0).round();
        let delay = (time(self.frames + 1) - time(self.frames)) as u16;
        let frame_encoder = match &mut self.frame_encoder {
            Some(frame_encoder) => frame_encoder,
            None if self.frames > 0 => {
                bail!(InvalidState, "the film has ended, since a frame was not written")
            }
            empty => {
                empty.insert(FrameEncoder::new(&picture).map_err(|cause| cannot_write(&self.path, cause))?)
            }
        };
        if frame_encoder.size != [picture.width, picture.height] {
            let ([width, height], Picture { width: other_width, height: other_height, .. }) =
                (frame_encoder.size, &picture);
            bail!(
                InvalidArgument,
                "the film is {width} by {height} pixels, not {other_width} by {other_height}"
            );
        }
        match frame_encoder.encode(&picture, delay).and_then(|bytes| self.append(bytes)) {
            Ok(()) => self.frames += 1,
            Err(cause) => {
                // The next frame would be the difference from one that the file lacks.
                self.frame_encoder = None;
                if self.frames > 0 {
                    let _ = self.file.set_len(self.length + 1);
                }
                return Err(cannot_write(&self.path, cause));
            }
        }
        Ok(())
    }

    /// Readers stop at the old trailer until it is overwritten, last of all and by a single byte.
    fn append(&mut self, mut bytes: Vec<u8>) -> io::Result<()> {
        let added = bytes.len() as u64;
        bytes.push(TRAILER);
        if self.length == 0 {
            self.file.set_len(0)?;
        }
        for (offset, part) in [(1, &bytes[1..]), (0, &bytes[..1])] {
            self.file.seek(SeekFrom::Start(self.length + offset))?;
            self.file.write_all(part)?;
        }
        self.length += added;
        Ok(())
    }
}

impl Drop for Film {
    fn drop(&mut self) {
        if self.is_new && self.frames == 0 {
            // The path may be a link that was there before, to the file that was not.
            let _ = self.path.canonicalize().and_then(std::fs::remove_file);
        }
    }
}

fn cannot_write(path: &Path, cause: impl std::fmt::Display) -> Error {
    error!(System, "cannot write {}: {cause}", path.display())
}

/// Turns each picture into the bytes of what has changed since the last.
struct FrameEncoder {
    encoder: Encoder<Vec<u8>>,
    size: [usize; 2],
    previous: Vec<Pixel>,
    histogram: Histogram,
    /// Changed pixels of one colour: where they are in the frame's rectangle, and the colour's number.
    runs: Vec<(Range<u32>, u32)>,
}

impl FrameEncoder {
    fn new(first: &Picture) -> io::Result<Self> {
        let encoder = Encoder::new(Vec::new(), first.width as u16, first.height as u16, &[]);
        let mut encoder = encoder.map_err(io::Error::other)?;
        encoder.set_repeat(Repeat::Infinite).map_err(io::Error::other)?;
        // Every pixel of the first frame then counts as changed.
        let previous = first.pixels.iter().map(|pixel| pixel.map(|channel| !channel)).collect();
        let size = [first.width, first.height];
        Ok(Self { encoder, size, previous, histogram: Histogram::default(), runs: Vec::new() })
    }

    fn encode(&mut self, picture: &Picture, delay: u16) -> io::Result<Vec<u8>> {
        let rows = picture.pixels.chunks(picture.width).zip(self.previous.chunks(picture.width));
        let changes: Vec<_> =
            rows.enumerate().filter_map(|(row, (new, old))| Some((row, changed(new, old)?))).collect();
        // A frame with no change is one transparent pixel.
        let left = changes.iter().map(|(_, columns)| columns.start).min().unwrap_or(0);
        let width = changes.iter().map(|(_, columns)| columns.end).max().unwrap_or(1) - left;
        let top = changes.first().map_or(0, |(row, _)| *row);
        let height = changes.last().map_or(0, |(row, _)| *row) + 1 - top;
        self.histogram.clear();
        self.runs.clear();
        for (row, columns) in changes {
            let pixels = row * picture.width + columns.start..row * picture.width + columns.end;
            self.take_runs(&picture.pixels, pixels, (row - top) * width + columns.start - left);
        }
        let (mut palette, places) = self.histogram.palette();
        let transparent = palette.len() as u8;
        palette.push([0; 3]);
        let mut indices = vec![transparent; width * height];
        for (run, number) in &self.runs {
            indices[run.start as usize..run.end as usize].fill(places[*number as usize]);
        }
        let frame = Frame {
            delay,
            dispose: DisposalMethod::Keep,
            transparent: Some(transparent),
            left: left as u16,
            top: top as u16,
            width: width as u16,
            height: height as u16,
            palette: Some(palette.into_flattened()),
            buffer: indices.into(),
            ..Frame::default()
        };
        self.encoder.write_frame(&frame).map_err(io::Error::other)?;
        Ok(std::mem::take(self.encoder.get_mut()))
    }

    /// Notes the changes within a part of a row, whose first pixel is at `place` in the frame's rectangle.
    fn take_runs(&mut self, picture: &[Pixel], part: Range<usize>, place: usize) {
        let (new, old) = (&picture[part.clone()], &mut self.previous[part]);
        let mut start = 0;
        while let Some(unchanged) = first_change(&new[start..], &old[start..]) {
            start += unchanged;
            let length = new[start..].iter().take_while(|&&pixel| pixel == new[start]).count();
            let run = (place + start) as u32..(place + start + length) as u32;
            self.runs.push((run, self.histogram.count(new[start], length)));
            start += length;
        }
        old.copy_from_slice(new);
    }
}

/// Pixels that are compared at once.
const STRIDE: usize = 16;

#[inline]
fn first_change(new: &[Pixel], old: &[Pixel]) -> Option<usize> {
    if new.first() != old.first() {
        return Some(0);
    }
    let strides = new.as_chunks::<STRIDE>().0.iter().zip(old.as_chunks::<STRIDE>().0);
    let equal = STRIDE * strides.take_while(|(new, old)| new == old).count();
    (equal..new.len()).find(|&at| new[at] != old[at])
}

/// From the first pixel of a row that has changed to the last.
fn changed(new: &[Pixel], old: &[Pixel]) -> Option<Range<usize>> {
    if new == old {
        return None;
    }
    let strides = new.as_rchunks::<STRIDE>().1.iter().zip(old.as_rchunks::<STRIDE>().1);
    let equal = STRIDE * strides.rev().take_while(|(new, old)| new == old).count();
    Some(first_change(new, old)?..(0..new.len() - equal).rfind(|&at| new[at] != old[at])? + 1)
}
