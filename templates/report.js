// The address holds all that the reader has chosen, as in #finding=ID&findings.filter=i1&findings.sort=-size.
// Each action changes the address, and the page is then drawn from that.

const chosen = () => new URLSearchParams(location.hash.slice(1));
const order = new Intl.Collator("en", { numeric: true });

function choose(key, value) {
  const choices = chosen();
  if (value) choices.set(key, value); else choices.delete(key);
  history.replaceState(null, "", `#${choices}`);
  draw();
}

function toggle(key, value) {
  choose(key, chosen().get(key) === value ? "" : value);
}

// A match begins where a word does, so "exchange" finds AtomicExchange and "hang" does not.
function hasWord(text, word) {
  const lower = text.toLowerCase();
  for (let at = lower.indexOf(word); at >= 0; at = lower.indexOf(word, at + 1)) {
    if (at === 0 || !/^[a-zA-Z][a-z]/.test(text.slice(at - 1, at + 1))) return true;
  }
  return false;
}

// Each entry of a table is a tbody. Only its first row, which is always in view, is searched and sorted by.
const tables = [...document.querySelectorAll("section:has(table)")].map(section => ({
  name: section.id,
  search: section.querySelector("input"),
  count: section.querySelector("output"),
  headers: [...section.querySelectorAll("th")],
  table: section.querySelector("table"),
  entries: [...section.querySelectorAll("tbody")].map(body => {
    const cells = [...body.rows[0].cells].map(cell => cell.textContent.trim());
    return { body, cells, text: cells.join(" ") };
  }),
}));
const columnName = header => header.textContent.toLowerCase();

function filter({ name, search, count, entries }, choices) {
  search.value = choices.get(`${name}.filter`) ?? "";
  const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
  const verdict = choices.get(`${name}.verdict`);
  const isFiltered = Boolean(verdict) || words.length > 0;
  let [matching, all] = [0, 0];
  for (const { body, text } of entries) {
    // The checklist stands for its findings, until a filter asks for them one by one.
    if (body.classList.contains("checklist")) {
      body.hidden = isFiltered;
      continue;
    }
    const matches = (!verdict || verdict === body.dataset.verdict) && words.every(word => hasWord(text, word));
    const isOnChecklist = body.classList.contains("gathered") && body.dataset.id !== choices.get("finding");
    body.hidden = !matches || (isOnChecklist && !isFiltered);
    matching += matches;
    all += 1;
  }
  count.value = `${matching} of ${all}`;
}

function sort({ name, headers, table, entries }, choices) {
  const choice = choices.get(`${name}.sort`) ?? "";
  // Moving the rows would take the focus from a link in them.
  if (choice === (table.dataset.sort ?? "")) return;
  table.dataset.sort = choice;
  const [sign, direction] = choice.startsWith("-") ? [-1, "descending"] : [1, "ascending"];
  const column = headers.findIndex(header => columnName(header) === choice.replace(/^-/, ""));
  headers.forEach((header, index) => header.ariaSort = index === column ? direction : null);
  const sorted = column < 0 ? entries : entries.toSorted((a, b) => sign * order.compare(a.cells[column], b.cells[column]));
  table.append(...sorted.map(entry => entry.body));
}

function draw() {
  const choices = chosen();
  for (const table of tables) {
    filter(table, choices);
    sort(table, choices);
  }
  for (const button of document.querySelectorAll(".counts button")) {
    button.ariaPressed = button.value === (choices.get("findings.verdict") ?? "");
  }
  for (const body of document.querySelectorAll("tbody[data-id]")) {
    const isOpen = body.dataset.id === choices.get("finding");
    body.querySelector(".opener").ariaExpanded = isOpen;
    body.querySelector(".evidence").hidden = !isOpen;
  }
}

function revealOpenFinding(block) {
  document.querySelector("tbody:has([aria-expanded=true])")?.scrollIntoView({ block });
}

function onClick(selector, action) {
  for (const element of document.querySelectorAll(selector)) {
    element.addEventListener("click", event => {
      // The browser opens a link in another tab or window itself.
      if (event.ctrlKey || event.metaKey || event.shiftKey) return;
      event.preventDefault();
      action(element);
    });
  }
}

for (const { name, search } of tables) {
  search.addEventListener("input", () => choose(`${name}.filter`, search.value));
}
onClick("th", header => {
  const [key, column] = [`${header.closest("section").id}.sort`, columnName(header)];
  choose(key, chosen().get(key) === column ? `-${column}` : column);
});
onClick(".counts button", button => toggle("findings.verdict", button.value));
onClick(".opener", link => {
  toggle("finding", link.closest("tbody").dataset.id);
  // Closing a finding further up moves this one.
  revealOpenFinding("nearest");
});
// Following these links would replace the choices in the address.
onClick("nav a", link => document.querySelector(link.hash).scrollIntoView());
onClick(".copy", async button => {
  const code = button.parentElement.nextElementSibling;
  try {
    await navigator.clipboard.writeText(code.textContent);
    button.textContent = "Copied";
  } catch {
    // A page that is served over plain HTTP has no clipboard.
    getSelection().selectAllChildren(code);
    button.textContent = "Selected: press Ctrl-C";
  }
  button.addEventListener("blur", () => button.textContent = "Copy", { once: true });
});

function follow() {
  draw();
  revealOpenFinding("start");
}
addEventListener("hashchange", follow);
follow();
