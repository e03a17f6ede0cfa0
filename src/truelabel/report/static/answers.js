// The answers given on this page: kept in the browser, and written out as a checked file.

const CHECKED_COLUMNS = ["row", "id", "given", "label", "fingerprint", "draw", "probability", "frozen"];

class Answers {
  /** `subject` tells this data's answers from those of other data reported at the same address. */
  constructor(subject, checked) {
    this.name = `truelabel:${location.pathname}:${subject}`;
    this.checked = new Set(checked);
    this.lines = new Map();
    this.isStored = true;
    this.load();
  }

  /** The same row keeps its key across refits, as long as it keeps its values, its label and its name. */
  static key(line) {
    return JSON.stringify([line.id ?? line.row, line.given, line.fingerprint]);
  }

  load() {
    try {
      const stored = new Map(JSON.parse(localStorage.getItem(this.name) ?? "[]"));
      // What a fit has taken in since is in its checked.csv, where a later answer may have replaced it.
      const takenIn = (line) => line.downloaded && this.checked.has(line.fingerprint ?? line.row);
      if (this.isStored) this.lines = new Map([...stored].filter(([, line]) => !takenIn(line)));
    } catch {
      this.isStored = false; // a notebook's frame, or a browser that forbids storage
    }
  }

  /** Make a change on top of what other tabs have stored. */
  change(edit) {
    this.load();
    edit();
    try {
      localStorage.setItem(this.name, JSON.stringify([...this.lines]));
    } catch {
      this.isStored = false;
    }
  }

  get(line) {
    return this.lines.get(Answers.key(line));
  }

  /** Record an answer or, without one, forget the row's. */
  set(line, answer) {
    this.change(() => {
      this.lines.delete(Answers.key(line));
      if (answer) this.lines.set(Answers.key(line), answer);
    });
  }

  get notDownloaded() {
    return [...this.lines.values()].filter((line) => !line.downloaded).length;
  }

  /** Save every answer. One for a row of the sample counts toward the sample, in whichever list it was given. */
  download(sample) {
    const drawn = new Map(sample.map((line) => [Answers.key(line), line]));
    this.change(() => this.lines.forEach((line) => (line.downloaded = true)));
    const lines = [...this.lines].map(([key, line]) => ({ ...line, ...drawn.get(key) }));
    const columns = CHECKED_COLUMNS.filter((name) => lines.some((line) => name in line));
    const quote = (value) => `"${String(value ?? "").replaceAll('"', '""')}"`;
    const text = [columns, ...lines.map((line) => columns.map((name) => quote(line[name])))].join("\r\n");
    const file = new Blob([`\uFEFF${text}\r\n`], { type: "text/csv" });
    element("a", { href: URL.createObjectURL(file), download: "answers.csv" }).click();
  }
}
