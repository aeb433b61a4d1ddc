"""`rankvane status`"""

from rankvane.cli.options import ClientOptions
from rankvane.cli.printing import describe_interval, escaped, print_json, print_table

_LOW_CLICKS, _SOME_ROBOTS = 0.5, 0.01


def status(options: ClientOptions) -> None:
    """Show the learner's backlog and each surface's traffic and lift."""
    import msgspec

    from rankvane.contract.operator import Status, SurfaceList

    remote = options.connect()
    surfaces = remote.call("GET", "/api/surfaces", SurfaceList).surfaces
    state = remote.call("GET", "/api/status", Status)
    if options.as_json:
        printed = msgspec.to_builtins(state)
        for surface in surfaces:
            printed["surfaces"][surface.name].update(msgspec.to_builtins(surface))
        return print_json(printed)

    learner = "running" if state.learner else "NOT RUNNING"
    limit = f" of {state.redis_max_bytes >> 20:,} MB" if state.redis_max_bytes else ""
    print(f"Server   {remote.url}")
    print(f"Learner  {learner}, lag {state.lag:,} records ({state.lag_s:.1f} s), {state.open:,} open decisions")
    print(f"Redis    {state.redis_used_bytes >> 20:,} MB{limit}{'' if state.logging else ', TOO FULL TO LOG'}")
    if state.damaged:
        print(f"Damaged  {state.damaged:,} records could not be decoded, and were set aside")
    days = state.archive_days_until_full
    print(
        f"Archive  {state.archive_bytes >> 20:,} MB, {state.unarchived:,} records waiting"
        + ("" if days is None else f", fills its disk in {days:g} days")
        + (f", FAILING: {escaped(state.archive_error)}" if state.archive_error else "")
    )
    for name, own in state.surfaces.items():
        if own.click_level < _LOW_CLICKS:
            print(f"Clicks   {own.click_level:.0%} of the usual on {name}: CHECK THE TRACKING")
        if own.robot_share >= _SOME_ROBOTS:
            print(f"Robots   {own.robot_share:.0%} of recent searches on {name} are set aside as not human")
    rows = []
    for each in surfaces:
        counts = (f"{count:,}" for count in (each.decisions, each.clicks, each.queries))
        rows.append([each.name, each.config.policy.name, *counts, describe_interval(each.lift)])
        if each.experiment:
            rows.append(["", f"  experiment {each.experiment}"])
        for name, arm in (each.portfolio or {}).items():
            rows.append(["", f"  {name}: {arm.share:.0%}, reward {arm.reward:.3g}", f"{arm.decisions:,}"])
    print()
    print_table(("surface", "policy", "decisions", "clicks", "queries", "lift (95%)"), rows)
