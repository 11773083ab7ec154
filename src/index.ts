// What the package exports. Programs rely on it, so nothing here may change or go.
export { type ConnectOptions, connect, type PawlClient } from './cli/remote.ts';
export * from './gen/pawl/v1/apply_kafka_pb.ts';
export * from './gen/pawl/v1/cleanup_pb.ts';
export * from './gen/pawl/v1/delete_kafka_pb.ts';
export * from './gen/pawl/v1/operations_pb.ts';
export * from './gen/pawl/v1/roll_kafka_pb.ts';
export * from './gen/pawl/v1/run_bundle_pb.ts';
export * from './gen/pawl/v1/upgrade_bundle_pb.ts';
export { isFinished, stateOf } from './operations/api.ts';
export { PawlError } from './operations/failure.ts';
