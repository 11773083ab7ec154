// Every export is a workflow type, named as in operation/kinds.ts or operation/schedule.ts.
export { ApplyKafka } from './apply-kafka.ts';
export { Cleanup } from './cleanup.ts';
export { DeleteKafka } from './delete-kafka.ts';
export { RollKafka } from './roll-kafka.ts';
export { RunBundle } from './run-bundle.ts';
export { UpgradeBundle } from './upgrade-bundle.ts';
export { FollowSchedule } from './schedule.ts';
