// What the package exports. Programs rely on it, so nothing here may change or go.
export { type ConnectOptions, connect, type PawlClient } from './cli/remote.ts';
export * from './gen/messages.ts';
export { isFinished, stateOf } from './operations/api.ts';
export { PawlError } from './operations/failure.ts';
