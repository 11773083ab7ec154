version: 0.1
log: { accesslog: { disabled: true }, level: warn }
storage:
  filesystem: { rootdirectory: "@RUN@/registry" }
http:
  addr: 10.244.0.1:443
  tls: { certificate: "@RUN@/registry.crt", key: "@RUN@/registry.key" }
