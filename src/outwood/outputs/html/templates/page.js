"use strict";
const root = document.documentElement;
document.getElementById("theme").addEventListener("click", () => {
  const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  root.dataset.theme = dark ? "light" : "dark";
});

const filters = document.getElementById("filters");
if (filters) {
  const list = document.getElementById("findings");
  const levels = ["critical", "high", "medium", "low"];
  const findings = [...list.children].sort((a, b) => levels.indexOf(a.dataset.severity) - levels.indexOf(b.dataset.severity));
  const hostsOf = (finding) => finding.dataset.hosts.split(" ");
  const field = (name) => filters.elements[name];
  const texts = new Map(findings.map((finding) => [finding, finding.textContent.toLowerCase()]));

  const offer = (name, values) => {
    const distinct = [...new Set(values)].filter(Boolean).sort(new Intl.Collator("en", { numeric: true }).compare);
    field(name).append(...distinct.map((value) => new Option(value, value)));
    field(name).parentElement.hidden = !distinct.length;
  };
  offer("host", findings.flatMap(hostsOf));
  offer("user", findings.map((finding) => finding.dataset.user));

  const matches = (finding) =>
    ["severity", "kind", "user"].every((name) => ["", finding.dataset[name]].includes(field(name).value)) &&
    ["", ...hostsOf(finding)].includes(field("host").value) &&
    field("text").value.toLowerCase().split(/\s+/).every((word) => texts.get(finding).includes(word));

  const apply = () => {
    const key = field("sort").value;
    const sign = key === "time" ? 1 : -1;
    list.append(...(key === "rank" ? findings : [...findings].sort((a, b) => sign * (a.dataset[key] - b.dataset[key]))));
    for (const finding of findings) finding.hidden = !matches(finding);
    const shown = findings.filter((finding) => !finding.hidden).length;
    document.getElementById("shown").textContent = `Showing ${shown} of ${findings.length}.`;
  };

  const follow = (hash) => {
    const finding = findings.find((each) => `#${each.id}` === hash);
    if (!finding) return;
    if (finding.hidden) {
      filters.reset();
      apply();
    }
    finding.open = true;
    finding.scrollIntoView();
    finding.querySelector("summary").focus({ preventScroll: true });
  };

  filters.addEventListener("input", apply);
  filters.addEventListener("submit", (event) => event.preventDefault());
  addEventListener("hashchange", () => follow(location.hash));
  document.addEventListener("click", (event) => {
    if (event.target.matches("a")) follow(event.target.hash);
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

  apply();
  follow(location.hash);
}
