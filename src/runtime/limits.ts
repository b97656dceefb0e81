export interface Limits {
  requestBytes: number;
  queryDepth: number;
  queryTokens: number;
  pageSize: number;
  rowsPerRequest: number;
  jsonDepth: number;
  toolResultBytes: number;
  toolResultShownBytes: number;
  openFollowUps: number;
  memoriesPerRequest: number;
  workspaceFiles: number;
  workspaceFileBytes: number;
  workspaceBytes: number;
  subscriptionsPerConnection: number;
  requestsPerSecond: number;
}
