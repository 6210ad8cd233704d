
for (const section of document.querySelectorAll(".cases")) {
  offerFilters(section, (row) => [...row.querySelectorAll(".name, [scope=row]")].map((cell) => cell.textContent).join("\n"));
}
