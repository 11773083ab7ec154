// Every export is a workflow type, named as in operation/kinds.ts.
export { RollKafka } from './roll-kafka.ts';
export { RunBundle } from './run-bundle.ts';
