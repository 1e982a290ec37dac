// Columns of cards, each with its count.

import { fill, h, sync } from "../dom.js";

/** `columns` are `{title, hint}`. `show` takes for each column its items, and how many there are in all. */
export function board(columns, card) {
  const drawn = columns.map(({ title, hint }) => {
    const [count, list, note] = [h("span.count"), h("ol.cards"), h("p.aside")];
    return {
      hint,
      count,
      list,
      note,
      element: h("section.column", { "aria-label": title }, h("h2", title, count), list, note),
    };
  });
  const element = h(
    ".board",
    { hidden: true },
    drawn.map((column) => column.element),
  );
  return {
    element,
    show(contents) {
      element.hidden = contents.every(({ total }) => !total);
      contents.forEach(({ items, total }, at) => {
        const { hint, count, list, note } = drawn[at];
        fill(count, total);
        sync(list, items, card);
        fill(note, total > items.length ? `And ${total - items.length} older.` : !total && hint);
      });
    },
  };
}
