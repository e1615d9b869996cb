// The treemap and the table of the heap page. Names come from the target, so they are only ever
// assigned to textContent.
(() => {
    "use strict";
    const LABEL_HEIGHT = 19, MARGIN = 3, SMALLEST_SIDE = 4, SMALLEST_PARENT = 40;
    const byId = id => document.getElementById(id);
    const tree = JSON.parse(byId("dominators").textContent);
    let shown = tree;

    // A collection's arrays and nodes are its own bytes, unless they are what it was made to hold.
    function isPartOf(collection, node) {
        const isHeld = [`<${node.type},`, `<${node.type}>`, ` ${node.type}>`, ` ${node.type},`]
            .some(argument => collection.type.includes(argument));
        const isNested = node.type.startsWith(collection.type.split("<")[0]) &&
                         node.type !== collection.type;
        return !isHeld && (node.type.endsWith("[]") || isNested);
    }

    // Nodes of one type become one.
    function merge(nodes) {
        const byType = new Map();
        for (const node of nodes) {
            const first = byType.get(node.type);
            if (!first) {
                byType.set(node.type, node);
                continue;
            }
            first.count += node.count;
            first.bytes += node.bytes;
            first.retained += node.retained;
            first.children.push(...node.children);
        }
        return [...byType.values()];
    }

    function absorbParts(node) {
        const pending = node.children, items = [];
        while (pending.length) {
            const child = pending.shift();
            if (node.type?.startsWith("System.Collections.") && isPartOf(node, child)) {
                node.bytes += child.bytes;
                pending.push(...child.children);
            } else {
                items.push(child);
            }
        }
        node.children = merge(items);
        node.children.forEach(absorbParts);
    }

    function sizeText(bytes) {
        const units = ["B", "KB", "MB", "GB", "TB"];
        let unit = 0;
        for (; bytes >= 1024 && unit < units.length - 1; unit++)
            bytes /= 1024;
        return `${bytes.toFixed(unit ? 1 : 0)} ${units[unit]}`;
    }

    const countText = count => count.toLocaleString("en");
    const shortName = node => node.type?.replace(/[^.<>, ]+\./g, "") ?? "All roots";

    function colourOf(node) {
        let hue = 0;
        for (const character of node.type)
            hue = (hue * 31 + character.codePointAt(0)) % 360;
        return `hsl(${hue} 55% 78%)`;
    }

    // The node's children, and one more box for what is too small to list.
    function partsOf(node) {
        const rest = node.children.reduce((left, child) => left - child.retained,
                                          node.retained - node.bytes);
        const parts = [...node.children, {retained: rest, isRest: true},
                       {retained: node.bytes, isOwn: true}];
        for (const part of parts)
            part.parent = node;
        return parts.filter(part => part.retained > 0).sort((a, b) => b.retained - a.retained);
    }

    // Squarified: a row along the shorter side grows while that improves its worst box.
    function* tile(parts, {x, y, width, height}) {
        const scale = width * height / parts.reduce((sum, part) => sum + part.retained, 0);
        for (let first = 0, end = 0; first < parts.length; first = end) {
            const side = Math.min(width, height);
            let area = 0;
            for (let best = Infinity; end < parts.length; end++) {
                const last = parts[end].retained * scale, square = ((area + last) / side) ** 2;
                const worst = Math.max(parts[first].retained * scale / square, square / last);
                if (worst > best)
                    break;
                best = worst;
                area += last;
            }
            const depth = area / side, upright = width >= height;
            let offset = 0;
            for (const part of parts.slice(first, end)) {
                const length = part.retained * scale / depth;
                yield [part, upright ? {x, y: y + offset, width: depth, height: length}
                                     : {x: x + offset, y, width: length, height: depth}];
                offset += length;
            }
            if (upright)
                [x, width] = [x + depth, width - depth];
            else
                [y, height] = [y + depth, height - depth];
        }
    }

    function describe(node) {
        const share = `${sizeText(node.retained)} (${(100 * node.retained / tree.retained).toFixed(1)}%)`;
        byId("detail").textContent = node.isRest ? `Objects of many types: ${share}`
            : !node.type ? `${sizeText(node.retained)} are live`
            : `${countText(node.count)} \u00d7 ${node.type}: retained ${share}, own size ` +
              `${sizeText(node.bytes)}; the largest is at ${node.object}`;
    }

    function drawBox(node, area) {
        if (node.isOwn || Math.min(area.width, area.height) < SMALLEST_SIDE)
            return;
        const box = byId("treemap").appendChild(document.createElement("div"));
        Object.assign(box.style, {left: `${area.x}px`, top: `${area.y}px`,
                                  width: `${area.width}px`, height: `${area.height}px`});
        box.onmouseover = () => describe(node);
        const count = node.count > 1 ? `${countText(node.count)} \u00d7 ` : "";
        if (area.width >= SMALLEST_PARENT && area.height >= LABEL_HEIGHT)
            box.textContent = `${node.isRest ? "others" : count + shortName(node)} \u00b7 ` +
                              sizeText(node.retained);
        if (!node.type) {
            box.className = "rest";
        } else {
            box.style.background = colourOf(node);
            box.onclick = () => zoom(node);
        }
        if (node.children && Math.min(area.width, area.height) >= SMALLEST_PARENT) {
            const inside = {x: area.x + MARGIN, y: area.y + LABEL_HEIGHT,
                            width: area.width - 2 * MARGIN,
                            height: area.height - LABEL_HEIGHT - MARGIN};
            for (const [part, place] of tile(partsOf(node), inside))
                drawBox(part, place);
        }
    }

    function zoom(node) {
        shown = node;
        byId("trail").replaceChildren();
        for (let step = node; step; step = step.parent) {
            const button = document.createElement("button");
            button.textContent = shortName(step);
            button.onclick = () => zoom(step);
            byId("trail").prepend(button);
        }
        const map = byId("treemap");
        map.replaceChildren();
        drawBox(node, {x: 0, y: 0, width: map.clientWidth, height: map.clientHeight});
        describe(node);
    }

    const table = byId("types"), headings = [...table.tHead.rows[0].cells];
    const rows = [...table.tBodies[0].rows];

    function sortBy(column) {
        const heading = headings[column], byName = heading.classList.contains("name");
        const ascending = heading.ariaSort ? heading.ariaSort === "descending" : byName;
        for (const other of headings)
            other.removeAttribute("aria-sort");
        heading.ariaSort = ascending ? "ascending" : "descending";
        const keyed = rows.map(row => {
            const cell = row.cells[column];
            return [byName ? cell.textContent : Number(cell.dataset.value), row];
        });
        keyed.sort(([a], [b]) => ((a > b) - (a < b)) * (ascending ? 1 : -1));
        const body = document.createElement("tbody");
        table.tBodies[0].remove();
        for (const [, row] of keyed)
            body.append(row);
        table.append(body);
    }

    headings.forEach((heading, column) => heading.onclick = () => sortBy(column));
    byId("filter").oninput = event => {
        const wanted = event.target.value.toLowerCase();
        for (const row of rows)
            row.hidden = !row.lastElementChild.textContent.toLowerCase().includes(wanted);
    };
    addEventListener("resize", () => zoom(shown));
    absorbParts(tree);
    zoom(tree);
})();
