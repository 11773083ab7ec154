// Listeners, the NetworkPolicy, racks, probes, logging and metrics, from documents to objects.
import { X509Certificate } from 'node:crypto';
import { expect, test } from '@jest/globals';
import { choresOf, ownerReferences } from '../../src/controllers/podset-rules.ts';
import { listenerStatuses, upkeepAt } from '../../src/kafka/declared/addresses.ts';
import { wantedSecrets } from '../../src/kafka/declared/certificates.ts';
import { problemInFile } from '../../src/kafka/declared/config-maps.ts';
import { formatDeclaration, parseDeclaration } from '../../src/kafka/declared/declaration.ts';
import { driftOf } from '../../src/kafka/declared/drift.ts';
import { Ledger } from '../../src/kafka/declared/ledger.ts';
import { listenerObjection } from '../../src/kafka/declared/listener-checks.ts';
import { surplusListenerObjects, withoutAddress } from '../../src/kafka/declared/listener-objects.ts';
import { answersOf, questionsOf } from '../../src/kafka/declared/machine.ts';
import { exposingObjectsOf, withPortsInUse } from '../../src/kafka/declared/objects.ts';
import { securityWarnings } from '../../src/kafka/declared/security.ts';
import { portFrom } from '../../src/kafka/declared/templates.ts';
import { DAY_MS } from '../../src/kafka/declared/x509.ts';
import { applyKafka } from '../../src/operations/apply-kafka.ts';
import { IMAGE } from '../support/declared.ts';
import { balanced, clusterOf, INGRESS, listening, stored, textWith, valueFrom } from './drafted-cluster.ts';

const inline = (loggers) => ({ logging: { type: 'inline', loggers } });
const FILES = { apiVersion: 'v1', kind: 'ConfigMap', metadata: { name: 'files' }, data: { file: 'rules: []' } };
const revisionOf = (fields) => clusterOf(fields).pods[0].metadata.annotations['pawl.dev/revision'];

test('a cluster that uses none of this keeps the revision that it had before', () => {
  expect(revisionOf({})).toBe('596e1e66823a3a4b');
});

test.each([
  ['type must not be route, as pawl makes no OpenShift routes', listening('route')],
  ['type must not be tlsroute', listening('tlsroute')],
  ['port must not be 9404 or 9999', listening('internal', {}, { port: 9404 })],
  ['class is for the type loadbalancer or ingress, and not for nodeport', listening('nodeport', { class: 'a' })],
  ['brokers[0].nodePort is for the type nodeport', listening('cluster-ip', { brokers: [{ broker: 0, nodePort: 1 }] })],
  ['brokers[1].broker is given twice', listening('nodeport', { brokers: [{ broker: 0 }, { broker: 0 }] })],
  ['tls must be true for the type ingress', listening('ingress', INGRESS, { tls: false })],
  ['bootstrap.host is required for the type ingress', listening('ingress')],
  ['with no placeholder but {nodeId}', listening('nodeport', { advertisedHostTemplate: '{node}.example.com' })],
  ['must be made of whole numbers', listening('nodeport', { advertisedPortTemplate: '9000 / {nodeId}' })],
  ['["pawl.dev/node"] is reserved', listening('nodeport', { perBrokerLabelsTemplate: { 'pawl.dev/node': '1' } })],
  ['env lacks ZONE, which spec.kafka.rack uses', { rack: { type: 'environment-variable', envVarName: 'ZONE' } }],
  ['needs logger.mine.name beside it', inline({ 'logger.mine.level': 'INFO' })],
  ['must be a level such as INFO', inline({ 'rootLogger.level': 'LOUD' })],
  ['needs the type external', inline({ 'appender.file.type': 'File' })],
  [
    'config["metric.reporters"] is set by pawl',
    { metricsConfig: { type: 'strimziMetricsReporter' }, config: { 'metric.reporters': 'a.B' } },
  ],
  [
    "differs from its listener's configuration",
    { ...listening('internal', { maxConnections: 1 }), config: { 'listener.name.out-9094.max.connections': 2 } },
  ],
])('documents are refused with "%s"', (message, fields) => {
  expect(() => parseDeclaration(textWith(fields))).toThrow(message);
});

test('Cruise Control is dropped, unless it is to move replicas', () => {
  const declaring = (cruiseControl) =>
    parseDeclaration(textWith({}, ({ kafka }) => Object.assign(kafka.spec, { cruiseControl })));
  expect(declaring({ config: { a: 'b' } }).kafka.spec.cruiseControl).toEqual({});
  expect(() => declaring({ autoRebalance: [{ mode: 'full' }] })).toThrow('mode must be add-brokers or remove-brokers');
});

test('a ConfigMap among the documents is kept if the Kafka refers to it, and else refused', () => {
  const withMap = (fields) => parseDeclaration(textWith(fields, (documents) => (documents.files = FILES)));
  const declaration = withMap({
    metricsConfig: { type: 'jmxPrometheusExporter', valueFrom },
    ...listening('nodeport', { maxConnections: 5 }),
  });

  expect(declaration.configMaps).toEqual([FILES]);
  expect(declaration.kafka.spec.kafka.config['listener.name.out-9094.max.connections']).toBe('5');
  expect(parseDeclaration(formatDeclaration(declaration))).toEqual(declaration);
  expect(() => withMap({})).toThrow('ConfigMap files: neither spec.kafka.logging nor');
});

test.each([
  ['logging', 'log4j.appender.console=a', 'has no appender in the properties format of Log4j 2, which Kafka 4 uses'],
  ['logging', 'appender.console.type=Console', false],
  ['logging', 'appender.a.type=Console\nlogger.a.name = a\nlogger.a.level = OFF', false],
  ['logging', 'appender.a.type=Console\nlogger.a.level = OFF', expect.stringContaining('lacks logger.a.name')],
  ['metricsConfig', '- pattern: a', 'is not one YAML map'],
  ['metricsConfig', 'rules: [', expect.stringContaining('is not valid YAML')],
  ['metricsConfig', 'hostPort: 127.0.0.1:9999', expect.stringContaining('has hostPort')],
  ['metricsConfig', '', false],
])('the problem of a file for %s that holds "%s"', (field, content, problem) => {
  expect(problemInFile(clusterOf({}).declaration, { field, name: 'files', key: 'file' }, content)).toEqual(problem);
});

test.each([
  ['9000 + {nodeId} * 10', 9030],
  ['(9000+{nodeId})*2 - 1 - 2', 18_003],
  ['(1', Number.NaN],
  ['1 2', Number.NaN],
  ['1 +', Number.NaN],
  ['', Number.NaN],
])('the port of node 3 by "%s" is %d', (template, port) => expect(portFrom(template, 3)).toBe(port));

test.each([
  ['lacks gssapi.sasl.jaas.config', listening('internal', {}, { authentication: { type: 'custom', sasl: true } })],
  [
    'lacks plain.sasl.jaas.config',
    listening(
      'internal',
      {},
      {
        authentication: {
          type: 'custom',
          sasl: true,
          listenerConfig: {
            'sasl.enabled.mechanisms': 'OAUTHBEARER, PLAIN',
            'oauthbearer.sasl.jaas.config': 'M required;',
          },
        },
      },
    ),
  ],
  ['no host for the broker 0', listening('ingress', { bootstrap: INGRESS.bootstrap })],
  ['two brokers advertise a.example.com:9094', listening('cluster-ip', { advertisedHostTemplate: 'a.example.com' })],
  ['gives the broker 1 the port 70000', listening('nodeport', { advertisedPortTemplate: '60000 + {nodeId} * 10000' })],
  [
    'the nodePort 30001 is given to more than one',
    listening('nodeport', { bootstrap: { nodePort: 30_001 }, brokers: [{ broker: 1, nodePort: 30_001 }] }),
  ],
])('with its nodes, a listener is refused with "%s"', (message, fields) => {
  expect(listenerObjection(clusterOf(fields).layout)?.message).toContain(message);
});

test("a Service's name must fit in 63 characters", () => {
  const { layout } = clusterOf(listening('cluster-ip', {}, { name: 'abcdefghijk' }));
  const declaration = { ...layout.declaration, name: 'a'.repeat(40) };
  expect(listenerObjection(layout)).toBeUndefined();
  expect(listenerObjection({ ...layout, declaration })?.message).toContain('whose name is over 63 characters');
});

test.each([
  [
    listening('internal', { useServiceDnsDomain: true }),
    undefined,
    'shop-main-1.shop-kafka-brokers.ns.svc.cluster.local:9094',
    'shop-kafka-bootstrap.ns.svc.cluster.local:9094',
  ],
  [listening('cluster-ip'), undefined, 'shop-main-out-1.ns.svc:9094', 'shop-kafka-out-bootstrap.ns.svc:9094'],
  [listening('ingress', INGRESS), undefined, 'shop-main-1.example.com:443', 'kafka.example.com:443'],
  [listening('loadbalancer'), balanced, '192.0.2.3:9094', '192.0.2.1:9094'],
  [listening('loadbalancer'), undefined, 'unassigned.invalid:9094', 'unassigned.invalid:9094'],
  [
    listening('loadbalancer', { createBootstrapService: false }),
    (service, index) => (service.status.loadBalancer.ingress = [{ ip: `2001:db8::${index + 1}` }]),
    '[2001:db8::2]:9094',
    '[2001:db8::1]:9094,[2001:db8::2]:9094',
  ],
  [
    listening('nodeport'),
    (service, index) => (service.spec.ports[0].nodePort = 30_000 + index),
    '${env:PAWL_ADDRESS_OUT}:30002',
    '192.0.2.9:30000',
  ],
  [
    listening('nodeport', {
      bootstrap: { nodePort: 31_000 },
      advertisedHostTemplate: 'b{nodeId}.example.com',
      advertisedPortTemplate: '100 + {nodeId}',
      brokers: [{ broker: 1, advertisedPort: 7 }],
    }),
    undefined,
    'b1.example.com:7',
    'b0.example.com:31000,b1.example.com:31000',
  ],
])('the addresses of %j', (fields, assign, advertised, bootstrap) => {
  const { layout, option, pods } = clusterOf(fields, assign);
  for (const { metadata } of pods) metadata.annotations['pawl.dev/address-out'] = '192.0.2.9';

  expect(option('advertised.listeners', 1).split(',')[1]).toBe(`OUT-9094://${advertised}`);
  expect(listenerStatuses({ cluster: 'shop', namespace: 'ns' }, upkeepAt(layout), pods)).toMatchObject([
    { name: 'out', bootstrapServers: bootstrap },
  ]);
});

test("a broker's Service has its overrides over the templates, and waits for its address", () => {
  const { get, present, layout } = clusterOf(
    listening('loadbalancer', {
      class: 'example.com/lb',
      externalTrafficPolicy: 'Local',
      loadBalancerSourceRanges: ['192.0.2.0/24'],
      perBrokerAnnotationsTemplate: { dns: '{nodePodName}.example.com', tier: 'all' },
      brokers: [{ broker: 1, annotations: { tier: 'own' }, loadBalancerIP: '192.0.2.7' }],
    }),
    (service, index) => index < 2 && balanced(service, index),
  );
  const { metadata, spec } = get('Service', 'shop-main-out-1');

  expect(metadata.annotations).toMatchObject({ dns: 'shop-main-1.example.com', tier: 'own' });
  expect(metadata.labels).not.toHaveProperty(['pawl.dev/node']);
  expect(spec).toEqual({
    type: 'LoadBalancer',
    selector: { 'pawl.dev/cluster': 'shop', 'pawl.dev/node': '1' },
    ports: [{ name: 'tcp-out-9094', port: 9094, targetPort: 'tcp-out' }],
    loadBalancerClass: 'example.com/lb',
    loadBalancerIP: '192.0.2.7',
    loadBalancerSourceRanges: ['192.0.2.0/24'],
    externalTrafficPolicy: 'Local',
  });
  expect(withoutAddress(exposingObjectsOf(layout), present).map((each) => each.metadata.name)).toEqual([metadata.name]);
  expect(surplusListenerObjects({ ...layout, nodes: layout.nodes.slice(0, 1) }, present)).toEqual([
    get('Service', metadata.name),
  ]);
});

test("a renewal that has only the stored ledger keeps a listener's names in the certificates", async () => {
  const { layout, ledger } = clusterOf(
    listening('loadbalancer', { bootstrap: { alternativeNames: ['*.example.com', '2001:db8::1'] } }),
    balanced,
  );
  const { upkeep } = Ledger.parse(JSON.parse(JSON.stringify({ ...ledger, upkeep: upkeepAt(layout) })));
  const secretsAt = async (day, present) => {
    const certificates = { cluster: 'shop', namespace: 'ns', nodes: layout.nodes, upkeep, isGenerated: true };
    const { secrets } = await wantedSecrets(certificates, present, Date.UTC(2026, 0) + day * DAY_MS);
    return new Map(secrets.map(({ name, content }) => [name, content]));
  };
  const first = await secretsAt(0, new Map());
  const [same, renewed] = [await secretsAt(1, first), (await secretsAt(350, first)).get('shop-main-1')['tls.crt']];

  expect(same).toEqual(first);
  expect(renewed).not.toBe(first.get('shop-main-1')['tls.crt']);
  expect(new X509Certificate(renewed).subjectAltName).toMatch(
    /, IP Address:192.0.2.1, DNS:\*.example.com, IP Address:2001:DB8:0:0:0:0:0:1, IP Address:192.0.2.3$/,
  );
});

test('an applied cluster has no drift, until a load balancer gets another address', () => {
  const { declaration, ledger, present, get } = clusterOf(
    { ...listening('loadbalancer', { ipFamilies: ['IPv4'] }), ...inline({}), rack: { topologyKey: 'zone' } },
    balanced,
  );
  get('Service', 'shop-main-out-0').spec.ipFamilies.push('IPv6');
  expect(driftOf(declaration, 'ns', ledger, present)).toEqual([]);

  balanced(get('Service', 'shop-main-out-1'), 50);
  expect(driftOf(declaration, 'ns', ledger, present)).toContain('configmap/shop-main-1 differs');
});

test("the policy and a listener's Services keep a former port, as open as it was, until no pod listens on it", () => {
  const networkPolicyPeers = [{ podSelector: { matchLabels: { app: 'shop' } } }];
  const before = clusterOf(listening('cluster-ip', {}, { networkPolicyPeers }));
  const after = clusterOf({
    ...listening('cluster-ip', {}, { port: 9095 }),
    metricsConfig: { type: 'strimziMetricsReporter' },
  });
  const during = withPortsInUse(after.drafts, before.present);
  const { ingress } = during.find(({ kind }) => kind === 'NetworkPolicy').spec;
  const inner = [
    { podSelector: before.drafts.find(({ kind }) => kind === 'NetworkPolicy').spec.podSelector },
    { namespaceSelector: {}, podSelector: { matchLabels: { 'app.kubernetes.io/name': 'pawl' } } },
  ];

  expect(ingress.map(({ ports, from }) => [ports[0].port, from])).toEqual([
    [9090, inner],
    [9091, inner],
    [9095, undefined],
    [9404, undefined],
    [9094, networkPolicyPeers],
  ]);
  expect(during.find(({ metadata }) => metadata.name === 'shop-main-out-0').spec.ports).toEqual([
    { name: 'tcp-out-9095', port: 9095, targetPort: 'tcp-out' },
    { name: 'tcp-out-9094', port: 9094, targetPort: 'tcp-out' },
  ]);
  expect(withPortsInUse(after.drafts, [...during.map(stored), ...after.pods])).toEqual(after.drafts);
});

test("a scheduled pod gets its rack and address from its Node, whose label each of the user's terms demands", () => {
  const term = (key) => ({ matchExpressions: [{ key, operator: 'Exists' }] });
  const affinityOf = (...nodeSelectorTerms) => ({
    nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms } },
  });
  const { pods, get, option } = clusterOf({
    ...listening('nodeport', { preferredNodePortAddressType: 'InternalIP' }),
    rack: { topologyKey: 'zone' },
    template: { pod: { affinity: affinityOf(term('a'), term('b')) } },
  });
  const [set, [pod]] = [get('PodSet', 'shop-main'), pods];
  for (const { metadata } of pods) metadata.ownerReferences = ownerReferences(set);
  const addresses = [
    { type: 'ExternalIP', address: '192.0.2.1' },
    { type: 'InternalIP', address: 'fd00::1' },
  ];
  const machine = (labels) => stored({ kind: 'Node', metadata: { name: 'm', labels }, status: { addresses } });
  const answers = answersOf(questionsOf(pod), machine({ zone: 'east' }));

  expect(option('broker.rack')).toBe('${env:PAWL_RACK}');
  expect(pod.spec.affinity).toEqual(
    affinityOf(
      ...['a', 'b'].map((key) => ({ matchExpressions: [key, 'zone'].map((each) => term(each).matchExpressions[0]) })),
    ),
  );
  expect(answers).toEqual({ 'pawl.dev/rack': 'east', 'pawl.dev/address-out': '[fd00::1]' });
  expect(() => answersOf(questionsOf(pod), machine({}))).toThrow('the Node m has no label zone');
  pod.spec.nodeName = 'm';
  expect(choresOf(set, pods)).toEqual([{ verb: 'locate', pod }]);
  Object.assign(pod.metadata.annotations, answers);
  expect(choresOf(set, pods)).toEqual([]);
});

test('a rack from a variable needs nothing of the Node', () => {
  const { option, pods } = clusterOf({
    rack: { type: 'environment-variable', envVarName: 'ZONE' },
    template: { kafkaContainer: { env: [{ name: 'ZONE', value: 'east' }] } },
  });
  expect([option('broker.rack'), questionsOf(pods[0]), pods[0].spec.affinity]).toEqual(['${env:ZONE}', {}, undefined]);
});

test('a liveness probe waits for a startup probe that never gives up', () => {
  const { pods } = clusterOf({ readinessProbe: { timeoutSeconds: 5 }, livenessProbe: { initialDelaySeconds: 15 } });
  const tcpSocket = { port: 9091 };
  expect(pods[0].spec.containers[0]).toMatchObject({
    readinessProbe: { tcpSocket, periodSeconds: 2, timeoutSeconds: 5 },
    livenessProbe: { tcpSocket, initialDelaySeconds: 15 },
    startupProbe: { tcpSocket, failureThreshold: 2 ** 31 - 1 },
  });
});

test('loggers in either notation reach both Log4j files, and a change restarts only Kafka 3', () => {
  const loggers = { 'kafka.root.logger.level': 'WARN', 'logger.authorizer.level': 'DEBUG', 'log4j.logger.a.B': 'OFF' };
  const { data } = clusterOf(inline(loggers)).get('ConfigMap', 'shop-main-0');
  const restarts = (version, from) => revisionOf({ version, ...from }) !== revisionOf({ version, ...inline(loggers) });

  expect(data['log4j.properties']).toMatch(
    /^log4j.rootLogger=WARN,.*\nlog4j.logger.a.B=OFF\nlog4j.logger.kafka.authorizer.logger=DEBUG\n$/s,
  );
  expect(data['log4j2.properties']).toMatch(
    /^monitorInterval=5\n.*\nrootLogger.level=WARN\n.*\nlogger.l1.name=kafka.authorizer.logger\nlogger.l1.level=DEBUG\n$/s,
  );
  expect([restarts('4.3.1', inline({})), restarts('3.9.1', inline({})), restarts('4.3.1', {})]).toEqual([
    false,
    true,
    true,
  ]);
});

test.each([
  ['logging', 'external'],
  ['metricsConfig', 'jmxPrometheusExporter'],
])('a change to the file of %s restarts the nodes, which shows that they can start with it', (field, type) => {
  const [one, other] = ['one', 'other'].map(
    (text) => clusterOf({ [field]: { type, valueFrom } }, undefined, { [field]: text }).pods[0].metadata.annotations,
  );
  expect(one['pawl.dev/revision']).not.toBe(other['pawl.dev/revision']);
});

test.each([
  [{}, true, true],
  [{ listenerConfig: { 'ssl.client.auth': 'requested' } }, true, true],
  [{ listenerConfig: { 'ssl.client.auth': 'required' } }, true, false],
  [{ sasl: true }, false, false],
])('custom authentication with %j and tls %s leaves a listener open: %s', (fields, tls, isOpen) => {
  const { declaration } = clusterOf(listening('nodeport', {}, { tls, authentication: { type: 'custom', ...fields } }));
  expect(securityWarnings(declaration, undefined, []).join().includes('has no authentication')).toBe(isOpen);
});

test("the image of the exporters' jars counts as one that the request runs", () => {
  const imagesOf = (image) =>
    applyKafka.reach({ documents: textWith({ metricsConfig: { type: 'strimziMetricsReporter', image } }) }).podImages;
  expect(imagesOf(undefined)).toEqual([IMAGE, 'quay.io/strimzi/kafka:1.2.0-kafka-4.3.1']);
  expect(imagesOf('example.com/jars:1')).toEqual([IMAGE, 'example.com/jars:1']);
});
