"""Measures a default `dyad up`. Run it as `cargo xtask bench`."""

import argparse
from pathlib import Path

import accuracy
import job_speed
import labels
import pages
import questions
import retrieval
import rewards
import vowpal
from server import SENTENCE_MODEL, running
from speed import parts

OTHERS = {
    "questions": questions.measure,
    "anyjev": questions.any_jev,
    "question-speed": questions.speed,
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
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="cargo xtask bench", description=__doc__)
    parser.add_argument("what", choices=["accuracy", "speed", *OTHERS])
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--sets", nargs="+", choices=accuracy.SETS, default=accuracy.SETS)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--alignment", default="auto")
    parser.add_argument("--sentence-model", default=SENTENCE_MODEL)
    parser.add_argument("--cache", help="a folder for the language model's outputs")
    parser.add_argument("--dyad", type=Path, required=True, help=argparse.SUPPRESS)
    parts.add_options(parser)
    options = parser.parse_args()
    if options.cache and options.what.endswith("speed"):
        parser.error("timings take no --cache")
    if options.what == "speed":
        parts.measure(options)
        return
    cache = ["--reading-cache", options.cache] if options.cache else []
    models = ["--precision", options.precision, "--alignment", options.alignment]
    models += ["--sentence-model", options.sentence_model]
    with running(options.dyad, *models, *cache) as server:
        if options.what == "accuracy":
            sets, model = options.sets, options.sentence_model
            accuracy.measure(server, options.data, sets, options.rows, model)
        else:
            OTHERS[options.what](server, options.data)


if __name__ == "__main__":
    main()
