// Changes to the listeners, racks and metrics of a cluster that runs.
import { expect, test } from '@jest/globals';
import { driftOf } from '../../src/kafka/declared/drift.ts';
import { isolationObjection, lacksPolicy } from '../../src/kafka/declared/isolation.ts';
import { balancerWarnings, listenerChangeObjection } from '../../src/kafka/declared/listener-changes.ts';
import { strayListenerObjects, withoutAddress } from '../../src/kafka/declared/listener-objects.ts';
import { exposingObjectsOf, withRulesInUse } from '../../src/kafka/declared/objects.ts';
import { writesFor } from '../../src/kafka/declared/difference.ts';
import { correctAnswers, machineRefusal, withCorrectAnswers } from '../../src/services/kafka/machines.ts';
import { balanced, clusterOf, fileReadBy, INGRESS, listening, stored, valueFrom } from './drafted-cluster.ts';

const SCRAM = { authentication: { type: 'scram-sha-512' } };
const RACK = { rack: { topologyKey: 'zone' } };
const REPORTER = { metricsConfig: { type: 'strimziMetricsReporter' } };
const peers = (...apps) => ({ networkPolicyPeers: apps.map((app) => ({ podSelector: { matchLabels: { app } } })) });
const ranges = (...loadBalancerSourceRanges) => ({ loadBalancerSourceRanges });
const ofType = (type, more = {}) => listening(type, type === 'ingress' ? INGRESS : {}, more);
const without = (present, ...kinds) => present.filter(({ kind }) => !kinds.includes(kind));

/** It gives each Service what Kubernetes and a cloud would. */
const running = (fields) =>
  clusterOf(fields, (object, index) => {
    if (object.spec.type === 'NodePort') object.spec.ports[0].nodePort ??= 30_000 + index;
    if (object.spec.type === 'LoadBalancer' || object.kind === 'Ingress') balanced(object, index);
  });
const refusalOf = (fields, present) => listenerChangeObjection(clusterOf(fields).layout, present)?.message;
const change = (from, to) => refusalOf(to, running(from).present);

test.each([
  ['loadbalancer', 'internal', 'its new settings would be open to the outside'],
  ['nodeport', 'internal', 'its new settings would be open to the outside'],
  ['ingress', 'cluster-ip', 'its new settings would be open to the outside'],
  ['internal', 'loadbalancer', 'open to the outside with its former settings'],
  ['cluster-ip', 'nodeport', 'open to the outside with its former settings'],
  ['nodeport', 'loadbalancer', 'its clients would be cut off'],
])('a listener goes from %s to %s only while no broker has it', (from, to, harm) => {
  const { present } = running(ofType(from));
  expect(refusalOf(ofType(to), present)).toContain(harm);
  expect(refusalOf(ofType(to), without(present, 'Pod'))).toContain(harm);
  expect(refusalOf(ofType(to), without(present, 'Pod', 'PodSet'))).toBeUndefined();
});

test('a pod that still serves a listener counts, although the last apply has removed it', () => {
  const present = [...without(running({}).present, 'Pod'), running(ofType('internal')).pods[0]];
  expect(refusalOf(ofType('loadbalancer'), present)).toContain('from inside the cluster to loadbalancer');
});

test('the types that are inside replace each other, and Services that are gone can be made again', () => {
  expect(change(ofType('internal'), ofType('cluster-ip'))).toBeUndefined();
  expect(change(ofType('cluster-ip'), ofType('internal'))).toBeUndefined();
  const { present } = running(ofType('loadbalancer', SCRAM));
  expect(refusalOf(ofType('loadbalancer', SCRAM), without(present, 'Service'))).toBeUndefined();
});

test('balancers that no broker has served go before their listener starts inside', () => {
  const { present } = running(ofType('loadbalancer'));
  const strayIn = (fields, objects) =>
    strayListenerObjects(clusterOf(fields).layout, objects).map(({ metadata }) => metadata.name);
  expect(strayIn(ofType('internal'), without(present, 'Pod', 'PodSet'))).toEqual([
    'shop-kafka-out-bootstrap',
    'shop-main-out-0',
    'shop-main-out-1',
  ]);
  expect(strayIn(listening('loadbalancer', { createBootstrapService: false }), present)).toEqual([]);
});

test.each([
  ['node port 30002', 'nodeport', { brokers: [{ broker: 1, nodePort: 31_000 }] }],
  ['host shop-main-0.example.com', 'ingress', { ...INGRESS, hostTemplate: 'b{nodeId}.example.com' }],
  ['address 192.0.2.3', 'loadbalancer', { brokers: [{ broker: 1, loadBalancerIP: '192.0.2.50' }] }],
])('a listener keeps the %s that a broker advertises', (address, type, configuration) => {
  expect(change(ofType(type), listening(type, configuration))).toContain(`would lose the ${address}`);
});

test.each([
  ['nodeport', {}, { brokers: [{ broker: 1, nodePort: 30_002 }], bootstrap: { nodePort: 31_000 } }],
  ['nodeport', { brokers: [{ broker: 1, nodePort: 31_000 }] }, {}],
  ['ingress', INGRESS, { ...INGRESS, advertisedHostTemplate: 'b{nodeId}.example.com' }],
  ['loadbalancer', {}, { brokers: [{ broker: 1, loadBalancerIP: '192.0.2.3' }] }],
])('a %s goes from %j to %j, as no advertised address is lost', (type, from, to) => {
  expect(change(listening(type, from), listening(type, to))).toBeUndefined();
});

test.each([
  ['source ranges are dropped', 'service/', 'loadbalancer', [ranges('192.0.2.0/24')], [{}]],
  [
    'a source range is added',
    'service/',
    'loadbalancer',
    [ranges('192.0.2.0/24')],
    [ranges('192.0.2.0/24', '0.0.0.0/0')],
  ],
  [
    'an annotation is dropped',
    'service/',
    'loadbalancer',
    [{ bootstrap: { annotations: { internal: 'true' } } }],
    [{}],
  ],
  ['the class changes', 'service/', 'ingress', [{ ...INGRESS, class: 'private' }], [{ ...INGRESS, class: 'public' }]],
  ['peers are dropped', 'networkpolicy/', 'internal', [{}, peers('a')], [{}]],
  ['a peer is added', 'networkpolicy/', 'internal', [{}, peers('a')], [{}, peers('a', 'b')]],
  ['another listener opens a restricted port', 'networkpolicy/', 'internal', [{}, peers('a')], [{}, { name: 'other' }]],
])('%s only after the authentication', (_, kind, type, from, to) => {
  const secured = ([configuration, more]) => listening(type, configuration, { ...more, ...SCRAM });
  const authorized = { ...secured(to), authorization: { type: 'simple' } };
  expect(change(listening(type, ...from), secured(to))).toMatch(new RegExp(`^${kind}.* declared authentication$`));
  expect(change(secured(from), authorized)).toMatch(/declared authorization$/);
  expect(change(listening(type, ...from), secured(from))).toBeUndefined();
  expect(change(secured(from), secured(to))).toBeUndefined();
  expect(change(listening(type, ...from), listening(type, ...to))).toBeUndefined();
});

test('a restriction can come with the authentication', () => {
  const restricted = listening('loadbalancer', ranges('192.0.2.0/24'), { ...SCRAM, ...peers('a') });
  expect(change(listening('loadbalancer', {}, peers('a', 'b')), restricted)).toBeUndefined();
});

test("pawl's first NetworkPolicy does not open a port that another policy keeps closed", () => {
  const before = running(ofType('internal')).present;
  const present = without(before, 'NetworkPolicy');
  const refusal = (fields, spec) => {
    const policy = stored({
      kind: 'NetworkPolicy',
      metadata: { name: 'own' },
      spec: { policyTypes: ['Ingress'], ...spec },
    });
    return isolationObjection(clusterOf(fields).declaration, present, [policy])?.message;
  };

  expect([before, present, []].map((objects) => lacksPolicy('shop', objects))).toEqual([false, true, false]);
  expect(refusal(ofType('internal'), {})).toMatch(/^networkpolicy\/own isolates .* port 9094/);
  expect(refusal(ofType('internal', { ...peers('a'), port: 9095 }), {})).toContain('port 9094');
  expect(refusal(ofType('internal', peers('a')), {})).toBeUndefined();
  for (const harmless of [
    { podSelector: { matchLabels: { app: 'other' } } },
    { policyTypes: ['Egress'] },
    { ingress: [{}] },
  ])
    expect(refusal(ofType('internal'), harmless)).toBeUndefined();
});

test('a balancer is awaited until it has its loadBalancerIP, which is then the one to use', () => {
  const having = (...ingress) => {
    const { layout, present, ledger } = clusterOf(
      listening('loadbalancer', { bootstrap: { loadBalancerIP: '2001:DB8:0::7' } }),
      (service) => (service.status.loadBalancer.ingress = ingress),
    );
    const [waiting] = withoutAddress(exposingObjectsOf(layout), present);
    return waiting?.metadata.name ?? ledger.upkeep.listeners[0].exposure.bootstrap[0].host;
  };
  expect(having({ ip: '192.0.2.1' })).toBe('shop-kafka-out-bootstrap');
  expect(having({ ip: '192.0.2.1' }, { ip: '2001:db8::7' })).toBe('2001:db8::7');
  expect(having({ hostname: 'lb.example.com' })).toBe('lb.example.com');
});

test('a plan warns of a change that may replace a balancer', () => {
  const { present } = running(listening('loadbalancer'));
  const warningsOf = (bootstrap) =>
    balancerWarnings(clusterOf(listening('loadbalancer', { bootstrap })).layout, present);
  expect([warningsOf({}), warningsOf({ annotations: { internal: 'true' } })]).toEqual([
    [],
    [expect.stringContaining('may give service/shop-kafka-out-bootstrap another address')],
  ]);
});

test.each([
  ['shop-kafka-out-bootstrap', true],
  ['shop-main-out-1', true],
  ['shop-main-out-1', false],
])('a new address of %s is drift, although no broker advertises it, with tls %s', (name, tls) => {
  const { declaration, ledger, present, get } = running(
    listening('loadbalancer', { advertisedHostTemplate: 'b{nodeId}.example.com' }, { tls }),
  );
  expect(driftOf(declaration, 'ns', ledger, present)).toEqual([]);
  balanced(get('Service', name), 50);
  expect(driftOf(declaration, 'ns', ledger, present)).toEqual(['the address of a listener has changed']);
});

test('a container that restarts in place gets only the options that its pod was made for', () => {
  const [plain, full] = [running({}), running({ ...ofType('nodeport'), ...RACK, ...REPORTER })];
  const fileOf = (old, now) => fileReadBy(old.pods[0], now.get('ConfigMap', 'shop-main-0'));
  const named = running(listening('nodeport', { advertisedHostTemplate: 'b{nodeId}.example.com' }));

  expect(fileOf(plain, full)).not.toMatch(/\$\{env:|broker\.rack|reporter/);
  expect(fileOf(full, full)).toMatch(
    /,OUT-9094:\/\/\$\{env:PAWL_ADDRESS_OUT\}:30001\n.*\nbroker\.rack=.*\nmetric\.reporters=/s,
  );
  expect(fileOf(full, plain)).not.toContain('OUT-9094');
  expect(fileOf(full, named)).toMatch(/^advertised\.listeners=[^,]+,OUT-9094:\/\/b0\.example\.com:30001$/m);
});

test('neither the shell nor Kubernetes changes an allow list', () => {
  const { option } = running({
    metricsConfig: { ...REPORTER.metricsConfig, values: { allowList: ["a'b\\d%s$(c)$$"] } },
  });
  expect(option('prometheus.metrics.reporter.allowlist')).toBe('a\\u0027b\\\\d%s\\u0024(c)\\u0024$');
});

test("the exporter's rules stay while a pod reads them, and are no drift afterwards", () => {
  const before = clusterOf({ metricsConfig: { type: 'jmxPrometheusExporter', valueFrom } }, undefined, {
    metricsConfig: 'rules: []',
  });
  const after = clusterOf({});
  const mapsAmong = (drafts) => drafts.filter(({ kind }) => kind === 'ConfigMap');
  const during = mapsAmong(withRulesInUse(after.drafts, before.present));

  expect(during.map(({ data }) => data['metrics.yaml'])).toEqual(['rules: []', 'rules: []']);
  expect(withRulesInUse(after.drafts, [...during.map(stored), ...after.pods])).toEqual(after.drafts);
  expect(writesFor(mapsAmong(after.drafts), during.map(stored))).toEqual([]);
});

/** Each pod runs on a Node of its own, with the labels and the address that are given for it. */
function placed(pods, ...machines) {
  const items = machines.map(([labels, address], index) => {
    pods[index].spec.nodeName = `m${index}`;
    const addresses = [{ type: 'ExternalIP', address }];
    return stored({ kind: 'Node', metadata: { name: `m${index}`, labels }, status: { addresses } });
  });
  const named = (objects, name) => objects.find(({ metadata }) => metadata.name === name);
  const resource = () => ({
    sample: async () => ({ items }),
    get: async (name) => named(items, name),
    patch: async (name, { metadata }) => Object.assign(named(pods, name).metadata.annotations, metadata.annotations),
  });
  return { namespace: 'ns', kube: { resource } };
}

test('a rack is refused while a broker runs on a Node without its label', async () => {
  const [{ pods }, manifests] = [running({}), running(RACK).pods];
  const refusalWith = (labels) =>
    machineRefusal(placed(pods, [{ zone: 'a' }, '192.0.2.1'], [labels, '192.0.2.2']), manifests, pods);
  expect((await refusalWith({})).message).toContain('shop-main-1 runs on the Node m1, which lacks the label zone');
  expect(await refusalWith({ zone: 'b' })).toBeUndefined();
});

test('a broker whose Node has a new address is told so, and needs a restart', async () => {
  const { declaration, ledger, present, pods } = running(ofType('nodeport'));
  for (const { metadata } of pods) metadata.annotations['pawl.dev/address-out'] = '192.0.2.1';
  const place = placed(pods, [{}, '192.0.2.1'], [{}, '192.0.2.2']);
  const foreseen = await withCorrectAnswers(place, pods);
  expect(driftOf(declaration, 'ns', ledger, present)).toEqual([]);

  await correctAnswers(place, pods);

  expect(pods).toEqual(foreseen);
  expect(pods[1].metadata.annotations['pawl.dev/address-out']).toBe('192.0.2.2');
  expect(driftOf(declaration, 'ns', ledger, present)).toEqual([
    "shop-main-1 needs a restart (its Node's address or rack changed)",
  ]);
});
