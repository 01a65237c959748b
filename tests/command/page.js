// Uses report.html as a reader would, in a frame of 960 px, and prints what was seen as JSON.

const frame = document.querySelector("iframe");
const all = selector => [...frame.contentDocument.querySelectorAll(selector)];
const visible = selector => all(selector).filter(element => element.checkVisibility());
const listed = () => visible("#findings tbody").map(body => body.dataset.id);
const loaded = navigate => new Promise(done => { frame.onload = done; navigate(); });

function type(text) {
  const [search] = all("#findings input");
  search.value = text;
  search.dispatchEvent(new Event("input"));
  return listed();
}

const view = () => ({
  listed: listed(),
  filter: all("#findings input")[0].value,
  open: visible(".evidence").map(row => row.parentElement.dataset.id),
});

async function read(page) {
  await loaded(() => frame.src = page);
  const seen = {
    listed: listed(),
    plots: all("figcaption b").map(value => value.textContent),
    // The script writes these, so they show that it ran.
    table_counts: all("output").map(output => output.value),
    has_markup: all("blink").length > 0,
  };
  if (seen.listed.length === 0) return seen;

  seen.counts = {};
  for (const button of all(".counts button").reverse()) {
    button.click();
    seen.counts[button.value] = [Number(button.querySelector("b").textContent), listed().length];
  }
  seen.matches = Object.fromEntries(["hang", "exchange", "triple", ""].map(word => [word, type(word)]));

  seen.evidence = {};
  for (const body of all("tbody[data-verdict]")) {
    body.querySelector(".opener").click();
    const blocks = visible("pre");
    seen.evidence[body.dataset.id] = {
      texts: blocks.map(block => block.textContent),
      narrowest: Math.min(...blocks.map(block => block.offsetWidth)),
      overflows: frame.contentDocument.documentElement.scrollWidth > frame.clientWidth,
    };
  }

  type("wrong-code");
  const size = all("#findings th").find(header => header.textContent === "Size");
  size.click();
  size.click();
  visible(".opener[aria-expanded=false]")[0].click();
  all("nav a")[0].click();
  seen.sizes = visible("#findings tbody").map(body => Number(body.rows[0].cells[size.cellIndex].textContent));
  frame.contentWindow.navigator.clipboard.writeText = async text => seen.copied = text;
  visible(".copy")[0].click();
  frame.contentWindow.scrollBy(0, 400);
  seen.header_top = size.getBoundingClientRect().top;

  seen.before_leaving = view();
  // A navigation from within a load event would replace the entry in the history.
  await new Promise(done => setTimeout(done));
  await loaded(() => frame.contentWindow.location.assign("empty/report.html"));
  await loaded(() => history.back());
  seen.after_returning = view();
  return seen;
}

(async () => {
  const seen = {};
  for (const folder of ["empty", "merged", "retested"]) seen[folder] = await read(`${folder}/report.html`);
  return seen;
})().catch(error => ({ error: error.stack })).then(seen => {
  // The dump of the page would escape some characters of plain JSON.
  document.body.textContent = `SEEN ${encodeURIComponent(JSON.stringify(seen))} `;
});
