// The controls stay hidden unless this script runs.
for (const controls of document.querySelectorAll(".controls")) {
  controls.hidden = false;
  const body = controls.nextElementSibling.querySelector("tbody");
  controls.querySelector("input").addEventListener("input", (event) => {
    const words = event.target.value.toLowerCase().split(/\s+/);
    for (const row of body.rows) {
      const text = [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase();
      row.hidden = !words.every((word) => text.includes(word));
    }
  });
}

const COMPARED_COLUMN = 6;
document.getElementById("compared")?.addEventListener("change", ({ target: { value } }) => {
  const table = document.getElementById("overview");
  const header = table.tHead.rows[0].cells[COMPARED_COLUMN];
  header.dataset.original ??= header.textContent;
  header.textContent = value ? `speed-up over ${value}` : header.dataset.original;
  for (const row of table.tBodies[0].rows) {
    const cell = row.cells[COMPARED_COLUMN];
    const speedups = new Map(Object.entries(JSON.parse(row.dataset.speedups)));
    cell.dataset.original ??= cell.textContent;
    cell.dataset.label = header.textContent;
    cell.textContent = value ? speedups.get(value) ?? "not ranked here" : cell.dataset.original;
  }
});

for (const table of document.querySelectorAll("table.results")) {
  const body = table.tBodies[0];
  const headers = [...table.tHead.rows[0].cells];

  headers.forEach((header, column) => header.addEventListener("click", () => {
    const sign = header.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headers.forEach((other) => other.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const compare = (a, b) => {
      if (!a.textContent || !b.textContent) return !a.textContent - !b.textContent;
      if (a.dataset.order) return sign * (a.dataset.order - b.dataset.order);
      return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    };
    body.append(...[...body.rows].sort((a, b) => compare(a.cells[column], b.cells[column])));
  }));
}
