"""Measures a default `dyad up`. Run it as `cargo xtask bench`."""

import argparse
from collections.abc import Callable
from functools import partial
from pathlib import Path

import accuracy
import agents
import any_jev
import calls
import job_speed
import labels
import pages
import question_speed
import questions
import results
import retrieval
import rewards
import think
import vowpal
from server import LANGUAGE_MODEL, SENTENCE_MODEL, Server, running
from speed import parts

OTHERS: dict[str, Callable[[Server, Path], None]] = {
    "questions": questions.measure,
    "question-speed": question_speed.measure,
    "retrieval": retrieval.measure,
    "labels": labels.all_and_few,
    "new-actions": labels.new_actions,
    "blocks": labels.blocks,
    "rewards": rewards.clean,
    "noisy-rewards": rewards.noisy,
    "curves": vowpal.curves,
    "estimates": vowpal.estimates,
    "page-speed": pages.measure,
    "job-speed": job_speed.measure,
    "agents": lambda server, _: agents.measure(server),
    "step-speed": lambda server, _: agents.step_speed(server),
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="cargo xtask bench", description=__doc__)
    parser.add_argument("what", choices=["accuracy", "anyjev", "speed", "calls", "think", *OTHERS])
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--sets", nargs="+", choices=accuracy.SETS, default=accuracy.SETS)
    parser.add_argument("--rows", type=int, help="the most of each set")
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--alignment", default="auto")
    parser.add_argument("--model", default=LANGUAGE_MODEL)
    parser.add_argument("--sentence-model", default=SENTENCE_MODEL)
    parser.add_argument("--cache", help="a folder for the language model's outputs")
    parser.add_argument("--dyad", type=Path, required=True, help=argparse.SUPPRESS)
    for module in [parts, results, calls, think]:
        module.add_options(parser)
    options = parser.parse_args()
    if options.cache and options.what.endswith(("speed", "calls", "think")):
        parser.error("timings take no --cache")
    if options.what == "speed":
        parts.measure(options)
        return
    if options.what == "anyjev":
        any_jev.measure(options.data)
        return
    cache = ["--reading-cache", options.cache] if options.cache else []
    models = ["--precision", options.precision, "--alignment", options.alignment]
    models += ["--model", options.model, "--sentence-model", options.sentence_model]
    start = partial(running, options.dyad, *models, *cache)
    if options.what == "calls":
        calls.measure(start, options)
        return
    with start() as server:
        if options.what == "accuracy":
            sets, model = options.sets, options.sentence_model
            accuracy.measure(server, options.data, sets, options.rows or 1000, model)
        elif options.what == "think":
            think.measure(server, options)
        else:
            OTHERS[options.what](server, options.data)


if __name__ == "__main__":
    main()
