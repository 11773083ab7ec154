// An operator with a real conversion webhook, and a client that would lose data if conversion were ever off.
import { createInterface } from 'node:readline';
import { expect } from '@jest/globals';
import { crdOf } from './bundle.ts';
import { call, send } from './kube.ts';
import { later, sleep, until } from './wait.ts';

/** Options for a bundle whose CRD leaves it to OLM to turn conversion on. `build` tells its contents apart. */
export function converting(name, { build = 1, edit = (_csv) => {}, ...options } = {}) {
  const webhook = {
    type: 'ConversionWebhook',
    generateName: `convert.${name}.example.com`,
    deploymentName: name,
    containerPort: 443,
    targetPort: 8081,
    sideEffects: 'None',
    admissionReviewVersions: ['v1'],
    conversionCRDs: [crdOf(name)],
  };
  return {
    modes: ['AllNamespaces'],
    operatorImage: 'registry.lab/webhook:1',
    script: `exec webhook ${build}`,
    crdVersions: ['v1', 'v2'],
    fields: { v2: { shade: { type: 'string' } } },
    edit(csv) {
      csv.spec.webhookdefinitions = [webhook];
      edit(csv);
    },
    ...options,
  };
}

/** Creates a widget and keeps annotating it through v1. `look` returns the strategies that the CRD has had, and the widget. */
export async function keepWriting(t) {
  const { metadata } = await t.createWidget(t.name, { name: 'kept' });
  const path = (version) => `${t.widgets(t.name, version)}/kept`;
  const over = new AbortController();
  later(() => over.abort());
  const query = `watch=1&fieldSelector=metadata.name=${crdOf(t.name)}`;
  const { body } = await send('GET', `/apis/apiextensions.k8s.io/v1/customresourcedefinitions?${query}`, {
    signal: over.signal,
  });
  const strategies = new Set();
  createInterface({ input: body })
    .on('error', () => {})
    .on('line', (line) => strategies.add(JSON.parse(line).object.spec.conversion.strategy));

  let accepted = 0;
  // It ends with the test, or when the widget is gone.
  void (async () => {
    for (; !over.signal.aborted; await sleep(200)) {
      // While the webhook restarts, a write fails and changes nothing.
      const patch = { metadata: { annotations: { count: String(accepted) } } };
      const widget = await call('PATCH', path('v1'), patch).catch(() => null);
      if (widget === undefined) over.abort();
      if (widget) accepted++;
    }
  })();
  return {
    /** Waits for one more write to be accepted, which shows that conversion works. */
    async written() {
      const before = accepted;
      await until('a write through v1', () => accepted > before);
    },
    async look() {
      const { shade, metadata: now } = await until('the widget', () => call('GET', path('v2')));
      expect(now.uid).toBe(metadata.uid);
      return { strategies: [...strategies], shade, generation: now.generation };
    },
  };
}

export const UNHARMED = { strategies: ['Webhook'], shade: 'red', generation: 1 };
