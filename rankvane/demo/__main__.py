"""Send simulated traffic to the server of the current folder, and say what happens."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, count
from pathlib import Path

import httpx
import msgspec

from rankvane.client import Client
from rankvane.contract.messages import SelectAnswer
from rankvane.demo.shop import BREAKING, KNOWN, NEVER_SEEN, SURGING, Json, Shop
from rankvane.private_files import read_if_present
from rankvane.server.process.data_folder import DataFolder

_TICK_S = 0.1
_SEARCHES_A_TICK, _BROWSINGS_A_TICK = 45, 8
_SURGE, _SURGE_S = 6, 4
_RAIN_AT_S, _RAIN_EVERY_S, _NEWS_AT_S = 12, 12, 20
# Seconds stand for the minutes of real traffic.
_QUICK = {"count_delay_s": 0.5, "click_window_s": 2, "holdout": 0.2, "events": {"bucket_s": 1}}
_SURFACES = {"default": {"name": "thompson"}, "catalogue": {"name": "ridge"}}
_EXPERIMENT = {
    "surface": "catalogue",
    "method": "team_draft",
    "traffic": 0.5,
    "arms": {"text-match": {"name": "incoming"}, "learned-weights": {"name": "ridge"}},
}
_STORIES = [
    "Solar eclipse to cross the country on Friday",
    "Where to watch the eclipse",
    "Shops run short of eclipse glasses",
    "Doctors warn: never look at an eclipse unprotected",
    "How to photograph the eclipse",
    "Clear skies are forecast for the eclipse",
]
_STATES = {
    "testing": "sounded an alarm, so other results are being tried",
    "confirmed": "has changed its meaning: the new order stays",
    "false_alarm": "was a false alarm: its old order stays",
    "dismissed": "surged as it has before, and the alarm was dismissed",
}


def main() -> None:
    folder = DataFolder(Path())
    url, token = read_if_present(folder.address_file), read_if_present(folder.token_file)
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http:
        for name, policy in _SURFACES.items():
            http.put(f"/api/surfaces/{name}", json={"policy": policy, **_QUICK}).raise_for_status()
        http.put("/api/experiments/weights-against-text", json=_EXPERIMENT)
        print(f"\nAll traffic is simulated. Open the dashboard:\n\n    {url}/#token={token}&demo=1\n", flush=True)
        frontend, shop, said, started = Client(url, timeout_s=5), Shop(), set[str](), time.monotonic()
        for tick in count():
            with suppress(httpx.HTTPError):  # A worker that died is started again.
                _send_traffic(http, shop, tick)
                for line in chain(_findings(http), _never_seen(frontend, shop)) if tick % 10 == 0 else ():
                    if line not in said:
                        said.add(line)
                        print(f"{time.monotonic() - started:3.0f} s  {line}", flush=True)
            time.sleep(_TICK_S - (time.monotonic() - started) % _TICK_S)


def _send_traffic(http: httpx.Client, shop: Shop, tick: int) -> None:
    now_s, surges = tick * _TICK_S, dict[str, float]()
    if tick == round(_NEWS_AT_S / _TICK_S):
        shop.break_news()
        http.post("/api/news", json=[{"title": title} for title in _STORIES])
    if 0 <= now_s - _NEWS_AT_S < 2 * _SURGE_S:
        surges[BREAKING] = _SURGE
    if now_s >= _RAIN_AT_S and (now_s - _RAIN_AT_S) % _RAIN_EVERY_S < _SURGE_S:
        surges[SURGING] = _SURGE
    visits = [*shop.searches(_SEARCHES_A_TICK, surges), *shop.browsings(_BROWSINGS_A_TICK)]
    answered = http.post("/select", content=msgspec.json.encode([request for request, _ in visits])).raise_for_status()
    answers = msgspec.json.decode(answered.content, type=list[SelectAnswer])
    clicks = [click for visit, answer in zip(visits, answers, strict=True) for click in shop.clicks(*visit, answer)]
    http.post("/click", json=clicks)


def _findings(http: httpx.Client) -> Iterator[str]:
    def read(path: str) -> Json:
        answer: Json = http.get(f"/api/{path}").raise_for_status().json()
        return answer

    if (read("surfaces/default")["lift"]["low"] or 0) > 0:
        yield "Overview: the learned order gets more clicks than the shop's own."
    events = read("events")
    for event in events["events"] + events["dismissed"]:
        yield f"Events: {event['query']!r} {_STATES[event['state']]}."
    for experiment in read("experiments")["experiments"]:
        if experiment["winner"]:
            yield f"Experiments: {experiment['verdict']}"


def _never_seen(frontend: Client, shop: Shop) -> Iterator[str]:
    results, best = shop.results(KNOWN)
    if frontend.select(results, query=NEVER_SEEN, learn=False).results[0] == best:
        place = results.index(best) + 1
        yield f"Queries: nobody has searched {NEVER_SEEN!r}, yet its best result is first, up from place {place}."


if __name__ == "__main__":
    main()
