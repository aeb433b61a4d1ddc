// Alarms, their verdicts, and those that wait for a label.

import { action, queryLink } from "./actions.js";
import { call, read } from "./api.js";
import { badge, card, fill, h, slot, table } from "./dom.js";
import { when } from "./format.js";

const LISTED = 100;
export const STATES = {
  testing: { name: "Testing", tone: "warn", hue: "warn", meaning: "Other results are being tried, until the clicks can tell." },
  confirmed: { name: "Confirmed", tone: "good", hue: "good", meaning: "Its meaning changed, and the new order stays." },
  false_alarm: { name: "False alarm", tone: "quiet", hue: "muted", meaning: "Clicks did not change, and the old order stays." },
  dismissed: { name: "Dismissed", tone: "quiet", hue: "muted", meaning: "It was like earlier false alarms, and is only watched." },
};
const SIGNALS = {
  volume: "searches surged",
  news: "it is in the news",
  reformulation: "people are rephrasing it",
  geography: "one region took it up",
};
const CAUSES = { clicks: ["its clicks changed"], operator: ["it was announced"], related: ["a related query changed"], signal: [] };

function why({ cause, features }) {
  const raised = Object.entries(features).filter(([, score]) => score >= 1).sort((a, b) => b[1] - a[1]);
  const text = [...CAUSES[cause], ...raised.map(([name, score]) => `${SIGNALS[name]} (${score.toFixed(1)})`)].join(", ");
  return text.charAt(0).toUpperCase() + text.slice(1);
}

const stateOf = ({ state }) => badge(STATES[state].name, STATES[state].tone);

function outcome(event) {
  const meaning = event.returned ? "It went back to an earlier meaning." : STATES[event.state].meaning;
  return h("span.hint", {}, event.arm && `In arm ${event.arm}: `, meaning, event.label && ` Labelled ${event.label}.`);
}

export function eventTable(events, ifEmpty) {
  const rows = events.slice(0, LISTED).map((each) => [when(each.time), queryLink(each.query), why(each), stateOf(each), outcome(each)]);
  return table(["Time", "Query", "Why it fired", "Verdict", ""], rows, ifEmpty);
}

export function events({ surface }) {
  const [feed, review] = [slot(), slot()];
  // The learner takes a label in its next turn. The row goes at once.
  const labelled = new Set();
  const label = (event, text, value) =>
    action(text, `Alarm ${event.id}`, async () => {
      await call("PUT", `events/${event.id}/label`, {}, { label: value, surface });
      labelled.add(event.id);
      return `Labelled ${value}.`;
    });
  const body = [
    card("Feed", "a signal of 1 sounds the alarm", feed),
    card("Review", "the alarms whose label would teach the classifier most", review),
  ];

  async function refresh() {
    const [all, waiting] = await Promise.all([read("events", { surface }), read("events/review", { surface })]);
    const newest = [...all.events, ...all.dismissed].sort((a, b) => Date.parse(b.time) - Date.parse(a.time));
    fill(feed, eventTable(newest, "No query has sounded an alarm."));
    fill(review, table(["Time", "Query", "Why it fired", "Verdict", "Did its meaning change?"],
      waiting.events.filter((each) => !labelled.has(each.id)).map((each) => [
        when(each.time), queryLink(each.query), why(each), stateOf(each),
        h("div.row", {}, label(each, "Real event", "real"), label(each, "False alarm", "false")),
      ]), "Nothing to review."));
  }
  return { body, refresh, filters: ["surface"] };
}
