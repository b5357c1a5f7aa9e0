"""Count wrong verdicts on synthetic coupons of random shape, sound or with one planted defect.

    python benchmarks/ct_verdicts.py --model models/ct [--first-seed 4000000] [--rounds 11]

A round has each defect and artifact in each plain shape, three sound coupons of each plain shape, and each
special shape once without its flag and three times with it. Seeds below 4,000,000 were used in development.
"""

import argparse
import tempfile
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import torch

from plyscope import ct
from plyscope.core.progress import set_progress_callback
from plyscope.ct.synthetic.defects import DEFECTS, generate_planted_scan
from plyscope.ct.synthetic.sample import write_synthetic_scan
from plyscope.ct.synthetic.shapes import PLAIN_SHAPES, SPECIAL_SHAPES

LIMIT_PERCENT = 2.0
SOUND_COUNT = 3
load_model = cache(ct.load_model)


class Case(NamedTuple):
    """One scan to generate."""

    shape: str
    defect: str | None
    has_flags: bool
    seed: int

    @property
    def group(self):
        """The row of the table."""
        return self.defect or f"sound, {self.shape}{'' if self.has_flags else ', no flag'}"


class Outcome(NamedTuple):
    """The truth about a case, and its result."""

    case: Case
    true_percent: float
    is_enclosed: bool
    wrong_verdict: str
    result: ct.ScanResult


def build_cases(first_seed, round_count):
    """List the cases, each with its own seed."""
    kinds = [(shape, defect, True) for defect in DEFECTS for shape in PLAIN_SHAPES]
    kinds += [(shape, None, True) for shape in PLAIN_SHAPES | SPECIAL_SHAPES] * SOUND_COUNT
    kinds += [(shape, None, False) for shape in SPECIAL_SHAPES]
    return [Case(*kind, seed) for seed, kind in enumerate(kinds * round_count, first_seed)]


def inspect_case(model_directory, case):
    """Generate a scan, and inspect it as `ct segment` does."""
    scan = generate_planted_scan(case.shape, case.defect, case.seed)
    config = ct.SegmentConfig(max_porosity=LIMIT_PERCENT, **scan.settings if case.has_flags else {})
    with tempfile.TemporaryDirectory() as name, set_progress_callback(lambda step, fraction: None):
        write_synthetic_scan(Path(name, "scan.tif"), scan.volume)
        result = ct.segment(Path(name, "scan.tif"), load_model(model_directory), Path(name, "out"), config)
    return Outcome(
        case, scan.porosity_percent, scan.is_enclosed, scan.get_wrong_verdict(LIMIT_PERCENT), result
    )


def is_covered(outcome):
    """Check that the interval of the most porous piece, or of the specimen, holds the true porosity."""
    result = outcome.result
    has_porous_piece = outcome.case.defect == "porous piece" or outcome.case.shape == "two pieces"
    fractions = [piece.porosity for piece in result.pieces if has_porous_piece] or [result.porosity]
    fraction = max(fractions, key=lambda fraction: fraction.percent)
    return fraction.low_percent <= outcome.true_percent <= fraction.high_percent


def print_rate(name, flags):
    """Print how many of `flags` are true."""
    print(f"{name}: {sum(flags)} of {len(flags)} ({sum(flags) / max(len(flags), 1):.1%})")


def print_summary(outcomes):
    """Print the verdicts of each group, and the rates that have targets."""
    counts = defaultdict(Counter)
    for outcome in outcomes:
        verdict = outcome.result.verdict
        counts[outcome.case.group].update(
            [verdict, "wrong"] if verdict == outcome.wrong_verdict else [verdict]
        )
    columns = ("pass", "review", "fail", "wrong")
    print(f"{'':32}", *(f"{column:>7}" for column in columns))
    for group, group_counts in counts.items():
        print(f"{group:32}", *(f"{group_counts[column]:7}" for column in columns))
    for verdict in ("pass", "fail"):
        print_rate(
            f"wrong {verdict}", [o.result.verdict == verdict for o in outcomes if o.wrong_verdict == verdict]
        )
    enclosed = [o for o in outcomes if o.is_enclosed and o.true_percent >= 2 * LIMIT_PERCENT]
    print_rate("fail, of enclosed defects at twice the limit", [o.result.verdict == "fail" for o in enclosed])
    sound = [o for o in outcomes if not o.case.defect and o.case.has_flags and o.wrong_verdict == "fail"]
    for name, shapes in (("plain", PLAIN_SHAPES), ("special", SPECIAL_SHAPES)):
        print_rate(
            f"pass, of sound {name} shapes",
            [o.result.verdict == "pass" for o in sound if o.case.shape in shapes],
        )
    print_rate("intervals that cover the truth, sound", list(map(is_covered, sound)))
    print_rate("intervals that cover the truth, all", list(map(is_covered, outcomes)))


def main():
    """Print each wrong verdict and each missed target as it occurs, and then the summary."""
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--model", type=Path, default=Path("models/ct"), help="the sample's model")
    parser.add_argument("--first-seed", type=int, default=4_000_000)
    parser.add_argument("--rounds", type=int, default=11)
    parser.add_argument("--processes", type=int, help="default: one per core")
    args, outcomes = parser.parse_args(), []
    with ProcessPoolExecutor(args.processes, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        for outcome in pool.map(partial(inspect_case, args.model), build_cases(args.first_seed, args.rounds)):
            outcomes.append(outcome)
            case, result = outcome.case, outcome.result
            is_clear = outcome.is_enclosed and outcome.true_percent >= 2 * LIMIT_PERCENT
            is_clear |= case.has_flags and not case.defect
            if result.verdict == outcome.wrong_verdict or (is_clear and result.verdict == "review"):
                print(
                    tuple(case),
                    f"{outcome.true_percent:.2f}%:",
                    result.verdict,
                    *result.reasons[:2],
                    flush=True,
                )
    print_summary(outcomes)


if __name__ == "__main__":
    main()
