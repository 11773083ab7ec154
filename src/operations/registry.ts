// The kinds of operation. Each has a workflow and steps in files of the same name as its spec.
export { applyKafka } from './apply-kafka.ts';
export { cleanup } from './cleanup.ts';
export { deleteKafka } from './delete-kafka.ts';
export { deleteTopic } from './delete-topic.ts';
export { deleteUser } from './delete-user.ts';
export { rebalanceKafka } from './rebalance-kafka.ts';
export { renewKafka } from './renew-kafka.ts';
export { replaceCa } from './replace-ca.ts';
export { rollKafka } from './roll-kafka.ts';
export { runBundle } from './run-bundle.ts';
export { upgradeBundle } from './upgrade-bundle.ts';
