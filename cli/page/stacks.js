// Searching the stacks of the report's page. A search opens the folds that hold a match, and an
// empty one puts them all back.
(() => {
    "use strict";
    const all = selector => [...document.querySelectorAll(selector)];
    const stacks = all(".stack");
    const folds = all(".stack, .fold").map(
        element => ({element, wasOpen: element.open, text: element.textContent.toLowerCase()}));

    document.getElementById("search").oninput = event => {
        const wanted = event.target.value.trim().toLowerCase();
        for (const {element, wasOpen, text} of folds) {
            const matches = text.includes(wanted);
            element.open = wanted ? matches : wasOpen;
            element.hidden = !matches && element.classList.contains("stack");
        }
        const shown = stacks.filter(stack => !stack.hidden).length;
        document.getElementById("found").textContent =
            wanted ? `${shown} of ${stacks.length} match` : "";
    };
})();
