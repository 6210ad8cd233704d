"use strict";

function offerTheme() {
  const button = document.getElementById("theme");
  const root = document.documentElement.dataset;
  button.hidden = false;
  button.addEventListener("click", () => {
    const dark = root.theme ? root.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.theme = dark ? "light" : "dark";
  });
}

function wordsOf(search) {
  return search.value.toLowerCase().split(/\s+/).filter(Boolean);
}

/** Lets the reader narrow a section's cases by status and by the words in `textOf(case)`. */
function offerFilters(section, textOf) {
  const filters = section.querySelector(".filters");
  const search = filters.querySelector("input");
  const buttons = filters.querySelectorAll("button");
  const cases = [...section.querySelectorAll(".case")];
  let status = "";
  let texts;

  function apply() {
    const words = wordsOf(search);
    if (words.length) texts ??= cases.map((row) => textOf(row).toLowerCase());
    cases.forEach((row, index) => {
      const kinds = [row.dataset.status, ...(row.dataset.troubles ?? "").split(" ")];
      row.hidden = (status && !kinds.includes(status)) || !words.every((word) => texts[index].includes(word));
    });
    for (const button of buttons) button.setAttribute("aria-pressed", button.value === status);
    const shown = cases.filter((row) => !row.hidden).length;
    section.querySelector(".shown").textContent = shown < cases.length ? `${shown} of ${cases.length} cases match.` : "";
  }

  filters.hidden = false;
  search.addEventListener("input", apply);
  for (const button of buttons) {
    button.addEventListener("click", () => {
      status = status === button.value ? "" : button.value;
      apply();
    });
  }
}

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("[type=search]");
  if (search && event.key === "/" && event.target.type !== "search" && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
  }
});
offerTheme();
