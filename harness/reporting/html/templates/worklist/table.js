// The worklist component. DataTables sorts and pages the rows, and creates elements for the visible ones only.
// A sort key is [section, value]. Sections keep their order, and missing values are last, in both directions.
const createComparator = (sign) => ([leftSection, left], [rightSection, right]) =>
  leftSection - rightSection || (left === null) - (right === null) || sign * (left - right);
DataTable.type("sectioned", { order: { asc: createComparator(1), desc: createComparator(-1) } });
// The section heading or the column Due already states these.
const REDUNDANT_NOTES = ["long idle", "open until an end status", PAUSED_NOTE];

class Worklist extends EventTarget {
  // The indices of the cases that match the filters, in any section.
  matchingIndices = [];
  #isVisible;
  #sectionKey = "";
  #openCaseId = "";

  constructor(root, rows) {
    super();
    Object.assign(this, { root, rows, sections: describeSections(rows), columns: buildColumns(rows), filters: buildFilters(rows) });
    this.#isVisible = new Uint8Array(rows.ids.length).fill(1);
    this.dialog = new CaseDialog(root.querySelector("dialog"), rows, this.columns);
    this.dialog.element.addEventListener("close", () => this.dialog.element.open || this.#setOpenCase(""));
    this.#createControls();
    this.#createTable();
  }

  getState() {
    const [columnIndex, direction] = this.table.order()[0] ?? [];
    const entries = [
      ...this.filters.map(({ key, control }) => [key, control.value]),
      ["section", this.#sectionKey],
      ["sort", direction ? `${direction === "desc" ? "-" : ""}${this.columns[columnIndex].key}` : ""],
      ["case", this.#openCaseId],
    ];
    return new URLSearchParams(entries.filter(([, value]) => value));
  }

  setState(parameters) {
    for (const filter of this.filters) setFilterValue(filter, parameters.get(filter.key) ?? "");
    const unknownKeys = [...parameters.keys()].filter((key) => key.startsWith("column.") && !this.filters.some((filter) => filter.key === key));
    const caseIndex = this.rows.ids.indexOf(parameters.get("case"));
    this.root.querySelector(".link-warning").textContent = [
      ...unknownKeys.map((key) => `This link filters by “${key.slice("column.".length)}”, which is not a column of this page, so that filter is not applied.`),
      parameters.has("case") && caseIndex < 0 ? `“${parameters.get("case")}” is not among the open ${this.rows.noun}s.` : "",
    ].join(" ").trim();
    this.#sectionKey = this.sections.find(({ key }) => key === parameters.get("section"))?.key ?? "";
    this.#openCaseId = this.rows.ids[caseIndex] ?? "";
    this.#setOrder(parameters.get("sort") ?? "");
    this.#applyFilters();
    if (caseIndex >= 0) this.dialog.show(caseIndex);
    else this.dialog.element.close();
  }

  // Shows all matching rows while the page is printed.
  enableFullPrinting() {
    const pageLength = this.table.page.len();
    let pageIndex;
    addEventListener("beforeprint", () => {
      pageIndex = this.table.page();
      this.table.page.len(-1).draw("page");
    });
    addEventListener("afterprint", () => this.table.page.len(pageLength).page(pageIndex).draw("page"));
  }

  #createControls() {
    const { root, rows } = this;
    // A phone has no column headers to sort by.
    this.sortControl = createElement("select", new Option("Default order", ""), this.columns.flatMap(({ key, title }) => [
      new Option(`${title}, ascending`, key), new Option(`${title}, descending`, `-${key}`),
    ]));
    this.sortControl.addEventListener("change", () => this.#setOrder(this.sortControl.value).draw());
    const createLabel = (selector, title, control) => {
      control.ariaLabel = title;
      return createElement(selector, createElement("span", title), control);
    };
    root.querySelector(".filters").append(
      ...this.filters.map(({ title, control }) => createLabel("label", title, control)),
      createLabel("label.sort", "Sort by", this.sortControl),
    );
    // On a phone the other controls would fill the first screen, so they are collapsed.
    const toggle = Object.assign(createElement("button.toggle", "Filter and sort"), { ariaExpanded: false });
    toggle.addEventListener("click", () => (toggle.ariaExpanded = toggle.ariaExpanded !== "true"));
    root.querySelector(".filters label").after(toggle);
    for (const { control } of this.filters) control.addEventListener("input", () => this.#applyFilters());
    root.querySelector(".clear").addEventListener("click", () => {
      this.setState(new URLSearchParams());
      this.filters[0].control.focus();
    });
    const presentSections = this.sections.filter((_, section) => rows.sections.includes(section));
    this.hasSections = presentSections.length > 1 || presentSections[0] !== this.sections[PENDING];
    this.tabs = (presentSections.length > 1 ? [{ key: "", title: "All" }, ...presentSections] : []).map((section) => {
      const button = createElement("button", section.title, " ", createElement("b"));
      button.addEventListener("click", () => {
        this.#sectionKey = section.key;
        this.#applyFilters();
      });
      return { section, button };
    });
    root.querySelector(".tabs").append(...this.tabs.map(({ button }) => button));
  }

  #createTable() {
    const { rows, columns } = this;
    const element = this.root.querySelector("table.cases");
    // DataTables interprets strings as HTML, so titles and cells are passed as elements, and it searches no column.
    const headers = columns.map(({ title, subtitle }) => createElement("th", title, subtitle && createElement("small", ` ${subtitle}`)));
    element.createTHead().append(createElement("tr", headers));
    const renderId = (index) => {
      const notes = rows.notes[index].split("; ").filter((note) => !REDUNDANT_NOTES.includes(note));
      return [createElement("button", rows.ids[index]), createElement("small.case-note", notes.join("; "))];
    };
    this.table = new DataTable(element, {
      data: rows.ids.map((_, index) => ({ index })),
      columns: columns.map((column, columnIndex) => ({
        type: "sectioned", searchable: false, className: column.className ?? "",
        orderSequence: column.isDescending ? ["desc", "asc", ""] : ["asc", "desc", ""],
        data: ({ index }, type) => type === "sort" ? [rows.sections[index], column.getValue(index)] : index,
        render: { _: (key) => key, display: (index) => createElement("div", columnIndex ? renderCell(column, index) : renderId(index)) },
        createdCell: (cell) => columnIndex && (cell.dataset.label = column.title),
      })),
      order: [], orderMulti: false, orderDescReverse: false, orderClasses: false, autoWidth: false,
      pageLength: Number(this.root.dataset.pageLength),
      layout: { topStart: null, topEnd: null, bottomStart: "info", bottomEnd: { paging: { firstLast: false, buttons: 5 } } },
      language: { info: "_START_ to _END_ of _TOTAL_", infoEmpty: "", infoFiltered: "", zeroRecords: `No open ${rows.noun} matches the filters.` },
    });
    this.table.search.fixed("filters", (_, { index }) => this.#isVisible[index] === 1);
    this.table.on("draw", () => this.#handleDraw());
    this.table.on("page", () => element.getBoundingClientRect().top < 0 && element.scrollIntoView());
    element.tBodies[0].addEventListener("click", ({ target }) => {
      const row = target.closest("tr");
      const button = row.querySelector("button");
      // A click that ends a text selection does not open the case.
      if (!button || (target !== button && !getSelection().isCollapsed)) return;
      const { index } = this.table.row(row).data();
      button.focus();
      this.dialog.show(index);
      this.#setOpenCase(rows.ids[index]);
    });
  }

  #setOrder(value) {
    const columnIndex = this.columns.findIndex(({ key }) => key === value.replace(/^-/, ""));
    return this.table.order(columnIndex < 0 ? [] : [[columnIndex, value.startsWith("-") ? "desc" : "asc"]]);
  }

  #setOpenCase(id) {
    this.#openCaseId = id;
    this.dispatchEvent(new Event("statechange"));
  }

  #applyFilters() {
    const { rows, sections } = this;
    const activeFilters = this.filters.filter(({ control }) => control.value);
    const predicates = activeFilters.map(({ control, createPredicate }) => createPredicate(control.value));
    this.matchingIndices = [...rows.ids.keys()].filter((index) => predicates.every((predicate) => predicate(index)));
    this.sectionCounts = sections.map(() => 0);
    this.#isVisible.fill(0);
    for (const index of this.matchingIndices) {
      this.sectionCounts[rows.sections[index]] += 1;
      this.#isVisible[index] = !this.#sectionKey || sections[rows.sections[index]].key === this.#sectionKey;
    }
    for (const { section, button } of this.tabs) {
      button.lastChild.textContent = formatCount(this.sectionCounts[sections.indexOf(section)] ?? this.matchingIndices.length);
      button.ariaPressed = section.key === this.#sectionKey;
    }
    this.filterSummary = activeFilters.map(({ title, control }) => `${title}: ${control.selectedOptions?.[0].text ?? control.value}`).join(" · ");
    this.root.querySelector(".clear").hidden = !activeFilters.length && !this.#sectionKey;
    this.table.draw();
    this.dispatchEvent(new Event("filterchange"));
  }

  // Inserts a heading before the first visible row of each section.
  #handleDraw() {
    const sortKey = this.getState().get("sort") ?? "";
    this.sortControl.value = sortKey;
    const visibleRows = this.table.rows({ page: "current" });
    const elements = visibleRows.nodes().toArray();
    let previousSection;
    visibleRows.data().toArray().forEach(({ index }, position) => {
      const section = this.rows.sections[index];
      if (!this.hasSections || section === previousSection) return;
      const { key, title, description, orderDescription } = this.sections[(previousSection = section)];
      const note = createElement("span.note", description, " ", !sortKey && orderDescription);
      const cell = createElement("th", `${title} (${formatCount(this.sectionCounts[section])}) `, note);
      Object.assign(cell, { colSpan: this.columns.length, scope: "colgroup" });
      elements[position].before(createElement(`tr.section.${key}`, cell));
    });
    this.dispatchEvent(new Event("statechange"));
  }
}
