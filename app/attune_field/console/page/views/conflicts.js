// The inbox: the conflicts that wait, beside the one that is open.

import { call } from "../api.js";
import { fill, h, sync } from "../dom.js";
import { chip, empty, heading, loader, name, problemLine } from "../parts.js";
import { href } from "../routes.js";
import { excerpt } from "../units.js";
import { caseView } from "./case.js";

export function conflictsView({ id }) {
  const [problem, list, more, opened] = [problemLine(), h("ol.waiting"), h("p.aside"), h(".opened")];
  let openId = null;
  let wasWaiting = false;

  function open(conflictId) {
    openId = conflictId;
    wasWaiting = false;
    fill(opened, conflictId ? caseView(conflictId, settled) : nothingWaits());
  }

  /** On to the next. Changing the address draws the view anew. */
  async function settled() {
    if (id) return location.replace(href("conflicts"));
    openId = null;
    await refresh();
    document.querySelector("h1").focus();
  }

  const refresh = loader(
    problem,
    () => call("inbox"),
    ({ waiting, total }) => {
      const isWaiting = () => waiting.some((each) => each.conflict.id === openId);
      if (!openId) open(id ?? waiting[0]?.conflict.id ?? null);
      else if (wasWaiting && !isWaiting()) open(openId); // Someone else has settled it.
      wasWaiting = isWaiting();
      sync(
        list,
        waiting.map((each) => ({ ...each, isOpen: each.conflict.id === openId })),
        entry,
      );
      fill(more, total > waiting.length && `And ${total - waiting.length} more.`);
    },
  );

  const lead = "Claims that cannot both hold. Escalated ones come first: only you can settle those.";
  return { element: [heading("Conflicts", lead), problem, h(".inbox", h(".queue", list, more), opened)], refresh };
}

function entry({ conflict, units, isOpen }) {
  const authors = units.flatMap((unit) => [" against ", name(unit.source.agent_id)]).slice(1);
  return h(
    "li",
    h(
      "a",
      { href: href("conflicts", conflict.id), "aria-current": isOpen && "true" },
      h("span.row", chip(conflict.status), h("span.aside", conflict.type)),
      h("span.clamped", { dir: "auto" }, units.length ? excerpt(units[0]) : conflict.id),
      h("span.aside", authors),
    ),
  );
}

function nothingWaits() {
  return empty(
    "Nothing to settle",
    "When two units contradict each other, they arrive here side by side, whether an agent said so or the Field noticed.",
  );
}
