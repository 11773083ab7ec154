// The call that tells how a Kafka cluster stands.
import type { MessageInitShape } from '@bufbuild/protobuf';
import * as z from 'zod';
import type { KafkaStatusSchema } from '../gen/pawl/v1/kafka_status_pb.ts';
import { type CommandLine, flag } from './command.ts';
import { commonFields } from './request.ts';
import { CONNECTION_FLAGS, clusterFields, namesOneCluster } from './roll-kafka.ts';

const { context, namespace } = commonFields({ timeout: '0' });

export const kafkaStatusRequest = z.object({ context, namespace, ...clusterFields }).refine(...namesOneCluster);

export type KafkaStatusRequest = z.output<typeof kafkaStatusRequest>;
export type KafkaStatus = MessageInitShape<typeof KafkaStatusSchema>;

/** An operation that has not finished. */
export interface Work {
  readonly id: string;
  readonly kind?: string;
  readonly state?: string;
  readonly blocker?: string;
}

export const STATUS_COMMAND: Omit<CommandLine, 'words' | 'defaultTimeout'> = {
  description: 'show how a Kafka cluster stands: its nodes, replicas, certificates and operations',
  argument: ['[names...]', 'as for "kafka roll"'],
  flags: [flag('-l, --selector <labels>', 'find the StatefulSets by label instead'), ...CONNECTION_FLAGS],
  examples: ['my-cluster -n streaming', 'kafka --sasl-secret kafka-admin -o json'],
};
