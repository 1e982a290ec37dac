// One conflict: its two claims side by side, and the form that settles it.

import { call } from "../api.js";
import { centre, fill, h } from "../dom.js";
import { deedForm, labelled } from "../forms.js";
import { chip, name, problemLine, toast } from "../parts.js";
import { href } from "../routes.js";
import { byline, grounds, isWithheld, terms, unitLink, withheld } from "../units.js";
import { counted, percent, spaced, titled } from "../words.js";

const LETTERS = ["A", "B"];
const FOUND = {
  explicit: "Declared by an agent",
  semantic: "Noticed by the Field",
  logical: "Noticed by the Field, against a stated assumption",
  temporal: "Noticed by the Field, against a surer and older claim",
};

export function caseView(conflictId, settled) {
  const [problem, summary, sides, verdict] = [problemLine(), h("div"), h(".sides"), h("div")];
  const load = (reveal) => call("case", { conflict_id: conflictId, reveal });

  function drawSides(found) {
    const reveal = async () => drawSides(await load(true));
    fill(
      sides,
      found.sides.map((each, place) => side(each, LETTERS[place], reveal)),
    );
    for (const clash of sides.querySelectorAll(".content mark:first-of-type")) centre(clash.parentElement, clash);
  }

  load(false).then(
    (found) => {
      fill(summary, summaryOf(found));
      drawSides(found);
      fill(verdict, found.conflict.resolution ? outcome(found) : ruling(found, settled));
    },
    (error) => fill(problem, error.message),
  );
  return h("article.case.stack", problem, summary, sides, verdict);
}

function summaryOf({ conflict }) {
  const { detected_by: detectedBy, confidence, description, escalation } = conflict;
  const how = detectedBy === "explicit" ? [FOUND.explicit, ": ", h("bdi", description)] : FOUND[detectedBy];
  return h(
    "header.stack.tight",
    h(".row", h("h2", `${titled(conflict.type)} conflict`), chip(conflict.status)),
    h("p.aside", how, detectedBy !== "explicit" && ` · ${percent(confidence)} sure`),
    escalation && h("p.notice", h("strong", "Escalated: "), h("bdi", escalation)),
  );
}

function side({ unit, content, assumptions, ...related }, letter, reveal) {
  const { supported_by: supports, served_to: readers, built_on_by: built, built_on_total: total } = related;
  const claim = isWithheld(unit) ? withheld(reveal) : h("p.content", { dir: "auto", tabindex: 0 }, marked(content));
  return h(
    "section.side-of.panel",
    { "aria-label": `Claim ${letter}` },
    h(".row", h("span.letter", letter), byline(unit)),
    claim,
    terms([...grounds(unit, assumptions.map(marked)), ["Supported by", supports.length && mentions(supports)]]),
    h(
      ".reliance",
      h("h3", "Who relied on it"),
      readers.length > 0 && h("p", "Served to ", readers.flatMap((each) => [", ", name(each)]).slice(1)),
      total > 0 && mentions(built),
      total > built.length && h("p.aside", `And ${counted(total - built.length, "more unit")}.`),
      !readers.length && !total && h("p.aside", "Nobody has been served it, or has built on it."),
    ),
  );
}

function marked(stretches) {
  const tags = { clash: "mark", claim: "span.claim", rest: "span.rest" };
  return stretches.map(([text, role]) => h(tags[role], text));
}

function mentions(units) {
  return h("ul.mentions", units.map(unitLink));
}

function ruling({ conflict, sides }, settled) {
  const synthesis = h("textarea", { name: "synthesis", rows: 2, required: true, disabled: true });
  const synthesising = labelled("The unit that replaces both", synthesis);
  synthesising.hidden = true;
  const onchange = (event) => (synthesising.hidden = synthesis.disabled = event.target.value !== "synthesise");
  const choice = (value, label, effect) =>
    h("label.choice", h("input", { type: "radio", name: "choice", value, required: true }), label, h("small", effect));
  const keep = ({ unit }, place) => {
    const votes = Object.values(conflict.votes ?? {}).filter((each) => each === unit.id).length;
    const effect = `${LETTERS[1 - place]} is superseded${votes ? ` · ${counted(votes, "vote")}` : ""}`;
    return choice(unit.id, `Keep ${LETTERS[place]}`, effect);
  };

  async function settle({ choice: chosen, ...texts }) {
    const winner = sides.find(({ unit }) => unit.id === chosen)?.unit.id;
    const answer = await call("rule", { conflict_id: conflict.id, winner_id: winner, ...texts });
    const done = chosen === "dismiss" ? "Dismissed. Both units stay." : "Settled. Whoever relied on it is told.";
    toast([done, ...(answer.warnings ?? []).map((each) => each.message)].join(" "));
    await settled();
  }

  return deedForm(
    ".panel.stack",
    settle,
    h(
      "fieldset.choices",
      { onchange },
      h("legend", "Your decision"),
      sides.map(keep),
      choice("synthesise", "Synthesise", "Replace both"),
      choice("dismiss", "Dismiss", "Both hold"),
    ),
    synthesising,
    h(".row.last", labelled("Why", h("input", { name: "rationale", required: true })), h("button.primary", "Settle")),
  );
}

function outcome({ conflict: { resolution }, sides }) {
  const { strategy, winner_id: winner, dismissed } = resolution;
  const kept = LETTERS[sides.findIndex(({ unit }) => unit.id === winner)];
  const how = dismissed ? "Dismissed" : strategy ? `Settled by ${spaced(strategy)}` : "Closed";
  return h(
    ".panel.stack.tight",
    h("h2", how, kept && `: ${kept} holds`),
    h("p", name(resolution.resolved_by), ": ", h("bdi", resolution.rationale)),
    h("p.row", winner && h("a", { href: href("chain", winner) }, "The chain behind it")),
  );
}
