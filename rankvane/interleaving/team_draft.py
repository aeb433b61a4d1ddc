"""Team draft (Radlinski, Kurup and Joachims 2008), and multileaving for three or more (Schuth et al. 2014).

Which places earn credit never depends on the coins. Otherwise random clicks would favour a ranking.
"""

from collections.abc import Sequence

NOBODY = -1


def team_draft(
    rankings: Sequence[Sequence[int]], lengths: Sequence[int], places: int, turns: Sequence[Sequence[int]]
) -> tuple[list[int], list[int]]:
    """Return the documents to show, and the ranking that owns each.

    Every ranking has all the documents, but only the first `lengths` are its own choice. `turns` has, for each
    round, the order in which the rankings pick.

    >>> team_draft([[0, 1, 2, 3], [0, 3, 2, 1]], [4, 4], 4, [[0, 1], [1, 0], [0, 1]])
    ([0, 3, 1, 2], [-1, 1, 0, -1])
    """
    shown: dict[int, int] = {}
    teams, duel, contested = range(len(rankings)), len(rankings) == 2, False
    cursors, rounds, shortest = [0] * len(rankings), iter(turns), min(lengths)
    while len(shown) < places:
        wanted = set()
        for team in teams:
            ranking, at = rankings[team], cursors[team]
            while ranking[at] in shown:
                at += 1
            cursors[team] = at
            if at < lengths[team]:
                wanted.add(ranking[at])
        turn = next(rounds)
        # Among three or more, what is left after a round depends on its order, so only a common start is free.
        if len(wanted) < 2 and (duel or not contested or len(shown) >= shortest):
            shown[wanted.pop() if wanted else rankings[0][cursors[0]]] = NOBODY
            continue
        contested = True
        for team in turn:
            if len(shown) == places:
                break
            ranking, at, counts = rankings[team], cursors[team], duel or len(shown) < shortest
            while ranking[at] in shown:
                at += 1
            if at < lengths[team]:
                shown[ranking[at]] = team if counts else NOBODY
    return list(shown), list(shown.values())
