version: v2
clean: true
inputs:
  - directory: ../../proto
  # The standard messages that carry an error's reason and field.
  - directory: node_modules/google-proto-files
    paths:
      - node_modules/google-proto-files/google/rpc/status.proto
      - node_modules/google-proto-files/google/rpc/error_details.proto
plugins:
  - local: protoc-gen-ts_proto
    out: gen
    opt: [outputServices=grpc-js, esModuleInterop=true, importSuffix=.js]
