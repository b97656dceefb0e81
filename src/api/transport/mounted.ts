import type { ServerResponse } from "node:http";
import { SYSTEM_CLOCK } from "../../runtime/core/clock.ts";
import { Notifier } from "../../runtime/core/notifier.ts";
import { CLOSE_TIMEOUT_MS, type Upgrade, type Web } from "./server.ts";

const CLOSED = JSON.stringify({
  errors: [{ message: "Perdure has been closed.", extensions: { code: "UNAVAILABLE" } }],
});

export type Mounted = Pick<Web, "handler" | "stopping"> & { upgrade: Upgrade };

/** The web as a guest in somebody else's server, whose own requests and connections it leaves as they are. */
export function mounted(web: Web): Mounted & { stop(): Promise<void> } {
  const open = new Set<ServerResponse>();
  const drained = new Notifier(SYSTEM_CLOCK);
  return {
    stopping: web.stopping,
    handler(request, response, next) {
      if (web.stopping.aborted && !web.serves(request) && next) return next();
      if (web.stopping.aborted) return void response.writeHead(503, { "Content-Type": "application/json" }).end(CLOSED);
      const done = () => open.delete(response) && web.stopping.aborted && open.size === 0 && drained.notify();
      open.add(response.once("close", done));
      // Express gives a request the methods of the app that has it, and the host's own must come back.
      const [ofRequest, ofResponse] = [request, response].map(Object.getPrototypeOf);
      const passOn = (error?: unknown) => {
        response.off("close", done);
        done();
        Object.setPrototypeOf(request, ofRequest);
        Object.setPrototypeOf(response, ofResponse);
        next?.(error);
      };
      web.handler(request, response, next && passOn);
    },
    upgrade(request, socket, head) {
      if (web.stopping.aborted || !web.upgrade) return void socket.destroy();
      // A host strips its prefix from the path of a request, but not from that of an upgrade.
      request.url = request.url?.replace(/^[^?]*(?=\/graphql(\?|$))/, "");
      web.upgrade(request, socket, head);
    },
    async stop() {
      await web.stop(drained.wait(open.size > 0 ? CLOSE_TIMEOUT_MS : 0));
      for (const response of open) response.destroy();
    },
  };
}
