import type { Rights } from "../../runtime/log/binding.ts";
import type { KeyStore } from "../../runtime/log/keyring.ts";
import type { Authenticator } from "./auth.ts";
import type { Services, WholeLog } from "./services.ts";
/** The server as the transports see it. No resolver may import this, since it can make services for any rights. */
export interface Backend extends Pick<Services, "limits" | "logger" | "clock"> {
  authenticator: Authenticator;
  keyring: Pick<KeyStore, "ensureTenant">;
  wholeLog: WholeLog;
  /** With no rights given, the services hold everything. */
  servicesFor(rights?: Rights): Services;
}
