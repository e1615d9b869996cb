"use strict";

const ROW = 18, LETTER_WIDTH = 7, PADDING = 6;
const ALL_FRAMES = 1, BOTTOM_UP = 2, IDLE = 4;

const element = id => document.getElementById(id);
const area = element("boxes"), page = area.ownerSVGElement;
const switches = Array.from(element("switches").querySelectorAll("input"));
const template = area.firstElementChild.cloneNode(true);

// The rows of the views that are not yet drawn; flame_graph.c describes them.
const names = [], rowsByView = [];
for (const view of document.querySelectorAll(".view")) {
    const rows = view.textContent.split("\n").filter(Boolean).map(line => line.split("\t"));
    for (const row of rows.filter(row => !row[0]))
        names.push(row.slice(1));
    rowsByView[view.dataset.view] = rows.filter(row => row[0]);
}

const boxOf = new Map();
const boxesByView = [Array.from(area.children, adopt)];
let boxes, all, zoomed, hint;

function adopt(node) {
    const box = {
        node,
        name: node.firstElementChild.textContent.split("\n")[0],
        label: node.lastElementChild.textContent,
        isMethod: node.matches(".yours, .package, .framework"),
        row: Number(node.getAttribute("y")),
        start: Number(node.dataset.start),
        end: Number(node.dataset.start) + Number(node.dataset.samples),
    };
    boxOf.set(node, box);
    return box;
}

function draw([depth, start, samples, number, amount, ...lines], _, rows) {
    const [style, name, label] = names[number], node = template.cloneNode(true);
    const share = (100 * samples / (Number(rows[0][2]) || 1)).toFixed(2);
    node.setAttribute("class", style);
    node.setAttribute("y", depth * ROW);
    Object.assign(node.dataset, {start, samples});
    node.firstElementChild.textContent = [name, `${amount}, ${share}%`, ...lines].join("\n");
    node.lastElementChild.textContent = label;
    return adopt(node);
}

function describe(view) {
    const order = view & BOTTOM_UP ? "The first row is where the time was spent, and callers are below"
                                   : "Callers are above their callees";
    const folded = view & ALL_FRAMES ? "" : " The plumbing is folded.";
    const hidden = element("idle") && !(view & IDLE) ? " Idle threads are hidden." : "";
    return `${order}.${folded}${hidden} Click a box to zoom in, and press Esc to go back.`;
}

function show() {
    const view = switches.reduce((sum, each) => sum + (each.checked ? Number(each.value) : 0), 0);
    boxes = boxesByView[view] ??= rowsByView[view].map(draw);
    all = boxes[0];
    area.replaceChildren();
    for (const box of boxes)
        area.append(box.node);
    const height = boxes.at(-1).row + 2 * ROW;
    area.setAttribute("height", height);
    page.setAttribute("height", Number(area.getAttribute("y")) + height);
    element("detail").textContent = hint = describe(view);
    zoom(all);
    search(element("search").value);
}

// A box that is short of room cuts the class, and not the method.
function shorten(box, room) {
    if (room < 2)
        return "";
    const dot = box.label.indexOf(".");
    if (!box.isMethod || box.label === box.name || box.label.length <= room || dot < 0)
        return box.label;
    const method = box.label.slice(dot + 1), letters = Math.floor(room) - method.length - 2;
    return letters < 3 ? method : `${box.label.slice(0, letters)}\u2026${method}`;
}

function fit(box, width) {
    const label = shorten(box, (width - PADDING) / LETTER_WIDTH);
    if (box.node.lastElementChild.textContent !== label)
        box.node.lastElementChild.textContent = label;
}

function zoom(chosen) {
    zoomed = chosen;
    const share = samples => samples / (chosen.end - chosen.start);
    const width = area.width.baseVal.value;
    for (const box of all.end ? boxes : []) {
        const start = Math.max(box.start, chosen.start), end = Math.min(box.end, chosen.end);
        box.node.classList.toggle("outside", start >= end);
        box.node.classList.toggle("above", box.row < chosen.row);
        if (start < end) {
            box.node.setAttribute("x", `${100 * share(start - chosen.start)}%`);
            box.node.setAttribute("width", `${100 * share(end - start)}%`);
            fit(box, width * share(end - start));
        }
    }
}

// Names are full of dots and brackets, so the text is taken as it is. "|" separates alternatives.
function search(text) {
    const wanted = text.toLowerCase().split("|").filter(Boolean);
    const matches = boxes.filter(box => box.node.classList.toggle(
        "match", box !== all && wanted.some(part => box.name.toLowerCase().includes(part))));

    // A sample counts once, however many of its frames match.
    let samples = 0, reached = 0;
    for (const box of matches.sort((a, b) => a.start - b.start)) {
        samples += Math.max(0, box.end - Math.max(box.start, reached));
        reached = Math.max(reached, box.end);
    }
    element("matched").textContent =
        wanted.length ? `${(100 * samples / (all.end || 1)).toFixed(1)}% of the total match` : "";
}

function reset() {
    element("search").value = "";
    search("");
    zoom(all);
}

area.addEventListener("click", event => {
    const box = boxOf.get(event.target.parentNode);
    if (box)
        zoom(box);
});
area.addEventListener("mouseover", event => {
    const box = boxOf.get(event.target.parentNode);
    if (!box)
        return;
    // The whole name may be too long for the line, and the tooltip has it.
    const facts = box.node.firstElementChild.textContent.split("\n").slice(1);
    const name = box.name.length > 100 ? box.label : box.name;
    element("detail").textContent = [name, ...facts].join(" \u00b7 ");
});
area.addEventListener("mouseleave", () => element("detail").textContent = hint);
element("switches").addEventListener("change", show);
element("search").addEventListener("input", event => search(event.target.value));
element("controls").addEventListener("submit", event => event.preventDefault());
element("reset").addEventListener("click", reset);
window.addEventListener("resize", () => zoom(zoomed));
document.addEventListener("keydown", event => {
    if (event.key === "Escape") {
        reset();
    } else if (event.key === "/" && event.target !== element("search")) {
        event.preventDefault();
        element("search").focus();
    }
});
element("controls").hidden = false;
show();
