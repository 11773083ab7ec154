# Temporal's native module needs glibc, so Alpine will not do.
FROM node:24-slim AS build
WORKDIR /app
COPY . .
# The prepare script builds.
RUN npm ci && npm prune --omit=dev --ignore-scripts

FROM node:24-slim
# The Temporal worker's TLS trusts the system's CAs, and not Node's.
RUN apt-get update && apt-get install --yes --no-install-recommends ca-certificates && rm -rf /var/lib/apt/lists/*
WORKDIR /app
COPY --from=build /app/package.json ./
COPY --from=build /app/node_modules node_modules
COPY --from=build /app/dist dist
USER 1000
ENTRYPOINT ["node", "--disable-warning=DEP0123", "/app/dist/main.js"]
