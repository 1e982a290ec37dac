// The chain behind a unit, as it stood at any epoch. Without a unit, the decisions to choose from.

import { call } from "../api.js";
import { centre, fill, h } from "../dom.js";
import { labelled } from "../forms.js";
import { empty, heading, loader, problemLine } from "../parts.js";
import { href } from "../routes.js";
import { terms, unitCard, unitLink, wholeUnit } from "../units.js";
import { drawGraph } from "./graph.js";
import { History } from "./history.js";
import { newest } from "./newest.js";

export function chainView({ id }) {
  return id ? chainBehind(id) : decisions();
}

function decisions() {
  const none = empty("No decisions yet", "Any unit in the feed leads to its chain.");
  const { element, refresh } = newest("decision", unitCard, none);
  return {
    element: [heading("Decisions", "Choose one to see what it rests on, and how that has changed."), element],
    refresh,
  };
}

function chainBehind(id) {
  const [problem, canvas, detail, story] = [problemLine(), h(".canvas.scrolling"), h(".panel.stack"), h("ol.story")];
  const slider = h("input", { type: "range", min: 0, max: 0, value: 0, oninput: () => showEpoch() });
  const epochLabel = h("strong");
  const body = h(
    ".stack",
    { hidden: true },
    h(".panel.chain", labelled(["As it stood at ", epochLabel], slider), canvas),
    h(".pair.wide", detail, h("section.panel.stack", h("h2", "What happened"), story)),
  );
  let history, graph, drawn;
  let selected = id;

  function showEpoch() {
    const epoch = history.epochs[slider.value];
    epochLabel.textContent = slider.ariaValueText = `epoch ${epoch}`;
    graph.showAt(epoch);
    for (const line of story.children) line.classList.toggle("later", Number(line.dataset.epoch) > epoch);
  }

  function choose(unitId) {
    selected = unitId;
    graph.select(unitId);
    const [unit, served] = [history.units[unitId], history.servedBefore(unitId)];
    fill(
      detail,
      unit ? wholeUnit(unit) : h("p", "This unit has been purged."),
      terms([["Its author had been served", served.length && h("ul.mentions", served.map(unitLink))]]),
      unit && unitId !== id && h("p", h("a", { href: href("chain", unitId) }, "The chain behind this one")),
    );
  }

  const refresh = loader(
    problem,
    () => call("trace", { unit_id: id }),
    (trace) => {
      if (drawn === JSON.stringify(trace)) return;
      const isFirst = !drawn;
      drawn = JSON.stringify(trace);
      const held = slider.value === slider.max ? Infinity : history.epochs[slider.value];
      history = new History(trace);
      graph = drawGraph(history, id, choose);
      fill(canvas, graph.element);
      fill(story, history.events.map(line));
      slider.max = history.epochs.length - 1;
      slider.value = history.epochs.findLastIndex((epoch) => epoch <= held);
      body.hidden = false;
      showEpoch();
      choose(selected);
      if (isFirst) centre(canvas, canvas.querySelector(".target"));
    },
  );

  const lead = "What it rests on stands to its left. Move the slider to see each as it was then.";
  return { element: [heading("The chain behind a unit", lead), problem, body], refresh };
}

function line({ epoch, description }) {
  return h("li", { "data-epoch": epoch }, h("span.epoch", epoch), h("bdi", description));
}
