"use strict";
const root = document.documentElement;
document.getElementById("theme").addEventListener("click", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
});

const filters = document.getElementById("filters");
if (filters) {
  const list = document.getElementById("findings");
  const levels = ["low", "medium", "high", "critical"];
  const stories = [...list.children];
  const stepsOf = (story) => [...story.querySelectorAll(".finding")];
  const findings = stories.flatMap(stepsOf);
  const rows = [...document.querySelectorAll(".timeline > div")];
  const field = (name) => filters.elements[name];
  const listed = (name) => new Map(findings.map((finding) => [finding, finding.dataset[name].split("\n")]));
  const parties = { host: listed("hosts"), user: listed("users") };

  // Cells are kept apart, or an address and the port after it would read as another address.
  const textOf = (node) =>
    node.nodeType === Node.TEXT_NODE ? node.data
    : node.matches?.("svg, form, .export, .browse, .pull, .undo, .dismiss") ? ""
    : [...node.childNodes].map(textOf).join(" ");
  const searched = (finding) => [...["hosts", "users", "searched"].map((name) => finding.dataset[name]), textOf(finding)];
  const texts = new Map(findings.map((finding) => [finding, searched(finding).join(" ").toLowerCase()]));

  const offer = (name, values) => {
    const distinct = [...new Set(values)].filter(Boolean).sort(new Intl.Collator("en", { numeric: true }).compare);
    for (const value of distinct) field(name).append(new Option(value, value));
    field(name).parentElement.hidden = !distinct.length;
  };
  // A longer menu would be of no use. The search finds the rest.
  const mostOfferedEach = 1024;
  for (const [name, own] of Object.entries(parties)) offer(name, [...own.values()].flatMap((each) => each.slice(0, mostOfferedEach)));

  const wholeAddress = /^(\d+\.){3}\d+$|^[\da-f]*(:[\da-f]*){1,6}:[\da-f]+$/;
  const holds = (text, word) =>
    wholeAddress.test(word) ? new RegExp(`(?<![\\w.])${word.replaceAll(".", "\\.")}(?!\\w)`).test(text) : text.includes(word);

  const matches = (finding) =>
    ["kind", "verdict"].every((name) => ["", finding.dataset[name]].includes(field(name).value)) &&
    levels.indexOf(finding.dataset.severity) >= levels.indexOf(field("severity").value) &&
    Object.entries(parties).every(([name, own]) => !field(name).value || own.get(finding).includes(field(name).value)) &&
    field("text").value.toLowerCase().split(/\s+/).every((word) => holds(texts.get(finding), word));

  const apply = () => {
    const key = field("sort").value;
    const place = (story) => Math.min(...stepsOf(story).map((step) => step.dataset[key] * (key === "time" ? 1 : -1)));
    const order = key === "rank" ? stories : [...stories].sort((a, b) => place(a) - place(b));
    if (order.some((story, n) => story !== list.children[n])) list.append(...order);
    for (const finding of findings) finding.hidden = !matches(finding);
    for (const story of stories) story.hidden = stepsOf(story).every((step) => step.hidden);
    const shown = findings.filter((finding) => !finding.hidden).length;
    const status = document.getElementById("shown");
    status.textContent = `Showing ${shown} of ${status.dataset.total}.`;
    // Each entry of the history keeps its own filters, for Back.
    history.replaceState({ ...history.state, chosen: Object.fromEntries(new FormData(filters)) }, "");
  };

  const restore = () => {
    for (const [name, value] of Object.entries(history.state?.chosen ?? {})) field(name).value = value;
    apply();
  };

  const clear = () => {
    filters.reset();
    apply();
  };

  const follow = () => {
    const finding = findings.find((each) => `#${each.id}` === location.hash);
    if (!finding) return;
    if (finding.hidden) clear();
    finding.open = true;
    finding.scrollIntoView();
    finding.querySelector("summary").focus({ preventScroll: true });
  };

  filters.addEventListener("input", apply);
  filters.addEventListener("submit", (event) => event.preventDefault());
  document.getElementById("clear").addEventListener("click", clear);
  addEventListener("hashchange", () => {
    restore();
    // A finding that was opened has moved the timeline, so the position that the browser kept is wrong.
    const row = rows[history.state.row];
    if (row) requestAnimationFrame(() => row.scrollIntoView({ block: "center" }));
    else follow();
  });
  document.addEventListener("click", (event) => {
    const link = event.target.closest("a");
    // A link to where the page already is changes no hash.
    if (link?.href === location.href) follow();
    else if (link) history.replaceState({ ...history.state, row: rows.findIndex((row) => row.contains(link)) }, "");
    if (!event.target.matches(".copy")) return;
    // The clipboard may be refused to a page from disk. Then the selection is there to copy by hand.
    const command = event.target.previousElementSibling;
    getSelection().selectAllChildren(command);
    navigator.clipboard?.writeText(command.textContent).then(() => (event.target.textContent = "Copied"), () => {});
  });

  let opened = [];
  addEventListener("beforeprint", () => {
    opened = findings.filter((finding) => !finding.open);
    for (const finding of opened) finding.open = true;
  });
  addEventListener("afterprint", () => opened.forEach((finding) => (finding.open = false)));

  // A verdict loads the page afresh, and must not cost the reader their filters.
  list.addEventListener("submit", () => sessionStorage.setItem("deciding", JSON.stringify(history.state.chosen)));
  const deciding = list.querySelector("form") && JSON.parse(sessionStorage.getItem("deciding"));
  if (deciding) {
    sessionStorage.removeItem("deciding");
    history.replaceState({ chosen: deciding }, "");
  }

  const returning = history.state;
  restore();
  // On a return, the filters that the reader left count for more than the link that they came by.
  if (!returning || !document.getElementById(location.hash.slice(1))?.hidden) follow();
}
