// What has been typed into a form and not yet sent, so that a look at another view loses nothing.

import { ticketEvents } from "./api.js";

/** By the conflict's id, or under "directive". */
export const drafts = new Map();

// Whoever signs out may be leaving the tab to another. One whose ticket ran out comes back to their text.
ticketEvents.addEventListener("end", ({ detail: cause }) => cause || drafts.clear());
