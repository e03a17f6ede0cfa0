// The list of suspects: search, filters, sorting and pages.

const PAGE_ROWS = 25;
const collator = new Intl.Collator(undefined, { numeric: true });

class SuspectList {
  constructor(section, { columns, rows }) {
    Object.assign(this, { section, columns, rows, page: 0, order: null });
    this.part = (id) => section.querySelector(`#${id}`);
    this.position = (kind) => columns.findIndex((column) => column.kind === kind);
    this.table = this.part("suspect-table");
    this.search = this.part("search");
    this.menus = Object.fromEntries(["given", "suggested", "verdict"].map((kind) => [kind, this.fillMenu(kind)]));

    this.drawHeader();
    this.section.addEventListener("input", () => this.select());
    this.part("clear").onclick = () => this.filter({});
    this.part("previous").onclick = () => this.turnTo(this.page - 1);
    this.part("next").onclick = () => this.turnTo(this.page + 1);
    new ResizeObserver(() => this.pinColumns()).observe(this.table);
    this.select();
  }

  /** Show only the rows with these values, such as {given: "cat"}. */
  filter(wanted) {
    this.search.value = "";
    for (const [kind, menu] of Object.entries(this.menus)) {
      const value = wanted[kind] ?? "";
      if (![...menu.options].some((option) => option.value === value)) menu.add(menuOption(kind, value));
      menu.value = value;
    }
    this.select();
  }

  fillMenu(kind) {
    const menu = this.part(`filter-${kind}`);
    const position = this.position(kind);
    const values = [...new Set(this.rows.map((row) => row[position]))].sort(collator.compare);
    menu.append(...values.map((value) => menuOption(kind, value)));
    return menu;
  }

  drawHeader() {
    const cells = this.columns.map((column, position) => {
      const button = element("button", { title: `Sort by ${column.name}` }, column.name);
      button.onclick = () => this.sortBy(position);
      return element("th", { className: column.kind, scope: "col" }, button);
    });
    cells[this.position("chance")].ariaSort = "descending";
    this.table.tHead.append(element("tr", {}, ...cells));
  }

  sortBy(position) {
    const cells = [...this.table.tHead.rows[0].cells];
    const sign = cells[position].ariaSort === "ascending" ? -1 : 1;
    cells.forEach((cell) => cell.removeAttribute("aria-sort"));
    cells[position].ariaSort = sign > 0 ? "ascending" : "descending";
    this.order = ({ [position]: a }, { [position]: b }) => {
      if (a === null || b === null) return (a === null) - (b === null);
      return sign * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(a, b));
    };
    this.select();
  }

  select() {
    const words = searchable(this.search.value).split(/\s+/).filter(Boolean);
    const chosen = Object.entries(this.menus)
      .filter(([, menu]) => menu.value)
      .map(([kind, menu]) => [this.position(kind), menu.value]);
    if (words.length) {
      const searched = this.columns.map(({ kind }) => kind !== "chance" && kind !== "image");
      this.texts ??= this.rows.map((row) => searchable(row.filter((_, i) => searched[i]).join("\n")));
    }
    this.selected = this.rows.filter(
      (row, i) =>
        chosen.every(([position, value]) => row[position] === value) &&
        words.every((word) => this.texts[i].includes(word)),
    );
    if (this.order) this.selected.sort(this.order);
    this.part("clear").hidden = !words.length && !chosen.length;
    this.turnTo(0);
  }

  turnTo(page) {
    this.page = page;
    const start = page * PAGE_ROWS;
    const rows = this.selected.slice(start, start + PAGE_ROWS);
    const verdict = this.position("verdict");
    this.table.tBodies[0].replaceChildren(
      ...rows.map((row) =>
        element("tr", { className: row[verdict] }, ...this.columns.map((column, i) => drawCell(column, row[i]))),
      ),
    );
    const [first, last, total] = [start + 1, start + rows.length, this.selected.length].map((count) =>
      count.toLocaleString("en"),
    );
    this.part("shown").textContent = rows.length ? `${first}–${last} of ${total}` : "No listed row matches.";
    this.part("previous").disabled = page === 0;
    this.part("next").disabled = start + PAGE_ROWS >= this.selected.length;
    this.pinColumns();
  }

  pinColumns() {
    const header = [...this.table.tHead.rows[0].cells].slice(0, this.position("suggested") + 1);
    let left = 0;
    header.forEach((cell, position) => {
      for (const { cells } of this.table.rows) {
        cells[position].classList.add("pinned");
        cells[position].style.setProperty("--left", `${left}px`);
      }
      left += cell.getBoundingClientRect().width;
    });
  }
}

function menuOption(kind, value) {
  return new Option(`${kind[0].toUpperCase()}${kind.slice(1)}: ${value}`, value);
}

/** Text without its letter case and accents. */
function searchable(text) {
  return text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase();
}
