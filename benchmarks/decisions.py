"""Measures a default `dyad up`. Run it as `cargo xtask bench`."""

import argparse
from pathlib import Path

import accuracy
import speed
from server import running


def main() -> None:
    parser = argparse.ArgumentParser(prog="cargo xtask bench", description=__doc__)
    parser.add_argument("what", choices=["accuracy", "speed"])
    parser.add_argument("data", type=Path, help="the folder of data sets")
    parser.add_argument("--sets", nargs="+", choices=accuracy.SETS, default=accuracy.SETS)
    parser.add_argument("--rows", type=int, default=1000)
    parser.add_argument("--precision", default="auto")
    parser.add_argument("--dyad", type=Path, required=True, help=argparse.SUPPRESS)
    options = parser.parse_args()
    with running(options.dyad, "--precision", options.precision) as server:
        if options.what == "accuracy":
            accuracy.measure(server, options.data, options.sets, options.rows)
        else:
            speed.measure(server, options.data)


if __name__ == "__main__":
    main()
