import { launch } from "./app.ts";
import { damagedStreams, editableStores } from "./damage.ts";
import { scripted } from "./scripted-model.ts";

export async function editable(parts = {}, options = {}) {
  const { stores, edit } = await editableStores();
  return { edit, api: await launch({ model: scripted("Done."), ...parts }, stores, options) };
}

export const finished = async (api, input = {}) => (await api.until(await api.start(input), "COMPLETED")).id;
export const listed = async (api) =>
  (await api.query("{ tasks(first: 200) { nodes { id goal } } }")).tasks.nodes.map(({ id }) => id);
export const setAside = async (api) => (await damagedStreams(api)).map(({ stream }) => stream);
export const isReady = async (api) => (await fetch(`${api.url}/readyz`)).ok;
