// The queries that matter most, and one query in detail.

import { address, queryLink, queryName } from "./actions.js";
import { read } from "./api.js";
import { chart } from "./chart.js";
import { badge, card, fill, h, range, slot, table } from "./dom.js";
import { STATES, eventTable } from "./events.js";
import { bounds, change, percent, whole } from "./format.js";

const NONE = "A query is listed once three people have searched it.";

function lookUp(query = "") {
  const onsubmit = (event) => {
    event.preventDefault();
    location.hash = address("queries", { query: event.target.query.value });
  };
  const box = h("input.wide", { name: "query", value: query, placeholder: "Look up any query", "aria-label": "Query" });
  return h("form.row", { onsubmit }, box, h("button.primary", {}, "Look up"));
}

function lists({ surface }) {
  const [busiest, improved] = [slot(), slot()];
  const row = (each) => [queryLink(each.query), whole(each.searches), h(each.gain > 0 ? "span.good" : "span", {}, change(each.gain)), each.restarts];
  const headings = ["Query", "#Searches", "#Estimated gain", "#Restarts"];
  const body = [
    lookUp(),
    h("div.columns", {},
      card("Busiest", "searches halve every day", busiest),
      card("Most improved", "clicks against your order, of the 200 busiest", improved)),
  ];

  async function refresh() {
    const top = await read("queries/top", { surface });
    fill(busiest, table(headings, top.busiest.map(row), NONE));
    fill(improved, table(headings, top.improved.map(row), "No busy query has a better order yet."));
  }
  return { body, refresh, filters: ["surface"] };
}

function move({ incoming_position: from, learned_position: to }) {
  return from === to ? "" : badge(`${from > to ? "↑" : "↓"} ${Math.abs(from - to)}`, from > to ? "good" : "quiet");
}

function detail({ surface, query }) {
  const [heading, incoming, learned, restarts] = [h("div.row"), slot(), slot(), slot()];
  const ifEmpty = "The detector has no readings of this query.";
  const [searches, signals] = [chart({ ifEmpty }), chart({ ifEmpty, level: 1 })];
  const body = [
    lookUp(query),
    heading,
    h("div.columns.orders", {},
      card("Your order", "results that have been shown", incoming),
      card("Learned order", "from its clicks and other queries', with 95% intervals", learned)),
    h("div.columns", {},
      card("Searches", "in each bucket; dotted lines are alarms", searches),
      card("Signals", "1 sounds the alarm", signals)),
    card("Alarms and restarts", "", restarts),
  ];

  async function refresh() {
    const found = await read("queries/detail", { surface, query });
    const { results, signals: series } = found;
    const most = Math.max(...results.map((each) => each.rate.high));
    const name = (each) => h("span.text", {}, each.id);
    const theirs = results.toSorted((a, b) => a.incoming_position - b.incoming_position);
    const unseen = "Nothing has been counted for this query.";
    fill(heading, h("h1", {}, queryName(found.query)), found.gain > 0 && badge(`${change(found.gain)} clicks, estimated`, "good"));
    fill(incoming, table(["", "Result", "#Shown", "#Clicks"],
      theirs.map((each) => [each.incoming_position, name(each), whole(each.impressions), whole(each.clicks)]), unseen));
    fill(learned, table(["", "Result", "", "#Click rate on top", ""], results.map((each) => [
      each.learned_position, name(each), move(each), percent(each.rate.value),
      h("div", { title: bounds(each.rate, percent) }, range(each.rate, most)),
    ]), unseen));
    const marks = found.events.filter((each) => Date.parse(each.time) >= Date.parse(series.times[0]))
      .map((each) => ({ time: each.time, hue: STATES[each.state].hue }));
    searches.draw(series.times, [{ name: "searches", y: series.searches, area: true }], marks);
    signals.draw(series.times, Object.entries(series.features).map(([name, y]) => ({ name, y })), marks);
    fill(restarts, eventTable(found.events, "This query has had none."));
  }
  return { body, refresh, filters: ["surface"] };
}

export const queries = (place) => ("query" in place ? detail(place) : lists(place));
