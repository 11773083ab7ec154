// A roll as a subject of the fault harness, on whichever cluster.
import { watchDeletions } from '../support/kube.ts';

const pawlsOwn = (annotations = {}) => Object.keys(annotations).filter((key) => /pawl|pause/.test(key));

/** Rolls `pods` with `flags`. The end state also shows the marks on the Kafka resource `resource`, if there is one. */
export async function prepareRoll(pawl, kafka, { pods, flags = [], resource }) {
  const { namespace } = kafka;
  await kafka.healthy();
  await namespace.delete('events', '');
  const deletions = await watchDeletions(namespace);
  return {
    pawl,
    args: [...kafka.roll, '--pod', pods.join(), ...flags, '--settle', '0'],
    leases: () => namespace.names('leases'),
    async endState() {
      const rolled = await Promise.all(pods.map((pod) => namespace.get('pods', pod)));
      const events = (await namespace.list('events')).filter(({ reason }) => reason === 'PawlRestart');
      return {
        deleted: deletions().sort(),
        ready: rolled.map(({ status }) => status.containerStatuses[0].ready),
        annotations: rolled.map(({ metadata }) => pawlsOwn(metadata.annotations)),
        events: events.map(({ involvedObject }) => involvedObject.name).sort(),
        pause: resource ? pawlsOwn((await namespace.get('kafkas', resource)).metadata.annotations) : [],
        misplacedLeaders: await kafka.misplacedLeaders(),
        leases: await namespace.names('leases'),
        operations: (await pawl.operations()).map(({ state }) => state),
      };
    },
  };
}

/** The writes of a roll of `pods`, and what it must end in. */
export function expectationsOfRoll(pods) {
  const [claims, deletes] = ['PATCH', 'DELETE'].map((method) => pods.map((pod) => `${method} pods/${pod}`));
  return {
    writes: [
      'POST leases',
      ...claims,
      ...deletes,
      'POST events',
      ...claims.map((claim) => `${claim} (record)`),
      'DELETE leases',
    ],
    pivot: deletes.at(-1),
    renewalsAfter: [...claims, ...deletes],
    undisturbed: {
      effectiveWrites: Object.fromEntries(deletes.map((label) => [label, 1])),
      endState: {
        deleted: pods,
        ready: pods.map(() => true),
        annotations: pods.map(() => ['pawl.dev/restarted']),
        events: pods,
        pause: [],
        misplacedLeaders: 0,
        leases: [],
        operations: ['SUCCEEDED'],
      },
    },
  };
}
