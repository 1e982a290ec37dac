// A REPLAY's timeline, read as units, the ties between them, and how each stood at an epoch.

export class History {
  /** The `memory.recorded` event of each unit in the chain, oldest first. */
  recorded = new Map();
  #retired = new Map();
  #conflicts = new Map();
  #servings;

  constructor({ timeline, units }) {
    this.units = units;
    this.events = timeline.filter((event) => event.event_type !== "context.served");
    this.#servings = timeline.filter((event) => event.event_type === "context.served");
    this.epochs = [...new Set(this.events.map((event) => event.epoch))];
    for (const event of this.events) this.#note(event);
  }

  #note(event) {
    const { event_type: kind, memory_unit_id: unitId, conflict_id: conflictId, epoch } = event;
    if (kind === "memory.recorded") this.recorded.set(unitId, event);
    if (kind === "memory.superseded" || kind === "memory.retracted") {
      this.#retired.set(unitId, { epoch, status: kind.slice("memory.".length) });
    }
    if (kind === "conflict.detected")
      this.#conflicts.set(conflictId, { sides: event.units, since: epoch, until: Infinity });
    if (kind === "conflict.resolved" && this.#conflicts.has(conflictId)) this.#conflicts.get(conflictId).until = epoch;
  }

  /** Each goes `from` the later unit `to` the earlier. A declared contradiction is there as its conflict. */
  get ties() {
    const conflicts = [...this.#conflicts.values()].map(({ sides: [to, from], ...span }) => ({
      from,
      to,
      type: "conflict",
      ...span,
    }));
    const relations = [...this.recorded].flatMap(([from, { relations = [], epoch }]) =>
      relations.map(({ type, target_id: to }) => ({ from, to, type, since: epoch, until: Infinity })),
    );
    const all = [...relations.filter((tie) => tie.type !== "contradicts"), ...conflicts];
    return all.filter(({ from, to }) => this.recorded.has(from) && this.recorded.has(to));
  }

  statusAt(unitId, epoch) {
    if (this.recorded.get(unitId).epoch > epoch) return "not_yet_recorded";
    const retired = this.#retired.get(unitId);
    if (retired?.epoch <= epoch) return retired.status;
    const holds = ({ sides, since, until }) => sides.includes(unitId) && since <= epoch && epoch < until;
    if ([...this.#conflicts.values()].some(holds)) return "contested";
    return this.units[unitId]?.mode === "draft" ? "draft" : "active";
  }

  servedBefore(unitId) {
    const { agent_id: author, epoch } = this.recorded.get(unitId);
    const before = this.#servings.filter((each) => each.agent_id === author && each.epoch < epoch);
    return before.map((each) => this.units[each.memory_unit_id]).filter(Boolean);
  }
}
