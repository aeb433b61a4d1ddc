// Signing in, moving between pages, and refreshing the one that is open.

import { address, here } from "./actions.js";
import { read } from "./api.js";
import { choice, fill, h } from "./dom.js";
import { events } from "./events.js";
import { experiments } from "./experiments.js";
import { brief } from "./format.js";
import { overview } from "./overview.js";
import { queries } from "./queries.js";
import { rankers } from "./rankers.js";

const PAGES = new Map(Object.entries({ overview, queries, events, experiments, rankers }));
const SPANS = [["600", "Last 10 minutes"], ["21600", "Last 6 hours"], ["604800", "Last 7 days"], ["7776000", "Last 90 days"]];
const REFRESH_MS = 2000;
const DISK_WARNING_DAYS = 7;
const LATE_S = 30;
const LOW_CLICKS = 0.5;
const $ = (selector) => document.querySelector(selector);
const titleOf = (name) => name[0].toUpperCase() + name.slice(1);

let opened, timer;

function open() {
  const { token, demo, ...asked } = here();
  if (token) {
    Object.assign(sessionStorage, { token, demo: demo ?? "" });
    history.replaceState(null, "", `#${new URLSearchParams(asked)}`);
  }
  const signedIn = Boolean(sessionStorage.token);
  [$("#shell").hidden, $("#sign-in").hidden, $("#simulated").hidden] = [!signedIn, signedIn, !sessionStorage.demo];
  document.querySelectorAll(".plot").forEach((plot) => Plotly.purge(plot));
  $("main").replaceChildren();
  $("#filters").replaceChildren();
  opened = null;
  if (!signedIn) return;
  const place = { surface: "default", span: "21600", ...asked, page: PAGES.has(asked.page) ? asked.page : "overview" };
  const link = (name) => h("a", { href: address(name), "aria-current": name === place.page && "page" }, titleOf(name));
  fill($("nav"), [...PAGES.keys()].map(link));
  $(".content h1").textContent = titleOf(place.page);
  document.title = `${titleOf(place.page)} · Rankvane`;
  opened = { place, ...PAGES.get(place.page)(place) };
  $("main").append(...opened.body);
  refresh();
}

async function refresh() {
  clearTimeout(timer);
  const page = opened;
  if (!page) return;
  const problems = [];
  try {
    if (!document.hidden) {
      const status = await read("status");
      problems.push(...troubles(status));
      if (page === opened) showFilters(page, Object.keys(status.surfaces));
      await page.refresh(status);
    }
  } catch (error) {
    if (error.status === 401) return signOut("That token was refused.");
    problems.push(error.message);
  }
  if (page !== opened) return;
  fill($("#alerts"), problems.map((text) => h("p", {}, text)));
  clearTimeout(timer);
  timer = setTimeout(refresh, REFRESH_MS);
}

function troubles(status) {
  return [
    !status.logging && "Redis is too full to log. Searches get the caller's order.",
    !status.learner && "No learner is running. Searches are logged, and nothing new is learned.",
    status.learner && status.lag_s > LATE_S && `The learner is ${brief(status.lag_s)} s behind.`,
    ...Object.entries(status.surfaces).map(
      ([name, { click_level: level }]) =>
        level < LOW_CLICKS && `Clicks on ${name} are at ${Math.round(100 * level)}% of the usual. Check the tracking.`,
    ),
    status.archive_error && `The archive cannot be written: ${status.archive_error}`,
    !status.archive_error &&
      (status.archive_days_until_full ?? Infinity) < DISK_WARNING_DAYS &&
      `The archive will fill its disk in ${brief(status.archive_days_until_full)} days.`,
  ].filter(Boolean);
}

function showFilters({ place, filters = [] }, surfaces) {
  const options = { surface: surfaces.map((name) => [name]), span: SPANS };
  const filter = (name) => {
    const onchange = (event) => (location.hash = address(place.page, { [name]: event.target.value }));
    return choice({ "aria-label": name, onchange }, options[name], place[name]);
  };
  fill($("#filters"), filters.map(filter));
}

function signOut(why) {
  sessionStorage.clear();
  $("#sign-in .problem").textContent = why;
  open();
}

function applyTheme() {
  document.documentElement.style.colorScheme = localStorage.theme ?? "";
}

$("#sign-in").onsubmit = (event) => {
  event.preventDefault();
  const token = event.target.token.value.trim();
  event.target.reset();
  // A header can carry nothing else.
  if (!/^[ -~]+$/.test(token)) return signOut("That token was refused.");
  sessionStorage.token = token;
  open();
};
$("#sign-out").onclick = () => signOut("");
$("#theme").onclick = () => {
  const dark = localStorage.theme ? localStorage.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  localStorage.theme = dark ? "light" : "dark";
  applyTheme();
  refresh();
};
addEventListener("hashchange", open);
addEventListener("changed", refresh);
document.addEventListener("visibilitychange", refresh);
applyTheme();
open();
