//! `envyard bench`.

use std::time::Instant;

use envyard::{Generator, Result, VecEnv, bail, usable_cores};

use crate::arguments::BenchArguments;
use crate::{Maker, signals, timings};

/// Actions for about this many env-steps are prepared: too many for the branch predictor to learn.
const PREPARED: usize = 1 << 16;

/// Times `step_into`, and returns what to print.
pub fn bench(arguments: &BenchArguments, maker: &Maker) -> Result<String> {
    if !(arguments.seconds > 0.0 && arguments.seconds.is_finite()) {
        bail!(InvalidArgument, "--seconds must be a positive number");
    }
    let config = arguments.env.config()?;
    let (mut json, text) =
        maker.with_envs(&config, &arguments.env, |envs| measure(envs, arguments.seconds))?;
    // Reading the clock would slow down cheap envs, so this is a run of its own.
    let (timings, processes) = maker.with_envs(&config.clone().timings(true), &arguments.env, |envs| {
        measure(envs, arguments.seconds / 2.0)?;
        Ok((envs.timings()?, envs.workers().map(|workers| workers.chunks.len())))
    })?;
    let report =
        timings::Report::new(&timings, processes.unwrap_or(config.workers.unwrap_or_else(usable_cores)));
    json["timings"] = report.json();
    Ok(if arguments.env.json { json.to_string() } else { format!("{text}\n\n{report}") })
}

fn measure(envs: &mut VecEnv, seconds: f64) -> Result<(serde_json::Value, String)> {
    let (num_envs, mut rng) = (envs.num_envs(), Generator::new(0));
    let actions = (0..(PREPARED / num_envs).clamp(16, 1024))
        .map(|_| envs.sample_actions(&mut rng))
        .collect::<Result<Vec<_>>>()?;
    // Prepared moves would be illegal, and end every game at once.
    let takes_turns = envs.spec().takes_turns();
    let (mut step, mut prepared) = (envs.reset(0)?, actions.iter().cycle());
    let mut time = |limit: f64| -> Result<(usize, f64)> {
        let (started, mut calls) = (Instant::now(), 0);
        while calls == 0 || started.elapsed().as_secs_f64() < limit {
            // The clock is read ever more seldom, since it costs a part of a small step.
            for actions in prepared.by_ref().take(1 + calls / 32) {
                if signals::is_pending() {
                    bail!(Interrupted, "interrupted before the time was up");
                }
                let legal = takes_turns.then(|| envs.sample_actions(&mut rng)).transpose()?;
                envs.step_into(legal.as_ref().unwrap_or(actions), &mut step)?;
                calls += 1;
            }
        }
        Ok((calls * num_envs, started.elapsed().as_secs_f64()))
    };
    time(seconds / 10.0)?;
    let (steps, seconds) = time(seconds)?;
    let (id, backend, rate) = (envs.options().id.clone(), envs.backend(), steps as f64 / seconds);
    let json = serde_json::json!({
        "env": id, "backend": backend, "envs": num_envs, "steps": steps, "seconds": seconds, "steps_per_second": rate,
    });
    Ok((json, format!("{id}, {backend}, {num_envs} envs: {rate:.0} steps/s")))
}
