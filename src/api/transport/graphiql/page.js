// A link may carry the token after "#token=", which a browser never sends to a server.
const linked = new URLSearchParams(location.hash.slice(1)).get("token");
if (linked) {
  sessionStorage.setItem("perdure.token", linked);
  history.replaceState(null, "", location.pathname);
}

const url = new URL("../graphql", location.href).href;
let authorization = `Bearer ${sessionStorage.getItem("perdure.token") ?? "<token>"}`;
const wsClient = graphqlWs.createClient({
  url: url.replace(/^http/, "ws"),
  connectionParams: () => ({ authorization }),
});
const send = GraphiQL.createFetcher({ url, wsClient, enableIncrementalDelivery: false });

// GraphiQL's own copies of the headers and the parsed query lag behind its editors.
function fetcher(request, options) {
  authorization = options?.headers?.Authorization ?? authorization;
  const headers = { ...options?.headers, Authorization: authorization };
  return send(request, { headers, documentAST: GraphiQL.GraphQL.parse(request.query) });
}

const defaultQuery = `# Put your token in the Headers tab. With no auth in the config,
# it is in the file admin-token in the data folder.
{
  tasks(first: 10) {
    nodes {
      id
      status
      stateBar
      toolCalls { nodes { tool status approvals { actor } } }
    }
  }
}
`;

ReactDOM.createRoot(document.getElementById("root")).render(
  React.createElement(GraphiQL, {
    fetcher,
    defaultQuery,
    headers: JSON.stringify({ Authorization: authorization }, null, 2),
    defaultEditorToolsVisibility: "headers",
  }),
);
