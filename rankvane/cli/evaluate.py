"""`rankvane evaluate`"""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from rankvane.cli.log_options import LogOptions, LogPlace
from rankvane.cli.options import AsJson, Plot, check_plot, parse_policy
from rankvane.cli.printing import describe_interval, print_json, print_table, progress
from rankvane.errors import CommandError

if TYPE_CHECKING:
    from rankvane.evaluation.estimates import Estimates
    from rankvane.evaluation.slates import Log
    from rankvane.policies.portfolio import AnyPolicy

LOGGED = "logged"
_MOST_POINTS = 50


def evaluate(
    log: LogPlace,
    policy: Annotated[list[str] | None, typer.Option(help="A policy, or `logged`. Repeat it to compare.")] = None,
    features: Annotated[
        list[str] | None, typer.Option(help="A,B,C: a linear ranker on these, cross-validated.")
    ] = None,
    sweep: Annotated[str | None, typer.Option(help="epsilon=0:0.5:11, or weights.price=-1,0,1.")] = None,
    metric: Annotated[str, typer.Option(help="A reward type, TYPE:value, or a column.")] = "click",
    method: Annotated[
        Literal["weights", "replay", "queue"], typer.Option(help="The last two let it learn.")
    ] = "weights",
    *,
    log_options: LogOptions,
    plot: Plot = Path("sweep.png"),
    as_json: AsJson = False,
) -> None:
    """Estimate from a log what other policies would have earned. Needs no server."""
    from rankvane.evaluation import evaluating, targets
    from rankvane.evaluation.feature_sets import fit_feature_sets
    from rankvane.models.registry import model_of
    from rankvane.policies.portfolio import members_of

    policies = {text: parse_policy(text, "--policy") for text in policy or () if text != LOGGED}
    if not (policy or features):
        raise CommandError("Pass --policy, such as random, incoming or logged, or --features.")
    if method != "weights" and (features or sweep or LOGGED in (policy or ())):
        raise CommandError(f"--method {method} takes only policies: no --features, --sweep or `{LOGGED}`.")
    if sweep:
        check_plot(plot)
        points, policies = _swept(sweep, list(policies.values()), len(policy or ()) + len(features or ()))
    needs = [model_of(each).needs for own in policies.values() for each in members_of(own)]
    reads_features = any(each.features or each.traces for each in needs)
    source = log_options.open(log, [metric], bool(features) or reads_features)
    if method != "weights":
        return _replay(source, policies, method, metric, as_json)

    wanted: dict[str, targets.Target] = {LOGGED: targets.as_logged} if LOGGED in (policy or ()) else {}
    wanted |= {name: targets.target_of(each) for name, each in policies.items()}
    fitted = {}
    with progress("Evaluating", source.rows * (1 + bool(features))) as advance:
        sets = [list(dict.fromkeys(name.strip() for name in each.split(","))) for each in features or ()]
        for names, (target, weights) in zip(
            sets, fit_feature_sets(source, sets, metric, advance) if sets else (), strict=True
        ):
            wanted[label := f"features {','.join(names)}"], fitted[label] = target, weights
        found = {name: each[metric] for name, each in evaluating.evaluate(source, wanted, [metric], advance).items()}
    _report(found, fitted, metric, as_json)
    if sweep:
        from rankvane.evaluation.sweep_plot import save_sweep

        save_sweep(points, list(found.values()), sweep.partition("=")[0], metric, plot)


def _swept(sweep: str, policies: list["AnyPolicy"], asked: int) -> tuple[list[float], dict[str, "AnyPolicy"]]:
    import msgspec
    import numpy as np

    if not len(policies) == asked == 1:
        raise CommandError("--sweep varies one --policy, and takes nothing beside it.")
    path, _, span = sweep.rpartition("=")
    try:
        points = [float(each) for each in span.split(":" if ":" in span else ",")]
        if ":" in span:
            points = np.linspace(points[0], points[1], min(int(points[2]), _MOST_POINTS + 1)).round(10).tolist()
    except (ValueError, IndexError, TypeError, OverflowError):
        points = []
    if not (path and 2 <= len(points) <= _MOST_POINTS):
        raise CommandError(
            f"--sweep {sweep}: write NAME=FROM:TO:POINTS or NAME=A,B,C, with 2 to {_MOST_POINTS} points."
        )
    settings: dict[str, Any] = msgspec.to_builtins(policies[0])
    option, _, feature = path.partition(".")
    varied = {}
    for point in sorted(set(points)):
        value = {**(settings.get(option) or {}), feature: point} if option == "weights" else point
        varied[f"{path}={point:.10g}"] = parse_policy(
            msgspec.json.encode(settings | {option: value}).decode(), "--sweep"
        )
    return sorted(set(points)), varied


def _report(
    found: Mapping[str, "Estimates"], fitted: Mapping[str, dict[str, float]], metric: str, as_json: bool
) -> None:
    import msgspec

    if as_json:
        each = {
            name: msgspec.to_builtins(own) | ({"weights": fitted[name]} if name in fitted else {})
            for name, own in found.items()
        }
        return print_json(next(iter(each.values())) if len(each) == 1 else {"policies": each})
    first = next(iter(found.values()))
    print(f"{first.rows:,} rows, with {first.observed:.4g} {metric} a row as they were logged. Intervals are 95%.")
    for name, own in found.items():
        print()
        estimates = {
            "self-normalised IPS": own.snips,
            "IPS": own.ips,
            "doubly robust": own.dr,
            "gain over the log": own.gain,
        }
        rows = [(label, describe_interval(each, ".4g")) for label, each in estimates.items() if not own.problem]
        rows += [("no answer", own.problem)] if own.problem else []
        if name in fitted:
            rows.append(("weights", ", ".join(f"{key} {each:.3g}" for key, each in fitted[name].items())))
        support = f"mean weight {own.mean_weight:.3f}, effective sample {own.effective_sample_size:,.0f}"
        support += f", unsupported {own.unsupported:.1%}"
        print_table(("policy", name), [*rows, ("support", support)])


def _replay(log: "Log", policies: Mapping[str, "AnyPolicy"], method: str, metric: str, as_json: bool) -> None:
    from rankvane.evaluation import replaying

    run = replaying.replay if method == "replay" else replaying.queue
    with progress("Replaying", log.rows * len(policies)) as advance:
        found = {name: run(log, each, metric, advance) for name, each in policies.items()}
    if as_json:
        return print_json({method: next(iter(found.values()))} if len(found) == 1 else {"policies": found})
    rows = [(name, f"{each.rounds:,}", each.problem or describe_interval(each, ".4g")) for name, each in found.items()]
    print_table(("policy", "rounds", f"{metric} a round (95%)"), rows)
