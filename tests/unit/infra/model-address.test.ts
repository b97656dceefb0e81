import { expect, test } from "vitest";
import { endpointOf } from "../../../src/infra/providers/address.ts";

const ACCOUNT = {
  OPENAI_API_KEY: "sk-private-key-1",
  OPENAI_ADMIN_KEY: "sk-private-admin-1",
  OPENAI_ORG_ID: "org-private",
  OPENAI_PROJECT_ID: "proj-private",
  OPENAI_CUSTOM_HEADERS: "X-Gateway-Key: private-gateway-1\nX-Team: private-team",
};

test.each([
  ["https://api.openai.com/v1", true],
  ["https://eu.api.openai.com/v1/", true],
  ["https://GATEWAY.example:443/openai/", true],
  ["https://gateway.example/groq", false],
  ["http://gateway.example/openai", false],
  ["http://api.openai.com/v1", false],
  ["https://api.openai.com:8443/v1", false],
  ["https://api.openai.com.example/v1", false],
])("%s gets the account's key: %s", (baseUrl, gets) => {
  const environment = { ...ACCOUNT, OPENAI_BASE_URL: "https://gateway.example/openai" };
  expect(endpointOf({ baseUrl, headers: {} }, environment).apiKey).toBe(gets ? ACCOUNT.OPENAI_API_KEY : undefined);
});

test("with no address at all, OpenAI is meant, and gets the key", () => {
  expect(endpointOf({ headers: {} }, ACCOUNT)).toMatchObject({
    baseUrl: "https://api.openai.com/v1",
    apiKey: ACCOUNT.OPENAI_API_KEY,
    organization: "org-private",
  });
});
