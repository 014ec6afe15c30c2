"""Two Ray shards beside a local pool on the same cores. The file runs anew where Ray is installed, offline."""

import subprocess

import envyard
from timing import ROOT, Tables, markdown, race, random_actions, rate, stepper, verdict

WORK = [("ALE/Pong-v5", 64, {"preprocess": "train"}, 0.7), ("CartPole-v1", 4096, {}, None)]


def table() -> str:
    rows = []
    for env, num_envs, options, target in WORK:
        local = envyard.make_vec(env, num_envs, workers=2, **options)
        with local, envyard.ray.make_vec(env, num_envs, shards=2, workers=1, **options) as shards:
            actions = random_actions(local)
            rates = race({"local": stepper(local, actions), "shards": stepper(shards, actions)}, seconds=0.5)
        speeds = [rate(num_envs * calls) for calls in rates.values()]
        rows.append([env, num_envs, *speeds, *verdict(rates["shards"] / rates["local"], target)])
    return markdown(["Env", "Envs", "Local pool", "Two shards", "Ratio", "Target"], rows)


def tables() -> Tables:
    command = [str(ROOT / "scripts/offline"), str(ROOT / ".venvs/trainers/bin/python"), __file__]
    yield "ray", subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


if __name__ == "__main__":
    print(table())
