version: v2
clean: true
inputs:
  - directory: proto
    paths: [proto/pawl]
plugins:
  - local: protoc-gen-es
    out: src/gen
    opt: [target=ts, import_extension=ts, erasable_syntax=true]
