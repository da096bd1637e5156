// The page reads well without this; it adds the charts, sorting, filtering and copying.

const data = JSON.parse(document.getElementById("data").dataset.charts);
const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const units = { latency: "ms", baseline: "ms", compile: "s", memory: "MB" };

function element(name, text = "") {
  const node = document.createElement(name);
  node.textContent = text;
  return node;
}

// Draws when the figure first has a width, and again whenever that changes.
function show(figure, caption, draw) {
  figure.observer?.disconnect();
  figure.hidden = false;
  let drawn = 0;
  const redraw = (width) => {
    if (width === 0 || width === drawn) return;
    figure.replaceChildren(element("figcaption", caption), draw((drawn = width)));
  };
  const style = getComputedStyle(figure);
  const measure = () => Math.max(0, figure.clientWidth - 2 * (parseFloat(style.paddingLeft) || 0));
  redraw(measure());
  figure.observer = new ResizeObserver(() => requestAnimationFrame(() => redraw(measure())));
  figure.observer.observe(figure);
}

function showHistory(figure, row, metric, tone, height) {
  const trace = row.traces[metric];
  const marks = [["builds", "▲\xa0new build"], ["steps", "┊\xa0change point"], ["hosts", "╎\xa0new host"]]
    .filter(([list]) => trace[list].length).map(([, words]) => words);
  const nights = row.nights.map((number) => data.nights[number]);
  show(figure, [`${row.key}: ${metric}, ${units[metric]}`, ...marks].join(" · "),
    (width) => drawHistory(trace, nights, units[metric], tone, width, height));
}

function enableFinding(finding) {
  const lines = all("tr[data-row]", finding).filter((line) =>
    data.rows[line.dataset.row]?.traces[line.dataset.metric].values.some((value) => value !== null));
  const pick = (line) => {
    for (const other of lines) other.classList.toggle("picked", other === line && lines.length > 1);
    const height = Math.max(130, finding.querySelector(".short table").offsetHeight - 20);
    showHistory(finding.querySelector("figure"), data.rows[line.dataset.row], line.dataset.metric, "", Math.min(height, 260));
  };
  for (const line of lines) {
    line.classList.add("pick");
    line.onclick = () => pick(line);
  }
  if (lines.length) pick(lines[0]);
}

function enableCopying(command) {
  const button = element("button", "Copy");
  button.onclick = () => {
    // Unlike the clipboard API, this also works in a page that is served over plain HTTP.
    getSelection().selectAllChildren(command.firstChild);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  };
  command.append(button);
}

function enableTable(section) {
  const body = section.querySelector("tbody");
  const lines = [...body.rows];
  const detail = element("tr");
  const figure = detail.insertCell().appendChild(element("figure"));
  const commands = detail.cells[0].appendChild(element("div"));
  commands.className = "commands";
  const closeDetail = () => {
    detail.previousElementSibling?.classList.remove("picked");
    detail.remove();
  };

  for (const line of lines) {
    const row = data.rows[line.dataset.row];
    line.querySelector(".spark").append(drawSparkline(row));
    line.classList.add("pick");
    line.onkeydown = (event) => event.key === "Enter" && line.click();
    line.onclick = () => {
      const wasOpen = line.classList.contains("picked");
      closeDetail();
      if (wasOpen) return;
      line.classList.add("picked");
      detail.cells[0].colSpan = [...line.cells].filter((cell) => cell.offsetWidth).length;
      commands.replaceChildren(line.querySelector("template").content.cloneNode(true));
      all(".command", commands).forEach(enableCopying);
      line.after(detail);
      showHistory(figure, row, "latency", row.verdict, 170);
    };
  }

  const filter = document.getElementById("filter");
  filter.parentElement.hidden = false;
  filter.oninput = () => {
    closeDetail();
    const words = filter.value.toLowerCase().split(/\s+/);
    for (const line of lines) {
      const text = `${data.rows[line.dataset.row].key} ${line.cells[1].textContent}`.toLowerCase();
      line.hidden = !words.every((word) => text.includes(word));
    }
    document.getElementById("shown").value =
      `${lines.filter((line) => !line.hidden).length} of ${lines.length} rows; click one for its history, its notes and how to run it`;
  };
  filter.oninput();

  for (const heading of all("th:has(button)", section)) {
    heading.onclick = () => {
      closeDetail();
      const numeric = heading.classList.contains("number");
      const order = heading.ariaSort ? (heading.ariaSort === "ascending" ? -1 : 1) : numeric ? -1 : 1;
      for (const other of heading.parentElement.cells) other.ariaSort = null;
      heading.ariaSort = order > 0 ? "ascending" : "descending";
      const text = (line) => line.cells[heading.cellIndex].textContent;
      const blank = (line) => numeric && Number.isNaN(parseFloat(text(line)));
      const compare = numeric
        ? (a, b) => parseFloat(text(a)) - parseFloat(text(b))
        : (a, b) => text(a).localeCompare(text(b), "en", { numeric: true });
      body.append(...lines.toSorted((a, b) => blank(a) - blank(b) || order * compare(a, b)));
    };
  }
}

function showSweeps(section) {
  const timed = data.rows.filter((row) => row.latency !== null && row.threads > 0);
  for (const [name, rows] of Map.groupBy(timed, (row) => row.sweep)) {
    if (rows.length < 2) continue;
    section.hidden = false;
    rows.sort((a, b) => a.threads - b.threads);
    show(section.lastChild.appendChild(element("figure")), name, (width) => drawScaling(rows, width));
  }
}

all(".finding").forEach(enableFinding);
all(".command").forEach(enableCopying);
enableTable(document.getElementById("table"));
const compared = data.rows.filter((row) => row.change !== null);
if (compared.length) {
  const intervals = compared.some((row) => row.interval) ? ", with intervals" : "";
  show(document.getElementById("changes"), "Latency against the prior night" + intervals,
    (width) => drawChanges(compared, width));
}
showSweeps(document.getElementById("sweeps"));
