import { expect, test } from "vitest";
import { entriesIn } from "../../../src/infra/triggers/feed.ts";
import { pollUrl } from "../../../src/infra/triggers/url.ts";
import { backend, redirect } from "../../support/backend.ts";

const look = async (url, headers = {}, isFeed = true) =>
  [...(await pollUrl(url, headers, isFeed)(new AbortController().signal)).values()].map(({ item }) => item);

const serving = async (body, type = "application/xml") =>
  (await backend((_request, response) => void response.writeHead(200, { "content-type": type }).end(body))).url;

const rss = (encoding, title) =>
  Buffer.concat([
    Buffer.from(`<?xml version="1.0" encoding="${encoding}"?><rss version="2.0"><channel><item><title>`),
    Buffer.from(title),
    Buffer.from("</title><guid>1</guid></item></channel></rss>"),
  ]);

test.each([
  ["ISO-8859-1 in its XML", rss("ISO-8859-1", [0x43, 0x61, 0x66, 0xe9]), "application/rss+xml", "Café"],
  ["GBK in its XML", rss("GBK", [0xd0, 0xc2, 0xce, 0xc5]), "text/xml", "新闻"],
  ["UTF-16 by a byte order mark", Buffer.from(`\uFEFF${rss("UTF-16", "新闻")}`, "utf16le"), "text/xml", "新闻"],
  ["UTF-8 in its header, against its XML", rss("GBK", "新闻"), "text/xml; charset=utf-8", "新闻"],
])("a feed that declares %s is read", async (_name, body, type, title) => {
  expect(await look(await serving(body, type))).toMatchObject([{ title }]);
});

test("a page is read in the encoding that its HTML declares", async () => {
  const url = await serving(Buffer.from('<meta charset="iso-8859-1">Café', "latin1"), "text/html");
  expect(await look(url, {}, false)).toEqual([{ content: expect.stringContaining("Café") }]);
});

test("a feed that moves to another origin is followed, and its headers go no further", async () => {
  const other = await backend((_request, response) => redirect(response, `${home.url}/back`, 308));
  const home = await backend(({ url }, response) => {
    if (url === "/back") return void response.end(rss("UTF-8", "Moved"));
    redirect(response, url === "/near" ? `${other.url}/far` : "/near", 301);
  });
  const headers = { Authorization: "Bearer a-long-secret", "X-Feed-Pass": "another-secret" };
  expect(await look(`${home.url}/?token=a-third-secret`, headers)).toMatchObject([{ title: "Moved" }]);
  const secretsIn = (request) => JSON.stringify(request).match(/-secret/g)?.length ?? 0;
  expect([home.requests.map(secretsIn), other.requests.map(secretsIn)]).toEqual([[3, 2, 0], [0]]);
});

test("an entry with no id is known by its link as it is written, wherever the site is", async () => {
  const lookAtSite = async (site) => {
    const feed = `<rss><channel><link>${site}</link><item><link>/a</link></item></channel></rss>`;
    return [...(await pollUrl(await serving(feed), {}, true)(new AbortController().signal))][0];
  };
  const [key] = await lookAtSite("https://old.example/");
  expect(await lookAtSite("https://new.example/")).toMatchObject([key, { item: { url: "https://new.example/a" } }]);
});

test("an entry's id and link are read as XML has them, whichever way an ampersand is written", () => {
  const written = "https://news.example/?a=1&#038;b=2&#x26;c=3&amp;section=4";
  const meant = "https://news.example/?a=1&b=2&c=3&section=4";
  const feeds = [
    `<rss><channel><item><guid>${written}</guid><link>${written}</link></item></channel></rss>`,
    `<rss><channel><item><link>${written}</link></item></channel></rss>`,
    `<feed><entry><id>${written}</id><link href="${written}"/></entry></feed>`,
    `<feed><entry><link href="${written}"/></entry></feed>`,
  ];
  expect(feeds.flatMap(entriesIn)).toMatchObject(feeds.map(() => ({ id: meant, url: meant })));
});

test("a source that is too long, loops or is no feed fails with its cause, and an odd entry hides no other", async () => {
  const loop = await backend((_request, response) => redirect(response, "/"));
  await expect(look(loop.url)).rejects.toThrow("more than 5 redirects");
  await expect(look(await serving(Buffer.alloc(9_000_000)))).rejects.toThrow("longer than 8388608 bytes");
  await expect(look(await serving("<html><body>Sign in</body></html>"))).rejects.toThrow("not an RSS, Atom or JSON");
  await expect(look(await serving("<a/>".repeat(500_001)))).rejects.toThrow("more than 500000 tags");
  const items = [null, { id: 1, title: { odd: true } }, { id: "2", title: "x".repeat(5000) }];
  const titles = (await look(await serving(JSON.stringify({ items })))).map(({ title }) => title);
  expect(titles).toEqual([null, `${"x".repeat(1000)}…`]);
});
