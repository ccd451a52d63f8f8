"""Teach the base model anew, from the pool's labelled pages and the written examples."""

import argparse
from pathlib import Path

from teaching.lessons import read_lessons
from teaching.teach import LABSE, teach
from wikityper.extractors.basemodel.weights import SHIPPED


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m teaching", description=__doc__)
    parser.add_argument("pool", type=Path, help="the folder of the pool's dumps")
    parser.add_argument("--out", type=Path, default=SHIPPED, help="by default, the package")
    parser.add_argument(
        "--cache", type=Path, default=Path("build/states"), help="for the encoder's states: 6 GB"
    )
    parser.add_argument(
        "--without", nargs="+", default=[], metavar="LANGUAGE", help="to judge unseen languages"
    )
    arguments = parser.parse_args()
    lessons = read_lessons(arguments.pool)
    kept = [each for each in lessons if each.excerpt.language not in arguments.without]
    teach(kept, LABSE, arguments.cache, arguments.out)


if __name__ == "__main__":
    main()
