/** A scripted reply has 100 tokens of prompt, so it costs a dollar. */
export const DOLLAR_A_CALL = { input: 10_000, output: 0 };

export const countOf = async (api, filter) =>
  (await api.query(`{ tasks(filter: { ${filter} }) { totalCount } }`)).tasks.totalCount;

export const capsOf = async (api) => (await api.query("{ spendCaps { agent period spent } }")).spendCaps;
