// Review mode: one row at a time, by keyboard or by pointer.

const NUMBERED_CLASSES = 10;
const SHOWN_MATCHES = 10;

class Review {
  /** Each of `lists` has `columns`, `rows` of values, and `lines` that name the same rows in a checked file. */
  constructor(dialog, { subject, checked, classes, written }, lists) {
    Object.assign(this, { dialog, classes, written, lists, history: [], skipped: new Set() });
    this.answers = new Answers(subject, checked);
    this.part = (name) => document.getElementById(`review-${name}`);
    this.search = this.part("search");
    this.numbered = classes.length <= NUMBERED_CLASSES;
    // Where the classes are digits, each is its own key.
    const own = classes.every((name) => /^\d$/.test(name));
    this.keys = this.numbered ? classes.map((name, i) => (own ? name : String((i + 1) % 10))) : [];
    this.search.hidden = this.numbered;

    this.actions = {
      keep: () => this.answer(this.value("given")),
      accept: () => this.name === "queue" && this.answer(this.value("suggested")),
      skip: () => this.skip(),
      undo: () => this.undo(),
      again: () => (this.skipped.clear(), this.show()),
      download: () => this.download(),
      close: () => dialog.close(),
    };
    document.addEventListener("click", ({ target }) => {
      const { act, list } = target.closest("[data-act], [data-list]")?.dataset ?? {};
      if (list) this.open(list);
      if (act) this.actions[act]();
    });
    document.addEventListener("keydown", (event) => dialog.open && this.press(event));
    this.search.oninput = () => this.drawChoices();
    dialog.addEventListener("close", () => this.drawProgress());
    addEventListener("storage", () => (this.answers.load(), this.drawProgress()));
    addEventListener("beforeunload", (event) => this.answers.notDownloaded && event.preventDefault());
    this.drawProgress();
  }

  open(name) {
    this.name = name;
    if (!this.dialog.open) this.dialog.showModal();
    this.show();
  }

  get list() {
    return this.lists[this.name];
  }

  value(kind) {
    return this.list.rows[this.at]?.[this.list.columns.findIndex((column) => column.kind === kind)];
  }

  press(event) {
    if (event.altKey || ((event.ctrlKey || event.metaKey) && (event.key !== "z" || event.target === this.search))) return;
    let act;
    if (event.target === this.search) {
      if (event.key === "Enter") act = () => this.search.value.trim() && this.answer(this.matches()[0]);
      if (event.key === "Escape") act = () => this.show(this.at);
    } else if (this.keys.includes(event.key)) {
      act = () => this.answer(this.classes[this.keys.indexOf(event.key)]);
    } else if (["r", "R", "/"].includes(event.key) && !this.numbered) {
      act = () => this.search.focus();
    } else if (event.key !== "Enter" || !event.target.closest("button")) {
      const keys = { enter: "keep", k: "keep", a: "accept", s: "skip", u: "undo", z: "undo", d: "download" };
      act = this.actions[keys[event.key.toLowerCase()]];
    }
    if (!act) return;
    event.preventDefault();
    if (!event.repeat) act(); // a key held down must not answer rows unseen
  }

  answer(label) {
    const line = this.list.lines[this.at];
    if (!line || label === undefined) return;
    this.history.push({ name: this.name, at: this.at, before: this.answers.get(line) });
    this.answers.set(line, { ...line, label: this.written[this.classes.indexOf(label)] });
    const kept = label === this.value("given");
    this.show(undefined, `Row ${line.row}: ${kept ? "kept" : "changed to"} “${label}”.`);
  }

  skip() {
    const line = this.list.lines[this.at];
    if (!line) return;
    this.history.push({ name: this.name, at: this.at });
    this.skipped.add(line);
    this.show(undefined, `Row ${line.row}: skipped.`);
  }

  /** Take back the last step or, after a reload, the last answer in this list. */
  undo() {
    const places = new Map(this.list.lines.map((line, at) => [Answers.key(line), at]));
    const last = [...this.answers.lines.keys()].findLast((key) => places.has(key));
    const step = this.history.pop() ?? (last && { name: this.name, at: places.get(last) });
    if (!step) return;
    this.name = step.name;
    const line = this.list.lines[step.at];
    this.skipped.delete(line);
    this.answers.set(line, step.before);
    this.show(step.at, `Row ${line.row}: undone.`);
  }

  download() {
    if (!this.answers.lines.size) return;
    this.answers.download(this.lists.sample.lines);
    this.show(this.at, "Downloaded answers.csv.");
  }

  /** Draw the row at `at`, or else the first that is neither answered nor skipped. */
  show(at, message = "") {
    if (!this.dialog.open) return this.drawProgress();
    const { columns, rows, lines } = this.list;
    this.at = at ?? lines.findIndex((line) => !this.answers.get(line) && !this.skipped.has(line));
    this.dialog.dataset.showing = this.name;
    this.part("row").hidden = this.part("question").hidden = this.at < 0;
    this.part("end").hidden = this.at >= 0;
    this.part("message").textContent = message;
    this.search.value = "";
    if (this.at >= 0) {
      this.drawRow(columns.map((column, i) => ({ ...column, value: rows[this.at][i] })));
      this.drawChoices();
    }
    this.drawProgress();
    this.part("body").focus();
    this.part("body").scrollTop = 0;
  }

  drawRow(cells) {
    const named = cells.filter(({ kind }) => kind === "row" || kind === "id");
    this.part("name").textContent = named.map(({ name, value }) => `${name} ${value}`).join(" · ");
    const values = cells.filter(({ kind }) => ["image", "text", "number"].includes(kind));
    this.part("values").replaceChildren(
      ...values.map(({ name, kind, value }) => {
        const shown = value === null ? "–" : kind === "image" ? element("img", { src: value, alt: "The row's image" }) : String(value);
        const className = kind === "image" ? "picture" : values.length === 1 || shown.length > LONG_TEXT ? "prose" : "";
        return element("div", { className }, element("dt", {}, name), element("dd", { dir: "auto" }, shown));
      }),
    );
    this.part("no-values").hidden = values.length > 0;
    this.part("given").textContent = this.value("given");
    this.part("suggested").textContent = this.value("suggested") ?? "";
  }

  matches() {
    const typed = this.search.value.trim();
    const wanted = searchable(typed);
    const rank = (name) => (name === typed ? 0 : searchable(name) === wanted ? 1 : searchable(name).startsWith(wanted) ? 2 : 3);
    const words = wanted.split(/\s+/);
    const found = this.classes.filter((name) => words.every((word) => searchable(name).includes(word)));
    return found.sort((a, b) => rank(a) - rank(b));
  }

  drawChoices() {
    const names = this.numbered ? this.classes : this.search.value.trim() ? this.matches().slice(0, SHOWN_MATCHES) : [];
    this.part("choices").replaceChildren(
      ...names.map((name, i) => {
        const key = this.numbered ? this.keys[i] : i ? null : "Enter";
        return element("button", { onclick: () => this.answer(name) }, ...(key ? [element("kbd", {}, key)] : []), name);
      }),
    );
  }

  drawProgress() {
    const done = (list) => list.lines.filter((line) => this.answers.get(line)).length;
    const spell = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
    for (const [name, list] of Object.entries(this.lists)) {
      const [answered, total] = [done(list), list.lines.length].map((count) => count + list.before);
      for (const node of document.querySelectorAll(`[data-progress="${name}"]`)) {
        node.textContent = `${answered.toLocaleString("en")} of ${total.toLocaleString("en")}`;
      }
      if (name !== this.name) continue;
      Object.assign(this.part("bar"), { max: total || 1, value: answered });
      this.part("again").hidden = answered === total;
      this.part("end-title").textContent = answered === total ? "This list is done." : `You skipped ${spell(total - answered, "row")}.`;
    }
    const { notDownloaded, isStored, lines } = this.answers;
    const risk = isStored ? "" : " This browser cannot keep them if the page is closed.";
    for (const node of document.querySelectorAll(".unsaved")) {
      node.textContent = notDownloaded ? `${spell(notDownloaded, "answer")} not yet downloaded.${risk}` : "";
    }
    for (const button of document.querySelectorAll('[data-act="download"]')) button.hidden = !lines.size;
  }
}
