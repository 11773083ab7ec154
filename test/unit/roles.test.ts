import { readFileSync } from 'node:fs';
import { expect, test } from '@jest/globals';
import { loadAll } from 'js-yaml';
import { PERMISSIONS } from '../../src/worker/permissions.ts';

const roles = loadAll(readFileSync(new URL('../../deploy/operation-roles.yaml', import.meta.url), 'utf8'));
const rights = (groups, resources, verbs) =>
  groups.flatMap((group) => resources.flatMap((resource) => verbs.map((verb) => `${verb} ${group}/${resource}`)));

test.each([
  ['OLM', ['pawl-olm']],
  ['kafka roll', ['pawl-kafka-roll']],
  ['kafka apply', ['pawl-kafka-roll', 'pawl-kafka-apply']],
])('the roles in deploy/ grant all that doctor asks for %s', (use, names) => {
  const granted = roles
    .filter(({ metadata }) => names.includes(metadata.name))
    .flatMap(({ rules }) => rules)
    .flatMap(({ apiGroups, resources, verbs }) => rights(apiGroups, resources, verbs));
  const needed = [...PERMISSIONS['every operation'], ...PERMISSIONS[use]].flatMap(([group, resources, verbs]) =>
    rights([group], resources.split(' '), verbs.split(' ')),
  );

  expect(needed.filter((right) => !granted.includes(right))).toEqual([]);
});
