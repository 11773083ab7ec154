// Documents of topics and users, a cluster that takes logins, and the tests' own view of what Kafka has.
import {
  describeAclsV3,
  describeClientQuotasV1,
  describeConfigsV4,
  describeUserScramCredentialsV0,
  metadataV12,
} from '@platformatic/kafka';
import { documentsOf } from './declared.ts';

const documentOf =
  (kind) =>
  (name, spec = {}, annotations) => ({
    apiVersion: 'kafka.strimzi.io/v1',
    kind,
    metadata: { name, labels: { 'strimzi.io/cluster': 'shop' }, annotations },
    spec,
  });

export const topicDocument = documentOf('KafkaTopic');
export const userDocument = documentOf('KafkaUser');

export const rule = (type, name, ...operations) => ({ resource: { type, name, patternType: 'prefix' }, operations });

/** A user who may read and write the topics, and join the groups, whose names begin with its own. */
export function ownerDocument(name, type = 'scram-sha-512', more = {}) {
  const acls = [rule('topic', name, 'Read', 'Write'), rule('group', name, 'Read')];
  return userDocument(name, { authentication: { type }, authorization: { type: 'simple', acls }, ...more });
}

/** The listener "plain" is for the tests, which connect there as the super user ANONYMOUS. */
export function securedDocuments(replicas = 1) {
  const documents = documentsOf(replicas);
  const { kafka } = documents.kafka.spec;
  kafka.listeners[1].authentication = { type: 'tls' };
  kafka.listeners.push({
    name: 'scram',
    port: 9094,
    type: 'internal',
    tls: true,
    authentication: { type: 'scram-sha-512' },
  });
  kafka.authorization = { type: 'simple', superUsers: ['ANONYMOUS'] };
  kafka.template = replicas === 1 ? { pod: { terminationGracePeriodSeconds: 3 } } : undefined;
  Object.assign(kafka.config, {
    'auto.create.topics.enable': false,
    'group.initial.rebalance.delay.ms': 0,
    'offsets.topic.replication.factor': replicas,
    'offsets.topic.num.partitions': 3,
  });
  return documents;
}

export const addressOf = (namespace, port) => `shop-kafka-bootstrap.${namespace.name}.svc:${port}`;

export function entitiesOf(kafka) {
  const ask = (api, ...args) => kafka.ask(kafka.brokers[0], api.api, ...args);
  return {
    ask,
    /** Undefined if there is none. `options` are those that the topic itself sets. */
    topic: async (name) => {
      const [topic] = (await ask(metadataV12, [name], false, false)).topics;
      if (topic.errorCode !== 0) return undefined;
      const [{ configs }] = (
        await ask(describeConfigsV4, [{ resourceType: 2, resourceName: name, configurationKeys: null }], false, false)
      ).results;
      const options = Object.fromEntries(
        configs.filter((each) => each.configSource === 1).map((each) => [each.name, each.value]),
      );
      return { id: topic.topicId, partitions: topic.partitions.length, options };
    },
    /** `entity` is the user's name in Kafka. Each ACL is "RESOURCE OPERATION", with Kafka's number for the latter. */
    user: async (entity) => {
      const any = {
        resourceType: 1,
        resourceName: null,
        resourcePatternType: 1,
        host: null,
        operation: 1,
        permissionType: 1,
      };
      const { resources } = await ask(describeAclsV3, { ...any, principal: `User:${entity}` });
      const { entries } = await ask(
        describeClientQuotasV1,
        [{ entityType: 'user', matchType: 0, match: entity }],
        true,
      );
      const [{ credentialInfos }] = (await ask(describeUserScramCredentialsV0, [{ name: entity }])).results;
      return {
        acls: resources
          .flatMap(({ resourceName, acls }) => acls.map(({ operation }) => `${resourceName} ${operation}`))
          .sort(),
        quotas: Object.fromEntries(entries.flatMap(({ values }) => values.map(({ key, value }) => [key, value]))),
        hasPassword: credentialInfos.length > 0,
      };
    },
  };
}

export const NO_USER = { acls: [], quotas: {}, hasPassword: false };
