use std::fs;

use envyard::tensors::{ReplayBuffer, ReplayOptions};
use envyard::{Config, ErrorKind, Generator, Result};

use super::model::make_dice;
use super::{counter, filled, holding, play};
use crate::assert_refused;

#[test]
fn a_loaded_buffer_goes_on_as_the_saved_one_does() -> Result<()> {
    let (folder, mut envs) =
        (tempfile::tempdir()?, make_dice(Config::new("Dice-v0").num_envs(9).filter("frame_stack")));
    let options = ReplayOptions { n_steps: 3, alpha: 0.7, ..holding(12_000) };
    let (mut saved, first) = (ReplayBuffer::new(&envs, options)?, envs.reset(0)?);
    let step = play(&mut envs, &mut saved, first, 1600);
    let ids = Vec::from_iter(saved.ids().step_by(3));
    saved.set_priorities(&ids, &Vec::from_iter(ids.iter().map(|id| (id % 50) as f32)))?;
    saved.set_beta(0.9)?;
    let (path, snapshot) = (folder.path().join("buffer"), envs.snapshot()?);
    saved.save(&path)?;
    assert!(fs::metadata(&path)?.len() > 1 << 20, "it has several sections");
    let mut loaded = ReplayBuffer::load(&envs, &path)?;
    play(&mut envs, &mut saved, step, 5);
    let restored = envs.restore(&snapshot)?;
    play(&mut envs, &mut loaded, restored, 5);

    let all = Vec::from_iter(saved.ids());
    assert!(loaded.take(&all)? == saved.take(&all)? && loaded.stored_bytes() == saved.stored_bytes());
    assert_eq!(loaded.sample(50, &mut Generator::new(0))?, saved.sample(50, &mut Generator::new(0))?);
    Ok(())
}

#[test]
fn a_damaged_or_mismatched_file_is_refused_with_its_cause() -> Result<()> {
    let (folder, mut envs) = (tempfile::tempdir()?, counter(3).make_vec()?);
    let path = folder.path().join("buffer");
    assert_refused(ReplayBuffer::load(&envs, &path), ErrorKind::System, "buffer");
    ReplayBuffer::new(&envs, holding(4))?.save(&path)?;
    assert!(ReplayBuffer::load(&envs, &path)?.is_empty());
    filled(&mut envs, ReplayOptions { alpha: 0.5, ..holding(4) }, 7).save(&path)?;
    assert_eq!(ReplayBuffer::load(&counter(3).num_envs(5).make_vec()?, &path)?.ids(), 2..6);
    for (config, words) in [
        (Config::new("mock/StepCount-v0"), "of mock/Timestep-v0, not mock/StepCount-v0"),
        (counter(3).filter("frame_stack"), "observation space"),
    ] {
        assert_refused(ReplayBuffer::load(&config.make_vec()?, &path), ErrorKind::Snapshot, words);
    }

    let whole = fs::read(&path)?;
    let refuses = |bytes: &[u8], words| {
        fs::write(&path, bytes).unwrap();
        assert_refused(ReplayBuffer::load(&envs, &path), ErrorKind::Snapshot, words);
    };
    refuses(&[&whole[..], &[0]].concat(), "after its end");
    for at in 0..whole.len() {
        let mut flipped = whole.clone();
        flipped[at] ^= 1 << (at % 8);
        refuses(
            &flipped,
            if at < 16 {
                "not a replay buffer"
            } else if at < 20 {
                "format version"
            } else {
                "damaged"
            },
        );
        refuses(&whole[..at], if at < 20 { "not a replay buffer" } else { "cut short" });
    }
    Ok(())
}

#[test]
fn saving_replaces_a_file_whole_and_leaves_nothing_after_a_failure() -> Result<()> {
    let (folder, mut envs) = (tempfile::tempdir()?, counter(3).make_vec()?);
    let [path, earlier, taken] = ["buffer", "earlier", "taken"].map(|name| folder.path().join(name));
    filled(&mut envs, holding(4), 1).save(&path)?;
    // A second name for the same file would show any write to it.
    fs::hard_link(&path, &earlier)?;
    let buffer = filled(&mut envs, holding(4), 2);
    buffer.save(&path)?;
    assert_eq!([ReplayBuffer::load(&envs, earlier)?.len(), ReplayBuffer::load(&envs, path)?.len()], [1, 2]);
    fs::create_dir(&taken)?;
    assert_refused(buffer.save(taken), ErrorKind::System, "cannot save to");
    assert_eq!(fs::read_dir(&folder)?.count(), 3);
    Ok(())
}
