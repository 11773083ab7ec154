// The options that work only in a pod that was made for them. A container that restarts in place reads the newest
// ConfigMap, so these are in its pod's start script, which adds them to a copy of the file.
import { isReporterOption } from './metrics.ts';
import { PATHS } from './names.ts';
import { formatProperties, hasPlaceholder, type Options } from './options.ts';
import type { PodPart } from './pod-part.ts';

const ADVERTISED = 'advertised.listeners';
const COPY = '/tmp/server.properties';

/** With the authorizer among them, no node runs without one while its pod says that it has one. */
const OWN = new Set(['broker.rack', 'authorizer.class.name', 'super.users']);

const needsPod = ([name, value]: [string, string]) => OWN.has(name) || isReporterOption(name, value);

/** What is left of a node's own options for its ConfigMap. */
export function withoutPodOptions(properties: Options): Options {
  const advertised = properties[ADVERTISED]?.split(',').filter((address) => !hasPlaceholder(address));
  return {
    ...Object.fromEntries(Object.entries(properties).filter((option) => !needsPod(option))),
    ...(advertised && { [ADVERTISED]: advertised.join() }),
  };
}

export function podOptionsPart(properties: Options): PodPart {
  const lines = formatProperties(Object.fromEntries(Object.entries(properties).filter(needsPod)));
  const addresses = properties[ADVERTISED]?.split(',').filter(hasPlaceholder) ?? [];
  if (lines === '' && addresses.length === 0) return {};
  // A quote would end the shell's string, and Kubernetes expands "$(" and "$$" in a command.
  const quoted = lines.replaceAll("'", '\\u0027').replace(/\$(?=[$(])/g, '\\u0024');
  const script = [
    `cat ${PATHS.config}/server.properties > ${COPY}`,
    ...(quoted.match(/.+/g) ?? []).map((line) => `printf '%s\\n' '${line}' >> ${COPY}`),
    // Kafka does not start if a newer file has dropped the listener, or advertises it already.
    ...addresses.map((address) => {
      const listener = `,${address.slice(0, address.indexOf(':'))}:`;
      return `if grep -q '^listeners=.*${listener}' ${COPY}; then sed -i '/^${ADVERTISED}=/{/${listener}/!s|$|,${address}|;}' ${COPY}; fi`;
    }),
  ];
  return { beforeFormat: `${script.join('\n')}\n`, propertiesFile: COPY };
}
