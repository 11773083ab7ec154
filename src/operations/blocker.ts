// What an operation waits for. Programs match on the reasons, so none may change.

type CommonReason =
  | 'Approval'
  | 'Canary'
  | 'Deleting'
  | 'Finalizer'
  | 'Interrupted'
  | 'Locked'
  | 'Paused'
  | 'Retrying'
  | 'Unconfirmed'
  | 'WindowClosed'
  | 'WorkflowTaskFailing';

/** A CSV that has not succeeded gives its phase, as in "CsvInstalling". */
type OlmReason =
  | 'BundleRejected'
  | 'BundleUnpackFailed'
  | 'BundleUnpacking'
  | 'CatalogConnecting'
  | 'CatalogStarting'
  | 'CatalogUnreachable'
  | 'Configuring'
  | 'Converting'
  | 'InstallPlanChanged'
  | 'InstallPlanFailed'
  | 'InstallPlanRunning'
  | 'MissingDependency'
  | 'NotUpgradeable'
  | 'OperatorSettling'
  | 'Replacing'
  | 'RequirementsNotMet'
  | 'ResolutionFailed'
  | 'Resolving'
  | 'RollingOut'
  | 'Stabilising'
  | 'StalePlan'
  | 'Unstable'
  | 'UpgradeNotPlanned'
  | `Csv${string}`;

type PodReason = 'CrashLoop' | 'ImagePull' | 'PodFailing' | 'PodMissing' | 'PodRefused' | 'PodUnready';

type KafkaReason =
  | 'AwaitingAddress'
  | 'Casualty'
  | 'CertificateExpired'
  | 'CertificateExpiring'
  | 'ControllerQuorum'
  | 'Deviation'
  | 'DisruptionBudget'
  | 'Electing'
  | 'Establishing'
  | 'EvidenceStale'
  | 'HiddenTopics'
  | 'InSyncReplicas'
  | 'LogRecovery'
  | 'LowerOrdinalUnready'
  | 'MetadataUnreadable'
  | 'MoveStalled'
  | 'Moving'
  | 'NoQuorumLeader'
  | 'NoSpace'
  | 'NodeDown'
  | 'NodeSilent'
  | 'NodesStarting'
  | 'NotAuthorized'
  | 'OfflineLogDirectory'
  | 'OnlyCopy'
  | 'PodChanged'
  | 'PodRestarting'
  | 'PodSetBusy'
  | 'Reassignment'
  | 'Reconfiguring'
  | 'Rejoining'
  | 'Reloading'
  | 'Resizing'
  | 'Settling'
  | 'StatefulSetBusy'
  | 'Unchecked'
  | 'UnknownNode'
  | 'Upgrading'
  | 'Verifying'
  | 'Voters'
  | 'WriteRefused';

type StrimziReason =
  'Migration' | 'OperatorBusy' | 'OperatorFrozen' | 'OperatorPaused' | 'OperatorPausing' | 'Rebalance';

export type BlockerReason = CommonReason | OlmReason | PodReason | KafkaReason | StrimziReason;

export interface Blocker {
  readonly reason: BlockerReason;
  /** Each new text is a signal, and so costs history. One with a counter or a time must change only now and then. */
  readonly message: string;
  readonly object?: string;
}

const HOLDS: readonly BlockerReason[] = ['Paused', 'Interrupted', 'Approval', 'Canary', 'WindowClosed'];

/** In a hold, an operation waits for a person or a window, with no lock and no step under way. */
export function isHold(reason: string | undefined): boolean {
  return HOLDS.some((hold) => hold === reason);
}
