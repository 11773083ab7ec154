// What the command line needs from the rest of the program. main.ts provides it, so that they need not import each other.
import type { Operation } from '../gen/pawl/v1/operations_pb.ts';
import type { OperationsApi } from './api.ts';
import type { OperationContext } from './progress.ts';

export interface Host {
  stateDir(): Promise<string>;
  openEmbedded(options: {
    kubeconfig?: string;
    verbose: boolean;
    startsOperations: boolean;
    readsCluster?: boolean;
  }): Promise<Embedded>;
  runReplica(options: ReplicaOptions): Promise<void>;
  release(target: string, options: ClusterOptions & { force?: boolean }): Promise<Released[]>;
  diagnose(options: ClusterOptions & { server?: string }): Promise<Check[]>;
}

export interface ClusterOptions {
  readonly kubeconfig?: string;
  readonly context?: string;
  readonly namespace?: string;
}

export interface Released {
  readonly object: string;
  /** The id of the operation. */
  readonly holder: string;
}

export interface Check {
  readonly name: string;
  readonly status: 'ok' | 'warning' | 'failed';
  readonly message: string;
}

/** The API and a worker inside this process, on the state directory's own Temporal. */
export interface Embedded {
  readonly api: OperationsApi;
  /** Which cluster and default namespace a context stands for. Only with `startsOperations` or `readsCluster`. */
  locate(context: string | undefined): { context: string; namespace: string; server: string };
  /** An unfinished operation on this target that no command is running. */
  findAbandoned(subject: Omit<OperationContext, 'id'>): Promise<Operation | undefined>;
  /** Whether the operation is an embedded one that no command is running. */
  isUnattended(id: string): Promise<boolean>;
  /** Runs the operation in this process until `close`. `ended` rejects if the worker fails. */
  attend(id: string): Promise<{ ended: Promise<void> }>;
  /** Asks the operation to finish its present step, release its lock and hold. `attend` ends the hold. */
  suspend(id: string): Promise<void>;
  close(): Promise<void>;
}

export interface HostPort {
  readonly host: string;
  readonly port: number;
}

/** What requests may name. With `auth`, a list that is not given allows nothing. */
export interface AllowLists {
  readonly auth?: boolean;
  readonly allowContext?: readonly string[];
  readonly allowRegistry?: readonly string[];
  readonly allowInsecureRegistry?: readonly string[];
}

/** Who may call a server, and what they may name. */
export interface AccessOptions extends AllowLists {
  readonly tlsCert?: string;
  readonly tlsKey?: string;
  readonly tokenAudience?: string;
}

export interface ReplicaOptions extends AccessOptions {
  /** Serves gRPC if set. */
  readonly listen?: HostPort;
  /** Without `auth`, serves every caller, and not only this user on this machine. */
  readonly insecure?: boolean;
  readonly dev: boolean;
  readonly kubeconfig?: string;
  readonly context?: string;
  /** Of the leader Lease. */
  readonly namespace?: string;
  readonly leaderElection: boolean;
  readonly leaderLease: string;
  /** Of the declared clusters that the leader looks after. By default all. */
  readonly watchNamespace?: string;
  readonly metricsListen?: HostPort;
  readonly verbose: boolean;
}
