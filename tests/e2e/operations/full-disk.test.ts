import { expect, test } from "vitest";
import { launch } from "../../support/app.ts";
import { postgresStores } from "../../support/scratch.ts";
import { scripted } from "../../support/scripted-model.ts";
import { sql } from "../../support/sql.ts";

/** Stands in for a full disk: Postgres refuses each new event with the error that it gives then, and answers reads. */
const FILL_DISK = `
  create function no_space() returns trigger language plpgsql as $$
    begin raise disk_full using message = 'could not extend file "base/5/16390": No space left on device'; end $$;
  create trigger no_space before insert on perdure_log.appends execute function no_space()`;

test("while the disk is full the server is not ready and logs why, and with room again the task goes on", async () => {
  const stores = await postgresStores();
  const model = scripted(() => sql(stores.DATABASE_URL, FILL_DISK).then(() => "Done."));
  const api = await launch({ model }, stores);
  const readiness = async () => {
    const response = await fetch(`${api.url}/readyz`);
    return { status: response.status, ...(await response.json()) };
  };
  const id = await api.start();
  const cause = expect.stringContaining("No space left on device");
  await expect.poll(readiness).toMatchObject({ status: 503, problems: expect.arrayContaining([cause]) });
  expect(api.logged).toContainEqual(expect.objectContaining({ level: "error", cause }));

  await sql(stores.DATABASE_URL, "drop function no_space cascade");
  expect(await api.until(id, "COMPLETED")).toMatchObject({ reply: "Done." });
  expect(model.requests).toHaveLength(1);
  await expect.poll(readiness, { interval: 250, timeout: 40_000 }).toMatchObject({ status: 200 });
});
