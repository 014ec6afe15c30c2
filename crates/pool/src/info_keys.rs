//! The keys that the runtime adds to infos. They are written last of all, and nothing reads them back.

use envyard_core::{Command, Event, Infos};

/// Frees the keys that the options have turned on, in the envs that did not hold.
#[inline]
pub(crate) fn reserve(infos: &mut Infos, commands: &[Command], [statistics, restarts, records]: [bool; 3]) {
    for (key, is_on) in [
        ("episode", statistics),
        ("restarted", restarts),
        ("restart_cause", restarts),
        (Infos::RECORDS, records),
    ] {
        if is_on {
            infos.reserve(key, commands);
        }
    }
}

pub(crate) fn write(infos: &mut Infos, (env, event): &(usize, Event)) {
    match event {
        Event::Episode { episode_return, by_agent, length, seconds } => {
            let episode = infos.nested(*env, "episode");
            match by_agent.is_empty() {
                true => episode.set(*env, "r", *episode_return),
                false => episode.set_slice(*env, "r", by_agent),
            }
            episode.set(*env, "l", i64::from(*length));
            episode.set(*env, "t", *seconds);
        }
        Event::Restarted(cause) => {
            infos.set(*env, "restarted", true);
            infos.set_value(*env, "restart_cause", cause.as_str());
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use envyard_core::Dict;

    use super::*;

    #[test]
    fn an_envs_own_key_moves_aside_only_for_an_option_that_is_on() {
        let mut infos = Infos::new(2);
        let own = Dict::new().with("restarted", "mine").with("own_restarted", 1).with("episode", 2);
        (0..2).for_each(|env| infos.extend(env, own.clone()));
        reserve(&mut infos, &[Command::Step, Command::Hold], [false, true, false]);
        write(&mut infos, &(0, Event::Restarted("a cause".into())));
        let values =
            ["restarted", "own_restarted", "own_own_restarted", "episode"].map(|key| infos.get(0, key));
        assert_eq!(values, [true.into(), "mine".into(), 1.into(), 2.into()].map(Some));
        assert_eq!(infos.of(1), own);
    }
}
