// From a KafkaUser's rules to Kafka's ACLs.
import type { Acl } from '../../clients/kafka/answers.ts';

export const OPERATIONS: Readonly<Record<string, number>> = {
  All: 2,
  Read: 3,
  Write: 4,
  Create: 5,
  Delete: 6,
  Alter: 7,
  Describe: 8,
  ClusterAction: 9,
  DescribeConfigs: 10,
  AlterConfigs: 11,
  IdempotentWrite: 12,
};
const RESOURCES = { topic: 2, group: 3, cluster: 4, transactionalId: 5 };
const PATTERNS = { literal: 3, prefix: 4 };
const PERMISSIONS = { deny: 2, allow: 3 };

interface Rule {
  readonly type?: keyof typeof PERMISSIONS;
  readonly host?: string;
  readonly resource: {
    readonly type: keyof typeof RESOURCES;
    readonly name?: string;
    readonly patternType?: keyof typeof PATTERNS;
  };
  readonly operations?: readonly string[];
  readonly operation?: string;
}

/** One for each operation, by its key. */
export function aclsOf(principal: string, rules: readonly Rule[]): Map<string, Acl> {
  const acls = rules.flatMap(({ type = 'allow', host = '*', resource, operation = '', operations = [operation] }) =>
    operations.map((each) => ({
      principal,
      host,
      operation: OPERATIONS[each] ?? 0,
      permissionType: PERMISSIONS[type],
      resourceType: RESOURCES[resource.type],
      resourcePatternType: PATTERNS[resource.patternType ?? 'literal'],
      resourceName: resource.name ?? 'kafka-cluster',
    })),
  );
  return new Map(acls.map((acl) => [keyOf(acl), acl]));
}

/** This is a stored format. Only its last part can hold a space. */
export function keyOf(acl: Acl): string {
  const { principal, host, operation, permissionType, resourceType, resourcePatternType, resourceName } = acl;
  return [principal, host, operation, permissionType, resourceType, resourcePatternType, resourceName].join(' ');
}

export function principalIn(key: string): string {
  return key.slice(0, key.indexOf(' '));
}

export function denies({ permissionType }: Acl): boolean {
  return permissionType === PERMISSIONS.deny;
}

/** Only a name that is nothing but "*" is a wildcard. */
export function looksLikePrefix({ resourceName, resourcePatternType }: Acl): boolean {
  return resourceName.includes('*') && (resourceName !== '*' || resourcePatternType === PATTERNS.prefix);
}

/** Such as "allow Read on topic orders*". */
export function describeAcl(acl: Acl): string {
  const word = (words: Readonly<Record<string, number>>, code: number) =>
    Object.keys(words).find((each) => words[each] === code) ?? `code ${code}`;
  const name = ` ${acl.resourceName}${acl.resourcePatternType === PATTERNS.prefix ? '*' : ''}`;
  const resource = word(RESOURCES, acl.resourceType) + (acl.resourceType === RESOURCES.cluster ? '' : name);
  const from = acl.host === '*' ? '' : ` from ${acl.host}`;
  return `${word(PERMISSIONS, acl.permissionType)} ${word(OPERATIONS, acl.operation)} on ${resource}${from}`;
}
