// The requests that cost the most, each by the call that sends it. Those in REFUSED are over a limit.
import { documentsOf, poolDocument } from '../test/support/declared.ts';
import { topicDocument } from '../test/support/entities.ts';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));
const year = new Date().getUTCFullYear();
const date = (days) => new Date(Date.now() + days * 86_400_000).toISOString().slice(0, 10);
const timeZone = 'America/Santiago';

/** Fifty windows with 1,500 openings a day, of which few days have the same. They leave no gap if `gaps` is false. */
function intricate({ gaps }) {
  const days = (bit) => times(31, (day) => day + 1).filter((day) => (day >> bit) & 1);
  const months = (bit) => times(12, (month) => month + 1).filter((month) => (month >> bit) & 1);
  return [
    ...times(40, (index) => `* ${index % 2}/2 ${gaps ? index % 11 : index % 24} ? * *`),
    ...times(5, (bit) => `* 0/2 ${12 + bit} ${days(bit).join()} * ?`),
    ...times(4, (bit) => `* 0/2 ${18 + bit} ? ${months(bit).join()} *`),
    gaps ? '* 0/2 23 ? * 2-4' : '00:00-24:00',
  ];
}

const rare = times(50, (index) => `* * * ${times(28, (day) => `L-${day + 1}W`).join()} * ? ${year + 29 - (index % 2)}`);
const freezes = times(50, (index) => `${date(200 * index - 1)}..${date(200 * index + 198)}`);

const cleanup = (fields) => ['cleanup', { package: 'widgets', ...fields }];
const schedule = (fields) => ['createSchedule', { package: 'widgets', ...fields }];
const roll = (fields) => ['rollKafka', { name: 'kafka', ...fields }];
const install = (fields) => ['runBundle', { image: 'registry.lab/absent:1', dryRun: true, ...fields }];

function apply(change, pools = [poolDocument('main')]) {
  const { kafka } = documentsOf();
  change(kafka.spec.kafka, kafka.spec);
  return ['applyKafka', { dryRun: true, documents: JSON.stringify({ kind: 'List', items: [kafka, ...pools] }) }];
}
const options = (count) => Object.fromEntries(times(count, (index) => [`x${index}`, 1]));
const listeners = times(20, (index) => ({ name: `l${index}`, port: 9092 + index, type: 'internal', tls: true }));
const aliases = (levels) =>
  `affinity: {a0: &a0 [{}, {}, {}], ${times(levels, (at) => `a${at + 1}: &a${at + 1} [*a${at}, *a${at}, *a${at}]`).join(', ')}}`;

export const ADMITTED = {
  'windows without a gap': cleanup({ window: intricate({ gaps: false }), timeZone }),
  'windows that open in 28 years': cleanup({ window: rare, timeZone }),
  'windows frozen for 27 years': cleanup({ window: intricate({ gaps: true }), freeze: freezes, timeZone }),
  'a schedule with 1,500 openings a day': schedule({ window: intricate({ gaps: true }), timeZone }),
  'a schedule that opens in 28 years': schedule({ window: rare, freeze: freezes, timeZone }),
  'the longest lists': roll({
    otherNames: times(100, (index) => `set-${index}`),
    ...Object.fromEntries(
      ['pods', 'skip', 'replaceUnresponsive', 'allowUnavailable', 'allowDataLoss'].map((field) => [
        field,
        times(1000, (index) => `${field.toLowerCase()}-${index}`.padEnd(45, 'x')),
      ]),
    ),
  }),
  'a config of 64 KiB': install({ subscriptionConfig: `env: [${times(4500, (at) => `{name: a${at}}`).join()}]` }),
  'a config of aliases': install({ subscriptionConfig: `${aliases(8)}\n#${','.repeat(60_000)}` }),
  'an apply of 19,000 values to 12 nodes': apply(
    (kafka) => (kafka.template = { pod: { tolerations: times(45, () => options(420)) } }),
    [poolDocument('main', { replicas: 12 })],
  ),
  'an apply of 300 nodes': apply(
    (kafka) => Object.assign(kafka, { listeners, config: options(400) }),
    times(3, (index) => poolDocument(`pool${index}`, { replicas: 100 })),
  ),
  'an apply of 10,000 topics': apply(() => {}, [
    poolDocument('main'),
    ...times(10_000, (index) => topicDocument(`topic-${index}`, { config: options(3) })),
  ]),
};

export const REFUSED = {
  'windows of alternate seconds': cleanup({ window: ['*/2 * * ? * *', '1/2 * * ? * *'] }),
  'windows that never open': cleanup({ window: times(50, () => '* * * 30 2 ?'), timeZone }),
  'a window of spaces': cleanup({ window: [`a${' '.repeat(250_000)}:`] }),
  '85,000 empty names': roll({ skip: times(85_000, () => '') }),
  'documents of 120,000 values': ['applyKafka', { documents: `[${'1,'.repeat(120_000)}]` }],
  'documents of aliases': ['applyKafka', { documents: `${aliases(9)}\n#${','.repeat(250_000)}` }],
  'documents with 50,000 faults': apply((kafka) => {
    kafka.template = { kafkaContainer: { env: times(500, () => options(35)) } };
  }),
  'windows of a cluster': apply((_, spec) => {
    spec.maintenanceTimeWindows = times(190, () => `* * * ? * * ${'*,'.repeat(490)}*`);
  }),
};
