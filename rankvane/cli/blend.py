"""`rankvane blend`"""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from rankvane.cli.log_options import LogOptions, LogPlace
from rankvane.cli.options import AsJson, parse_policy, split_named_policy
from rankvane.cli.printing import describe_interval, escaped, print_json, progress
from rankvane.errors import CommandError

if TYPE_CHECKING:
    from rankvane.policies.portfolio import AnyPolicy

_INCUMBENT = "incumbent"
_MOST_POLICIES = 15


def blend(
    log: LogPlace,
    policy: Annotated[list[str], typer.Option(help="A candidate, or NAME=POLICY. Repeat it.")],
    metric: Annotated[list[str] | None, typer.Option(help="Repeat it.", show_default="all that the log has")] = None,
    incumbent: Annotated[str | None, typer.Option(show_default="the archive's latest policy")] = None,
    *,
    log_options: LogOptions,
    as_json: AsJson = False,
) -> None:
    """Print, for `rankvane apply`, the mixture of policies that gains most on its worst metric."""
    import msgspec
    import numpy as np
    import tomli_w

    from rankvane.evaluation import blending
    from rankvane.evaluation.evaluating import evaluate
    from rankvane.evaluation.targets import as_logged, target_of

    named = [split_named_policy(text, f"policy {at}" if "{" in text else text) for at, text in enumerate(policy, 1)]
    candidates = {name[:60]: parse_policy(text, "--policy") for name, text in named}
    source = log_options.open(log, metric or ["click"], features=True)
    present = parse_policy(incumbent, "--incumbent") if incumbent else source.settings and source.settings.policy
    if not present:
        raise CommandError("This log does not say which policy made it. Pass --incumbent POLICY.")
    policies, metrics = {_INCUMBENT: present} | candidates, metric or source.metrics
    if len(policies) <= len(named) or len(candidates) > _MOST_POLICIES:
        raise CommandError(
            f"Pass up to {_MOST_POLICIES} policies, each with a name of its own that is not `{_INCUMBENT}`."
        )
    _mixture(policies, dict.fromkeys(policies, 1))
    with progress("Evaluating", 2 * source.rows) as advance:
        found = evaluate(source, {name: target_of(each) for name, each in policies.items()}, metrics, advance)
        # A metric with no rewards has no estimates, and no say.
        metrics = [each for each in metrics if found[_INCUMBENT][each].observed] or metrics
        problems = {name: problem for name, each in found.items() if (problem := each[metrics[0]].problem)}
        if _INCUMBENT in problems:
            raise CommandError(f"The log cannot judge the incumbent: {problems[_INCUMBENT]}.")
        usable = [name for name in policies if name not in problems]
        values = np.array([[found[name][each].snips.value for each in metrics] for name in usable], float)
        gains = (values - values[0]) / np.where(values[0] == 0, abs(values).max(axis=0) + 1e-300, abs(values[0]))
        # A metric on which all are alike would leave nothing to gain.
        split = blending.blend(gains[:, gains.any(axis=0)]) if gains.any() else np.eye(len(usable))[0]
        shares = {name: share for name, share in zip(usable, split.tolist(), strict=True) if share}
        mixture = _mixture(policies, shares)
        check = evaluate(source, {"blend": target_of(mixture), "logged": as_logged}, metrics, advance)["blend"]

    chosen = _without_nulls(msgspec.to_builtins(mixture))
    expected = dict(zip(metrics, (split @ gains).tolist(), strict=True))
    if as_json:
        return print_json(
            {"policy": chosen, "shares": shares, "gains": expected, "estimates": check, "left_out": problems}
        )
    for name, problem in problems.items():
        print(escaped(f"{name} is left out: {problem}."), file=sys.stderr)
    for name, gain in expected.items():
        against_log = describe_interval(check[name].gain, "+.3g", " a row")
        print(f"{escaped(name)}: {gain:+.1%} over the incumbent; over the log, {against_log}", file=sys.stderr)
    if not source.settings:
        print("The log has no settings. Add the surface's own, or `apply` will reset them.", file=sys.stderr)
    settings = _without_nulls(msgspec.to_builtins(source.settings) or {}) | {"policy": chosen}
    toml = tomli_w.dumps({"surfaces": {source.surface or log_options.surface or "default": settings}})
    print(*map(escaped, toml.split("\n")), sep="\n", end="")


def _mixture(policies: dict[str, "AnyPolicy"], shares: dict[str, float]) -> "AnyPolicy":
    """Return the policies as one flat portfolio, since a portfolio cannot hold another."""
    from rankvane.policies.portfolio import Portfolio

    members, flat = {}, {}
    for name, share in shares.items():
        policy = policies[name]
        if not isinstance(policy, Portfolio):
            members[name], flat[name] = policy, share
        elif inner := policy.fixed_shares():
            members |= {f"{name} {each}"[-64:]: policy.policies[each] for each in inner}
            flat |= {f"{name} {each}"[-64:]: share * part for each, part in inner.items()}
        else:
            raise CommandError(
                f"{name} is a portfolio without `shares`. Name its policies one by one, with --incumbent."
            )
    return Portfolio(members, flat) if len(members) > 1 else next(iter(members.values()))


def _without_nulls(settings: Any) -> Any:
    if not isinstance(settings, dict):
        return settings
    return {name: _without_nulls(value) for name, value in settings.items() if value is not None}
