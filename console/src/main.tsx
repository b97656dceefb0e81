import { createRoot } from "react-dom/client";
import { SWRConfig, type SWRConfiguration } from "swr";
import type { ApiError } from "./api/http.ts";
import { refetch } from "./api/live.ts";
import { DamageDocument } from "./api/operations.ts";
import { watchSession } from "./api/session.ts";
import { App } from "./shell/app.tsx";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/components.css";
import "./styles/table.css";
import "./styles/views.css";
import "./styles/story.css";

const QUERIES: SWRConfiguration<unknown, ApiError> = {
  dedupingInterval: 0,
  errorRetryInterval: 1000,
  shouldRetryOnError: ({ code, limit }) => code === "UNAVAILABLE" || limit === "requestsPerSecond",
  onError({ code }, key) {
    // A query may be the first to find that a task is damaged.
    if (code === "INTERNAL_SERVER_ERROR" && !key.includes("query Damage")) void refetch(DamageDocument);
  },
};

watchSession();
createRoot(document.getElementById("root") as HTMLElement).render(
  <SWRConfig value={QUERIES}>
    <App />
  </SWRConfig>,
);
