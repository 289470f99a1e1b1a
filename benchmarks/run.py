"""Runs one benchmark: `python benchmarks/run.py NAME [--json]`. docs/performance.md has the figures."""

import argparse
import json
import sys
from contextlib import redirect_stdout
from importlib import import_module
from keyword import iskeyword
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NAMES = [
    *("embed", "feed", "engines", "filter", "scrape", "cv", "load", "bws"),
    *("startup", "scale", "overhead", "fits", "humor", "incongruity", "identify", "explore", "import"),
    *("search", "diagnose", "neighbours", "templates", "vlm", "harm"),
]
IN_PARTS = ["embed", "humor", "incongruity", "identify", "harm"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=NAMES)
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data", help="the folder of real data")
    parser.add_argument("--share", type=float, help="for scale: the larger size, as a share of the paper's")
    parser.add_argument("--only", nargs="+", help=f"these parts or encoders, for {', '.join(IN_PARTS)}")
    arguments = parser.parse_args()
    if not arguments.data.is_dir():
        parser.error(f"there is no folder {arguments.data}; name the real data with --data")
    if arguments.share and arguments.name != "scale":
        parser.error("--share is for scale alone")
    if arguments.only and arguments.name not in IN_PARTS:
        parser.error(f"--only is for {', '.join(IN_PARTS)}")
    sys.path[0] = str(ROOT)
    with redirect_stdout(sys.stderr):
        options = filter(None, [arguments.share, arguments.only])
        results = import_module(f"benchmarks.{arguments.name}{'_' * iskeyword(arguments.name)}").run(
            arguments.data, *options
        )
    print(json.dumps(results, indent=None if arguments.json else 2))


if __name__ == "__main__":
    main()
