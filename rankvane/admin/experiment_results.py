"""An experiment's results, as operators read them."""

from msgspec.structs import astuple

from rankvane.contract.experiments import ArmResult, Effect, ExperimentReport, Needed
from rankvane.contract.settings import DAY_S
from rankvane.contract.times import moment
from rankvane.experiments.intervals import Interval
from rankvane.experiments.standings import Standings
from rankvane.records.experiment import Experiment
from rankvane.store.charts import StoredTracePoint
from rankvane.store.redis.client import RedisClient, now_ms
from rankvane.store.state.experiment_results import read_results


def report_experiment(client: RedisClient, experiment: Experiment) -> ExperimentReport:
    results, settings = read_results(client, experiment), experiment.settings
    standings, names = Standings(experiment.design, results.totals, experiment.live), list(settings.arms)
    winner = standings.winner(settings.metric)
    impressions = sum(each.searches for each in results.totals)
    needed = None
    if winner is None and not experiment.stopped_ms and (growth := standings.growth_needed(settings.metric)):
        more, days = max(growth - 1, 0), (now_ms(client) - experiment.started_ms) / 1000 / DAY_S
        needed = Needed(round(more * impressions), float(f"{more * days:.3g}") if settings.traffic else None)
    report = ExperimentReport(
        name=experiment.name,
        config=settings,
        status="stopped" if experiment.stopped_ms else "running",
        started=moment(experiment.started_ms),
        stopped=moment(experiment.stopped_ms) if experiment.stopped_ms else None,
        promoted=experiment.promoted,
        winner=None if winner is None else names[winner],
        verdict="",
        impressions=impressions,
        users=sum(each.people for each in results.totals),
        missing_ranking=results.missing_ranking,
        uncontested=results.uncontested,
        turned_away=results.turned_away,
        sample_ratio_alarm=standings.uneven(),
        needed=needed,
        arms={name: experiment.halted.get(name) or _arm(experiment, standings, arm) for arm, name in enumerate(names)},
    )
    report.verdict = _verdict(report)
    return report


def deciding_interval(report: ExperimentReport, arm: str) -> Interval:
    """Return the interval of an arm's effect against the control, on the experiment's metric."""
    effect = report.arms[arm].measures[report.config.metric]
    base = next(iter(report.arms.values())).measures[report.config.metric].rate or 0
    if base < 0 and effect.difference:
        return Interval(*(None if each is None else each / -base for each in astuple(effect.difference)))
    return effect.lift or effect.preference or Interval()


def _arm(experiment: Experiment, standings: Standings, arm: int) -> ArmResult:
    ab = experiment.design.method == "ab"
    measures = {}
    for measure in experiment.design.measures:
        effect = measures[measure] = Effect(standings.rate(measure, arm).mean if ab else None)
        if arm and ab:
            effect.difference, effect.lift = standings.interval(measure, arm, 0), standings.lift(measure, arm, 0)
        elif arm:
            effect.preference = standings.interval(measure, arm, 0)
    totals = standings.totals[arm if ab else 0]
    state = experiment.arm_states[arm] if experiment.arm_states else None
    return ArmResult(totals.people, totals.searches, measures, state=state)


def _verdict(report: ExperimentReport) -> str:
    halted = "".join(f" The guardrail stopped {name}." for name, arm in report.arms.items() if arm.stopped)
    if report.sample_ratio_alarm:
        return "Users are split unevenly among the arms, so no result can be trusted." + halted
    if report.winner:
        how = "wins" if report.config.method == "ab" else "is preferred"
        return f"{report.winner} {how} on {report.config.metric}, with 95% confidence." + halted
    if report.stopped:
        return "It was stopped without a winner." + halted
    if not report.impressions:
        cause = "Requests lack a ranking that an arm names."
        return cause if report.missing_ranking else "No search with a user or a session has passed its click window."
    if report.uncontested > 0.9 * report.impressions:
        return "No winner yet: on nearly every page the arms agree, or the list of one is empty." + halted
    guess = (
        f" At the present lead, it needs about {report.needed.impressions:,} more searches." if report.needed else ""
    )
    return "No winner yet." + guess + halted


def trace_point(client: RedisClient, experiment: Experiment, now_ms: int) -> StoredTracePoint:
    """Return the present intervals, as one point of the experiment's chart."""
    report = report_experiment(client, experiment)
    intervals = {arm: deciding_interval(report, arm) for arm in list(report.arms)[1:]}
    return StoredTracePoint(now_ms, report.impressions, intervals)
