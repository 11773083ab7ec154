// The fields of `spec.kafka` for racks, probes, logging and metrics, and the ConfigMaps that they refer to.
import * as z from 'zod';
import { embedsPassword } from '../../yaml/secrets.ts';
import { checkedMap, objectName, text, textLike, whole } from './fields.ts';
import { problemsInLoggers } from './loggers.ts';

const seconds = (min: number) => whole(min, 86_400).optional();
const probe = z.strictObject({
  initialDelaySeconds: seconds(0),
  timeoutSeconds: seconds(1),
  periodSeconds: seconds(1),
  successThreshold: whole(1, 1000).optional(),
  failureThreshold: whole(1, 1000).optional(),
});

const valueFrom = z.strictObject({
  configMapKeyRef: z.strictObject({ name: objectName, key: textLike(/^[\w.-]+$/, 'the key of a ConfigMap') }),
});
const image = textLike(/^\S+$/, 'an image reference').optional();

const loggers = z.record(z.string(), text).superRefine((map, context) => {
  for (const [key, message] of problemsInLoggers(map)) context.addIssue({ code: 'custom', path: [key], message });
});

export const nodeFields = {
  rack: z
    .discriminatedUnion(
      'type',
      [
        z.strictObject({
          type: z.literal('topology-label').optional(),
          topologyKey: textLike(/^([a-z0-9.-]{1,253}\/)?[\w.-]{1,63}$/, 'the key of a label'),
        }),
        z.strictObject({
          type: z.literal('environment-variable'),
          envVarName: textLike(/^[A-Za-z_]\w*$/, 'a variable name'),
        }),
      ],
      'must be topology-label or environment-variable',
    )
    .optional(),
  readinessProbe: probe.optional(),
  livenessProbe: probe.extend({ successThreshold: whole(1, 1).optional() }).optional(),
  logging: z
    .discriminatedUnion(
      'type',
      [
        z.strictObject({ type: z.literal('inline'), loggers: loggers.default({}) }),
        z.strictObject({ type: z.literal('external'), valueFrom }),
      ],
      'must be inline or external',
    )
    .optional(),
  metricsConfig: z
    .discriminatedUnion(
      'type',
      [
        z.strictObject({ type: z.literal('jmxPrometheusExporter'), valueFrom, image }),
        z.strictObject({
          type: z.literal('strimziMetricsReporter'),
          values: z
            .strictObject({
              allowList: z
                .array(textLike(/^(?!.*\$\{)[^,]+$/, 'a regular expression without a comma or a placeholder'))
                .min(1, 'must not be empty')
                .optional(),
            })
            .optional(),
          image,
        }),
      ],
      'must be jmxPrometheusExporter or strimziMetricsReporter',
    )
    .optional(),
};

const marks = z.record(z.string(), text).optional();

/** It stands in for the ConfigMap of its name, which pawl neither reads nor writes then. */
export const ConfigMapDocument = z.strictObject({
  apiVersion: z.literal('v1', 'must be v1'),
  kind: z.literal('ConfigMap'),
  metadata: z.strictObject({ name: objectName, namespace: objectName.optional(), labels: marks, annotations: marks }),
  data: checkedMap(
    (_, value) => embedsPassword(value) && 'holds a literal password, which the cluster would keep in clear',
  ).default({}),
});
export type ConfigMapDocument = z.output<typeof ConfigMapDocument>;

/** pawl moves the replicas itself, so all but the modes is dropped, with a warning. */
export const cruiseControl = z
  .object({
    autoRebalance: z
      .array(z.object({ mode: z.enum(['add-brokers', 'remove-brokers'], 'must be add-brokers or remove-brokers') }))
      .optional(),
  })
  .optional();
