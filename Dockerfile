FROM node:22.21.1-bookworm-slim AS build
WORKDIR /app
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund

FROM node:22.21.1-bookworm-slim
ENV NODE_ENV=production
COPY --from=build /app/package.json /app/schema.graphql /app/
COPY --from=build /app/node_modules /app/node_modules
COPY --from=build /app/bin /app/bin
COPY --from=build /app/dist /app/dist
COPY --from=build /app/examples /app/examples
COPY docker/perdure.config.yaml /app/config/
RUN ln -s /app/bin/perdure.js /usr/local/bin/perdure && install -d -o node -g node -m 700 /app/config/.perdure

USER 1000:1000
WORKDIR /app/config
EXPOSE 4000
HEALTHCHECK --interval=10s --timeout=5s --start-period=30s \
  CMD ["node", "-e", "fetch('http://127.0.0.1:4000/readyz').then((r) => process.exit(r.ok ? 0 : 1), () => process.exit(1))"]
ENTRYPOINT ["perdure"]
CMD ["serve", "--host", "0.0.0.0"]
