import { chanceFrom } from "../../runtime/simulation/world.ts";
import { times } from "../../support/async.ts";
import { asks } from "../../support/scripted-model.ts";
import { CALL, TASK } from "./answers.ts";
import { FEATURES } from "./features.ts";
import { Product } from "./product.ts";
import { World } from "./world.ts";

const ROUNDS = 12;
const LAST_ROUNDS = 60;
const ALL_KINDS = "kind: [REAL, REHEARSAL, IMPORTED, MEMORY, OBSERVED]";
/** How the product says no to a move that does not fit the moment. Any other error fails the run. */
const REFUSALS = ["CONFLICT", "BAD_USER_INPUT"];

const entriesOf = (features, part) => features.flatMap((feature) => Object.entries(feature[part] ?? {}));

/** One seed: rounds of moves by people and operators, then calm until all work is over, then every feature's checks. */
export class Run {
  world = new World();
  /** The moves that were made, in order. */
  story = [];
  /** The people whom tasks are about. Each has a word that is in all that they say, and nowhere else. */
  subjects = [];
  words = 0;

  constructor(seed) {
    this.chance = chanceFrom(seed);
    // A seed leaves some features out, so that those that remain meet more often.
    this.mix = FEATURES.filter(({ always }) => always || !this.chance.oneIn(4));
    this.product = new Product(this.world, () => this.config());
  }

  get api() {
    return this.product.api;
  }

  async play() {
    await this.world.start();
    this.subjects.push(this.newSubject(), this.newSubject());
    for (const feature of FEATURES) await feature.prepare?.(this);
    await this.product.start();
    for (const subject of this.subjects)
      await this.api.start({ goal: this.newScript(subject).goal, subject: subject.name });
    for (let round = 0; round < ROUNDS; round++) {
      // These overlap, and race with the tasks that they set going.
      await Promise.all(times(1 + this.chance.below(3), () => this.makeOneOf("moves")));
      await this.settle();
      // These cut work off, so they come when all that is in flight is held by the world, and its books are exact.
      if (await this.makeOneOf("disruptions")) await this.settle();
      for (const { afterRound } of FEATURES) await afterRound?.(this);
    }
    await this.calm();
  }

  /** Gives a line for each check that fails. */
  async check() {
    const failures = [];
    for (const [name, check] of entriesOf(FEATURES, "checks")) {
      await check(this).catch((error) => failures.push(`${name}: ${error.message}`));
    }
    return failures;
  }

  config() {
    const config = { model: { model: "scripted", baseUrl: `${this.world.url}/v1` }, tools: {}, agents: {} };
    const agent = { instructions: "Follow the script.", tools: [] };
    for (const feature of FEATURES) feature.configure?.({ config, agent, run: this });
    agent.tools.push(...Object.keys(config.tools));
    const variants = Object.entries(config.agents).map(([name, own]) => [name, { ...agent, ...own }]);
    return { ...config, agent, agents: Object.fromEntries(variants) };
  }

  /** A move gives false if there was nothing to make it on, and another is then drawn. */
  async makeOneOf(part) {
    const moves = entriesOf(this.mix, part);
    for (let draws = 0; draws < 4 && moves.length > 0; draws++) {
      const [name, move] = this.chance.of(moves);
      if ((await this.unlessRefused(move(this))) === false) continue;
      this.story.push(name);
      return true;
    }
    return false;
  }

  unlessRefused(work) {
    return work.catch((error) => (REFUSALS.includes(error.code) ? false : Promise.reject(error)));
  }

  async settle() {
    await this.product.settle();
    this.product.now += 1000;
  }

  /** People do all that tasks wait for, until nobody has anything left to do. */
  async calm() {
    for (let round = 0; round < LAST_ROUNDS; round++) {
      let acted = this.world.held.size > 0;
      this.world.releaseAll();
      for (const { attend } of FEATURES) acted = (await attend?.(this)) || acted;
      await this.settle();
      if (!acted && this.world.held.size === 0) return;
    }
    const open = await this.tasks("status: [WAITING, PAUSED]");
    throw new Error(
      `The tasks keep asking for more: ${JSON.stringify([open, await this.calls("status: [AWAITING_APPROVAL, IN_DOUBT]")])}`,
    );
  }

  /** A word that no other text holds, and that stemming leaves alone. */
  newWord(kind) {
    return `${kind}${String(++this.words).padStart(3, "0")}q`;
  }

  newSubject() {
    return { name: this.newWord("person"), word: this.newWord("private") };
  }

  someSubject() {
    return this.chance.oneIn(4) ? undefined : this.chance.of(this.subjects);
  }

  /** Makes up what the model will do for a goal: some steps of calls, and then an answer that repeats the facts shown. */
  newScript(subject, { depth = 0, steps = 1 + this.chance.below(4) } = {}) {
    const { chance, world } = this;
    const name = `script-${world.scripts.size}`;
    const script = { name, subject, depth, word: subject?.word ?? "anyone" };
    world.scripts.set(name, script);
    const [calls, mishaps] = [entriesOf(this.mix, "calls"), entriesOf(this.mix, "mishaps")];
    const step = (reply) => ({ reply, mishap: chance.oneIn(4) ? chance.of(mishaps)?.[1] : undefined });
    const callStep = () => {
      const drawn = times(1 + chance.below(2), () => chance.of(calls)[1](this, script));
      return step((request) => asks(...drawn.map((call) => (typeof call === "function" ? call(request) : call))));
    };
    const answer = (request) =>
      ["Finished", name, script.word, ...new Set(JSON.stringify(request.messages).match(/fact\d+q/g))].join(" ");
    return Object.assign(script, {
      goal: `${name} for ${script.word}`,
      steps: [...times(steps, callStep), step(answer)],
    });
  }

  /** Of every kind, oldest first. */
  async tasks(filter = "", fields = TASK) {
    return (await this.api.query(`{ tasks(filter: { ${ALL_KINDS} ${filter} }, first: 1000) { nodes { ${fields} } } }`))
      .tasks.nodes;
  }

  async calls(filter = "") {
    const text = `{ toolCalls(filter: { ${ALL_KINDS} ${filter} }, first: 1000) { nodes { ${CALL} } } }`;
    return (await this.api.query(text)).toolCalls.nodes;
  }

  /** Acts on one of these, drawn at random. Gives false if there is none. */
  async onOneOf(items, act) {
    const found = await items;
    if (found.length === 0) return false;
    await act(this.chance.of(found));
    return true;
  }

  /** Acts on all of these. Says whether there were any. */
  async onAll(items, act) {
    const found = await items;
    for (const item of found) await this.unlessRefused(act(item));
    return found.length > 0;
  }
}
