version: v2
modules:
  - path: proto
lint:
  use: [STANDARD]
  # The API follows the resource style: calls return the Operation itself, and nested enums need no prefix.
  except: [ENUM_VALUE_PREFIX, RPC_REQUEST_RESPONSE_UNIQUE, RPC_RESPONSE_STANDARD_NAME, SERVICE_SUFFIX]
  # Its names are fixed by the gRPC health checking protocol.
  ignore: [proto/grpc]
