import { createRoot } from "react-dom/client";
import { SWRConfig } from "swr";
import { adoptLinkedToken } from "./api/session.ts";
import { App } from "./shell/app.tsx";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/components.css";
import "./styles/views.css";

adoptLinkedToken();
createRoot(document.getElementById("root") as HTMLElement).render(
  <SWRConfig
    value={{ dedupingInterval: 0, errorRetryInterval: 1000, shouldRetryOnError: ({ code }) => code === "UNAVAILABLE" }}
  >
    <App />
  </SWRConfig>,
);
