// Shows the view that the address names: #read, #history, #monitoring or #record/ID.

import { get } from "./api.js";
import { fill, notice } from "./dom.js";
import { historyView } from "./history.js";
import { monitoringView } from "./monitoring.js";
import { readView } from "./read.js";
import { recordView } from "./record.js";

const main = document.querySelector("main");

function start(catalog) {
  // Views outlive a visit to another, so that a scan or a filter is still there on return.
  const views = new Map([
    ["read", readView(catalog)],
    ["history", historyView(catalog)],
    ["monitoring", monitoringView(catalog)],
    ["record", recordView(catalog)],
  ]);
  function show() {
    const [named, argument] = location.hash.slice(1).split("/");
    const name = views.has(named) ? named : "read";
    for (const link of document.querySelectorAll("nav a")) {
      const current = link.hash === (name === "record" ? "#history" : `#${name}`);
      fill(link, { "aria-current": current && "page" });
    }
    main.replaceChildren(views.get(name).element);
    views.get(name).open?.(argument);
  }
  addEventListener("hashchange", show);
  show();
}

get("v1/models").then(start, (error) => {
  main.replaceChildren(notice("The page cannot start", error.message));
});
