import { randomUUID } from "node:crypto";
import pg from "pg";
import { modelReply, toolResult } from "../support/workload.js";

/** The ceiling without group commit: two rows a step, and nothing else. */
export async function open(url) {
  const pool = new pg.Pool({ connectionString: url });
  await pool.query("create table steps (task uuid, number int, value text, primary key (task, number))");
  return async (steps) => {
    const task = randomUUID();
    for (let number = 0; number <= 2 * steps; number++) {
      const value = number % 2 ? toolResult() : JSON.stringify(modelReply(number === 2 * steps));
      await pool.query("insert into steps values ($1, $2, $3)", [task, number, value]);
    }
  };
}
