"use strict";

const element = id => document.getElementById(id);
const boxes = Array.from(element("boxes").children, node => ({
    node,
    name: node.lastElementChild.textContent,
    row: Number(node.getAttribute("y")),
    start: Number(node.dataset.start),
    end: Number(node.dataset.start) + Number(node.dataset.samples),
}));
const boxOf = new Map(boxes.map(box => [box.node, box]));
const all = boxes[0];
const hint = element("detail").textContent;

function zoom(chosen) {
    const percent = samples => `${100 * samples / (chosen.end - chosen.start)}%`;
    for (const box of all.end ? boxes : []) {
        const start = Math.max(box.start, chosen.start), end = Math.min(box.end, chosen.end);
        box.node.classList.toggle("outside", start >= end);
        box.node.classList.toggle("above", box.row < chosen.row);
        if (start < end) {
            box.node.setAttribute("x", percent(start - chosen.start));
            box.node.setAttribute("width", percent(end - start));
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
        wanted.length ? `${(100 * samples / (all.end || 1)).toFixed(1)}% of samples match` : "";
}

element("boxes").addEventListener("click", event => {
    const box = boxOf.get(event.target.parentNode);
    if (box)
        zoom(box);
});
element("boxes").addEventListener("mouseover", event => {
    const box = boxOf.get(event.target.parentNode);
    if (box)
        element("detail").textContent = box.node.firstElementChild.textContent.replaceAll("\n", " \u00b7 ");
});
element("boxes").addEventListener("mouseleave", () => element("detail").textContent = hint);
element("search").addEventListener("input", event => search(event.target.value));
element("controls").addEventListener("submit", event => event.preventDefault());
element("controls").addEventListener("reset", () => {
    search("");
    zoom(all);
});
document.addEventListener("keydown", event => {
    if (event.key === "Escape") {
        element("controls").reset();
    } else if (event.key === "/" && event.target !== element("search")) {
        event.preventDefault();
        element("search").focus();
    }
});
element("controls").hidden = false;
