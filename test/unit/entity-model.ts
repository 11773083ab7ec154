// A stand-in for Kafka and Kubernetes that keeps topics, users and Secrets in memory, and can crash at any write.
import { keyOf } from '../../src/kafka/entities/acls.ts';

export class Crash extends Error {}

export function newModel() {
  const model = {
    topics: new Map(),
    acls: new Map(),
    /** By "QUOTA NAME". */
    quotas: new Map(),
    passwords: new Map(),
    objects: new Map(),
    reassignments: [],
    writes: 0,
    /** It runs before and after each write, and may throw. */
    onWrite: () => {},
  };
  const write = (change) => {
    model.onWrite();
    model.writes++;
    const result = change();
    model.onWrite();
    return result;
  };
  /** Kafka takes a batch whole, but a large change has many, so each item counts as a write. */
  const each = (change) => async (items) => (items.forEach((item) => write(() => change(item))), new Map());
  const set = (map, key, value) => (value === undefined ? map.delete(key) : map.set(key, value));

  const topics = {
    describe: async (names) => new Map([...model.topics].filter(([name]) => names.includes(name))),
    options: async (wanted) =>
      new Map(
        wanted.map(({ name, options }) => [
          name,
          new Map(options.map((option) => [option, { own: model.topics.get(name).set.get(option), inherited: '1' }])),
        ]),
      ),
    create: each(({ name, partitions, config }) =>
      model.topics.set(name, {
        id: `id-${model.writes}`,
        replicas: Array(partitions).fill(1),
        set: new Map(Object.entries(config)),
      }),
    ),
    grow: each(({ name, count }) => (model.topics.get(name).replicas = Array(count).fill(1))),
    alter: each(({ name, changes }) =>
      changes.forEach((change) => set(model.topics.get(name).set, change.name, change.value)),
    ),
  };
  const users = {
    acls: async () => [...model.acls.values()],
    quotas: async () =>
      new Map(
        [...Map.groupBy(model.quotas, ([key]) => key.split(' ')[1])].map(([entity, own]) => [
          entity,
          new Map(own.map(([key, value]) => [key.split(' ')[0], Number(value)])),
        ]),
      ),
    credentials: async () =>
      new Map([...model.passwords].map(([user, { iterations }]) => [user, [{ isSha512: true, iterations }]])),
    addAcls: each(({ acl }) => model.acls.set(keyOf(acl), acl)),
    removeAcls: each(({ acl }) => model.acls.delete(keyOf(acl))),
    alterQuotas: each(({ entity, changes }) =>
      changes.forEach(({ name, value }) => set(model.quotas, `${name} ${entity}`, value)),
    ),
    setPasswords: each(({ user, ...credential }) => model.passwords.set(user, credential)),
    removePasswords: each(({ user }) => model.passwords.delete(user)),
  };
  const quorum = async () => ({ leader: 0, voters: [{ id: 0, lastCaughtUpMs: 0 }], observers: [] });

  const resource = ({ kind }) => {
    const store = async ({ metadata, ...rest }) =>
      write(() => {
        const object = {
          ...rest,
          metadata: { annotations: {}, uid: `${model.writes}`, ...metadata, resourceVersion: `${model.writes}` },
        };
        return model.objects.set(`${kind}/${metadata.name}`, object) && object;
      });
    return {
      get: async (name) => model.objects.get(`${kind}/${name}`),
      list: async () => ({ items: [] }),
      create: store,
      update: store,
      delete: async (name) => write(() => model.objects.delete(`${kind}/${name}`)),
    };
  };
  return Object.assign(model, {
    site: { kube: { resource }, namespace: 'test', target: { podSets: 'shop', clusterId: 'id' } },
    cluster: {
      brokers: async () => [
        {
          identity: { nodeId: 0 },
          client: {
            topics,
            users,
            quorum,
            replicas: { reassignments: async () => model.reassignments },
            brokers: async () => Array(5),
          },
        },
      ],
    },
  });
}
