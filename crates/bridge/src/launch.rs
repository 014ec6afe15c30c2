//! Starts a pool's workers, all at once.

use std::sync::Arc;

use envyard_core::{Blueprint, Dict, Result};
use envyard_pool::{Envs, Remote, Workers};

use crate::codec::garbled;
use crate::recipe::Launch;
use crate::system::reserve_standard_streams;
use crate::worker::Worker;

/// Workers that have built their envs.
pub struct Launched {
    /// Hands them to a pool.
    pub envs: Envs,
    /// For each env, its classes from the outermost wrapper in.
    pub identities: Vec<String>,
}

impl Launch {
    /// Starts the workers, and waits until all have built their envs.
    pub fn start(self) -> Result<Launched> {
        reserve_standard_streams();
        let (launch, mut started) = (Arc::new(self), Vec::new());
        let outcome = start_workers(&launch, &mut started);
        let (mut remotes, reports): (Vec<_>, Vec<_>) = started.into_iter().unzip();
        let described = outcome.and_then(|()| describe(&launch, &remotes, &reports));
        let launched = described.inspect_err(|_| Remote::close_all(&mut remotes))?;
        Ok(Launched { envs: Envs { remotes, ..launched.envs }, ..launched })
    }
}

fn start_workers(launch: &Arc<Launch>, started: &mut Vec<(Remote, Dict)>) -> Result<()> {
    let mut pending = launch.chunks.clone();
    while !pending.is_empty() {
        let remote = |envs: std::ops::Range<usize>| {
            Remote::new(Worker::new(launch.clone(), envs.clone()), envs, launch.limits.clone())
        };
        let mut remotes: Vec<_> = pending.drain(..).map(remote).collect();
        let replies = Remote::start_all(&mut remotes)?;
        for (mut remote, reply) in remotes.into_iter().zip(replies) {
            // A worker stops after an env that needs a process to itself. The rest then get one each.
            let end = remote.envs.start + reply.rebuilt.len();
            pending.extend((end..remote.envs.end).map(|env| env..env + 1));
            remote.envs.end = end;
            started.push((remote, reply.values.first().ok_or_else(garbled)?.as_dict()?.clone()));
        }
    }
    started.sort_by_key(|(remote, _)| remote.envs.start);
    Ok(())
}

fn describe(launch: &Launch, remotes: &[Remote], reports: &[Dict]) -> Result<Launched> {
    let (report, mut identities) = (&reports[0], Vec::new());
    let _ = launch.first.set((report.clone(), launch.spec_in(report)?));
    for (remote, report) in remotes.iter().zip(reports) {
        launch.spec_in(report).map_err(|error| error.offset_env(remote.envs.start))?;
        for identity in report.require("identities")?.as_items()? {
            identities.push(identity.as_str()?.to_owned());
        }
    }
    let pair = |key| match report.require(key)?.as_items()? {
        [name, version] => Ok((name.as_str()?.to_owned(), version.as_str()?.to_owned())),
        _ => Err(garbled()),
    };
    let ((interpreter, interpreter_version), (library, library_version)) =
        (pair("interpreter")?, pair("library")?);
    let chunks = remotes.iter().map(|remote| remote.envs.clone()).collect();
    let workers =
        Workers { chunks, interpreter: interpreter.into(), interpreter_version, library, library_version };
    let blueprint = Blueprint {
        max_episode_steps: report.require("max_episode_steps")?.as_int().ok().map(|steps| steps as u64),
        reward_threshold: report.require("reward_threshold")?.as_float().ok(),
        ..Blueprint::of_remote_envs()
    };
    Ok(Launched { envs: Envs { workers: Some(workers), ..blueprint.into() }, identities })
}
