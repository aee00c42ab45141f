"""Robots learn to find food and bring it to their nest."""

import argparse

from swarm.experiments import evaluate, train, watch

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--learner", default="mappo", help="`swarm list` shows them all")
parser.add_argument("--seconds", type=float, default=60, help="CPU time to train for")
parser.add_argument("--record", help="write a GIF or MP4 instead of opening a window")
args = parser.parse_args()

options = {"scenario.reward": "dense"}
run = train("foraging", args.learner, seconds=args.seconds, options=options)
result = evaluate(run)
print(f"score {result['score']:.2f}, success in {result['success']:.0%} of episodes")
watch(run, record=args.record)
